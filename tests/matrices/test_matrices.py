"""Every implementation of the matrix protocol against one contract, and the choice to keep one."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from kernelcore._runtime import costs
from kernelcore._runtime.native import core
from kernelcore.engines._gpu import call_on
from kernelcore.engines._protocol import all_entries, rows_of
from kernelcore.engines.cpu._hierarchy import Hierarchy, StationaryTerm
from kernelcore.engines.cpu._programmes import QuadraticProgramme
from kernelcore.engines.cpu._tiled import row_sums_of, store_single
from kernelcore.matrices._computed import ComputedMatrix, FactoredMatrix, kernel_matrix
from kernelcore.matrices._hierarchical import ConstantPart, HierarchicalMatrix
from kernelcore.matrices._keeping import kept_if_cheaper, room_to_keep
from kernelcore.matrices._placing import placed
from kernelcore.matrices._stored import StoredMatrix
from oracle import exact
from support import assert_close, both_dtypes, normal

N = 430
COMPOSITE = kc.RBF([1, 2, 3]) * kc.Periodic(2.0, 3.0).on([0]) + kc.Cosine()
FLOAT64 = np.dtype(float)


def samples(dtype):
    return np.maximum(normal(N, 3, dtype=dtype), -0.5) + dtype(0.5)


def computed(kernel, form=np.array):
    def make(dtype):
        X = samples(dtype)
        return kernel_matrix(kernel, X.dtype, form(X)), exact(kernel, X).astype(float)

    return make


def stored(form):
    def make(dtype):
        values = exact(COMPOSITE, samples(dtype)).astype(dtype)
        return StoredMatrix(form(values), symmetric=True), values.astype(float)

    return make


def hierarchical(dtype):
    """With a part of each kind: a hierarchy, a constant and an exact term."""
    X = samples(dtype)
    falling, rest = kc.RBF(2.0).on([0]), kc.Linear()
    wide = kernel_matrix(falling, FLOAT64, X)
    term = StationaryTerm.of(wide.formula, wide.X, wide.Y)
    tree = Hierarchy(term, factor=1, error=1e-14, entry_cost=1e4, vectors=1, patience=1e12)
    parts = [tree, ConstantPart(0.5, (N, N)), kernel_matrix(rest, FLOAT64, X)]
    kernel = falling + 0.5 + rest
    K = AlwaysByParts(kernel_matrix(kernel, X.dtype, X), 1e-14, parts)
    return K, exact(kernel, X).astype(float)


class AlwaysByParts(HierarchicalMatrix):
    """On so few rows, its parts would never pay."""

    def parts_pay(self, vectors):
        return True


IMPLEMENTATIONS = {
    "computed": computed(COMPOSITE),
    "computed sparse": computed(COMPOSITE, csr_array),
    "computed in Python": computed(kc.CustomKernel(lambda A, B: (A @ B.T + 1) ** 2)),
    "factored": computed(kc.Linear()),
    "factored sparse": computed(kc.Linear(), csr_array),
    "factored image": computed(kc.FeatureMapKernel(np.sin).on([2, 0])),
    "hierarchical": hierarchical,
    "stored": stored(np.array),
    "stored sparse": stored(csr_array),
}
every_implementation = pytest.mark.parametrize(
    "make", IMPLEMENTATIONS.values(), ids=IMPLEMENTATIONS
)


def check_contract(K, expected):
    """What every engine's matrices have to do."""
    n, tolerance = len(expected), {4: 1e-5, 8: 1e-12}[K.dtype.itemsize]
    assert (K.shape, K.symmetric) == (expected.shape, True)
    assert_close(all_entries(K), expected, tolerance)
    assert_close(np.tril(all_entries(K, mirror=False)), np.tril(expected), tolerance)
    assert_close(K.diagonal(), expected.diagonal(), tolerance)
    for rows in ([n - 1], [5, 0, 5], np.arange(n)[::-2]):
        assert_close(rows_of(K, np.array(rows)), expected[rows], tolerance)
    for count in (0, 1, 3, 40):
        vectors = normal(count, n, dtype=K.dtype)
        assert_close(K.multiply(vectors), vectors @ expected, tolerance)
        assert K.product_cost(count) > 0
    assert_close(all_entries(K.widened()), expected, 1e-12)
    if not K.is_on_gpu:
        single = np.zeros((n, n), np.float32)
        store_single(K.widened(), 0.5, single)
        assert_close(np.tril(single), np.tril(expected) / 2, 1e-7)


@pytest.mark.native
@every_implementation
@both_dtypes
def test_the_contract(make, dtype):
    K, expected = make(dtype)
    check_contract(K, expected)
    for rows in (np.arange(N)[::-2], np.array([9, 3, 3, 400, 0, 1])):
        K, expected = make(dtype)
        part = K.subset(rows)
        del K  # A subset keeps alive all that it reads.
        check_contract(part, expected[np.ix_(rows, rows)])


