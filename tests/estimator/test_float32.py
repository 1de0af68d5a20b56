"""float32 input gets the result of float64 on the same values, however ill-conditioned it is."""

import numpy as np
import pytest
from scipy.linalg import solve

import kernelcore as kc
from support import assert_close, normal


def field(n, features=2, noise=0.1):
    X = np.random.default_rng(0).random((n + 100, features))
    y = np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1]) + noise * normal(n + 100)
    return X[:n].astype("f4"), y[:n].astype("f4"), X[n:].astype("f4")


def exact_ridge(kernel, alpha, X, y, new):
    X, new = X.astype(float), new.astype(float)
    return kernel(new, X) @ solve(kernel(X) + alpha * np.eye(len(X)), y.astype(float))


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("alpha", [1, 1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("kernel", [kc.RBF(0.2), kc.Linear()], ids=repr)
def test_ridge_at_any_penalty(kernel, alpha, noise, solver):
    X, y, new = field(400, noise=noise)
    model = kc.KernelRidge(alpha, kernel=kernel, solver=solver, tol=1e-6).fit(X, y)
    predicted = model.predict(new)
    assert predicted.dtype == np.float32
    assert_close(predicted, exact_ridge(kernel, alpha, X, y, new), 2e-4)
    assert_close([model.predict(row[None])[0] for row in new[:9]], predicted[:9], 2e-4)
    coef = model.dual_coef_.astype(float)
    misses = y - kernel(X.astype(float)) @ coef - alpha * coef
    assert np.linalg.norm(misses) / np.linalg.norm(y) < (
        1e-4 if model.dual_coef_.itemsize == 4 else 1e-6
    )


def test_only_the_fits_that_need_float64_take_it():
    X, y, _ = field(400)
    assert kc.KernelRidge(0.1, kernel=kc.RBF(0.2)).fit(X, y).dual_coef_.dtype == np.float32
    assert kc.KernelRidge(0, kernel=kc.Laplacian(0.02)).fit(X, y).dual_coef_.dtype == np.float32
    assert kc.KernelRidge(1e-4, kernel=kc.RBF(0.2)).fit(X, y).dual_coef_.dtype == np.float64


def test_targets_with_their_own_penalties_and_rows_without_weight():
    X, y, new = field(400)
    model = kc.KernelRidge([1, 1e-6], kernel=kc.RBF(0.2)).fit(X, np.c_[y, y], np.arange(400) < 300)
    expected = [exact_ridge(kc.RBF(0.2), alpha, X[:300], y[:300], new) for alpha in (1, 1e-6)]
    assert_close(model.predict(new).T, expected, 1e-4)


def test_a_kernel_whose_entries_are_kept_in_memory():
    X, y, new = field(2100, 300)
    kernel = kc.RBF(100.0)
    predicted = kc.KernelRidge(1e-4, kernel=kernel).fit(X, y).predict(new)
    assert_close(predicted, exact_ridge(kernel, 1e-4, X, y, new), 1e-4)


def test_a_level_in_the_targets_does_not_excuse_errors():
    X, y, new = field(400)
    model = kc.KernelRidge(0.01, kernel=kc.RBF(0.2), fit_intercept=True)
    expected = model.fit(X, y).predict(new)
    assert_close(model.fit(X, y + np.float32(300)).predict(new) - 300, expected, 3e-4)


def test_cholesky_takes_float64_where_float32_has_no_digits():
    X, y, _ = field(300)
    K = kc.gram(X, kernel=kc.RBF(0.2))
    assert kc.cholesky(K, shift=0.1).L.dtype == np.float32
    expected = solve(K + 1e-5 * np.eye(300), y.astype(float))
    assert_close(kc.cholesky(K, shift=1e-5).solve(y), expected, 1e-6)
    with pytest.raises(np.linalg.LinAlgError, match="overwrite=False for a factor in float64"):
        kc.cholesky(K, shift=1e-5, overwrite=True)


@pytest.mark.parametrize("length_scale", [0.02, 0.2, 1.0])
def test_nystroem_features(length_scale):
    X, _, new = field(300)
    model = kc.Nystroem(kc.RBF(length_scale), n_components=60, random_state=0)
    expected = model.fit(X.astype(float)).transform(new.astype(float))
    features = model.fit(X).transform(new)
    assert features.dtype == np.float32
    assert_close(features, expected, 5e-5)
