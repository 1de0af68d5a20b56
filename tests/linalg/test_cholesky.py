import numpy as np
import pytest
import scipy.linalg

import kernelcore as kc
from kernelcore._runtime.native import core
from support import EDGES, assert_close, both_dtypes, normal


def definite(n, dtype=float):
    B = normal(n, 20)
    return (B @ B.T / n + np.diag(np.linspace(1, 2, n))).astype(dtype)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("n", [*EDGES, 97, 767, 769, 1000])
def test_agrees_with_lapack(dtype, n):
    A, tolerance = definite(n, dtype), 100 * np.finfo(dtype).eps
    shifted = A.astype(float) + 0.25 * np.eye(n)
    L = scipy.linalg.cholesky(shifted, lower=True)
    factor = kc.cholesky(A, shift=0.25)
    for shape in ((), (1,), (5,), (13,), (70,)):
        B = normal(n, *shape, dtype=dtype)
        assert_close(factor.solve(B), scipy.linalg.cho_solve((L, True), B), tolerance)
    assert factor.L.dtype == factor.solve(B).dtype == dtype
    assert_close(factor.L, L, tolerance)
    assert_close(factor.logdet(), np.linalg.slogdet(shifted)[1], tolerance)


@pytest.mark.native
def test_the_widest_blocks_by_their_residual():
    A, v = definite(4600), normal(4600)
    L = kc.cholesky(A).L
    assert_close(L @ (L.T @ v), A @ v, 1e-14)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_products_in_every_layout(dtype, orders):
    for n, m, d in [
        (1, 1, 1),
        (5, 300, 33),
        (13, 7, 385),
        (193, 193, 800),
        (200, 31, 2),
        (50, 401, 400),
    ]:
        A, B, C = normal(n, d, dtype=dtype), normal(m, d, seed=1, dtype=dtype), normal(n, m)
        expected, C = C + 0.5 * A.astype(float) @ B.T, C.astype(dtype)
        core.multiply_add(0.5, A.copy(orders[0]), B.copy(orders[1]), C, False)
        assert_close(C, expected, 30 * np.finfo(dtype).eps)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("lower", [False, True])
def test_products_of_every_width_write_nothing_beyond_it(dtype, lower):
    """Each width of the last panel has its own register tiles. Whole numbers make sums exact."""
    A = np.round(10 * normal(133, 9)).astype(dtype)
    for width in range(1, 131):
        height = width if lower else len(A)
        frame, expected = np.ones((2, 140, 140), dtype)
        product = 2 * A[:height] @ A[:width].T
        expected[:height, :width] += np.tril(product) if lower else product
        core.multiply_add(2, A[:height], A[:width], frame[:height, :width], lower)
        assert np.array_equal(frame, expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("overwrite", [False, True])
def test_only_the_lower_triangle_is_read(order, overwrite):
    A = definite(300)
    for filler in (7.0, np.nan):
        given = np.where(np.tri(300, dtype=bool), A, filler).copy(order)
        assert np.array_equal(kc.cholesky(given, overwrite=overwrite).L, kc.cholesky(A).L)


@pytest.mark.parametrize("order", "CF")
def test_memory_is_taken_only_when_offered(order):
    A = definite(50).copy(order)
    assert not np.shares_memory(kc.cholesky(A, shift=1).L, A)
    assert np.array_equal(A, definite(50))
    assert np.shares_memory(kc.cholesky(A, overwrite=True).L, A)


@pytest.mark.parametrize("pivot", [0, 23, 24, 200, 499])
def test_failure_names_the_pivot(pivot):
    A = definite(500)
    A[pivot, pivot] = -1
    with pytest.raises(np.linalg.LinAlgError, match=f"pivot {pivot} "):
        kc.cholesky(A)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(0, 0), (299, 0), (299, 299), (150, 149)])
def test_nan_is_an_error_and_nothing_is_overwritten(value, place):
    A = definite(300)
    A[place] = value
    before = A.copy()
    with pytest.raises(ValueError, match=f"A has 1 .* row {place[0]}, column {place[1]}"):
        kc.cholesky(A, shift=1, overwrite=True)
    assert np.array_equal(A, before, equal_nan=True)


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match="A must be a square matrix"):
        kc.cholesky(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"B must have shape \(3,\)"):
        kc.cholesky(np.eye(3)).solve(np.ones(4))
    with pytest.raises(ValueError, match="shift must be finite"):
        kc.cholesky(np.eye(3), shift=np.nan)


def test_empty_problems():
    assert kc.cholesky(np.empty((0, 0))).logdet() == 0
    assert kc.cholesky(np.empty((0, 0))).solve(np.empty(0)).shape == (0,)
    assert kc.cholesky(np.eye(3)).solve(np.empty((3, 0))).shape == (3, 0)


@pytest.mark.native
@pytest.mark.parametrize(("dtype", "unit"), [(np.float32, 1e-36), (np.float64, 1e-306)])
@pytest.mark.parametrize("n", [2, 300])
def test_entries_near_the_smallest_normal_number(dtype, unit, n):
    A = np.array([[4, 0.1], [0.1, 1]]) if n == 2 else np.eye(n) + 0.1 * kc.gram(normal(n, 3))
    solution = kc.cholesky((unit * A).astype(dtype)).solve(np.full(n, unit, dtype))
    assert_close(solution, np.linalg.solve(A, np.ones(n)), 300 * np.finfo(dtype).eps)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 150), (50, 50), (128, 128)])
def test_small_products_of_great_depth(dtype, orders, shape):
    A, B = (
        normal(rows, 5001, seed=seed, dtype=dtype).copy(orders[seed])
        for seed, rows in enumerate(shape)
    )
    expected = 1 + 0.5 * A.astype(float) @ B.T
    for lower in (False, True):
        C = np.ones(shape, dtype)
        core.multiply_add(0.5, A, B, C, lower)
        wanted = np.where(np.tri(*shape, dtype=bool), expected, 1) if lower else expected
        assert_close(C, wanted, 30 * np.finfo(dtype).eps)


@pytest.mark.native
@pytest.mark.parametrize(("rows", "columns"), [(0, 5), (1, 1), (13, 7), (130, 2001)])
def test_passes_over_rows_and_columns(rows, columns):
    A, offsets, factors = normal(rows, columns), normal(rows), normal(columns)
    chosen, gathered = (
        np.arange(columns).repeat(2)[::-3].copy(),
        np.empty((-(-2 * columns // 3), rows)),
    )
    core.gather_columns(A, chosen, gathered)
    assert np.array_equal(gathered, A[:, chosen].T)
    totals, scaled = np.ones(columns), np.empty_like(A)
    core.subtract_squares(A, totals)
    assert np.allclose(totals, 1 - (A**2).sum(axis=0), rtol=1e-13, atol=1e-13)
    assert np.allclose(core.row_squares(A), (A**2).sum(axis=1), rtol=1e-13, atol=0)
    core.scale_columns(A, offsets, factors, scaled)
    assert np.array_equal(scaled, (A - offsets[:, None]) * factors)
