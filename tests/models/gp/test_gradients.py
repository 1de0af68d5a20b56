"""The likelihood's gradient against finite differences, and the inverse behind it."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from kernelcore._runtime.native import core
from processes import dense, evidence_of, regression_process
from support import assert_close, normal, peak_bytes

pytestmark = pytest.mark.native

NATIVE = [name for name in catalogue(5) if "custom" not in name.lower()]


def gradient(kernel, X, bounds=None):
    inference = dense(X, normal(2, X.shape[0]).T)
    evidence = evidence_of(inference, regression_process(kernel, 9.0), bounds)
    return evidence.sloped(evidence.space.start).slope, evidence, inference


def check(kernel, X, bounds=None, step=1e-4):
    found, evidence, inference = gradient(kernel, X, bounds)
    moves = step * np.eye(len(found))[:, None] * np.array([[-2], [-1], [1], [2]])
    moved = [[evidence.at(theta) for theta in row] for row in evidence.space.start + moves]
    values = np.array([[inference.condition(own).evidence for own in row] for row in moved])
    assert np.allclose(found, values @ [1, -8, 8, -1] / (12 * step), rtol=1e-6, atol=1e-7)
    return len(found)


@every_kernel
@pytest.mark.parametrize(("n", "d"), [(203, 5), (67, 26)])
def test_every_kernel_with_equal_and_nearly_equal_rows(name, n, d):
    X = points(n, d)
    X[-2:] = X[0], X[1] + 1e-9
    check(catalogue(d)[name], X)


@every_kernel
def test_sparse_points(name):
    X, kernel = np.maximum(normal(30, 5), 0), catalogue(5)[name]
    assert_close(gradient(kernel, csr_array(X))[0], gradient(kernel, X)[0], 1e-11)


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize(("form", "n"), [(np.array, 43), (csr_array, 43), (np.array, 410)])
def test_the_information_is_that_of_its_formula(name, form, n):
    X, y = np.maximum(points(n, 5) - 0.3, 0), normal(n)
    process = regression_process(catalogue(5)[name], 99.0, np.geomspace(0.5, 2, n))
    evidence = evidence_of(dense(form(X), y), process)
    start = evidence.space.start

    def covariance(theta):
        moved = evidence.at(theta)
        return moved.source.kernel(X) + np.diag(moved.noise.variances(n))

    C, steps = covariance(start), 1e-5 * np.eye(len(start))
    coef = np.linalg.solve(C, y)
    changes = np.array([(covariance(start + h) - covariance(start - h)) @ coef for h in steps])
    changes /= 2e-5
    point = evidence.informed(start)
    assert_close(point.information, changes @ np.linalg.solve(C, changes.T) / 2, 1e-7)
    assert_close(point.slope, evidence.sloped(start).slope, 1e-12)


def test_every_parameter_is_there():
    kernel = 2.0 * kc.RationalQuadratic([1, 2]) * kc.Periodic(2.0, [3, 4]) + kc.Polynomial(1.5)
    assert check(kernel + kc.Matern(nu=25), points(30, 2), {"k3__nu": (1, 99)}) == 12


def test_more_features_than_one_pass_takes():
    assert check(kc.Laplacian(np.linspace(200, 300, 260)), points(9, 260)) == 261


def test_a_period_is_tuned_on_sparse_samples_as_they_are():
    X, kernel = np.maximum(normal(300, 4), 0), kc.Periodic(2.0, 2.7)
    wide = csr_array(X)
    wide.resize(300, 100_000)
    # Most of it is the core's sums for each feature, of which every band of rows has its own.
    assert peak_bytes(lambda: gradient(kernel, wide)) < 8 * 300 * 100_000 / 4
    assert_close(gradient(kernel, wide)[0], gradient(kernel, X)[0], 1e-11)
    assert gradient(kernel, csr_array((9, 4)))[0][:2].tolist() == [0, 0]


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_the_origin_does_not_matter(form):
    X, kernel = np.round(64 * points(40, 2)) / 16, kc.Periodic([1, 2], 2.7) * kc.Matern([3, 4])
    assert_close(gradient(kernel, form(X + 1.7e9))[0], gradient(kernel, X)[0], 1e-11)


@pytest.mark.parametrize("scale", [1.0, [1, 2]])
@pytest.mark.parametrize("kind", [kc.RBF, kc.Laplacian, kc.Matern, kc.RationalQuadratic])
def test_huge_distances_have_no_slope(kind, scale):
    assert np.abs(gradient(kind(scale), 1e200 * normal(20, 2))[0][:-1]).max() < 1e-100


@pytest.mark.parametrize("n", [1, 7, 191, 192, 193, 600, 3100])
def test_the_inverse(n):
    A, V = kc.gram(normal(n, 3)) + np.eye(n), normal(n, 3)
    lower = kc.cholesky(A).L + np.triu(np.full((n, n), np.nan), 1)
    core.invert(lower)
    assert_close((np.tril(lower) + np.tril(lower, -1).T) @ (A @ V), V, 1e-12)
