"""A given kernel reaches its best optimum from a start of 1, whatever the units of the data."""

import numpy as np
import pytest
import sklearn.gaussian_process
from scipy.optimize import minimize
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from support import assert_close, normal

SITES, NEW = np.random.default_rng(0).random((2, 300, 2))
both_solvers = pytest.mark.parametrize("neighbors", [None, 15])


def hills(places):
    return np.sin(9 * places[:, 0]) * np.cos(5 * places[:, 1])


HEIGHTS = hills(SITES) + 0.05 * normal(300)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


KERNELS = {
    "RBF": kc.RBF(),
    "Matern": 1.0 * kc.Matern([1.0, 1.0], 2.5),
    "rational": kc.RationalQuadratic(),
    "rotated": kc.Matern([1.0, 1.0]).rotated(0.0),
    "product": kc.Matern().on(0) * kc.RBF().on(1),
    "sum": kc.Matern() + kc.Linear(),
    "named rbf": "rbf",
    "named matern": "matern",
}


@both_solvers
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-6, 1e5), (1e6, 1e-5)])
def test_other_units_give_the_same_optimum(kernel, x_unit, y_unit, neighbors):
    plain = kc.GaussianProcess(kernel, neighbors=neighbors).fit(SITES, HEIGHTS)
    assert rmse(plain.predict(NEW), hills(NEW)) < 0.05
    model = kc.GaussianProcess(kernel, neighbors=neighbors)
    model.fit(x_unit * SITES, y_unit * (HEIGHTS + 288))
    likelihood = model.log_marginal_likelihood_ + 300 * np.log(y_unit)
    assert likelihood == pytest.approx(plain.log_marginal_likelihood_, abs=1 if neighbors else 0.05)
    assert rmse(model.predict(x_unit * NEW) / y_unit - 288, plain.predict(NEW)) < 0.005


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", [kc.RBF([1.0, 1.0]), kc.RBF().on(0) * kc.RBF().on(1)], ids=str)
def test_each_length_scale_follows_its_own_column(kernel, form):
    units, model = np.array([1e-7, 1e7]), kc.GaussianProcess(kernel)
    expected = model.fit(SITES, HEIGHTS).predict(NEW)
    assert_close(model.fit(form(units * SITES), HEIGHTS).predict(units * NEW), expected, 1e-3)


