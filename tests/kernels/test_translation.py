"""scikit-learn's kernel objects mean here what they mean there."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.kernel_ridge import KernelRidge

import kernelcore as kc
from catalogue import points
from process_kernels import NATIVE, WHITE, C, Doubled, every_process_kernel
from support import assert_close, normal, regression

X, NEW = points(230, 3), points(17, 3, seed=1)
X[5] = X[200]  # White noise tells copies apart.
y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * normal(230)


@pytest.mark.native
@every_process_kernel
def test_matrices(kernel):
    assert_close(kc.gram(X, kernel=kernel), kernel(X), 1e-12)
    assert_close(kc.gram(NEW, X, kernel), kernel(NEW, X), 1e-12)
    assert_close(kc.gram(X, X, kernel), kernel(X, X), 1e-12)
    assert_close(kc.KernelOperator(X, kernel=kernel) @ y, kernel(X) @ y, 1e-12)


@pytest.mark.native
@pytest.mark.parametrize("kernel", NATIVE.values(), ids=NATIVE)
def test_built_in_kernels_never_run_their_python(kernel, monkeypatch):
    expected = kernel(X)
    for cls in vars(sk).values():
        if isinstance(cls, type) and issubclass(cls, sk.Kernel):
            monkeypatch.setattr(cls, "__call__", None)
    assert_close(kc.gram(csr_array(X), kernel=kernel), expected, 1e-12)
    assert_close(kc.gram(X.astype(np.float32), kernel=kernel), expected, 2e-5)
    kc.GaussianProcess(kernel, 9.0, optimize=False).fit(X, y).predict(NEW, return_std=True)


@pytest.mark.parametrize(
    "kernel",
    [sk.RBF() + WHITE(), kc.RBF() + WHITE(), kc.CustomKernel(sk.RBF() + WHITE()).on(0)],
    ids=str,
)
@pytest.mark.parametrize(
    "model",
    [
        kc.GaussianProcess(None, 1e-6, False),
        kc.GaussianProcessRegressor(alpha=1e-6, optimizer=None),
    ],
)
def test_white_noise_is_not_dropped(model, kernel):
    model = clone(model).set_params(kernel=kernel)
    near = np.exp(-0.5)
    expected = (1 - near) / (2 + 1e-6 - near) * np.array([1, -1])
    assert_close(model.fit([[0], [1]], [1, -1]).predict([[0], [1]]), expected, 1e-14)
    assert expected[0] == pytest.approx(0.282, abs=1e-3)


@every_process_kernel
def test_a_process_has_the_posterior_of_scikit_learn(kernel):
    ours = kc.GaussianProcess(kernel, 9.0, optimize=False).fit(X, y)
    theirs = GaussianProcessRegressor(kernel, alpha=9.0, optimizer=None).fit(X, y)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood(), 1e-11)
    for model in (ours, pickle.loads(pickle.dumps(ours))):
        for a, b in zip(*(m.predict(NEW, return_cov=True) for m in (model, theirs)), strict=True):
            assert_close(a, b, 1e-8)
    assert_close(ours.function_(NEW), theirs.predict(NEW), 1e-10)


@pytest.mark.parametrize("shape", [sk.RBF, Doubled])
def test_a_process_tunes_them_within_their_bounds(shape):
    kernel = C(1.0, "fixed") * shape([1.0, 1.0, 1.0], (0.1, 7.0)) + WHITE(1.0)
    ours = kc.GaussianProcess(kernel, 1e-8, trend=None, bounds={"noise": "fixed"}).fit(X, y)
    with pytest.warns(UserWarning, match="upper bound"):
        theirs = GaussianProcessRegressor(kernel, alpha=1e-8).fit(X, y)
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-3)
    assert ours.kernel_.k1.k1.constant_value == 1
    assert ours.kernel_.get_params()["k1__k2__length_scale"][2] == pytest.approx(7)
    assert kernel.k2.noise_level == 1


def test_the_fitted_kernel_is_one_of_ours():
    bounds = {"k1__length_scale": (0.5, 0.6), "k2__noise_level": "fixed", "amplitude": "fixed"}
    fitted = kc.GaussianProcess(sk.RBF() + WHITE(0.01), bounds=bounds).fit(X, y).kernel_
    assert isinstance(fitted, kc.CustomKernel)
    assert fitted.function == sk.RBF(fitted.k1.length_scale) + WHITE(0.01)
    assert fitted.length_scales("abc")["c"] == [pytest.approx(0.6)]
    assert_close((2 * fitted).on([0, 1])(X), 2 * fitted.function(X[:, :2]), 1e-13)
    assert fitted.set_params(k1__length_scale=2.0).function.k1 == sk.RBF(2.0)
    fitted.k2 = WHITE(3.0)
    assert fitted.diag(X[:1]) == 4


def test_the_two_libraries_combine_if_ours_comes_first():
    mixed, theirs = kc.Constant() * sk.Matern() + WHITE(), 1.0 * sk.Matern() + WHITE()
    values = [
        kc.GaussianProcessRegressor(k).fit(X, y).log_marginal_likelihood() for k in (mixed, theirs)
    ]
    assert values[0] == pytest.approx(values[1], 1e-7)
    assert_close(*(kc.KernelRidge(kernel=k).fit(X, y).predict(NEW) for k in (mixed, theirs)), 1e-13)
    with pytest.raises(TypeError, match="put kernelcore's first"):
        kc.GaussianProcess(C() * kc.RBF()).fit(X, y)


@pytest.mark.parametrize("exact_mean", [False, True])
def test_white_noise_with_neighbours_is_noise(exact_mean):
    options = {"optimize": False, "neighbors": 40, "exact_mean": exact_mean}
    theirs = GaussianProcessRegressor(sk.Matern() + WHITE(0.3), optimizer=None).fit(X, y)
    ours = kc.GaussianProcess(theirs.kernel, 1e-10, **options).fit(X, y)
    mean, std = ours.predict(NEW, return_std=True)
    assert_close(mean, theirs.predict(NEW), 1e-8 if exact_mean else 0.05)
    assert_close(std, theirs.predict(NEW, return_std=True)[1], 0.01)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood(), abs=1)


def test_neighbours_tune_white_noise_and_powers():
    A, b = regression(500, 2)
    kernel, bounds = (1.0 * sk.Matern(nu=2.5)) ** 2 + WHITE(), {"noise": "fixed"}
    near, dense = (
        kc.GaussianProcess(kernel, 1e-8, neighbors=m, trend=None, bounds=bounds) for m in (40, None)
    )
    exact = GaussianProcessRegressor(near.fit(A, b).kernel_.function, optimizer=None).fit(A, b)
    assert exact.log_marginal_likelihood() > dense.fit(A, b).log_marginal_likelihood_ - 1


@every_process_kernel
def test_other_models_leave_the_noise_out_as_scikit_learns_do(kernel):
    ours, theirs = (make(9.0, kernel=kernel).fit(X, y) for make in (kc.KernelRidge, KernelRidge))
    assert_close(ours.predict(NEW), theirs.predict(NEW), 1e-10)


def test_a_kernel_without_a_gradient_is_named():
    class Lazy(sk.RBF):
        def __call__(self, X, Y=None):
            return super().__call__(X, Y)

    for make in (kc.GaussianProcess, kc.GaussianProcessRegressor):
        with pytest.raises(TypeError, match=r'Lazy.* gives no gradient.*"fixed"'):
            make(Lazy()).fit(NEW, y[:17])
        assert make(Lazy(1.0, "fixed")).fit(X, y).predict(NEW).shape == (17,)
