"""Ties up to rounding give the results of exact ties, and real small differences stay signal."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import kernelcore as kc
from hypotheses import hsic_statistic, mmd_statistic
from support import normal

ROWS = 120


def prices(seed, chances=(0.85, 0.1, 0.05)):
    return np.random.default_rng(seed).choice([0.3, 0.0, 0.7], (ROWS, 1), p=chances)


def in_float32(values):
    """With nothing in the dtype to show it."""
    return values.astype(np.float32).astype(float)


ROUNDINGS = {
    "float32": lambda X: X.astype(np.float32),
    "former float32": in_float32,
    "sum": lambda X: X + 0.1 + 0.2 - 0.3,
    "difference": lambda X: X + 1000 - 1000,
    "float32 sum": lambda X: X.astype(np.float32) + np.float32(0.9) - np.float32(0.9),
}
every_rounding = pytest.mark.parametrize("rounded", ROUNDINGS.values(), ids=ROUNDINGS)


def median_gram(Z):
    """The default kernel's matrix, by its definition."""
    distances = pdist(Z.astype(float))
    length = np.median(distances) or np.median(distances[distances > 0])
    gaps = (Z.astype(float)[:, None] - Z) / length
    return np.exp(-(gaps**2).sum(axis=2) / 2)


@every_rounding
@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame])
def test_rounding_neither_makes_drift_nor_hides_it(rounded, form):
    X = prices(0)
    assert not np.array_equal(rounded(X), X)
    for Y in (X, prices(1), prices(2, (0.6, 0.1, 0.3))):
        exact = kc.mmd_test(X, Y, n_permutations=99, random_state=0)
        result = kc.mmd_test(form(rounded(X)), form(Y), n_permutations=99, random_state=0)
        expected = mmd_statistic(median_gram(np.r_[X, Y]), np.arange(2 * ROWS) < ROWS)
        assert result.statistic == pytest.approx(expected, 1e-5)
        assert result.pvalue == exact.pvalue
    assert result.pvalue == 0.01


@every_rounding
def test_rounding_neither_makes_dependence_nor_hides_it(rounded):
    X, is_late = prices(0), np.arange(ROWS)[:, None] >= ROWS // 2
    mixed = np.where(is_late, rounded(X), X)
    for Y in (is_late + 0.1 * normal(ROWS, 1), X + 0.1 * normal(ROWS, 1)):
        expected = hsic_statistic(median_gram(X), median_gram(Y))
        for sides, exact_sides in [((mixed, Y), (X, Y)), ((Y, mixed), (Y, X))]:
            exact = kc.hsic_test(*exact_sides, n_permutations=99, random_state=0)
            result = kc.hsic_test(*sides, n_permutations=99, random_state=0)
            assert result.statistic == pytest.approx(expected, 1e-5)
            assert result.pvalue == exact.pvalue
    assert result.pvalue == 0.01


@pytest.mark.parametrize("rounded", [in_float32, np.vectorize(lambda x: float(f"{x:.12g}"))])
def test_standardising_does_not_turn_rounding_into_signal(rounded):
    def standardised(*parts):
        Z = np.concatenate(parts)
        return (Z - Z.mean()) / Z.std()

    X = prices(0) / 7
    Z = standardised(X, rounded(X))
    assert kc.mmd_test(Z[:ROWS], Z[ROWS:], n_permutations=19).pvalue == 1
    X = normal(ROWS, 1)
    exact, copied = (
        kc.KernelDensity(bandwidth="loo").fit(standardised(X, copy)) for copy in (X, rounded(X))
    )
    assert copied.bandwidth_ == pytest.approx(exact.bandwidth_, 1e-3)


SHARES = np.random.default_rng(0).dirichlet(np.ones(20), ROWS)
CONSTANTS = {
    "float64": SHARES.sum(axis=1),
    "huge": 1e200 * SHARES.sum(axis=1),
    "float32": SHARES.astype(np.float32).sum(axis=1),
    "zero": SHARES.sum(axis=1) - 1,
}


