"""KernelDensity against direct formulas in extended precision, scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, special, stats
from sklearn import neighbors
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import kernelcore as kc
from densities import WINDOWS, assert_same_logs, every_window, log_density, log_window
from kernelcore.engines.cpu._descent import SampleTree, WindowSum
from kernelcore.stats import _windows
from kernelcore.stats._mixture import Mixture
from support import normal


def fitted(X, weights=None, **arguments):
    return kc.KernelDensity(**arguments).fit(X, sample_weight=weights)


def uneven(n):
    return np.exp(2 * normal(n, seed=7))


@pytest.mark.native
@every_window
@pytest.mark.parametrize(
    ("n", "m", "d"),
    [(1, 1, 1), (7, 13, 2), (192, 25, 3), (193, 5, 1), (1000, 70, 2), (500, 70, 14), (400, 9, 30)],
)
def test_the_density_is_the_direct_sum(window, n, m, d):
    X, Q, weights, h = normal(n, d), normal(m, d, seed=1), uneven(n), 0.4 * d**0.85
    for given in (None, weights):
        actual = fitted(X, given, kernel=window, bandwidth=h).score_samples(Q)
        assert_same_logs(actual, log_density(X, Q, window, h, given), 1e-12)


@every_window
def test_it_gives_the_results_of_scikit_learn(window):
    X, weights, bandwidth = normal(300, 3) / 3, 1 + np.arange(300) % 3, 0.8
    ours = fitted(X, weights, kernel=window, bandwidth=bandwidth)
    # With one leaf its sums are exact.
    theirs = neighbors.KernelDensity(kernel=window, bandwidth=bandwidth, leaf_size=300)
    theirs.fit(X, sample_weight=weights)
    assert ours.bandwidth_ == theirs.bandwidth_
    assert_same_logs(ours.score_samples(X + 0.05), theirs.score_samples(X + 0.05), 1e-10)
    assert ours.score(X) == pytest.approx(theirs.score(X), 1e-10)


def test_it_has_the_arguments_of_scikit_learn():
    assert kc.KernelDensity().get_params() == neighbors.KernelDensity().get_params()


def test_it_is_the_estimate_of_scipy():
    x, weights, grid = normal(400), uneven(400), np.linspace(-9, 9, 50)
    theirs = stats.gaussian_kde(x, weights=weights)
    ours = fitted(x[:, None], weights, bandwidth=theirs.covariance.item() ** 0.5)
    assert_same_logs(ours.score_samples(grid[:, None]), theirs.logpdf(grid), 1e-12)


@every_window
@pytest.mark.parametrize("d", [1, 2, 3, 4, 9])
def test_it_integrates_to_one(window, d):
    """scikit-learn's cosine kernel does not, where d is even."""
    model, axis = fitted(np.zeros((1, d)), kernel=window, bandwidth=0.7), np.eye(1, d)
    sphere = 2 * np.pi ** (d / 2) / special.gamma(d / 2)
    reach = 70 if window in ("gaussian", "exponential") else 0.7
    mass, _ = integrate.fixed_quad(
        lambda r: sphere * r ** (d - 1) * np.exp(model.score_samples(r[:, None] * axis)),
        0,
        reach,
        n=300,
    )
    assert mass == pytest.approx(1, 1e-11)


@pytest.mark.native
@pytest.mark.parametrize("window", ["gaussian", "exponential"])
@pytest.mark.parametrize("rtol", [0, 1e-6])
@pytest.mark.parametrize("d", [1, 2, 16])
def test_the_far_tail_keeps_its_digits(window, rtol, d):
    X, weights = normal(900, d), np.exp(100 * normal(900, seed=2))
    Q = normal(70, d, seed=1) * np.geomspace(1, 1e6, 70)[:, None]
    for given in (None, weights):
        expected = log_density(X, Q, window, 0.05, given)
        actual = fitted(X, given, kernel=window, bandwidth=0.05, rtol=rtol).score_samples(Q)
        assert expected.min() < -1e7
        assert_same_logs(actual, expected, 1e-12, absolute=rtol)


def test_a_density_below_every_float_is_a_value():
    at_87 = fitted([[0.0], [1.0]]).score_samples([[88.0]])
    assert at_87 == pytest.approx([-(87**2) / 2 - np.log(2 * np.sqrt(2 * np.pi))], 1e-15)


