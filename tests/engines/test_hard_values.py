"""Values on which the usual ways of computing a kernel lose their digits."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from calls import CALLS, every_call
from oracle import assert_exact
from support import assert_close, both_dtypes, linux_only, normal, regression

STATIONARY = [
    kc.RBF(),
    kc.Laplacian(),
    kc.RationalQuadratic(alpha=3),
    *(kc.Matern(nu=nu) for nu in (0.3, 0.5, 1, 1.5, 2.5, 25, np.inf)),
]
every_stationary = pytest.mark.parametrize("kernel", STATIONARY, ids=repr)
# Direct differences, and the guarded expansion.
both_depths = pytest.mark.parametrize("d", [3, 40])


def test_timestamps():
    steps = np.arange(60.0)[:, None]
    K = kc.gram(steps, gamma=0.02)
    assert_close(K, np.exp(-0.02 * (steps - steps.T) ** 2), 1e-15)
    assert np.array_equal(kc.gram(1.7e9 + steps, gamma=0.02), K)
    two_runs = kc.gram(np.r_[1.7e9 + steps, 3.7e9 + steps], gamma=0.02)
    assert np.array_equal(two_runs, np.kron(np.eye(2), K))


@every_call
def test_no_call_minds_where_the_origin_is(call):
    steps, y = np.arange(60.0)[:, None], regression(60)[1]
    assert_close(call(1.7e9 + steps, y), call(steps, y), 1e-9)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("d", [2, 24, 25, 300])
@pytest.mark.parametrize("strays", [1, 3, 50])
def test_two_distant_clusters(dtype, d, strays):
    for offset in (1, 30, 1e4, 2e9):
        X = normal(100, d)
        X[:strays] += offset
        X, kernel = X.astype(dtype), kc.RBF(d**0.5)
        assert_exact(kernel(X), kernel, X)


@pytest.mark.native
@pytest.mark.parametrize("n", [10, 63, 64, 200])
@pytest.mark.parametrize("repeats", [1, 12, 13])
def test_float32_coordinates_within_one_city(n, repeats):
    X = (np.tile([52.52, 13.40], repeats) + 0.01 * normal(n, 2 * repeats)).astype(np.float32)
    gamma = 1e4 / repeats
    assert_exact(kc.gram(X, gamma=gamma), kc.RBF((2 * gamma) ** -0.5), X)


@pytest.mark.native
@every_stationary
@both_dtypes
@both_depths
def test_equal_rows_give_exactly_one(kernel, dtype, d):
    X = (1e4 + normal(70, d)).astype(dtype)
    assert np.all(kernel(X, X.copy()).diagonal() == 1)
    assert np.all(kernel(np.r_[X, X]).diagonal(70) == 1)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "RandomFourierFeatures"])
@pytest.mark.filterwarnings("ignore:The kernel sees no neighbours")
def test_huge_samples_give_the_limit(name):
    """At both scales the kernel is the identity, but only at one do the distances overflow."""
    call, (X, y) = CALLS[name], regression(30)
    limit = call(1e6 * X, y)
    assert np.isfinite(limit).all()
    assert_close(call(1e200 * X, y), limit, 1e-12)


def test_fourier_features_of_huge_samples_keep_their_norm():
    """They oscillate, and so have no limit."""
    X, y = regression(30)
    features = CALLS["RandomFourierFeatures"](1e200 * X, y)
    assert_close(np.linalg.norm(features, axis=1), np.ones(30), 1e-12)


@every_call
def test_repeated_rows_and_float32(call):
    X, y = (np.tile(values.T, 2).T for values in regression(30, dtype=np.float32))
    assert_close(call(X, y), call(X.astype(float), y.astype(float)), 2e-4)


@pytest.mark.native
@every_stationary
@both_depths
def test_rows_that_nearly_coincide(kernel, d):
    X = normal(64, d)
    Y = X + 1e-9 * normal(64, d, seed=1)
    assert_exact(kernel(X, Y)[:4, :4], kernel, X[:4], Y[:4], slack=0.1)


@pytest.mark.native
@every_stationary
@both_depths
@pytest.mark.parametrize(("dtype", "size"), [("f8", 1e200), ("f8", 3e307), ("f4", 5e37)])
def test_huge_values_give_the_limit(kernel, d, dtype, size):
    assert_close(kernel((size * normal(70, d)).astype(dtype)), np.eye(70), 1e-30)


@both_depths
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_length_scale_as_extreme_as_the_data(d, size):
    X = normal(70, d)
    assert_close(kc.RBF(size * d)(size * X), kc.RBF(d)(X), 1e-14)


@pytest.mark.parametrize(
    ("kernel", "size"), [(kc.Linear(), 1e200), (kc.Polynomial(200), 100), (kc.Polynomial(0.5), 9)]
)
def test_overflow_is_an_error(kernel, size):
    X = size * normal(50, 3)
    for call in (kernel, kc.KernelRidge(kernel=kernel).fit):
        with pytest.raises(ValueError, match="not finite on this input"):
            call(X, X)


@pytest.mark.native
@every_stationary
@both_dtypes
def test_distant_points_give_zero_and_never_a_subnormal(kernel, dtype):
    values = kernel(np.zeros((1, 1), dtype), np.geomspace(1, 1e5, 20_000, dtype=dtype)[:, None])[0]
    assert np.all((values == 0) | (values >= np.finfo(dtype).tiny))
    assert values[-1] < 1e-15


def test_a_periodic_kernel_far_from_the_origin_and_in_two_dimensions():
    kernel, X = kc.Periodic(0.7, [24.3, 0.9]), 1.7e9 + 10 * normal(80, 2)
    assert_exact(kernel(X), kernel, X, slack=0.01)
    assert kc.check_psd(kernel, X)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_other_kernels_give_the_limit_or_an_error(size):
    X = np.abs(normal(20, 3))
    assert_close(kc.Cosine()(size * X), kc.Cosine()(X), 1e-15)
    assert_close(kc.Chi2(1 / size)(size * X), kc.Chi2()(X), 1e-14)
    with pytest.raises(ValueError, match="Scale all rows"):
        kc.Tanimoto()(size * X)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    ("dtype", "size"), [("f8", 1e-300), ("f8", 1e-150), ("f8", 1e300), ("f4", 1e-30), ("f4", 1e30)]
)
def test_one_extreme_row_among_ordinary_ones(form, dtype, size):
    X = normal(250, 20, dtype=dtype)
    X[3] = 0
    extreme = X.copy()
    extreme[200] *= size
    for rows in (slice(None), slice(200, 201)):
        assert_exact(kc.Cosine()(form(extreme[rows]), form(extreme)), kc.Cosine(), X[rows], X)
    with pytest.raises(ValueError, match="each row of Y"):
        kc.Tanimoto()(form(X[:1]), form(extreme))


@pytest.mark.parametrize("kernel", [kc.Sigmoid(), kc.Constant(1e200) * 1e200 * kc.RBF()])
def test_an_overflow_inside_a_kernel_is_an_error(kernel):
    with pytest.raises(ValueError, match="not finite on this input"):
        kernel(1e200 * normal(5, 3))


def test_zero_vectors_and_negative_histograms():
    X = [[0, 0], [1, 2]]
    assert kc.Tanimoto()(X).tolist() == [[1, 0], [0, 1]]
    assert_close(kc.Cosine()(X), [[0, 0], [0, 1]], 1e-15)
    with pytest.raises(ValueError, match="needs Y >= 0"):
        kc.Chi2()(X, [[1, -1]])


@linux_only
def test_the_floating_point_state_is_as_it_was():
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    X, subnormal = np.r_[1e200 * normal(200, 2), 30 * normal(200, 2)], np.float64(1e-310)
    libm.feclearexcept(-1)
    kc.RBF()(X)
    # The bits above these mean "inexact", on x86 or on Arm, which Python's own arithmetic raises.
    assert libm.fetestexcept(0xF) == 0
    assert subnormal / 2 > 0


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("n", [100, 203])
def test_wide_points_near_the_origin_keep_their_close_pairs(n, dtype):
    """They are expanded without a centre, and a few of their distances cancel."""
    X, kernel = normal(n, 300, dtype=dtype) + dtype(0.6), kc.Matern(0.05, nu=0.5)
    X[-11:] = X[3:14] + dtype(1e-3) * normal(11, 300, dtype=dtype)
    assert_exact(kernel(X), kernel, X)
    assert_exact(kernel(X[-71:], X), kernel, X[-71:], X)
