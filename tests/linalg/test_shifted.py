"""The band form of a symmetric matrix, and the inverses that come from it."""

import numpy as np
import pytest

import kernelcore as kc
from kernelcore._runtime import costs
from kernelcore._runtime.native import core
from kernelcore.linalg._shifted import shifted_inverses
from kernelcore.matrices._stored import StoredMatrix
from support import assert_close, normal, regression

pytestmark = pytest.mark.native

MATRICES = {
    "smooth": lambda n: kc.RBF(2.0)(normal(n, 2)),
    "rough": lambda n: kc.Laplacian()(normal(n, 5)),
    "nearly diagonal": lambda n: kc.RBF(0.01)(normal(n, 2)),
    "diagonal": lambda n: np.diag(np.linspace(0, 1, n + 1)[1:]),
    "rank one": lambda n: np.ones((n, n)),
}


def choose_band(monkeypatch, choice=True):
    monkeypatch.setattr(costs, "band_beats_eigenvectors", lambda n, shifts: choice)


def inverses(A, shifts, vectors):
    K = StoredMatrix(A, symmetric=True)
    return shifted_inverses(K, np.ones(len(A)), np.array(shifts, float), vectors, "")


@pytest.mark.parametrize("n", [1, 2, 31, 32, 33, 34, 63, 64, 65, 160, 161, 333])
@pytest.mark.parametrize("name", MATRICES)
def test_the_reduction_is_an_orthogonal_similarity(name, n):
    A, rows, R = MATRICES[name](n), np.empty((n, core.BAND_ROW)), np.empty((n, n))
    core.reduce_to_band(np.where(np.tri(n), A, np.nan), rows, R)
    lower = sum(np.diag(rows[k:, -1 - k], -k) for k in range(min(n, core.BAND_ROW)))
    assert_close(R @ R.T, np.eye(n), 1e-13)
    assert_close(
        R.T @ (lower + np.tril(lower, -1).T) @ R, A, 2e-14 * np.linalg.norm(A, 2) / A.max()
    )


@pytest.mark.parametrize("n", [2, 33, 72, 73, 200])
@pytest.mark.parametrize("size", [1e-60, 1, 1e60])
@pytest.mark.parametrize("band", [False, True])
def test_each_inverse_is_lapacks(n, size, band, monkeypatch):
    """With so many vectors, a band takes the shifts in two groups."""
    choose_band(monkeypatch, band)
    A, shifts, vectors = MATRICES["smooth"](n), np.array([1, 1e-3, 30]), normal(50, n)
    part = np.arange(0, n, 3)
    for shift, inverse in zip(shifts, inverses(size * A, size * shifts, vectors), strict=True):
        expected = np.linalg.inv(A + shift * np.eye(n))
        assert_close(size * inverse.diagonal(), expected.diagonal(), 1e-10)
        assert_close(size * inverse.solutions(), vectors @ expected, 1e-10)
        assert_close(size * np.tril(inverse.block(part)), np.tril(expected[part][:, part]), 1e-10)


def test_a_shift_that_is_lost_in_rounding_has_no_inverse(monkeypatch):
    choose_band(monkeypatch)
    found = list(inverses(kc.Linear()(normal(90, 3)), [0, 1e-18, 1e-6], normal(1, 90)))
    assert found[:2] == [None, None]
    assert found[2] is not None


@pytest.mark.parametrize("size", [1e-60, 1, 1e60])
def test_a_band_serves_where_eigenvectors_have_no_room(size, monkeypatch):
    n, shifts = 1030, size * np.array([0, 1e-3])
    A, vectors = size * MATRICES["smooth"](n), normal(1, n)
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", str(4 * A.nbytes / 1e9))
    lost, inverse = inverses(A, shifts, vectors)
    assert lost is None
    assert_close(inverse.solutions() @ (A + shifts[1] * np.eye(n)), vectors, 1e-8)
    choose_band(monkeypatch, choice=False)
    with pytest.raises(MemoryError, match="eigendecomposition"):
        list(inverses(A, shifts, vectors))


def test_an_indefinite_matrix_takes_eigenvectors(monkeypatch):
    choose_band(monkeypatch)
    A = kc.Sigmoid(1.0, 1.0)(normal(90, 3))
    assert np.linalg.eigvalsh(A)[0] < -1
    (inverse,) = inverses(A, [0.3], normal(1, 90))
    assert_close(inverse.diagonal(), np.linalg.inv(A + 0.3 * np.eye(90)).diagonal(), 1e-9)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("kernel", [kc.RBF(2.0), kc.Sigmoid(1.0, 1.0)], ids=str)
@pytest.mark.filterwarnings("ignore:The best alpha")
def test_cross_validation_is_the_same_by_either_form(cv, kernel, monkeypatch):
    (X, y), weights, models = regression(420), np.arange(420) % 7 / 2, []
    for band in (True, False):
        choose_band(monkeypatch, band)
        model = kc.KernelRidgeCV([1e-4, 0.03, 5], kernel, fit_intercept=True, cv=cv)
        models.append(model.fit(X, np.c_[y, 9 - y**2], weights))
    assert np.allclose(models[0].loo_mse_, models[1].loo_mse_, rtol=1e-7, atol=0)
    assert_close(models[0].predict(X), models[1].predict(X), 1e-9)