@pytest.mark.native
@pytest.mark.parametrize("window", WINDOWS[2:])
@pytest.mark.parametrize(("d", "h"), [(2, 5), (2, 2**0.5), (3, 3), (16, 9), (40, 15)])
def test_a_sample_at_exactly_the_bandwidth_does_not_count(window, d, h):
    X = np.random.default_rng(d).integers(6, size=(700, d)) + 1000
    distances = np.sqrt(((X[:80, None] - X) ** 2).sum(axis=2))
    assert (distances == h).any()
    inside = np.where(distances < h, np.exp(log_window(window, distances / h)), 0)
    alone = fitted(X[:1], kernel=window, bandwidth=h).score_samples(X[:1])
    for form in (np.array, sparse.csr_array):
        actual = fitted(form(X), kernel=window, bandwidth=h).score_samples(form(X[:80]))
        assert_same_logs(actual, alone + np.log(inside.mean(axis=1)).astype(float), 1e-12)


@pytest.mark.native
@pytest.mark.parametrize("d", [2, 20])
def test_sparse_and_dense_samples_round_alike_at_the_edge(d):
    X = 0.1 * np.random.default_rng(0).integers(100 // d, size=(400, d))
    dense, other = (
        fitted(form(X), kernel="tophat", bandwidth=0.5) for form in (np.array, sparse.csr_array)
    )
    assert_same_logs(other.score_samples(X), dense.score_samples(X), 1e-13)


def clustered(n, d):
    """Clumps of very different widths, some repeated rows, and queries in and around them."""
    rng = np.random.default_rng(n)
    clump = rng.integers(5, size=n)
    X = 3 * normal(5, d)[clump] + normal(n, d) * np.array([1, 0.3, 0.03, 1e-4, 0])[clump, None]
    return X, X + normal(n, d, seed=3) * rng.choice([0, 0.1, 3], size=(n, 1))


def assert_within(actual, expected, atol, rtol):
    """For each query. Where `atol` is 0 it holds below the least float too."""
    with np.errstate(all="ignore"):
        ratio = np.where(actual == expected, 0, np.abs(np.expm1(actual - expected)))
        is_near = np.abs(np.exp(actual) - np.exp(expected)) < atol + rtol * np.exp(expected)
    assert np.all(is_near | (ratio <= rtol + 1e-10))


@pytest.mark.native
@every_window
@pytest.mark.parametrize("d", [1, 2, 5])
def test_each_query_is_within_the_tolerances(window, d):
    (X, Q), weights = clustered(3000, d), uneven(3000)
    for h in (0.05, 4):
        expected = log_density(X, Q[:60], window, h, weights)
        for atol, rtol in [(0, 0), (0, 1e-5), (0, 0.05), (0, 7), (1e-4, 0), (1e-7, 1e-2)]:
            model = fitted(X, weights, kernel=window, bandwidth=h, atol=atol, rtol=rtol)
            assert_within(model.score_samples(Q[:60]), expected, atol, rtol)


@every_window
def test_a_tolerance_or_a_narrow_window_saves_work(window):
    X = normal(40_000, 2)
    tree = SampleTree(X, np.full(len(X), 1 / len(X)))
    _, exact = tree.descend(X[:200], WindowSum(window, bandwidth=1.0))
    _, loose = tree.descend(X[:200], WindowSum(window, bandwidth=1.0, relative=0.1))
    _, narrow = tree.descend(X[:200], WindowSum(window, bandwidth=0.003))
    assert loose < 0.9 * exact or window == "tophat"  # Its inside is summed whole in any case.
    assert narrow < 0.3 * exact


@pytest.mark.parametrize(
    ("window", "d", "atol", "rtol"),
    [
        ("gaussian", 1, 0, 1e-8),
        ("gaussian", 2, 0, 1e-6),
        ("gaussian", 2, 1e-7, 0),
        ("gaussian", 3, 0, 1e-3),
        ("exponential", 2, 1e-9, 1e-6),
    ],
)
def test_many_queries_take_a_hierarchy_and_keep_the_tolerances(window, d, atol, rtol):
    n = 40_000 if d == 3 else 15_000
    X, weights = normal(n, d), uneven(n)
    Q = normal(n, d, seed=1) * np.where(np.arange(n) % 20, 1, 9)[:, None]
    model = fitted(X, weights, kernel=window, bandwidth=0.5, atol=atol, rtol=rtol)
    actual = model.score_samples(Q)
    log_integral = _windows.WINDOWS[window].log_integral(d, bandwidth=0.5)
    task = WindowSum(window, 0.5, rtol, np.log(atol) + log_integral if atol else -np.inf)
    is_left = np.isnan(Mixture(X, weights / weights.sum()).by_hierarchy(Q, task))
    assert is_left.mean() < 1 / 5
    exact = model.set_params(atol=0, rtol=0).score_samples(Q[:3000])
    assert_within(actual[:3000], exact, atol, rtol)


@pytest.mark.parametrize(
    ("d", "centre", "spread"), [(1, 12, 1), (1, 0, 40), (2, 30, 1), (2, 1e4, 9), (3, 300, 1)]
)
def test_many_distant_queries_are_interpolated_within_the_tolerance(d, centre, spread):
    n = 8000
    X, weights = 1.7e9 + normal(n, d), uneven(n)
    Q = 1.7e9 + centre + spread * normal(n, d, seed=1)
    if d == 3:
        X, weights = X.repeat(3, axis=0), weights.repeat(3)
    actual = fitted(X, weights, kernel="exponential", bandwidth=2, rtol=1e-7).score_samples(Q)
    task = WindowSum("exponential", bandwidth=2, relative=1e-7)
    is_left = np.isnan(Mixture(X, weights / weights.sum()).by_interpolation(Q, task, share=1))
    assert is_left.mean() < 1 / 3
    assert_within(actual[:40], log_density(X, Q[:40], "exponential", 2, weights), 0, 1e-7)


@pytest.mark.parametrize("window", ["gaussian", "exponential"])
def test_a_lone_sample_among_distant_queries_is_not_smoothed_away(window):
    X, Q = np.r_[normal(9000, 1), [[40.123]]], np.linspace(35, 45, 900)[:, None]
    weights = np.r_[np.ones(9000), 1e-9]
    model = fitted(X, weights, kernel=window, bandwidth=3, rtol=1e-6)
    assert_within(model.score_samples(Q), model.set_params(rtol=0).score_samples(Q), 0, 1e-6)


def test_a_draw_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"float64 sample needs .* Draw fewer rows"):
        fitted(normal(9, 2)).sample(10**15)