@both_solvers
@pytest.mark.parametrize("repeats", [2, 280])
def test_repeated_sites_do_not_set_the_scale(repeats, neighbors):
    sites = np.r_[SITES, np.tile(SITES[:2], (repeats // 2, 1))]
    heights = hills(sites) + 0.05 * normal(len(sites))
    model = kc.GaussianProcess(1.0 * kc.Matern(), neighbors=neighbors).fit(1e6 * sites, heights)
    assert rmse(model.predict(1e6 * NEW), hills(NEW)) < 0.05


def test_the_end_is_the_best_of_a_brute_force_in_numpy():
    t = np.linspace(0, 10, 80)
    wave = np.sin(6 * t) + t / 3 + 0.1 * normal(80)

    def cost(theta):
        amplitude, length, noise = np.exp(theta)
        C = amplitude * np.exp(-0.5 * ((t[:, None] - t) / length) ** 2) + noise * np.eye(80)
        return (wave @ np.linalg.solve(C, wave) + np.linalg.slogdet(2 * np.pi * C)[1]) / 2

    starts = [[0, length, -1] for length in (-2, -1, 0, 2)]
    ends = [minimize(cost, start, bounds=[(-8, 8)] * 3).fun for start in starts]
    assert max(ends) > min(ends) + 30  # The long length scale is a poor optimum.
    model = kc.GaussianProcess(kc.RBF(10.0), trend=None).fit(t[:, None], wave)
    assert model.log_marginal_likelihood_ == pytest.approx(-min(ends), abs=1e-4)


@pytest.mark.parametrize("rows", [150, 900])
@pytest.mark.parametrize("period", [0.004, 86_400])
def test_a_period_is_found_from_a_start_of_one(period, rows):
    cycles = np.sort(np.random.default_rng(1).uniform(0, rows / 9, rows))
    y = np.exp(np.sin(2 * np.pi * cycles)) + np.sin(cycles / 7) + 0.2 * normal(rows)
    model = kc.GaussianProcess(kc.Periodic() + kc.RBF()).fit(period * cycles[:, None], y)
    assert model.kernel_.k1.period == pytest.approx(period, rel=3e-3)


def test_detail_that_is_finer_than_the_gaps_of_a_sample():
    t = np.linspace(0, 1, 1000)[:, None]
    signal = np.sin(900 * t[:, 0]) + 2 * t[:, 0]
    model = kc.GaussianProcess(kc.RBF()).fit(t, signal + 0.1 * normal(1000))
    assert rmse(model.predict(t), signal) < 0.1


@both_solvers
@pytest.mark.parametrize("cycles", [[60, 0], [5, 4]], ids=["one column", "two columns"])
def test_a_fast_wave_in_few_of_many_columns_is_not_taken_for_noise(cycles, neighbors):
    X = np.random.default_rng(3).random((500, 7))
    signal = np.sin(2 * np.pi * X[:, :2] @ cycles) + X[:, 6]
    model = kc.GaussianProcess(kc.Matern(np.ones(7), 2.5), neighbors=neighbors)
    assert model.fit(X, signal + 0.05 * normal(500)).noise_ < 0.02


def test_a_period_that_another_column_drowns_in_the_spectrum():
    X = np.random.default_rng(3).random((300, 2))
    y = 0.1 * np.sin(2 * np.pi * X[:, 0] / 0.07) + 9 * np.sin(5 * X[:, 1]) + 0.05 * normal(300)
    model = kc.GaussianProcess(kc.Periodic().on(0) + kc.RBF().on(1)).fit(X, y)
    assert model.noise_ == pytest.approx(0.05**2, rel=0.3)


def test_the_search_is_deterministic():
    X = np.r_[SITES, NEW]
    one, other = (
        kc.GaussianProcess(kc.RBF([1.0, 1.0])).fit(X, hills(X) + normal(600)) for _ in "ab"
    )
    assert (one.kernel_, one.noise_) == (other.kernel_, other.noise_)


@pytest.mark.parametrize("kernel", [1.0 * kc.Matern(), 1.0 * sk.Matern()], ids=["ours", "theirs"])
@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_the_classes_of_scikit_learn_screen_too(kernel, unit):
    regressor = kc.GaussianProcessRegressor(kernel, alpha=0.0025).fit(unit * SITES, HEIGHTS)
    assert rmse(regressor.predict(unit * NEW), hills(NEW)) < 0.05
    classifier = kc.GaussianProcessClassifier(kernel).fit(unit * SITES, HEIGHTS > 0)
    assert classifier.score(unit * NEW, hills(NEW) > 0) > 0.85


def test_they_leave_scikit_learns_poor_end_but_not_its_bounds():
    kernel = 1.0 * sk.RBF(1.0, (0.5, 1e4)) + sk.WhiteKernel()
    theirs = sklearn.gaussian_process.GaussianProcessRegressor(kernel).fit(1e4 * SITES, HEIGHTS)
    ours = kc.GaussianProcessRegressor(kernel).fit(1e4 * SITES, HEIGHTS)
    assert ours.log_marginal_likelihood() > theirs.log_marginal_likelihood() + 100
    assert ours.log_marginal_likelihood() == pytest.approx(
        theirs.log_marginal_likelihood(ours.kernel_.theta)
    )
    with pytest.warns(UserWarning, match="close to the specified upper"):
        ours.set_params(kernel__k1__k2__length_scale_bounds=(0.5, 900)).fit(1e4 * SITES, HEIGHTS)
    assert ours.kernel_.k1.k2.length_scale == pytest.approx(900)


def test_a_classifier_of_many_features():
    X, y = load_digits(n_class=4, return_X_y=True)
    model = kc.GaussianProcessClassifier(1.0 * kc.RBF()).fit(X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > 0.85
