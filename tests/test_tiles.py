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
