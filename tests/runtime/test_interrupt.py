"""Ctrl-C stops any long call within half a second, and the library works afterwards."""

import signal
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime.side_by_side import each_dense_problem
from support import assert_close, normal, regression, run_python

# An interruption can fall between `open` and its `with`, in any library. Python then closes the
# file as it unwinds, and warns of it.
pytestmark = [pytest.mark.timed, pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")]


def gram():
    X = np.full((8000, 6000), 0.5)
    return lambda: kc.gram(X, kernel="laplacian")


def cholesky():
    A = np.eye(14_000)
    return lambda: kc.cholesky(A, overwrite=True)


def solve():
    factor, B = kc.cholesky(np.eye(5000)), np.ones((5000, 8000))
    return lambda: factor.solve(B)


def predict():
    model, X = kc.KernelRidge(kernel="laplacian").fit(*regression(3000, 30)), np.ones((10**6, 30))
    return lambda: model.predict(X)


def multiply():
    K = kc.KernelOperator(normal(200_000, 3))
    return lambda: K @ np.ones(200_000)


def plant_a_tree():
    X = normal(2_000_000, 3)
    return lambda: kc.KernelOperator(X, kernel=kc.Matern(nu=0.5), tol=1e-12)


def multiply_by_tree():
    K, V = kc.KernelOperator(normal(300_000, 2), kernel=kc.Matern(), tol=1e-12), normal(300_000, 60)
    return lambda: K @ V


def pivoted():
    X = normal(50_000, 20)
    return lambda: kc.pivoted_cholesky(X, "rbf", 4000)


def transform():
    X = normal(100_000, 3)
    model = kc.Nystroem(n_components=1200).fit(X)
    return lambda: model.transform(X)


def fourier():
    X = normal(100_000, 600)
    return lambda: kc.RandomFourierFeatures("rbf", 2000).fit_transform(X)


def variances():
    model, X = kc.GaussianProcess(optimize=False).fit(*regression(2500)), normal(30_000, 4)
    return lambda: model.predict(X, return_std=True)


def slopes():
    f, X = kc.RKHSFunction(kc.Matern(), *regression(50_000)), normal(200_000, 4)
    return lambda: f.gradient(X)


def classify_by_process():
    X, y = regression(5000)
    return lambda: kc.GaussianProcessClassifier(1.0 * kc.RBF()).fit(X, y > 0.5)


def neighbours():
    X, y = regression(300_000, 12)
    return lambda: kc.GaussianProcess(neighbors=30).fit(X, y)


def wide_blocks():
    X, y = regression(20_000, 2)
    return lambda: kc.GaussianProcess(neighbors=300).fit(X, y)


def noisy_map():
    X = normal(400_000, 2)
    return lambda: kc.GaussianProcess(kc.Matern(), 1.0, False).fit(X, X[:, 0])


def counts():
    X = normal(400_000, 2)
    return lambda: kc.GaussianProcess(kc.Matern(), 1.0, False, likelihood="poisson").fit(
        X, X[:, 0] > 0
    )


def intervals_of_counts():
    X = normal(50, 2)
    model = kc.GaussianProcess(optimize=False, likelihood="poisson").fit(X, np.full(50, 1000))
    return lambda: model.predict_interval(normal(400_000, 2))


def seasonal_series():
    X, kernel = normal(400_000, 1), kc.Matern() * kc.Periodic(0.5)
    return lambda: kc.GaussianProcess(kernel, 1.0, False).fit(X, X[:, 0])


def simulation():
    model, X = kc.GaussianProcess(neighbors=60).fit(*regression(200, 2)), normal(100_000, 2)
    return lambda: model.sample_y(X)


def many_draws():
    model = kc.GaussianProcess(optimize=False, neighbors=5).fit(*regression(200, 2))
    return lambda: model.sample_y(normal(3000, 2), 50_000)


def pairs():
    X = normal(60_000, 8)
    return lambda: kc.SVC(C=100, probability=True).fit(X, np.arange(60_000) % 4)


def density():
    model, X = kc.KernelDensity().fit(normal(200_000, 3)), normal(200_000, 3)
    return lambda: model.score_samples(X)


def draws():
    model = kc.KernelDensity(kernel="tophat").fit(normal(1000, 3))
    return lambda: model.sample(10**7)


def two_samples():
    X, Y = normal(30_000, 10), normal(30_001, 10)
    return lambda: kc.mmd_test(X, Y, n_permutations=199)


def independence():
    X, Y = normal(20_000, 10), normal(20_000, 9)
    return lambda: kc.hsic_test(X, Y)


def variogram():
    X, y = regression(30_000, 40)
    return lambda: kc.variogram(X, y, bins=1000)


def gram_of_bytes():
    X = np.full((8000, 40_000), 7, np.uint8)
    return lambda: kc.gram(X)


def classes_side_by_side():
    X, y = regression(800, 8)
    model = kc.GaussianProcessClassifier(1.0 * kc.RBF(np.ones(8)))
    return lambda: model.fit(X, np.argsort(np.argsort(y)) // 80)


def helping_another_thread():
    X, meeting = np.full((8000, 6000), 0.5), threading.Barrier(2)

    def solve(_):
        meeting.wait(timeout=60)
        if threading.current_thread() is not threading.main_thread():
            kc.gram(X, kernel="laplacian")

    return lambda: each_dense_problem(solve, [0, 1], 400)


def large_spline():
    X = normal(1_000_000, 2)
    return lambda: kc.RBFInterpolator(X, X[:, 0] ** 2)


def dense_spline():
    X = normal(12_000, 30)
    return lambda: kc.RBFInterpolator(X, X[:, 0] ** 2)


def local_splines():
    X = normal(20_000, 2)
    return lambda: kc.RBFInterpolator(X, X[:, 0] ** 2, neighbors=400)(X)


def local_splines_on_a_grid():
    X = np.indices((1000, 1000)).reshape(2, -1).T
    spline = kc.RBFInterpolator(X, X[:, 0] ** 2, neighbors=30)
    spline(X[:9])
    return lambda: spline(X)


def fitting(name, rows, **params):
    def prepare():
        model, (X, y) = getattr(kc, name)(**params), regression(rows, 8)
        return lambda: model.fit(X, y > 0.5)

    return pytest.param(prepare, id=f"{name} {params}")


FITS = [
    fitting("KernelRidge", 14_000, kernel="rbf", solver="cholesky"),
    fitting("KernelRidge", 60_000, kernel="rbf", solver="cg"),
    fitting("NystroemRidge", 10**6),
    fitting("GaussianProcess", 4000),
    fitting("KernelPCA", 60_000, n_components=5, kernel="rbf"),
    fitting("KernelDensity", 50_000, bandwidth="loo"),
    fitting("SVC", 100_000),
    fitting("NuSVR", 2500, C=1e9, gamma=0.001),
    fitting("OneClassSVM", 200_000),
    fitting("KernelLogisticRegression", 60_000),
]


CALLS = [gram, cholesky, solve, predict, multiply, pivoted, transform, fourier, variances, pairs]
CALLS += [counts, intervals_of_counts, variogram]
CALLS += [large_spline, dense_spline, local_splines, local_splines_on_a_grid]
CALLS += [neighbours, wide_blocks, simulation, plant_a_tree, multiply_by_tree]
CALLS += [slopes, classify_by_process, density, draws, two_samples, independence]
CALLS += [many_draws, gram_of_bytes, classes_side_by_side, helping_another_thread]


@pytest.mark.parametrize("prepare", CALLS + FITS)
def test_ctrl_c(prepare):
    call, sent = prepare(), []

    def press():
        sent.append(time.perf_counter())
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, press)
    try:
        with threadpool_limits(2, "openmp"):  # On many cores the call would end too soon.
            timer.start()
            with pytest.raises(KeyboardInterrupt):
                call()
            assert time.perf_counter() - sent[0] < 0.5
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    X = normal(500, 3)
    assert_close(kc.gram(X, kernel="linear"), X @ X.T, 1e-15)


@pytest.mark.parametrize(
    ("model", "shape"),
    [("KernelRidgeCV()", (3000, 3)), ("GaussianProcess(trend='quadratic')", (2000, 60))],
)
def test_ctrl_c_during_lapack_and_a_clean_exit(model, shape):
    code = f"""
        import signal, threading, time, numpy as np, kernelcore as kc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model, X = kc.{model}, np.random.default_rng(0).normal(size={shape})
        threading.Timer(0.4, signal.raise_signal, [signal.SIGINT]).start()
        start = time.perf_counter()
        try:
            model.fit(X, X[:, 0])
        except KeyboardInterrupt:
            print(time.perf_counter() - start - 0.4)
    """
    assert float(run_python(code, timeout=60, OMP_NUM_THREADS="2")) < 0.5
