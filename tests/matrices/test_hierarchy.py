"""Products within a tolerance, against all pairs and against the kernels' formulas."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg, svds
from threadpoolctl import threadpool_limits

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from kernelcore._runtime import costs
from kernelcore.matrices._approximation import within_entry_error
from kernelcore.matrices._computed import kernel_matrix
from kernelcore.matrices._hierarchical import HierarchicalMatrix
from layouts import LAYOUTS, lay_out
from oracle import exact
from support import assert_close, both_dtypes, linux_only, normal, run_python

ROUGH = kc.Matern(0.2, nu=0.5)


def gain(K):
    """All pairs over an operator's product, by the table of costs. It is 1 if they are the same."""
    matrix = K._matrix(K.dtype)
    return getattr(matrix, "exact", matrix).product_cost(1) / matrix.product_cost(1)


def assert_within(tol, kernel, X, Y=None, rounding=1e-14):
    """For vectors of random signs and of ones. It returns the operator."""
    K = kc.KernelOperator(X, Y, kernel, tol=tol)
    V = np.c_[normal(K.shape[1]), np.ones(K.shape[1])].astype(K.dtype)
    wide = [side if side is None else side.astype(float) for side in (X, Y)]
    expected = kc.KernelOperator(*wide, kernel) @ V.astype(float)
    found = np.column_stack([K @ v for v in V.T])
    assert found.dtype == K.dtype
    lengths = np.linalg.norm(V.astype(float), axis=0)
    least_norm = np.max(np.linalg.norm(expected, axis=0) / lengths)
    errors = np.linalg.norm(found - expected, axis=0)
    assert np.all(errors <= (tol + rounding) * least_norm * lengths)
    return K


def random_kernel(rng, d, depth=0):
    length = 10 ** rng.uniform(-3, 1)
    lengths = length * 10 ** rng.uniform(-1, 1, d) if rng.random() < 0.3 else length
    makers = [
        lambda: kc.RBF(lengths),
        lambda: kc.Matern(lengths, 0.5),
        lambda: kc.Matern(lengths, rng.choice([1.5, 2.5])),
        lambda: kc.Matern(lengths, rng.choice([0.2, 0.8, 3.7])),
        lambda: kc.RationalQuadratic(lengths, 10 ** rng.uniform(-1.5, 1)),
        lambda: kc.Laplacian(lengths),
        lambda: kc.Periodic(np.maximum(lengths, 0.05), 10 ** rng.uniform(-1.5, 0.5)),
    ]
    if depth == 0:
        makers += [
            lambda: 3 * random_kernel(rng, d, 1) + 0.1 * random_kernel(rng, d, 1) + 0.5,
            lambda: random_kernel(rng, 1, 1).on(0) * random_kernel(rng, d, 1),
        ]
    return makers[rng.integers(len(makers))]()