@pytest.mark.native
@every_window
@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_the_unit_of_length_does_not_matter(window, unit):
    X, Q = clustered(900, 2)
    expected = fitted(X, kernel=window, bandwidth=0.6).score_samples(Q[:50]) - 2 * np.log(unit)
    actual = fitted(X * unit, kernel=window, bandwidth=0.6 * unit).score_samples(Q[:50] * unit)
    assert_same_logs(actual, expected, 1e-14)


@pytest.mark.parametrize("unit", [2.0**-980, 2.0**980])
def test_a_tolerance_serves_bandwidths_beyond_any_length_scale(unit):
    X = np.round(64 * normal(1000, 1)) / 64
    actual = fitted(X * unit, bandwidth=unit, rtol=1e-6).score_samples(X * unit) + np.log(unit)
    assert_within(actual, log_density(X, X, "gaussian", 1), 0, 1e-6)


@pytest.mark.native
@every_window
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_timestamps_and_huge_outliers_cost_no_digits(window, form):
    steps = np.arange(600.0)[:, None] / 4
    X = np.r_[1.7e9 + steps, 3.7e9 + steps, [[1e200], [-1.7e308], [1.7e308]]]
    actual = fitted(form(X), kernel=window, bandwidth=3).score_samples(form(X[::2]))
    near = log_density(steps, steps[::2], window, 3) + np.log(600 / len(X))
    alone = log_density(steps[:1], steps[:1], window, 3) - np.log(len(X))
    assert_same_logs(actual, np.r_[near, near, alone, alone], 1e-13)


@every_window
def test_either_side_may_be_sparse(window):
    X = normal(500, 30) * (normal(500, 30, seed=1) > 1)
    expected = log_density(X, X[:40] / 2, window, 2.5)
    for samples, queries in [(sparse.csc_array, np.array), (np.array, sparse.coo_matrix)]:
        model = fitted(samples(X), kernel=window, bandwidth=2.5, rtol=1e-13)
        assert_same_logs(model.score_samples(queries(X[:40] / 2)), expected, 1e-12)
        assert model.score_samples(queries(X[:0])).shape == (0,)
        dense = fitted(X, kernel=window, bandwidth=2.5)
        assert np.array_equal(model.sample(5, 0), dense.sample(5, 0))


