"""The tile engine at every edge of its tiles."""

import numpy as np
import pytest

import kernelcore as kc
from oracle import assert_exact, exact
from support import EDGES, assert_close, both_dtypes, normal

pytestmark = pytest.mark.native


@both_dtypes
def test_every_pair_of_sizes_and_nothing_beyond(dtype):
    kernel, X, Y = kc.RBF(1.5), normal(385, 3, dtype=dtype), normal(385, 3, seed=1, dtype=dtype)
    whole = kernel(X, Y)
    assert_exact(whole, kernel, X, Y)
    for n in EDGES:
        for m in EDGES:
            fenced = np.full((n + 2, m), -1, dtype)
            kc.gram(X[:n], Y[:m], kernel, out=fenced[1:-1])
            assert np.array_equal(fenced[1:-1], whole[:n, :m])
            assert np.all(fenced[[0, -1]] == -1)


@both_dtypes
@pytest.mark.parametrize("d", [2, 30])
def test_symmetric_at_every_size(dtype, d):
    kernel, X = kc.Matern(d**0.5), normal(385, d, dtype=dtype)
    expected = exact(kernel, X)
    for n in EDGES:
        K = kernel(X[:n])
        assert_close(K, expected[:n, :n], 20 * np.finfo(dtype).eps)
        assert np.array_equal(K, K.T)
        assert np.all(K.diagonal() == 1)


@both_dtypes
@pytest.mark.parametrize("d", [*range(1, 11), 23, 24, 25, 63, 64, 65, 127, 128, 129, 257, 1000])
def test_every_depth(dtype, d):
    X, Y = normal(65, d, dtype=dtype), normal(67, d, seed=1, dtype=dtype)
    for kernel in (kc.RBF(d**0.5), kc.Laplacian(d), kc.Linear()):
        assert_exact(kernel(X, Y), kernel, X, Y)


@both_dtypes
@pytest.mark.parametrize("n", [1, 7, 13, 191, 193, 600])
@pytest.mark.parametrize("m", [None, 1, 33, 3100])
def test_products_equal_those_of_the_matrix(dtype, n, m):
    X = normal(n, 3, dtype=dtype)
    Y = X if m is None else normal(m, 3, seed=1, dtype=dtype)
    K = kc.RBF()(X, Y).astype(float)
    operator = kc.KernelOperator(X, Y, kc.RBF())
    for count in (1, 2, 3, 7, 40):
        V = normal(len(Y), count, dtype=dtype)
        assert_close(operator @ V, K @ V, 100 * np.finfo(dtype).eps)


@both_dtypes
@pytest.mark.parametrize(("n", "m"), [(95, 7), (97, 193), (241, 3100), (193, None), (590, None)])
@pytest.mark.parametrize("d", [3, 40])
def test_products_with_many_columns(dtype, n, m, d):
    X, kernel = normal(n, d, dtype=dtype), kc.Matern(d**0.5)
    Y = X if m is None else normal(m, d, seed=1, dtype=dtype)
    K, operator = exact(kernel, X, Y).astype(float), kc.KernelOperator(X, Y, kernel)
    for count in (7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 200):
        V = normal(len(Y), count, dtype=dtype)
        assert_close(operator @ V, K @ V, 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("d", [12, 16, 24, 25])
def test_a_symmetric_matrix_expands_distances_as_any_other_does(d):
    """The two ways of summing a distance differ in their last bits, which tells them apart."""
    X, kernel = normal(600, d), kc.RBF(d**0.5)
    symmetric, direct = kernel(X), kernel(X[-8:], X)
    rectangular = kernel(np.r_[normal(700, d), X[-8:]], X)
    assert np.array_equal(symmetric[-8:, :500], rectangular[-8:, :500])
    assert not np.array_equal(symmetric[-8:, :500], direct[:, :500])
    assert_close(symmetric[-8:], direct, 1e-14)


@both_dtypes
@pytest.mark.parametrize("spread", [1e2, 1e8, 1e15])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_expanded_distances_under_scales_of_any_size(dtype, spread, offset):
    units = np.geomspace(1 / spread, spread, 30)
    X, Y = (((offset + normal(n, 30)) * units).astype(dtype) for n in (70, 200))
    Y[:9] = X[:9]
    for kernel in (kc.RBF(4 * units), kc.Matern(4 * units, 0.5), kc.RBF(spread)):
        assert_exact(kernel(X, Y), kernel, X, Y)
        assert_exact(kernel(Y), kernel, Y)