def random_case(seed, n):
    """A kernel, rows, columns or None, and a tolerance."""
    rng, names = np.random.default_rng(seed), list(LAYOUTS)
    d = 1 + seed % 3
    X, Y = lay_out(names[seed % len(names)], n, d, seed), None
    if rng.random() < 0.3:
        Y = lay_out(rng.choice(names), n // 2, d, seed) + rng.choice([0, 0, 0.5, 3])
    return random_kernel(rng, d), X, Y, 10 ** rng.uniform(-12, -3)


@pytest.mark.parametrize("seed", range(78))
def test_random_products_keep_their_tolerance(seed, eager):
    kernel, X, Y, tol = random_case(seed, 6000)
    assert_within(tol, kernel, X, Y)


@pytest.mark.native
def test_random_entries_keep_their_error(eager):
    hierarchies = 0
    for seed in range(100, 126):
        kernel, X, Y, error = random_case(seed, 4000)
        matrix = kernel_matrix(kernel, X.dtype, X, Y)
        matrix = within_entry_error(matrix, error, costs.OPERATOR)
        hierarchies += isinstance(matrix, HierarchicalMatrix)
        Y = X if Y is None else Y
        for column in (11, Y[:, 0].argmin(), Y[:, -1].argmax()):
            found = matrix.multiply(np.eye(1, len(Y), column))[0]
            assert np.abs(found - kernel(Y[[column]], X)[0]).max() <= error + 1e-13, seed
    assert hierarchies > 18


@pytest.mark.native
@pytest.mark.parametrize("d", [1, 2, 3])
def test_against_the_formula_in_extended_precision(d, eager):
    X, v, kernel = lay_out("uniform", 12_000, d), normal(12_000), 2.5 * kc.Matern(0.3, 1.5)
    tol = {1: 1e-12, 2: 1e-12, 3: 1e-5}[d]
    K = kc.KernelOperator(X, kernel=kernel, tol=tol)
    assert gain(K) > 1.25
    assert_close((K @ v)[:20], exact(kernel, X[:20], X) @ v, tol)


@pytest.mark.parametrize("kernel", [ROUGH, kc.RBF(0.02), kc.RBF(10.0)], ids=repr)
def test_the_worst_vector_keeps_the_tolerance(kernel, eager):
    X, tol = lay_out("normal", 3000, 2), 1e-5
    K, G = kc.KernelOperator(X, kernel=kernel, tol=tol), kernel(X)
    error = LinearOperator(G.shape, *[lambda v: K @ v - G @ v] * 2, dtype=float)
    error_norm, norm = (svds(A, 1, tol=1e-2, random_state=0)[1][0] for A in (error, G))
    assert 0 < error_norm <= tol * norm
    assert gain(K) > 1.25


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("kernel", [ROUGH, kc.RBF(0.03)], ids=["rough", "short"])
def test_every_layout_takes_linear_time_and_memory(name, kernel):
    n = 50_000
    X, v = lay_out(name, n, 2), normal(n)
    K = kc.KernelOperator(X, kernel=kernel, tol=1e-8)
    assert gain(K) > 10
    assert sum(part._native.bytes(1) for part in K._matrix(K.dtype).parts) < 1000 * n
    assert_close((K @ v)[:200], kc.KernelOperator(X[:200], X, kernel) @ v, 1e-8)


def test_unix_timestamps_give_the_products_of_their_differences():
    seconds, v = np.sort(lay_out("uniform", 20_000, 1) * 3e7).round(), normal(20_000)
    kernel = kc.Matern(86_400.0) + kc.Periodic(1.0, 604_800.0) * kc.RBF(3e6)
    K = assert_within(1e-11, kernel, 1.7e9 + seconds)
    assert gain(K) > 2
    assert_close((K @ v)[:9], exact(kernel, seconds[:9], seconds) @ v, 1e-10)


PLACES = {
    "a length for each feature": kc.Matern([3, 40]),
    "sum": 2 * kc.RBF(1.0) + kc.Matern(60, 0.5) + 0.1,
    "additive": kc.Matern(9).on(0) + kc.RationalQuadratic(5).on(1),
    "product of sums": (kc.RBF(30) + 1) * (kc.Matern(20) + kc.RBF(2)),
    "one feature read twice": kc.RBF(90) * kc.Matern(30, 0.5).on([1, 0]) * kc.RBF(50).on(0),
    "rotated": kc.Matern([60, 6], 0.5).rotated(0.5),
    "on a sphere": kc.Matern(300).on_sphere(),
}


@both_dtypes
@pytest.mark.parametrize("kernel", PLACES.values(), ids=PLACES)
def test_composites_and_maps_gain_too(kernel, dtype, eager):
    degrees = ((lay_out("uniform", 10_000, 2) - 0.5) * [360, 160]).astype(dtype)
    tol = 1e-5 if dtype == np.float32 else 1e-8
    assert gain(assert_within(tol, kernel, degrees, rounding=np.finfo(dtype).eps)) > 1.25


@every_kernel
def test_every_kernel_takes_a_tolerance(name, eager):
    assert_within(1e-9, catalogue(5)[name], points(300, 5))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("length", [0.07, 0.11, 0.2])
def test_sides_that_lie_far_apart_keep_the_digits_of_their_tiny_entries(d, length):
    X, Y = (lay_out("uniform", 7000, d, seed) / 50 for seed in (1, 2))
    Y[:, 0] += 0.98
    assert_within(1e-6, kc.RBF(length), X, Y)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 1), (2, 2), (65, 129)])
