"""A process that tunes gives an amplitude to each term, and a scale to each target."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from support import assert_close, normal, regression

X, y = regression(90, 2)
y, NEW = 400 * y, normal(20, 2, seed=5)


def by_pair(a, b):
    return np.exp(-((a - b) ** 2).sum() / 8)


@pytest.mark.parametrize(
    ("bare", "written_out"),
    [
        (kc.Matern(nu=2.5), 1.0 * kc.Matern(nu=2.5)),
        (kc.RBF().on(0) + 2.0 * kc.RBF().on(1), 1.0 * kc.RBF().on(0) + 2.0 * kc.RBF().on(1)),
        (kc.RBF().on(0) * kc.Matern().on(1), 1.0 * kc.RBF().on(0) * kc.Matern().on(1)),
        (sk.RBF(), 1.0 * kc.RBF()),
        ("rbf", 1.0 * kc.RBF()),
    ],
    ids=str,
)
def test_a_kernel_without_an_amplitude_gets_one(bare, written_out):
    model, expected = (kc.GaussianProcess(kernel).fit(X, y) for kernel in (bare, written_out))
    assert_close(model.predict(NEW, True), expected.predict(NEW, True), 1e-3)
    assert_close(model.kernel_(X), expected.kernel_(X), 1e-2)


def test_so_do_a_function_and_a_matrix():
    kernel = kc.RBF(2.0)
    expected = kc.GaussianProcess(kernel, bounds={"length_scale": "fixed"}).fit(X, y)
    assert expected.kernel_.amplitude > 1e4
    function = kc.GaussianProcess(by_pair).fit(X, y)
    assert_close(function.predict(NEW, True), expected.predict(NEW, True), 1e-4)
    matrix = kc.GaussianProcess("precomputed").fit(kernel(X), y)
    assert_close(matrix.predict(kernel(NEW, X)), expected.predict(NEW), 1e-4)


def test_the_attributes_of_the_given_kernel_stay_readable():
    kernel = kc.GaussianProcess(kc.Matern([1.0, 1.0], 2.5)).fit(X, y).kernel_
    assert kernel.get_params().keys() == {"amplitude", "length_scale", "nu"}
    assert_close(kernel(X), kernel.amplitude * kc.Matern(kernel.length_scale, kernel.nu)(X), 1e-14)
    assert_close(eval(repr(kernel), vars(kc))(X), kernel(X), 1e-14)
    for twin in (clone(kernel), pickle.loads(pickle.dumps(kernel))):
        assert twin == kernel
        twin.set_params(amplitude=2.0, nu=0.5).length_scale = 3.0
        assert_close(twin(X), 2 * kc.Matern(3.0, 0.5)(X), 1e-14)
    assert kernel.nu == 2.5
    with pytest.raises(AttributeError, match="period"):
        _ = kernel.period


def test_white_noise_keeps_its_level_beside_the_amplitude():
    kernel = sk.WhiteKernel(1600, "fixed") + sk.RBF()
    fitted = kc.GaussianProcess(kernel, noise=0).fit(X, y).kernel_
    assert fitted.amplitude > 1e4
    signal = fitted.amplitude * kc.RBF(fitted.k2.length_scale)(X)
    assert_close(fitted(X), signal + 1600 * np.eye(90), 1e-13)
    assert_close(eval(repr(fitted), vars(sk))(X), fitted(X), 1e-2)  # It prints three digits.
    assert str(fitted).endswith(")) + WhiteKernel(noise_level=1.6e+03)")


def test_a_tuned_kernel_gets_no_second_amplitude():
    kernel = kc.GaussianProcess(kc.RBF() + kc.Linear()).fit(X, y).kernel_
    assert kc.GaussianProcess(kernel).fit(X, y).kernel_.get_params().keys() == {
        *kernel.get_params()
    }


def test_the_amplitude_may_be_bounded_or_left_out():
    model = kc.GaussianProcess(kc.RBF(), bounds={"amplitude": (1, 5)}).fit(X, y / 400)
    assert model.kernel_.amplitude == pytest.approx(5)
    assert type(model.set_params(bounds={"amplitude": "fixed"}).fit(X, y / 400).kernel_) is kc.RBF


@pytest.mark.parametrize("neighbors", [None, 12])
@pytest.mark.parametrize("kernel", [None, kc.Matern()], ids=str)
def test_targets_share_the_kernel_up_to_a_scale(kernel, neighbors):
    Y, units = np.c_[y, 400 * np.cos(X[:, 1]) + 40 * normal(90)], np.array([1e-5, 1e4])
    model = kc.GaussianProcess(kernel, neighbors=neighbors)
    expected = np.array(model.fit(X, Y).predict(NEW, True))
    assert_close(np.array(model.fit(X, Y * units).predict(NEW, True)) / units, expected, 2e-3)


def test_each_targets_scale_is_its_likeliest():
    Y = np.c_[y, 1e-3 * normal(90), np.sin(X[:, 0]) + 0.01 * normal(90)]
    model = kc.GaussianProcess(kc.Matern(), restricted=False).fit(X, Y)
    C, errors = model.kernel_(X) + model.noise_ * np.eye(90), Y - model.trend_coef_
    squares = np.sum(errors * np.linalg.solve(C, errors), axis=0) / 90
    assert np.prod(squares) == pytest.approx(1, abs=0.02)
    far = model.predict([[1e9, 1e9]], return_std=True)[1][0]
    assert far**2 / squares == pytest.approx(np.full(3, far[0] ** 2 / squares[0]), rel=0.1)
    expected = -(3 * np.linalg.slogdet(2 * np.pi * np.e * C)[1] + 90 * np.log(squares).sum()) / 2
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=0.2)
