"""The bandwidth that maximises the leave-one-out likelihood, against a scan of that likelihood."""

import numpy as np
import pytest
from scipy import sparse

import kernelcore as kc
from densities import distances, every_window, log_sums, log_window
from kernelcore.matrices._mixture import Mixture, WindowSum
from support import normal


def chosen(X, weights=None, window="gaussian"):
    return kc.KernelDensity(bandwidth="loo", kernel=window).fit(X, sample_weight=weights).bandwidth_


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
    "outlier": np.r_[normal(50, 1), [[40.0]]],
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
def test_it_needs_two_different_rows(X):
    with pytest.raises(ValueError, match="at least 2 different rows"):
        chosen(X)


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
    logs = mixture._by_hierarchy(X, WindowSum("gaussian", 0.3, 1e-8, without_copies=True))[:40]
    expected = log_sums_without_copies(distances(X[:40], X), mixture.weights, "gaussian", 0.3)
    np.testing.assert_allclose(logs, expected.astype(float), rtol=0, atol=1e-8)
