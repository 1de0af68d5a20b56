"""Samples and checks that the tests of `mmd_test` and `hsic_test` share."""

import numpy as np
from scipy import stats


def mmd_statistic(K, is_x):
    """The unbiased squared discrepancy, from the pooled matrix."""
    K = K.astype(np.longdouble) * ~np.eye(len(K), dtype=bool)
    n, m = is_x.sum(), (~is_x).sum()
    within = K[is_x][:, is_x].sum() / (n * (n - 1)) + K[~is_x][:, ~is_x].sum() / (m * (m - 1))
    return float(within - 2 * K[is_x][:, ~is_x].mean())


def hsic_statistic(K, L):
    """Equation 5 of Song, Smola, Gretton, Bedo and Borgwardt (2012)."""
    n = len(K)
    K, L = (A * ~np.eye(n, dtype=bool) for A in (K, L))
    k, l_sums = K.sum(axis=1, dtype=np.longdouble), L.sum(axis=1, dtype=np.longdouble)
    products = (K * L).sum(dtype=np.longdouble)
    total = products + k.sum() * l_sums.sum() / ((n - 1) * (n - 2)) - 2 * k @ l_sums / (n - 2)
    return float(total / (n * (n - 3)))


def assert_uniform(pvalues):
    """Over the 20 values that 19 permutations allow."""
    ranks = np.array(pvalues) * 20
    np.testing.assert_allclose(ranks, np.round(ranks), atol=1e-12)
    counts = np.bincount(np.round(ranks).astype(int), minlength=21)
    assert counts[0] == 0
    assert stats.chisquare(counts[1:]).pvalue > 0.01
    assert abs(np.mean(pvalues) - 0.525) < 3 * 0.29 / len(pvalues) ** 0.5


def ring(normal_rows):
    """Their directions, as points on the unit circle."""
    return normal_rows / np.linalg.norm(normal_rows, axis=1, keepdims=True)


def words(count, letters, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(letters), rng.integers(2, 7))) for _ in range(count)]


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A])
