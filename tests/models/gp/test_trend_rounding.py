"""What a trend makes of rounding errors, of large offsets, of longitudes and of repeated sites."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from support import assert_close, normal

x = np.random.default_rng(0).random(60)
y = np.sin(5 * x) + 0.05 * normal(60)
NEW = np.linspace(0, 1, 7)


def fixed(kernel, trend, **options):
    return kc.GaussianProcess(kernel, 0.01, False, trend=trend, **options)


def with_constant(X):
    return np.c_[np.ones(len(X)), X]


def single(values):
    return np.float32(values).astype(float)


# The second column at the training rows, and at new rows that have been rounded in another way.
REDUNDANT = {
    "constant": (np.tile([0.1 + 0.2, 0.3], 30), single(np.full(7, 0.3))),
    "constant in float32": (single(np.tile([0.3, 0.30000004], 30)), np.full(7, 0.3001)),
    "constant in two types": (np.tile([0.3, single(0.3)], 30), np.full(7, 0.3001)),
    "constant at zero": (np.tile([0.1 + 0.2 - 0.3, 0], 30), np.full(7, 1e-8)),
    "collinear far from zero": (5e6 + x / 3, 5e6 + single(NEW / 3)),
    "collinear in float32": (single(32 + 1.8 * x), 32 + 1.8 * NEW),
}


@pytest.mark.parametrize("trend", ["linear", "quadratic"])
@pytest.mark.parametrize(("column", "new_column"), REDUNDANT.values(), ids=REDUNDANT)
def test_a_column_that_adds_only_rounding_is_left_out(column, new_column, trend):
    expected = fixed(kc.RBF(0.2), trend).fit(x[:, None], y).predict(NEW[:, None], return_std=True)
    model = fixed(kc.RBF(0.2).on(0), trend).fit(np.c_[x, column], y)
    assert_close(model.predict(np.c_[NEW, new_column], return_std=True), expected, 1e-9)


@pytest.mark.parametrize("name", [name for name in REDUNDANT if "far" not in name])
def test_so_is_such_a_column_of_a_function(name):
    column, new_column = REDUNDANT[name]
    expected = fixed(kc.RBF(0.2), "linear").fit(x[:, None], y).predict(NEW[:, None])
    model = fixed(kc.RBF(0.2).on(0), with_constant).fit(np.c_[x, column], y)
    assert_close(model.predict(np.c_[NEW, new_column]), expected, 1e-9)


@pytest.mark.parametrize("name", [name for name in REDUNDANT if "constant" in name])
def test_the_default_kernel_gives_such_a_column_no_say(name):
    column, new_column = REDUNDANT[name]
    expected = (
        kc.GaussianProcess().fit(np.c_[x, np.full(60, 0.3)], y).predict(np.c_[NEW, new_column])
    )
    model = kc.GaussianProcess().fit(np.c_[x, column], y)
    assert_close(model.predict(np.c_[NEW, new_column]), expected, 1e-6)


def powers(X):
    return np.c_[X**0, X, X**2]


GRIDS = {
    "half metres": 5.4e6 + np.arange(10) / 2,
    "a kilometre in half metres": 5.4e6 + np.arange(0, 2000, 33) / 2,
    "midnights": 86400.0 * np.arange(19700, 19760),
    "a city in float32": single(40.7 + 0.002 * x),
}


@pytest.mark.parametrize(
    ("name", "trend"),
    [(name, "quadratic") for name in GRIDS] + [(name, powers) for name in list(GRIDS)[1:]],
)
def test_exact_values_that_fit_float32_lose_no_term(name, trend):
    t = GRIDS[name][:, None]
    centred = (t - t.mean()) / t.std()
    targets = powers(centred) @ [1, 2, 3]
    model = fixed(1e-6 * kc.RBF(t.std() / 10), trend).fit(t, targets)
    assert_close(model.predict(t), targets, 1e-4)


def test_a_function_keeps_a_term_that_rounding_leaves_clear():
    seconds = 3600 * x[:, None]
    expected = fixed(1e-4 * kc.RBF(360.0), "quadratic").fit(seconds, y).predict(seconds)
    model = fixed(1e-4 * kc.RBF(360.0), powers).fit(1.7e9 + seconds, y)
    assert_close(model.predict(1.7e9 + seconds), expected, 2e-3)


@pytest.mark.parametrize("span", [1, 60, 600])
def test_a_term_that_rounding_hides_is_named(span):
    with pytest.raises(ValueError, match=r"Column [12] of trend\(X\) lies so far from zero"):
        fixed(kc.RBF(), powers).fit(1.7e9 + span * x[:, None], y)


def test_a_term_that_is_truly_redundant_may_lie_far_from_zero():
    seconds = np.rint(1000 * x[:, None])
    expected = fixed(kc.RBF(200.0), "linear").fit(seconds, y).predict(seconds)
    model = fixed(kc.RBF(200.0), lambda X: np.c_[X**0, X, 2 * X + 5]).fit(1.7e9 + seconds, y)
    assert_close(model.predict(1.7e9 + seconds), expected, 1e-7)


ON_SPHERE = kc.Matern(500.0).on_sphere()


def places(west, east):
    return np.c_[west + (east - west) * x, 40 + 5 * normal(60)]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("trend", ["linear", "quadratic"])
def test_a_trend_runs_on_across_the_date_line(trend, form):
    plain, across = places(-20, 20), places(160, 200)
    across[across[:, 0] > 180, 0] -= 360
    expected = fixed(ON_SPHERE, trend).fit(plain, y + 9 * x).predict([[25, 40], [25, 40]])
    model = fixed(ON_SPHERE, trend).fit(form(across), y + 9 * x)
    assert_close(model.predict(form([[205.0, 40], [-155, 40]])), expected, 1e-9)


@pytest.mark.parametrize("span", [(-125, -100), (235, 260), (-180, 180)], ids=str)
@pytest.mark.parametrize("trend", ["linear", "quadratic", with_constant])
def test_one_place_has_one_value(trend, span):
    model = fixed(ON_SPHERE, trend).fit(places(*span), y + 9 * x)
    for aliases in ([[250, 40], [-110, 40]], [[180, 0], [-180, 0]], [[10, 90], [-70, 90]]):
        assert_close(*np.transpose(model.predict(aliases, return_std=True)), 1e-9)


def test_a_regional_trend_is_in_the_degrees_that_were_given():
    X = places(235, 260)
    assert_close(fixed(ON_SPHERE, "linear").fit(X, 7 + X @ [2, 3]).trend_coef_, [7, 2, 3], 1e-9)


def test_a_trend_on_the_whole_globe_has_no_seam():
    model = fixed(ON_SPHERE, "linear").fit(places(-180, 180), y + 9 * x)
    steps = np.diff(model.predict(np.c_[np.arange(-180, 181, 0.5), np.full(722, -60)]))
    assert np.abs(steps).max() < 1e-3


@pytest.mark.parametrize("trend", [None, "linear"])
def test_sites_merge_whatever_the_unread_columns_hold(trend):
    """With all 12 sites as neighbours the process is exact, though a trend reads the rest."""
    X = np.c_[np.tile(x[:12], 5), normal(60, seed=1)]
    models = [fixed(kc.Matern(0.3).on(0), trend, neighbors=count) for count in (12, None)]
    near, exact = (model.fit(X, y + X[:, 1]) for model in models)
    assert near.log_marginal_likelihood_ == pytest.approx(exact.log_marginal_likelihood_)
    new = np.c_[NEW, NEW]
    assert_close(near.predict(new, return_std=True), exact.predict(new, return_std=True), 1e-9)


def test_sites_merge_with_their_float32_copies():
    X = np.r_[x[:12], np.tile(single(x[:12]), 4)][:, None]
    near, exact = (fixed(kc.Matern(0.3), None, neighbors=count).fit(X, y) for count in (12, None))
    assert_close(near.predict(NEW[:, None]), exact.predict(NEW[:, None]), 1e-6)


def test_bursts_of_readings_are_not_one_site():
    X = (86400 * np.arange(20)[:, None] + [0.1, 0.2, 0.3]).reshape(-1, 1)
    near, exact = (fixed(kc.Matern(0.1), None, neighbors=count).fit(X, y) for count in (12, None))
    assert_close(near.predict(X), exact.predict(X), 1e-9)


def test_sites_merge_under_either_longitude():
    X = np.tile(places(-125, -100)[:12], (5, 1))
    X[30:, 0] += 360
    near, exact = (fixed(ON_SPHERE, None, neighbors=count).fit(X, y) for count in (12, None))
    assert near.log_marginal_likelihood_ == pytest.approx(exact.log_marginal_likelihood_)


@pytest.mark.parametrize("neighbors", [None, 12])
@pytest.mark.parametrize("optimize", [False, True])
def test_a_noise_for_each_row_is_in_the_units_of_y(optimize, neighbors):
    X, Y, variances = x[:, None], np.c_[50 * y + 7, 20 * y], np.linspace(1, 9, 60)
    options = {"trend": "constant", "neighbors": neighbors}
    model = kc.GaussianProcess(kc.Matern(0.3), variances, optimize, True, **options).fit(X, Y)
    assert_close(model.noise_, variances, 1e-14)
    plain = kc.GaussianProcess(Y[:, 0].var() * model.kernel_, variances, False, **options).fit(X, Y)
    assert_close(model.predict(X, return_std=True), plain.predict(X, return_std=True), 1e-9)


def test_the_exact_mean_iterates_beside_a_function_of_timestamps(free_memory):
    free_memory(60_000_000)  # The whole matrix would not fit.
    t = np.arange(3000)[:, None] / 32
    y = np.sin(0.3 * t[:, 0]) + t[:, 0] / 50 + 0.05 * normal(3000)
    model = kc.GaussianProcess(kc.RBF(5.0), 0.01, False, neighbors=10, exact_mean=True)
    expected = model.set_params(trend="linear").fit(t, y).predict(t)
    model.set_params(trend=lambda X: np.c_[np.ones(len(X)), X])
    assert_close(model.fit(1.7e9 + t, y).predict(1.7e9 + t), expected, 1e-6)
