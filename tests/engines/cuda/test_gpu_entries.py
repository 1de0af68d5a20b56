"""Gram matrices on a GPU, against the formulas in extended precision."""

import numpy as np
import pytest
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import catalogue, gpu_catalogue, points
from oracle import assert_exact, exact
from support import assert_close, both_dtypes, normal

KERNELS = gpu_catalogue()
# A GPU takes each kernel in both dtypes. A simulation takes float64 with the gradients instead.
dtypes = pytest.mark.parametrize(
    "dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.gpu)]
)


def gram(cp, X, Y=None, *args, **options):
    return kc.gram(cp.asarray(X), None if Y is None else cp.asarray(Y), *args, **options).get()


@pytest.fixture
def products(cp, monkeypatch):
    """Sends even small matrices to cuBLAS in several blocks, and lists the dtypes that it took."""
    from kernelcore.engines.cuda import _passes, _wide

    monkeypatch.setattr(_wide, "_LEAST_WORK", 0)
    monkeypatch.setattr(_passes, "_BLOCK_ROWS", 56)
    monkeypatch.setattr(_passes, "_BLOCK_COLUMNS", 72)
    taken = set()

    def listed(*arguments):
        products = _wide.products_for(*arguments)
        taken.add(products and products.rows.dtype.type)
        return products

    monkeypatch.setattr(_passes, "products_for", listed)
    return taken


def test_any_other_kernel_is_refused(cp):
    kernels = catalogue(5) | {"white": sk.WhiteKernel() + sk.RBF(), "additive": "additive_chi2"}
    in_python = "FeatureMapKernel", "CustomKernel", "custom in a sum"
    for name in kernels.keys() - {*KERNELS, "Matern inf"}:
        message = "calls a function in Python" if name in in_python else "GPU takes only"
        with pytest.raises(TypeError, match=message):
            gram(cp, points(9, 5), None, kernels[name])


@dtypes
@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel(cp, name, dtype):
    kernel, X, Y = KERNELS[name], points(37, 5, dtype=dtype), points(21, 5, 1, dtype)
    X[5], X[7], Y[3] = X[4], 0, X[4]
    K = gram(cp, X, None, kernel)
    assert K.dtype == dtype
    assert np.array_equal(K, K.T)
    assert_exact(K, kernel, X)
    assert_exact(gram(cp, X, Y, kernel), kernel, X, Y)


@both_dtypes
def test_every_edge_of_a_tile_and_of_a_block(cp, dtype):
    for n, m in [(1, 1), (1, 600), (600, 1), (7, 31), (8, 32), (9, 33), (65, 129), (63, 513)]:
        X, Y = normal(n, 3, dtype=dtype), normal(m, 3, seed=1, dtype=dtype)
        assert_exact(gram(cp, X, Y, kc.RBF()), kc.RBF(), X, Y)
    assert gram(cp, X[:0], Y).shape == (0, len(Y))
    assert gram(cp, X, Y[:0], kc.RBF().rotated().on([0, 1])).shape == (len(X), 0)


def test_the_exponential_keeps_its_digits_down_to_the_normal_range(cp):
    distances = np.r_[0, np.geomspace(1e-9, 37.6, 3000), 37.7, 39, 1e3, 1e200]
    X = np.c_[distances, np.zeros((len(distances), 2))]
    found, expected = gram(cp, X[:1], X, kc.RBF())[0], exact(kc.RBF(), X[:1], X)[0]
    assert found[0] == 1
    assert not found[-4:].any()
    assert np.all(np.abs(found[:-4] / expected[:-4] - 1) < 3e-16 * (2 + distances[:-4] ** 2))


@both_dtypes
def test_distances_keep_their_digits_far_from_the_origin(cp, dtype):
    far = 1.7e9 if dtype is np.float64 else 1e6
    seconds = np.r_[np.arange(30), far + np.arange(30)]
    X = np.c_[far + seconds, seconds, -seconds].astype(dtype)
    K = gram(cp, X, X.copy(), kc.RBF(5.0))
    assert_exact(K, kc.RBF(5.0), X)
    assert np.all(K.diagonal() == 1)


@dtypes
def test_extreme_sizes_give_the_limit_or_an_error(cp, dtype):
    huge = dtype(1e200 if dtype is np.float64 else 1e25)
    X = points(9, 5, dtype=dtype)
    for kernel in (kc.Matern(1.0, 2.5), kc.Matern(1.0, 0.5)):
        assert np.array_equal(gram(cp, huge * X, None, kernel), np.eye(9))
    for unit in (huge, 1 / huge):
        assert_exact(gram(cp, unit * X, None, kc.RBF(float(unit))), kc.RBF(), X)
    with pytest.raises(ValueError, match="overflows"):
        gram(cp, huge * X, None, kc.Linear())