@pytest.mark.gpu
@both_dtypes
@pytest.mark.parametrize(
    "kernel", [kc.RBF([1, 2, 3]) * kc.Matern().on([0]) + kc.Linear(), kc.Linear()], ids=str
)
def test_the_contract_on_a_gpu(cp, kernel, dtype):
    on_cpu, expected = computed(kernel)(dtype)
    with call_on(X=cp.zeros(1, dtype)):
        K = placed(on_cpu)
        assert K.is_on_gpu
        check_contract(K, expected)
        for rows in (np.arange(N)[::-2], np.array([9, 3, 3, 400, 0, 1])):
            check_contract(K.subset(rows), expected[np.ix_(rows, rows)])


@every_implementation
def test_sums_without_the_diagonal(make):
    K, expected = make(np.float64)
    others, vectors = expected - np.diag(expected.diagonal()), normal(3, N)
    assert_close(row_sums_of(K), others.sum(axis=1), 1e-12)
    assert_close(K.pair_sums(vectors), np.sum(vectors @ others * vectors, axis=1), 1e-11)


@every_implementation
def test_a_quadratic_programme_meets_its_conditions(make):
    K, expected = make(np.float64)
    zeros, linear = np.zeros(N), normal(N)
    # Each row has a variable that may rise to 0.2, and one that may fall to -0.1.
    programme = QuadraticProgramme(
        limits=np.r_[zeros + 0.2, zeros - 0.1],
        linear=np.r_[linear, linear],
        start=np.zeros(2 * N),
        groups=np.zeros(2 * N, np.intp),
    )
    options = core.QuadraticOptions(
        tolerance=1e-8, cache_bytes=0, spare_bytes=lambda: 0, most_steps=10**8, shrinking=True
    )
    b = programme.solve(K, options, report=None).values.reshape(2, N).sum(axis=0)
    gradient = expected @ b + linear
    assert abs(b.sum()) < 1e-10
    assert (b.min(), b.max()) == (-0.1, 0.2)
    assert gradient[b > -0.1].max() - gradient[b < 0.2].min() < 1.1e-8


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_linear_kernel_on_tall_data_multiplies_by_its_factors(form):
    X, Y = normal(400_000, 3), normal(300_000, 3)  # Their tiles would take minutes.
    K, v = kernel_matrix(kc.Linear(), FLOAT64, form(X), form(Y)), normal(2, len(Y))
    assert isinstance(K, FactoredMatrix)
    assert K.product_cost(2) < 1000 * len(X)
    assert_close(K.multiply(v), v @ Y @ X.T, 1e-12)
    assert type(kernel_matrix(kc.Polynomial(), FLOAT64, X)) is ComputedMatrix


def is_kept(kernel, features, use, **limit):
    K = kernel_matrix(kernel, FLOAT64, normal(300, features))
    result = kept_if_cheaper(K, use, **limit)
    assert np.array_equal(all_entries(result), all_entries(K))
    assert kept_if_cheaper(result, use, **limit) is result
    return result is not K


@pytest.mark.parametrize("use", [costs.ITERATION, costs.direct_solves(), costs.WORKING_SETS])
def test_only_expensive_entries_are_kept(use):
    assert not is_kept(kc.RBF(), 5, use)
    assert is_kept(kc.RBF(), 500, use)
    assert is_kept(kc.CustomKernel(lambda A, B: A @ B.T), 5, use)
    assert not is_kept(kc.RBF(), 500, use, most_bytes=8 * 300 * 299)


def test_more_passes_make_cheaper_entries_worth_keeping():
    assert is_kept(kc.RBF(), 100, costs.ITERATION)
    assert not is_kept(kc.RBF(), 100, costs.direct_solves())


@pytest.mark.parametrize(("features", "kept"), [(50, False), (500, False), (1500, True)])
def test_a_linear_kernel_is_kept_once_its_factors_take_longer_to_read(features, kept):
    K = kernel_matrix(kc.Linear(), FLOAT64, np.zeros((1500, features)))
    assert (kept_if_cheaper(K, costs.LANCZOS) is not K) == kept


def test_a_kept_matrix_leaves_room_for_its_solver(free_memory):
    free_memory(900_000_000)
    K = kernel_matrix(kc.RBF(), FLOAT64, np.full((8000, 500), 0.5))
    assert room_to_keep(K, costs.ITERATION) == pytest.approx(900_000_000 / costs.KEEPING_ROOM)
    assert kept_if_cheaper(K, costs.ITERATION) is K
