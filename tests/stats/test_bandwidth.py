"""The chosen bandwidths, against a scan of the leave-one-out likelihood and against SciPy."""

import numpy as np
import pytest
from scipy import sparse, stats

import kernelcore as kc
from densities import distances, every_window, log_sums, log_window
from kernelcore.engines.cpu._descent import WindowSum
from kernelcore.stats._mixture import Mixture
from support import normal


def chosen(X, weights=None, window="gaussian", rule="loo"):
    return kc.KernelDensity(bandwidth=rule, kernel=window).fit(X, sample_weight=weights).bandwidth_


def log_sums_without_copies(r, weights, window, bandwidth):
    return log_sums(np.where(r > 0, log_window(window, r / bandwidth) + np.log(weights), -np.inf))


def likelihood(X, weights, window):
    """As a function of the bandwidth, but for a constant."""
    r = distances(X, X)

    def at(bandwidth):
        logs = log_sums_without_copies(r, weights, window, bandwidth)
        return float(np.average(logs, weights=weights) - X.shape[1] * np.log(bandwidth))

    return at


SAMPLES = {
    "normal": normal(60, 2),
    "wide": normal(40, 15),
    "straggler": np.r_[normal(50, 1).clip(-2, 2), [[3.0]]],
    "rounded": np.round(2 * normal(70, 1)),
    "close pairs": np.r_[normal(30, 2), normal(30, 2) + 1e-3 * normal(30, 2, seed=1)],
    "two rows": np.array([[0.0, 0.0], [3.0, 4.0]]),
}


@every_window
@pytest.mark.parametrize("X", SAMPLES.values(), ids=SAMPLES)
def test_no_bandwidth_is_likelier(window, X):
    weights = 1 + np.arange(len(X)) % 3
    at, best = likelihood(X, weights, window), chosen(X, weights, window)
    others = best * np.r_[np.geomspace(1e-3, 1e3, 40), np.geomspace(0.7, 1.4, 41), 0.999, 1.001]
    slack = 5e-3 if window == "tophat" else 1e-7  # Its likelihood jumps at every distance.
    assert at(best) > max(map(at, others)) - slack


@every_window
def test_repeated_rows_are_weights(window):
    X, counts = normal(80, 2), 1 + np.arange(80) % 4
    assert chosen(np.r_[X, X], window=window) == pytest.approx(chosen(X, window=window), 1e-3)
    repeated = chosen(X.repeat(counts, axis=0), window=window)
    assert repeated == pytest.approx(chosen(X, counts, window), 1e-3)


@pytest.mark.parametrize("unit", [1e-150, 1e200])
def test_it_follows_the_unit_and_not_the_origin_or_the_form(unit):
    X = np.round(normal(300, 2) * 64) / 64
    expected = pytest.approx(chosen(X), 1e-3)
    assert chosen(X * unit) / unit == expected
    assert chosen(X + 1.7e9) == expected
    assert chosen(sparse.csr_array(X)) == expected


def test_numbers_of_very_different_sizes_do_not_mislead_it():
    X = normal(60, 2)
    expected = pytest.approx(chosen(np.c_[X, np.ones(60)]), 1e-3)
    assert chosen(np.c_[X, np.full(60, 1e200)]) == expected
    assert chosen(np.c_[X, np.full(60, 1e-200)]) == expected
    assert chosen(np.c_[np.r_[X, X], np.repeat([0, 1e200], 60)]) == expected


@pytest.mark.parametrize("X", [[[1.0, 2.0]], np.ones((500, 2)), sparse.csr_array((9, 3))])
@pytest.mark.parametrize("rule", ["loo", "scott", "silverman"])
def test_it_needs_two_different_rows(X, rule):
    with pytest.raises(ValueError, match="at least 2 different rows"):
        chosen(X, rule=rule)


def with_sentinels(X):
    """Whole rows of them, some repeated, and rows that have one in a single column."""
    whole = np.outer([9999, 9999, 9999, -9999, 999, 1e20], np.ones(X.shape[1]))
    partial = np.c_[np.full(3, 9999), X[:3, 1:]]
    return np.r_[X, whole, partial]