@pytest.mark.parametrize("column", CONSTANTS.values(), ids=CONSTANTS)
def test_a_column_that_is_constant_up_to_rounding_is_constant(column):
    rising = np.sort(column)[:, None]
    assert rising[0] < rising[-1]
    assert kc.mmd_test(rising[:60], rising[60:], n_permutations=19).pvalue == 1
    assert kc.hsic_test(rising, np.arange(ROWS), n_permutations=19).pvalue == 1
    assert kc.hsic_test(rising, np.arange(ROWS), kc.Categorical(), n_permutations=19).pvalue == 1
    for rule in ("scott", "loo"):
        with pytest.raises(ValueError, match="at least 2 different rows"):
            kc.KernelDensity(bandwidth=rule).fit(rising)


def test_ties_are_found_among_continuous_values_and_beside_objects():
    X = np.where(normal(ROWS, 1) < 1, 0.3, normal(ROWS, 1, seed=1))
    Y = np.where(X == 0.3, 0.1 + 0.2, X)
    assert kc.mmd_test(X, Y, n_permutations=19).pvalue == 1
    kernel = kc.Categorical().on("price") * kc.CustomKernel(lambda A, B: 1.0 * (A == B.T)).on(
        "shop"
    )
    frames = (pd.DataFrame({"price": Z[:, 0], "shop": "a"}) for Z in (X, Y))
    assert kc.mmd_test(*frames, kernel, n_permutations=19).pvalue == 1


@pytest.mark.parametrize(("dtype", "level"), [(np.float16, 0.1), (np.float32, 1.7e9)])
def test_a_copy_in_a_coarser_dtype_has_not_drifted(dtype, level):
    X = level * (1 + np.finfo(dtype).eps * normal(ROWS, 2, seed=3).clip(-2, 2).astype(float))
    assert kc.mmd_test(X, X.astype(dtype), n_permutations=19).pvalue == 1


STEPS = np.arange(ROWS)[:, None]
SIGNALS = {
    "seconds": 1.7e9 + STEPS,
    "two seconds": 1.7e9 + STEPS // 60,
    "milliseconds": 1.7e9 + 1e-3 * (STEPS // 40),
    "whole microseconds": 1.7e15 + STEPS // 60,
    "UTM": [5e5, 5e6] + 0.1 * (STEPS // 6),
    "two UTM sites": [5e5, 5e6] + 0.1 * (STEPS // 60),
    "city": np.float32([40.7, -74] + 0.02 * np.sort(normal(ROWS, 2), axis=0)),
    "street": np.float32([40.7, -74] + 4e-6 * STEPS),
    "a billionth": 1 + 1e-9 * (STEPS // 60),
    "32 Hz": 1.7e9 + STEPS // 10 / 32,
    "float32 eighths": np.float32(5e5 + 0.05 * normal(ROWS, 1) + 0.125 * (STEPS // 60)),
    "tiny units": 1e-19 * (STEPS // 40),
}


@pytest.mark.parametrize("Z", SIGNALS.values(), ids=SIGNALS)
def test_real_small_differences_stay_signal(Z):
    K = median_gram(Z)
    drift = kc.mmd_test(Z[:60], Z[60:], n_permutations=19, random_state=0)
    assert drift.statistic == pytest.approx(mmd_statistic(K, STEPS[:, 0] < 60), 1e-12)
    trend = kc.hsic_test(Z, STEPS, n_permutations=19, random_state=0)
    assert trend.statistic == pytest.approx(hsic_statistic(K, median_gram(STEPS)), 1e-12)
    assert drift.pvalue == trend.pvalue == 0.05
    deviation = np.sqrt(np.var(Z.astype(float) - Z[0], axis=0, ddof=1).mean())
    expected = deviation * ROWS ** (-1 / (Z.shape[1] + 4))
    assert kc.KernelDensity(bandwidth="scott").fit(Z).bandwidth_ == pytest.approx(expected, 1e-9, 0)
