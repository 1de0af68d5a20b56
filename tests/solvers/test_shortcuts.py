"""The quick ways to a ridge fit: kept matrices, flat spectra, float32 factors and one step."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import solve
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime.errors import NotDefinite
from kernelcore.engines._protocol import all_entries
from kernelcore.linalg._pivoted import PivotedFactor
from kernelcore.matrices._computed import kernel_matrix
from kernelcore.matrices._keeping import keep
from kernelcore.matrices._stored import StoredMatrix
from kernelcore.solvers._direct import by_cholesky
from kernelcore.solvers._single import single_precision
from kernelcore.solvers._system import RegularisedSystem
from support import (
    EDGES,
    MEASURES_RESIDENT_MEMORY,
    assert_close,
    both_dtypes,
    in_new_process,
    normal,
    resident_growth,
)


def embeddings(n, d, dtype=float):
    X = normal(n, d, dtype=dtype)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.mark.native
@both_dtypes
def test_a_stored_symmetric_matrix_times_a_few_vectors(dtype):
    for n in (*EDGES, 700, 1300):
        A = kc.gram(normal(n, 3, dtype=dtype))
        for count in (1, 2, 5, 8, 9):
            K, V = StoredMatrix(A, symmetric=True), normal(count, n, dtype=dtype)
            expected = V.astype(float) @ A.astype(float)
            assert_close(K.multiply(V), expected, 50 * np.finfo(dtype).eps)
            assert_close(K.widened().multiply(V), expected, 1e-14)


@both_dtypes
@pytest.mark.parametrize("n", [1, 30, 500, 900])
def test_a_kept_matrix_is_whole_after_its_factor_or_a_failure(n, dtype):
    X, y = normal(n, 5, dtype=dtype), normal(1, n, dtype=dtype)
    K = keep(kernel_matrix(kc.RBF(), X.dtype, X))
    before = all_entries(K)
    found = by_cholesky(RegularisedSystem(K, 0.5, np.ones(n), y, np.empty((0, n))), "")
    assert_close(found.coef[0], solve(before + 0.5 * np.eye(n), y[0]), 1e3 * np.finfo(dtype).eps)
    with pytest.raises(NotDefinite):
        by_cholesky(RegularisedSystem(K, -1, np.ones(n), y, np.empty((0, n))), "")
    assert np.array_equal(all_entries(K), before)


@pytest.mark.skipif(not MEASURES_RESIDENT_MEMORY, reason="needs the resident size")
@in_new_process
def test_float32_embeddings_take_little_more_than_one_matrix():
    """A pivoted factor reserves more than it touches, so only resident memory counts."""
    X = embeddings(4000, 768, np.float32)
    for solver in ("auto", "cholesky"):
        model = kc.KernelRidge(0.1, kernel="rbf", gamma=1, solver=solver)
        with threadpool_limits(2):
            assert resident_growth(partial(model.fit, X, X[:, 0])) < 1.2 * 4 * len(X) ** 2


@pytest.mark.parametrize("alpha", [0.1, 1e-9])
@pytest.mark.parametrize("twins", [0, 400], ids=["flat", "with a tail"])
def test_wide_samples_give_the_direct_model(alpha, twins):
    """Near copies add tiny eigenvalues, which the spectrum's head does not show."""
    X, y = embeddings(2600, 400), normal(2600)
    X[:twins] = X[len(X) - twins :] + 1e-3 * normal(twins, 400)
    model = kc.KernelRidge(alpha, kernel=kc.RBF(0.7)).fit(X, y)
    assert model.residual_ <= 1e-10
    assert_close(model.dual_coef_, solve(kc.RBF(0.7)(X) + alpha * np.eye(len(X)), y), 1e-7)


def test_pivots_let_a_float32_factor_resolve_a_tiny_penalty():
    X = normal(900, 3)
    K, shift = kernel_matrix(kc.RBF(2.0), X.dtype, X), np.linspace(1e-8, 3e-8, len(X))
    A, v = all_entries(K) + np.diag(shift), normal(2, len(X))
    pivots = PivotedFactor(K, 200, np.random.default_rng(0)).complete().pivots
    assert_close(single_precision(K, K.diagonal(), shift, pivots)(v) @ A, v, 1e-2)
    assert np.abs(single_precision(K, K.diagonal(), shift, pivots[:0])(v) @ A - v).max() > 1


@both_dtypes
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("unit", [1, 1e3], ids=["one step", "raw units"])
def test_a_tall_linear_fit_is_that_of_the_normal_equations(unit, intercept, dtype):
    X, weights = unit * normal(20_000, 6, dtype=dtype), np.linspace(0.5, 2, 20_000)
    Y = (X @ normal(6, 2) / unit + normal(len(X), 2) + 3).astype(dtype)
    model = kc.KernelRidge(30, kernel=2.0 * kc.Linear(), fit_intercept=intercept)
    A = np.c_[X, np.full(len(X), float(intercept))]
    penalty = np.diag([15] * 6 + [1 - intercept])
    expected = A[:50] @ solve(A.T * weights @ A + penalty, A.T * weights @ Y)
    tolerance = 1e-4 if dtype is np.float32 else 1e-6
    assert_close(model.fit(X, Y, weights).predict(X[:50]), expected, tolerance)