@every_window
@pytest.mark.parametrize("d", [1, 2, 6])
def test_sentinels_and_float32_copies_do_not_move_it(window, d):
    X, weights = normal(50, d), 1 + np.arange(50) % 3
    expected = pytest.approx(chosen(X, weights, window), 1e-3)
    assert chosen(with_sentinels(X), np.r_[weights, np.full(9, 20)], window) == expected
    assert chosen(np.r_[X, X.astype(np.float32)], np.r_[weights, weights], window) == expected


def test_nor_does_a_lone_row_between_two_groups():
    X = np.r_[normal(60, 1), 1000 + normal(60, 1, seed=1)]
    assert chosen(np.r_[X, [[400]]]) == pytest.approx(chosen(X), 1e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_nor_do_copies_of_places_that_are_as_dense_as_float32_in_each_column(form):
    X = [40.7, -74] + 1e-4 * normal(500, 2)
    assert chosen(form(np.r_[X, X.astype(np.float32)])) == pytest.approx(chosen(X), 0.05)


every_rule_of_thumb = pytest.mark.parametrize("rule", ["scott", "silverman"])


@every_rule_of_thumb
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("n", "d"), [(9, 1), (2000, 1), (700, 3)])
def test_a_rule_of_thumb_is_that_of_scipy(rule, form, n, d):
    smooth = normal(n, d) * np.arange(1, d + 1)
    for X in (smooth, np.round(smooth), np.maximum(smooth, 0)):
        for weights in (None, np.exp(normal(n, seed=1))):
            covariance = stats.gaussian_kde(X.T, rule, weights).covariance
            expected = np.sqrt(covariance.diagonal().mean())
            for unit in (1e-200, 1e-3, 1e200):
                actual = chosen(form(unit * X), weights, rule=rule)
                assert actual / unit == pytest.approx(expected, 1e-12)
            assert chosen(form(X + 1.7e9), weights, rule=rule) == pytest.approx(expected, 1e-6)


@every_rule_of_thumb
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("n", "d"), [(40, 1), (2000, 1), (2000, 3)])
def test_sentinels_do_not_move_a_rule_of_thumb(rule, form, n, d):
    X = normal(n, d)
    assert chosen(form(with_sentinels(X)), rule=rule) == pytest.approx(chosen(X, rule=rule), 1e-12)
    flags = 1.0 * (X > 0)
    spoilt = np.r_[flags, np.full((1, d), 9999)]
    assert chosen(form(spoilt), rule=rule) == pytest.approx(chosen(flags, rule=rule), 1e-12)


def test_a_rule_of_thumb_beyond_the_range_of_a_bandwidth_is_refused():
    with pytest.raises(ValueError, match="too close or too far"):
        chosen(1e305 * normal(9, 1), rule="scott")


@pytest.mark.native
@every_window
@pytest.mark.parametrize("bandwidth", [0.02, 1.5])
def test_a_descent_leaves_out_every_copy(window, bandwidth):
    X = np.r_[normal(500, 2), np.round(normal(900, 2) / 2)]
    weights = np.full(len(X), 1 / len(X))
    task = WindowSum(window, bandwidth, 1e-9, without_copies=True)
    expected = log_sums_without_copies(distances(X[::9], X), weights, window, bandwidth)
    actual = Mixture(X, weights).log_sums(X, task)[::9]
    np.testing.assert_allclose(actual, expected.astype(float), rtol=1e-13, atol=1.1e-9)


def test_a_hierarchy_leaves_out_every_copy():
    X = np.round(normal(20_000, 1), 3)
    mixture = Mixture(X, np.full(len(X), 1 / len(X)))
    logs = mixture.by_hierarchy(X, WindowSum("gaussian", 0.3, 1e-8, without_copies=True))[:40]
    expected = log_sums_without_copies(distances(X[:40], X), mixture.weights, "gaussian", 0.3)
    np.testing.assert_allclose(logs, expected.astype(float), rtol=0, atol=1e-8)
