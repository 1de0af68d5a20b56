"""Derivatives in X, against differences."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import catalogue, points
from oracle import exact
from process_kernels import NATIVE, Doubled
from support import EDGES, assert_close, differences, normal, regression

IN_PYTHON = ["FeatureMapKernel", "CustomKernel", "custom in a sum"]
WITH_KINKS = ["Matern 1/2", "Matern 0.8", "Laplacian", "Laplacian per feature"]
# Categories jump at a centre, and have their own test.
every_native_kernel = pytest.mark.parametrize(
    "name", [name for name in catalogue(5) if name not in (*IN_PYTHON, "categories")]
)


def assert_slopes(actual, expected, tolerance):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max(initial=0.01)


@pytest.mark.native
@every_native_kernel
@pytest.mark.parametrize(("n", "m", "d"), [(197, 14, 5), (23, 3, 31)])
def test_every_kernel(name, n, m, d):
    kernel, centres, X, coef = (
        catalogue(d)[name],
        0.1 + points(n, d),
        0.1 + points(m, d, 1),
        normal(n),
    )
    X[0] = centres[7]
    # Differences across a kink are of first order only, so those take short steps.
    step, tolerance = (1e-7, 1e-6) if name in WITH_KINKS else (1e-4, 1e-8)
    expected = differences(lambda A: exact(kernel, A, centres) @ coef, X, step)
    assert_slopes(kc.RKHSFunction(kernel, centres, coef).gradient(X), expected, tolerance)


@every_native_kernel
def test_the_mean_and_the_deviation_under_every_kernel(name):
    X, new, y = 0.1 + points(40, 5), 0.1 + points(6, 5, 1), normal(40)
    new[0] = X[3]
    kernel = catalogue(5)[name] + (4 * kc.RBF() if name == "Sigmoid" else 0)
    model = kc.GaussianProcess(kernel, 0.5, optimize=False).fit(X, y)
    expected = differences(lambda A: np.array(model.predict(A, return_std=True)), new, 1e-6)
    for pair in zip(model.predict_gradient(new, return_std=True), expected, strict=True):
        assert_slopes(*pair, 1e-5)


@pytest.mark.parametrize("kernel", NATIVE.values(), ids=NATIVE)
def test_the_regressor_under_scikit_learns_kernels(kernel):
    X, new, y = 0.1 + points(30, 3), 0.1 + points(5, 3, 1), normal(30, 2) * [1, 9]
    new[0] = X[3]
    model = kc.GaussianProcessRegressor(
        kernel + sk.RBF(), alpha=2.0, normalize_y=True, optimizer=None
    )
    model.fit(X, y)
    expected = differences(lambda A: np.array(model.predict(A, return_std=True)), new, 1e-6)
    assert_slopes(np.array(model.predict_gradient(new, True)), expected.swapaxes(-1, -2), 1e-6)


@pytest.mark.native
@pytest.mark.parametrize("size", EDGES)
def test_the_edges_of_tiles(size):
    for n, m, d in ((size, 3, 2), (5, size, 7), (9, 2, size)):
        centres, X, coef = normal(n, d), normal(m, d, seed=1), normal(n)
        weighted = exact(kc.RBF(d**0.5), X, centres) * coef
        expected = (weighted @ centres - weighted.sum(axis=1, keepdims=True) * X) / d
        assert_close(kc.RKHSFunction(kc.RBF(d**0.5), centres, coef).gradient(X), expected, 1e-13)


@pytest.mark.parametrize("trend", [None, "constant", "linear", "quadratic"])
@pytest.mark.parametrize("outputs", [(), (1,), (2,)])
def test_trends_weights_and_targets(trend, outputs):
    X, new, y = 3 * normal(50, 2), 4 * normal(70, 2), 7 * normal(50, *outputs)
    model = kc.GaussianProcess(kc.Matern(nu=2.5) + kc.Linear(), 0.1, False, True, trend=trend)
    model.fit(X[:47], y[:47], np.arange(47) % 3).update(X[47:], y[47:])
    expected = differences(lambda A: np.array(model.predict(A, return_std=True)), new)
    actual = np.array(model.predict_gradient(new, return_std=True))
    assert_slopes(actual, np.moveaxis(expected, -1, 2), 1e-7)
    assert np.array_equal(model.predict_gradient(new), actual[0])
    assert model.predict_gradient(new[:0], True)[1].shape == (0, 2, *outputs)


def test_timestamps_keep_their_digits():
    t, coef, kernel = np.arange(60.0)[:, None], normal(60), kc.RBF(5.0) * kc.Periodic(period=16.0)
    far, near = (kc.RKHSFunction(kernel, s + t, coef).gradient(s + t + 0.25) for s in (1.7e9, 0))
    assert_close(far, near, 1e-13)


@pytest.mark.parametrize("nu", [1.5, 2.5, 3.3, 25, np.inf])
@pytest.mark.parametrize("gap", [0, 1e-9, 1e200])
def test_equal_close_and_distant_rows(nu, gap):
    assert abs(kc.RKHSFunction(kc.Matern(nu=nu), [[0.0]], [1.0]).gradient([[gap]])) < 1e-5


def test_a_histogram_has_its_slope_towards_positive_values():
    f, X = kc.RKHSFunction(kc.Chi2(), [[0, 1, 0.5]], [1.0]), np.array([[0, 0, 0.3]])
    assert_close(f.gradient(X)[0], (f(X + 1e-8 * np.eye(3)) - f(X)) / 1e-8, 1e-6)


def test_zero_and_huge_rows_under_ratios():
    centres, coef, X = points(9, 3), normal(9), points(2, 3, 1)
    f = kc.RKHSFunction(kc.Cosine(), centres, coef)
    assert_close(1e200 * f.gradient(1e200 * X), f.gradient(X), 1e-14)
    for kernel in (kc.Cosine(), kc.Tanimoto()):
        assert not kc.RKHSFunction(kernel, 0 * X, coef[:2]).gradient(0 * X).any()


def test_wide_sparse_centres_and_float32():
    centres, X = (A * (A > 1) for A in (points(50, 6), points(4, 6, 1)))
    kernel, coef = kc.RBF() + kc.Periodic().on(0), normal(50)
    expected = kc.RKHSFunction(kernel, centres, coef).gradient(X)
    # With so many empty columns, the centres are made dense in several pieces.
    wide_centres, wide_X = csr_array(centres), csr_array(X)
    wide_centres.resize(50, 200_000)
    wide_X.resize(4, 200_000)
    found = kc.RKHSFunction(kernel, wide_centres, coef).gradient(wide_X)
    assert_close(found[:, :6], expected, 1e-14)
    assert not found[:, 6:].any()
    single = kc.RKHSFunction(kernel, np.float32(centres), np.float32(coef)).gradient(np.float32(X))
    assert single.dtype == np.float32
    assert_close(single, expected, 1e-5)


def test_the_deviation_has_no_slope_where_it_is_zero():
    X, y = regression(8)
    model = kc.GaussianProcess(kc.RBF(), 0.0, optimize=False).fit(X, y)
    assert np.abs(model.predict_gradient(X, return_std=True)[1]).max() < 1e-6


def test_an_exact_mean_has_a_gradient():
    X, y = regression(80)
    model = kc.GaussianProcess(
        kc.RBF(2.0), 0.1, False, neighbors=5, exact_mean=True, trend="linear"
    )
    assert_close(model.fit(X, y).predict_gradient(X), differences(model.predict, X), 1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"kernel": catalogue(5)[name]}, "runs in Python") for name in IN_PYTHON),
        ({"kernel": Doubled()}, "runs in Python"),
        ({"trend": np.sin}, "runs in Python"),
        ({"neighbors": 3}, "neighbors=None"),
        ({"neighbors": 3, "exact_mean": True}, "neighbors=None"),
        ({"kernel": "precomputed"}, "no features"),
    ],
)
def test_what_has_no_gradient_says_so(options, message):
    X = kc.gram(points(5, 2))
    with pytest.raises(ValueError, match=message):
        kc.GaussianProcess(optimize=False, **options).fit(X, X[0]).predict_gradient(X, True)