def test_few_rows_or_columns(shape, eager):
    X, Y = (lay_out("uniform", n, 2, seed) for seed, n in enumerate(shape))
    assert_within(1e-9, ROUGH, X, Y)


@pytest.mark.native
@pytest.mark.parametrize("count", [0, 2, 7, 33])
def test_many_vectors_on_either_side(count, eager):
    X, Y = lay_out("uniform", 5000, 1), lay_out("normal", 4000, 1)
    K, G = kc.KernelOperator(X, Y, ROUGH, tol=1e-11), ROUGH(X, Y)
    V, W = normal(4000, count), normal(count, 5000)
    assert min(gain(K), gain(K.T)) > 5
    assert_close(K @ V, G @ V, 1e-11)
    assert_close(W @ K, W @ G, 1e-11)


@pytest.mark.parametrize("scale", [1e-300, 1e250])
def test_vectors_of_any_size(scale):
    K, v = kc.KernelOperator(lay_out("uniform", 9000, 1), kernel=ROUGH, tol=1e-9), normal(9000)
    assert_close(K @ (scale * v) / scale, K @ v, 1e-13)


@pytest.mark.parametrize(
    "form", [csr_array, np.asfortranarray, lambda X: np.c_[X, np.ones((9000, 3))]]
)
def test_other_forms_of_the_same_points(form):
    X, v = lay_out("lattice", 9000, 2), normal(9000)
    K, plain = (kc.KernelOperator(A, kernel=ROUGH, tol=1e-8) for A in (form(X), X))
    assert gain(K) > 2
    assert_close(K @ v, plain @ v, 1e-8)


@pytest.mark.native
@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_a_coarse_operator_is_still_symmetric(d, eager):
    X, (u, v) = lay_out("clusters", 5000, d), normal(2, 5000)
    K = kc.KernelOperator(X, kernel=kc.Matern(0.03), tol=1e-3)
    assert gain(K) > 1.25
    assert abs(u @ (K @ v) - v @ (K @ u)) < 1e-14 * np.linalg.norm(u) * np.linalg.norm(K @ v)


def test_conjugate_gradients_converge_far_below_the_tolerance():
    X, y = lay_out("uniform", 10_000, 2), normal(10_000)
    K = kc.KernelOperator(X, kernel=kc.Matern(0.05), tol=1e-4)
    system = LinearOperator(K.shape, lambda v: K @ v + 3 * v, dtype=float)
    solution, failure = cg(system, y, rtol=1e-12, maxiter=200)
    assert (failure, gain(K) > 2) == (0, True)
    assert_close(system @ solution, y, 1e-11)


@pytest.mark.parametrize("d", [4, 20, 150])
def test_blocks_that_lie_apart_are_skipped_in_any_dimension(d):
    X = 10 * normal(40, d)[np.arange(20_000) % 40] + normal(20_000, d) / 4
    assert gain(assert_within(1e-10, kc.RBF(d**0.5 / 4), X)) > 3


@pytest.mark.parametrize(
    ("shape", "kernel", "tol"),
    [
        ((12_000, 2), ROUGH, 0),
        ((900, 2), ROUGH, 1e-3),
        ((12_000, 9), kc.RBF(3.0), 1e-6),
        ((12_000, 30), kc.RBF(0.5), 1e-6),
        ((12_000, 2), kc.Polynomial(), 1e-6),
    ],
)
def test_where_nothing_is_gained_the_product_is_that_of_all_pairs(shape, kernel, tol):
    X, v = normal(*shape), normal(shape[0])
    K = kc.KernelOperator(X, kernel=kernel, tol=tol)
    assert np.array_equal(K @ v, kc.KernelOperator(X, kernel=kernel) @ v)


@pytest.mark.parametrize(("d", "columns"), [(1, None), (2, None), (2, 9000), (3, None), (7, None)])
def test_the_same_bits_at_every_thread_count(d, columns):
    X, Y = lay_out("clusters", 25_000, d), columns and lay_out("uniform", columns, d)
    V, results = normal(columns or len(X), 2), set()
    for threads in (1, 2, 3, 16):
        with threadpool_limits(threads, "openmp"):
            K = kc.KernelOperator(X, Y, kc.Matern(0.02), tol=1e-6)
            results.add((K @ V).tobytes())
    assert (len(results), gain(K) > 2) == (1, True)


