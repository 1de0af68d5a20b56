"""Products and Cholesky factors on a GPU."""

import pickle

import numpy as np
import pytest
import scipy.linalg

import kernelcore as kc
from oracle import exact
from support import assert_close, both_dtypes, normal

BOUND = {np.float32: 1e-5, np.float64: 1e-12}


@both_dtypes
def test_products_with_any_number_of_vectors(cp, dtype, small_gpu_steps):
    X, Y = normal(1100, 3, dtype=dtype), normal(301, 3, seed=1, dtype=dtype)
    K, expected = kc.KernelOperator(cp.asarray(X), cp.asarray(Y), kc.RBF()), exact(kc.RBF(), X, Y)
    assert (K.shape, K.dtype) == (expected.shape, dtype)
    for columns in [(), (0,), (3,), (11,)]:
        V = normal(301, *columns, dtype=dtype)
        product = (K @ cp.asarray(V)).get()
        assert product.dtype == dtype
        assert_close(product, expected @ V, BOUND[dtype])
    u = normal(1100)
    assert_close((cp.asarray(u) @ K).get(), u @ expected, 1e-12)
    assert_close((K.T @ cp.asarray(u)).get(), u @ expected, 1e-12)


def test_an_operator_keeps_a_copy_and_is_stored_for_the_cpu(cp):
    X, v = normal(40, 3), normal(40)
    given = cp.asarray(X)
    K = kc.KernelOperator(given, gamma=0.3, tol=1e-6)
    given[:] = 0
    expected = exact(kc.RBF(0.6**-0.5), X) @ v
    assert K.T is K
    assert_close((K @ cp.asarray(v)).get(), expected, 1e-12)
    stored = pickle.dumps(K)
    assert b"cupy" not in stored
    assert_close(pickle.loads(stored) @ v, expected, 1e-6)


def test_a_product_names_what_is_wrong(cp):
    X, v = normal(4, 3), np.ones(4)
    K = kc.KernelOperator(cp.asarray(X))
    for operator, vector, message in [
        (K, v, "The operator is on a GPU and V is not"),
        (kc.KernelOperator(X), cp.asarray(v), "V is on a GPU and the operator is not"),
        (K, cp.asarray(v[:3]), r"shape \(4,\)"),
        (K, cp.asarray(v * np.inf), "V has 4 infinite values"),
        (K, cp.asarray(v * 1.7e308), "overflows float64"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            operator @ vector
    empty = kc.KernelOperator(cp.asarray(X), cp.asarray(X[:0]))
    assert np.array_equal((empty @ cp.asarray(v[:0])).get(), np.zeros(4))


@pytest.mark.gpu
def test_long_float32_sums_keep_their_digits_and_their_bits(cp):
    X, Y = normal(5, 3, dtype=np.float32), normal(2_000_000, 3, dtype=np.float32)
    K = kc.KernelOperator(cp.asarray(X), cp.asarray(Y), kc.RBF(3.0))
    expected = exact(kc.RBF(3.0), X, Y).sum(axis=1)
    for columns in (1, 20):
        ones = cp.ones((len(Y), columns), np.float32)
        assert_close((K @ ones).get()[:, -1], expected, 1e-5)
        assert np.array_equal((K @ ones).get(), (K @ ones).get())


@both_dtypes
@pytest.mark.parametrize("n", [1, 48, 49, 130])
def test_a_factor_solves_and_gives_the_determinant(cp, small_gpu_steps, n, dtype):
    A = kc.gram(normal(n, 3, dtype=dtype))
    whole, bound = A.astype(float) + 0.5 * np.eye(n), 10 * BOUND[dtype]
    A[np.triu_indices(n, 1)] = np.nan
    given = cp.asarray(A)
    factor = kc.cholesky(given, shift=0.5)
    assert np.array_equal(given.get(), A, equal_nan=True)
    assert factor.L.dtype == dtype
    assert_close(factor.L.get(), scipy.linalg.cholesky(whole, lower=True), bound)
    assert factor.logdet() == pytest.approx(np.linalg.slogdet(whole)[1], abs=n * bound)
    for B in (normal(n), normal(n, 3)):
        assert_close(factor.solve(cp.asarray(B)).get(), np.linalg.solve(whole, B), bound)
    loaded = pickle.loads(pickle.dumps(factor))
    assert type(loaded) is kc.Cholesky
    assert np.array_equal(loaded.L, factor.L.get())
    assert kc.cholesky(given, shift=0.5, overwrite=True).L is given
    assert np.array_equal(given.get(), loaded.L)


def test_a_float32_factor_that_would_be_wrong_is_made_in_float64(cp):
    A = cp.asarray(np.array([[1, 1], [1, 1 + 1e-5]], np.float32))
    assert kc.cholesky(A).L.dtype == np.float64
    with pytest.raises(np.linalg.LinAlgError, match="overwrite=False"):
        kc.cholesky(A, overwrite=True)


def test_a_factor_names_what_is_wrong(cp, small_gpu_steps):
    A = np.eye(100)
    A[70, 70] = -1
    with pytest.raises(np.linalg.LinAlgError, match="pivot 70 "):
        kc.cholesky(cp.asarray(A))
    A[90, 3] = np.nan
    with pytest.raises(ValueError, match="A has 1 NaN, first at row 90, column 3"):
        kc.cholesky(cp.asarray(A), overwrite=True)
    with pytest.raises(ValueError, match="square"):
        kc.cholesky(cp.asarray(A[:5]))
    with pytest.raises(TypeError, match="The factor is on a GPU and B is not"):
        kc.cholesky(cp.asarray(A[:2, :2])).solve(np.ones(2))
    with pytest.raises(TypeError, match="B is on a GPU and the factor is not"):
        kc.cholesky(A[:2, :2]).solve(cp.asarray(np.ones(2)))


@pytest.mark.gpu
def test_a_factor_of_more_than_two_to_the_31_entries(cp):
    X, v = (cp.asarray(normal(47_000, *shape, dtype=np.float32)) for shape in [(3,), ()])
    solution = kc.cholesky(kc.gram(X), shift=100.0, overwrite=True).solve(v)
    assert_close((kc.KernelOperator(X) @ solution + 100 * solution).get(), v.get(), 1e-4)