@pytest.mark.parametrize("bandwidth", [0.5, "scott", "loo"])
def test_weights_of_zero_drop_their_rows(bandwidth):
    X, kept = normal(300, 2), np.arange(300) % 3 > 0
    weighted, dropped = (
        fitted(X, 1e308 * kept, bandwidth=bandwidth),
        fitted(X[kept], bandwidth=bandwidth),
    )
    assert np.array_equal(weighted.score_samples(X), dropped.score_samples(X))
    assert np.array_equal(weighted.sample(20, 0), dropped.sample(20, 0))


@pytest.mark.parametrize("window", ["gaussian", "tophat"])
@pytest.mark.parametrize("weights", [None, uneven(50)])
def test_a_seed_draws_the_rows_of_scikit_learn(window, weights):
    X = normal(50, 3)
    theirs = neighbors.KernelDensity(kernel=window, bandwidth=0.4).fit(X, sample_weight=weights)
    ours = fitted(X, weights, kernel=window, bandwidth=0.4)
    np.testing.assert_allclose(ours.sample(30_000, 5), theirs.sample(30_000, 5), atol=1e-14)
    assert ours.sample().shape == (1, 3)


@every_window
@pytest.mark.parametrize("d", [1, 3])
def test_draws_follow_the_density(window, d):
    centres = np.array([[0.0], [1000.0]]).repeat(d, axis=1)
    model = fitted(centres, [3, 1], kernel=window, bandwidth=2)
    draws = model.sample(100_000, np.random.default_rng(0))
    is_second = draws[:, 0] > 500
    offsets = (draws - centres[is_second.astype(int)]) / 2
    r = np.linspace(0, 30, 60_001)
    mass = integrate.cumulative_trapezoid(r ** (d - 1) * np.exp(log_window(window, r)), initial=0)
    quantiles = np.interp(np.linalg.norm(offsets, axis=1), r, (mass / mass[-1]).astype(float))
    assert stats.kstest(quantiles, "uniform").pvalue > 0.001
    assert is_second.mean() == pytest.approx(0.25, abs=0.005)
    assert np.abs(offsets.mean(axis=0)).max() < 0.02


def test_it_serves_a_grid_search_and_programs_that_read_the_tree():
    X, grid = normal(90, 2), {"bandwidth": np.geomspace(0.2, 2, 7)}
    ours = GridSearchCV(kc.KernelDensity(), grid).fit(X)
    theirs = GridSearchCV(neighbors.KernelDensity(), grid).fit(X)
    assert ours.best_params_ == theirs.best_params_
    found = (search.best_estimator_.tree_.query(X[:5] + 0.1, 3)[1] for search in (ours, theirs))
    assert np.array_equal(*found)


def test_a_model_holds_later_frames_to_its_columns():
    frame = pd.DataFrame(normal(20, 2), columns=["a", "b"])
    model = fitted(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        model.score_samples(frame[["b", "a"]])


@pytest.mark.parametrize(
    "arguments", [{"metric": "l2"}, {"metric": "minkowski", "metric_params": {"p": 2}}]
)
def test_other_names_of_the_euclidean_metric_are_taken(arguments):
    X = normal(20, 2)
    assert fitted(X, **arguments).score(X) == fitted(X).score(X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "haversine"}, "metric='haversine' is not supported.*Euclidean"),
        ({"metric": "minkowski", "metric_params": {"p": 1}}, "metric_params={'p': 1} is not"),
        ({"kernel": "rbf"}, "kernel must be one of 'gaussian'"),
        ({"kernel": kc.RBF()}, "kernel must be one of 'gaussian'"),
        ({"bandwidth": "cv"}, "bandwidth.* must be one of 'scott'"),
        ({"bandwidth": 0}, "bandwidth must be finite and above 0"),
        ({"bandwidth": 1e-320}, "bandwidth must lie between"),
        ({"bandwidth": [1, 2]}, "bandwidth must be a number"),
        ({"rtol": -1}, "rtol must be finite and at least 0"),
        ({"atol": np.nan}, "atol must be finite"),
        ({"algorithm": "brute"}, "algorithm must be one of"),
        ({"leaf_size": 0}, "leaf_size must be at least 1"),
    ],
)
def test_bad_arguments_are_refused_and_leave_the_fit_alone(arguments, message):
    X = normal(20, 2)
    model = fitted(X)
    before = model.score(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**arguments).fit(X + 1)
    assert model.set_params(**kc.KernelDensity().get_params()).score(X) == before


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        kc.KernelDensity().sample()
    with pytest.raises(NotFittedError):
        kc.KernelDensity().score_samples([[0]])
    assert not hasattr(kc.KernelDensity(), "tree_")