def test_threads_may_share_an_operator_and_a_pickle_has_no_tree():
    X, vectors = lay_out("uniform", 10_000, 2), normal(6, 10_000)
    K = kc.KernelOperator(X, kernel=ROUGH, tol=1e-8)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(K.matvec, vectors))
    data = pickle.dumps(K)
    assert len(data) < 1.1 * X.nbytes
    assert np.array_equal(results, list(map(pickle.loads(data).matvec, vectors)))


@linux_only
def test_a_fork_may_use_its_parents_operator():
    code = """
        import multiprocessing, numpy as np, kernelcore as kc
        K = kc.KernelOperator(np.random.default_rng(0).random((20_000, 2)), tol=1e-8)
        def total(value):
            return (K @ np.full(20_000, value)).sum()
        expected = [total(1.0), total(3.0)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(total, [1.0, 3.0]) == expected)
    """
    assert run_python(code, timeout=60, OMP_NUM_THREADS="3", OPENBLAS_NUM_THREADS="1") == "True"


@pytest.mark.parametrize("tol", [-1e-6, np.nan, np.inf, "1e-6", None])
def test_a_bad_tolerance_is_named(tol):
    with pytest.raises((TypeError, ValueError), match="tol"):
        kc.KernelOperator(normal(5, 2), tol=tol)


def test_what_does_not_fit_in_memory_is_refused(monkeypatch):
    X = lay_out("uniform", 500_000, 2)
    K = kc.KernelOperator(X, kernel=ROUGH, tol=1e-10)
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", "0.045")
    with pytest.raises(MemoryError, match=r"A hierarchical product needs .* GB.*tol=0"):
        K @ X[:, 0]
    with pytest.raises(MemoryError, match=r"A hierarchy of 500,000 points needs more .*tol=0"):
        kc.KernelOperator(X, kernel=ROUGH, tol=1e-10)
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", "0.01")
    with pytest.raises(MemoryError, match=r"A tree of 500,000 points needs 0\.04 GB"):
        kc.KernelOperator(X, kernel=ROUGH, tol=1e-10)


@pytest.mark.native
@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("kernel", "d"),
    [(ROUGH, 1), (ROUGH, 2), (kc.RBF(0.3), 3), (kc.Periodic(1.0, 0.3) * kc.RBF(0.5), 1)],
    ids=str,
)
@pytest.mark.parametrize("rows", [None, 9000])
def test_many_vectors_in_bundles_give_the_products_of_each(kernel, d, rows):
    rng = np.random.default_rng(d)
    Y = rng.random((12_000, d)) ** 2
    sides = (Y,) if rows is None else (rng.random((rows, d)), Y)
    exact = kernel_matrix(kernel, Y.dtype, *sides)
    K = within_entry_error(exact, 1e-7, costs.iteration_by_tree(vectors=8))
    V = normal(37, len(Y))
    each = np.vstack([K.multiply(v[None]) for v in V])
    assert np.abs(each - exact.multiply(V)).max() < 1e-7 * len(Y) ** 0.5
    for count in (4, 5, 8, 9, 16, 17, 37):
        assert K.parts_pay(count)
        assert_close(K.multiply(V[:count]), each[:count], 1e-13)
    assert np.array_equal(K.multiply(np.asfortranarray(V)), K.multiply(V))
    sizes = np.array([1e300, 1, 1e-300, 1e-150, 1e150, 1])[:, None]
    assert_close(K.multiply(V[:6] * sizes) / sizes, each[:6], 1e-13)
    with threadpool_limits(1):
        alone = K.multiply(V)
    with threadpool_limits(5):
        assert np.array_equal(K.multiply(V), alone)


def test_an_operator_keeps_its_tolerance_on_many_columns():
    X, V = np.random.default_rng(0).random((40_000, 2)), normal(40_000, 11)
    K, some = kc.KernelOperator(X, kernel=ROUGH, tol=1e-9), kc.KernelOperator(X[:300], X, ROUGH)
    error = np.abs((K @ V)[:300] - some @ V).max()
    assert 0 < error < 1e-9 * np.mean(some @ np.ones(len(X)))
