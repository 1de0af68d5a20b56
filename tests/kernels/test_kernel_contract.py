"""What holds for every kernel."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from oracle import assert_exact
from support import assert_close, both_dtypes


@pytest.mark.native
@every_kernel
@both_dtypes
@pytest.mark.parametrize(("n", "m", "d"), [(197, 23, 5), (66, 70, 37)])
def test_contract(name, dtype, n, m, d):
    kernel, X, Y = catalogue(d)[name], points(n, d, 0, dtype), points(m, d, 1, dtype)
    K, tolerance = kernel(X), 50 * np.finfo(dtype).eps
    assert K.dtype == kernel(X, Y).dtype == kernel.diag(X).dtype == dtype
    assert_exact(K, kernel, X, slack=0.2)
    assert_exact(kernel(X, Y), kernel, X, Y, slack=0.2)
    assert np.array_equal(K, K.T)
    assert_close(kernel(X, X.copy()), K, tolerance)
    assert_close(kernel.diag(X), K.diagonal(), tolerance)
    definite = np.linalg.eigvalsh(K.astype(float))[0] > -tolerance * np.trace(K)
    assert definite or name == "Sigmoid"
    assert np.array_equal(kc.gram(X, kernel=kernel), K)
    assert_close(kc.KernelOperator(X, kernel=kernel) @ X, K @ X, tolerance)
    assert_close(kc.KernelOperator(Y, X, kernel) @ X, kernel(Y, X) @ X, tolerance)


@pytest.mark.native
@every_kernel
@both_dtypes
def test_sparse_points_give_the_dense_result(name, dtype):
    X, Y = (A * (A > 1.1) for A in (points(200, 12, 0, dtype), points(30, 12, 1, dtype)))
    X[3], Y[:2] = 0, X[[3, 199]]
    kernel, S = catalogue(12)[name], csr_array(X)
    assert_exact(kernel(S), kernel, X, slack=0.2)
    assert_exact(kernel(Y, S), kernel, Y, X, slack=0.2)
    assert kernel(S).dtype == dtype
    assert_close(kernel.diag(S), kernel.diag(X), 20 * np.finfo(dtype).eps)


@every_kernel
def test_a_model_takes_it(name):
    kernel, X, y = catalogue(5)[name], points(40, 5), points(40, 1)[:, 0]
    K = kernel(X)
    predictions = kc.KernelRidge(9, kernel=kernel).fit(X, y).predict(X)
    assert_close(predictions, K @ np.linalg.solve(K + 9 * np.eye(40), y), 1e-12)


@every_kernel
def test_no_rows_give_an_empty_matrix(name):
    kernel, none, some = catalogue(5)[name], np.empty((0, 5)), points(3, 5)
    assert kernel(none).shape == (0, 0)
    assert kernel(none, some).shape == (0, 3)
    assert kernel(some, none).shape == (3, 0)
    assert kernel.diag(none).shape == (0,)


@every_kernel
def test_copies_are_equal(name):
    kernel, X = catalogue(5)[name], points(9, 5)
    for copy in (pickle.loads(pickle.dumps(kernel)), clone(kernel)):
        assert copy is not kernel
        assert copy == kernel
        assert repr(copy) == repr(kernel)
        assert np.array_equal(copy(X), kernel(X))


def test_parameters_change_together_or_not_at_all():
    kernel = kc.Matern().set_params(length_scale=[1, 2])
    assert repr(kernel) == "Matern(length_scale=[1, 2], nu=1.5)"
    with pytest.raises(ValueError, match="nu"):
        kernel.set_params(length_scale=3.0, nu=-1)
    with pytest.raises(ValueError, match="no parameter 'gamma'"):
        kernel.set_params(gamma=1)
    assert kernel == kc.Matern([1, 2]) != kc.RBF([1, 2])


@pytest.mark.parametrize("value", [0, -1.0, np.nan, np.inf, "1", None, [], [1, 0], [[1, 2]], 1j])
def test_bad_length_scales_are_named(value):
    with pytest.raises((ValueError, TypeError), match="length_scale"):
        kc.RBF(value)


def test_length_scales_must_match_the_features():
    with pytest.raises(ValueError, match="length_scale has 2 entries and X has 3 features"):
        kc.RBF([1, 2])(points(4, 3))