@pytest.mark.parametrize(
    ("d", "dtype", "taken"),
    [
        (128, np.float32, np.float32),
        pytest.param(1100, np.float64, np.float64, marks=pytest.mark.gpu),
    ],
)
def test_wide_samples_go_through_dot_products_and_close_pairs_stay_exact(
    cp, products, d, dtype, taken
):
    X, Y = 1e3 + normal(150, d, dtype=dtype), 1e3 + normal(83, d, seed=1, dtype=dtype)
    X[100], Y[3], Y[4] = X[2], X[5], X[6] + 1e-3
    kernel = kc.Matern(np.linspace(1, 2, d) * d**0.5, 0.5)
    K = gram(cp, X, None, kernel)
    assert np.array_equal(K, K.T)
    assert K[100, 2] == K[9, 9] == 1
    assert_exact(K, kernel, X)
    assert_exact(gram(cp, X, Y, kernel), kernel, X, Y)
    X, mixed = X - 1e3, kc.RBF(d**0.5) + kc.Linear()
    assert_exact(gram(cp, X, None, mixed), mixed, X)
    V = normal(150, 2, dtype=dtype)
    product = kc.KernelOperator(cp.asarray(X), kernel=mixed) @ cp.asarray(V)
    assert_close(product.get(), exact(mixed, X) @ V, 1e-5 if dtype is np.float32 else 1e-12)
    assert products - {None} == {taken}


@pytest.mark.parametrize(("gap", "taken"), [(30, np.float64), (1e6, None)])
def test_distant_clusters_get_wider_products_or_none(cp, products, gap, taken):
    X = (normal(150, 60) + gap * (np.arange(150) % 2)[:, None]).astype(np.float32)
    assert_exact(gram(cp, X, None, kc.RBF(8.0)), kc.RBF(8.0), X)
    assert products == {taken}


def test_the_usual_forms_give_the_result_of_the_clean_array(cp):
    X = np.round(4 * normal(40, 6))
    expected, whole = gram(cp, X[::2, :3]), cp.asarray(X)
    for form in (whole[::2, :3], cp.asarray(X.T.copy()).T[::2, :3], cp.asarray(X[::-1])[::-2, :3]):
        assert np.array_equal(kc.gram(form).get(), expected)
    for dtype in (np.int8, np.int64, np.float16):
        assert np.array_equal(gram(cp, X[::2, :3].astype(dtype)), expected)
    assert gram(cp, X[:, :3].astype(np.float32), X[:, :3]).dtype == np.float64
    assert_close(kc.RBF(1.5**0.5)(whole[::2, :3]).get(), expected, 1e-15)
    assert_close(kc.Linear().diag(whole).get(), (X * X).sum(axis=1), 1e-15)


def test_out_is_filled_or_else_refused_untouched(cp):
    X, out = cp.asarray(normal(3, 3)), cp.zeros((3, 3), float)
    for bad, message in [
        (out[:2], "shape"),
        (out.T, "C-contiguous"),
        (out.astype(np.float32), "dtype float64"),
        (X, "overlaps X"),
        (np.zeros((3, 3)), "X is on a GPU and out is not"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            kc.gram(X, out=bad)
    assert not out.get().any()
    assert kc.gram(X, kernel=kc.RBF(), out=out) is out
    assert_exact(out.get(), kc.RBF(), normal(3, 3))


def test_bad_input_is_named(cp):
    X = normal(5, 3)
    spoilt = np.where(np.eye(5, 3, k=-3), np.nan, X)
    for arguments, message in [
        ((X, spoilt), "Y has 2 NaNs, first at row 3, column 0"),
        ((X[0],), "must be 2-D"),
        ((X, X[:, :2]), "X has 3 features and Y has 2"),
        ((X * 1j,), "Complex"),
        ((X, None, kc.RBF([1, 2])), "2 entries and X has 3"),
        ((X, None, kc.CustomKernel(np.inner)), "calls a function in Python"),
        ((X, None, kc.RBF() + kc.FeatureMapKernel(np.sin)), "calls a function in Python"),
        ((X, None, sum(kc.RBF(k + 1) for k in range(101))), "at most 100 parts"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            gram(cp, *arguments)
    with pytest.raises(TypeError, match="Y is on a GPU and X is not"):
        kc.gram(X, cp.asarray(X))


def test_a_matrix_beyond_the_gpus_memory_is_refused(cp, gpu_memory):
    gpu_memory(10**9)
    with pytest.raises(MemoryError, match=r"3.2 GB and 1 GB is available on the GPU. Use Kernel"):
        gram(cp, normal(20_000, 3))


@pytest.mark.gpu
def test_more_than_two_to_the_31_entries(cp):
    X = normal(47_000, 3, dtype=np.float32)
    K = kc.gram(cp.asarray(X), kernel=kc.RBF())
    assert_exact(K[-3:].get(), kc.RBF(), X[-3:], X)


@pytest.mark.gpu
def test_a_kernel_of_the_most_parts(cp):
    X, kernel = normal(50, 100), sum(2.0 * kc.RBF(1.0 + k).on(k) for k in range(100))
    assert_exact(gram(cp, X, None, kernel), kernel, X)
