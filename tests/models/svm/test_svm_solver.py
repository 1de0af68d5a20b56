"""Programmes on which steps of two variables, or a fixed tolerance, end at a wrong model."""

import numpy as np
import pytest
import sklearn.svm
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.exceptions import ConvergenceWarning

import kernelcore as kc
from support import assert_close, normal, regression

pytestmark = pytest.mark.native


def duality_gap(model, X, signs, C):
    """Of a linear machine, as a share of its objective. It bounds the distance from the optimum."""
    w, alpha = model.coef_[0], np.abs(model.dual_coef_[0])
    assert alpha.max() <= C
    assert abs(model.dual_coef_.sum()) < 1e-9 * C
    primal = w @ w / 2 + C * np.maximum(1 - signs * (X @ w + model.intercept_), 0).sum()
    return (primal - alpha.sum() + w @ w / 2) / primal


def least_hinge_loss(X, signs):
    n, d = X.shape
    constraints = np.c_[-signs[:, None] * np.c_[X, np.ones(n)], -np.eye(n)]
    bounds = [(None, None)] * (d + 1) + [(0, None)] * n
    return linprog(np.r_[np.zeros(d + 1), np.ones(n)], constraints, -np.ones(n), bounds=bounds).fun


@pytest.mark.parametrize("n", [100, 1500])
@pytest.mark.parametrize("seed", range(3))
def test_large_features_reach_the_least_hinge_loss(n, seed):
    X = normal(n, 3, seed=seed)
    signs = np.sign(X[:, 0] + normal(n, seed=seed))
    model = kc.SVC(kernel="linear").fit(1e4 * X, signs)
    loss = np.maximum(1 - signs * model.decision_function(1e4 * X), 0).sum()
    assert loss == pytest.approx(least_hinge_loss(X, signs), rel=1e-4)


def test_overlapping_classes_take_few_steps_for_each_support_vector():
    """It takes about three. Sets of the very worst violators would take eight."""
    X, y = make_moons(20_000, noise=0.3, random_state=0)
    model = kc.SVC(C=5).fit(X, y)
    assert model.n_iter_[0] < 4 * len(model.support_)


def test_unscaled_features_reach_the_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    assert duality_gap(kc.SVC(kernel="linear", tol=1e-6).fit(X, y), X, 2 * y - 1, 1) < 1e-6


@pytest.mark.parametrize("make", [kc.SVR, kc.NuSVR])
def test_regression_on_large_features(make):
    X = normal(120, 3)
    y = X @ [1, -2, 0.5] + 0.3 * normal(120)
    expected = make(kernel="linear", C=1e4, tol=1e-8).fit(X, y).predict(X)
    assert_close(make(kernel="linear").fit(1e4 * X, y).predict(1e4 * X), expected, 2e-3)


def test_more_free_variables_than_a_working_set_under_a_nearly_singular_matrix():
    X, y = normal(1100, 1100), normal(1100, seed=1)
    model = kc.NuSVR(kernel="linear", C=100, tol=1e-6, max_iter=500_000).fit(X, y)
    centred = X - X.mean(axis=0)  # Under so large a C, the fit is the interpolant of least norm.
    assert_close(model.coef_[0], np.linalg.lstsq(centred, y - y.mean(), rcond=1e-10)[0], 1e-4)


@pytest.mark.parametrize("nu", [1e-5, 1e-3, 0.01])
def test_a_small_nu_flags_few_rows(nu):
    X = np.random.default_rng(0).uniform(size=(500, 3))
    model = kc.OneClassSVM(nu=nu).fit(X)
    exact = sklearn.svm.OneClassSVM(nu=nu, tol=1e-9 * nu).fit(X)
    assert_close(model.score_samples(X), exact.score_samples(X), 2e-3)
    assert np.mean(model.predict(X) < 0) < 0.05


@pytest.mark.parametrize("make", [kc.OneClassSVM, kc.NuSVC])
def test_the_unit_of_the_weights_or_of_the_kernel_changes_nothing(make):
    X, y = regression(150)
    expected = make(kernel=kc.RBF(), nu=0.3, tol=1e-9).fit(X, y > 0.5).decision_function(X)
    for kernel, weight in ((1e-6 * kc.RBF(), 1), (kc.RBF(), 1e-6)):
        values = make(kernel=kernel, nu=0.3).fit(X, y > 0.5, weight).decision_function(X)
        assert_close(values * (1e6 if make is kc.OneClassSVM else 1), expected, 1e-2)


def test_the_unit_of_the_target_changes_nothing():
    X, y = regression(150)
    small = kc.SVR(C=1e-6, epsilon=1e-7).fit(X, 1e-6 * y)
    assert_close(1e6 * small.predict(X), kc.SVR(tol=1e-9).fit(X, y).predict(X), 2e-2)


def test_a_nu_that_leaves_no_margin_warns():
    with pytest.warns(ConvergenceWarning, match="margin is too narrow"):
        kc.NuSVC(kernel="linear", nu=0.1).fit(normal(200, 2), np.arange(200) % 2)


@pytest.mark.parametrize(("kernel", "nu"), [("poly", 0.05), ("rbf", 0.05), ("rbf", 0.01)])
def test_a_narrow_margin_is_found(kernel, nu):
    X, y = load_breast_cancer(return_X_y=True)
    assert kc.NuSVC(kernel=kernel, nu=nu).fit(X, y).score(X, y) >= 1 - nu


def test_max_iter_is_named_when_it_ends_the_search_for_a_margin():
    with pytest.warns(ConvergenceWarning, match="reached max_iter"):
        model = kc.NuSVC(nu=0.1, max_iter=1000).fit(*load_breast_cancer(return_X_y=True))
    assert model.fit_status_ == 1


def test_targets_that_differ_by_rounding_alone():
    X = normal(200, 3)
    model = kc.NuSVR().fit(X, np.where(X[:, 0] > 0, 0.1 + 0.2, 0.3))
    assert_close(model.predict(X), np.full(200, 0.3), 1e-11)


def test_an_infeasible_nu_is_refused_before_any_kernel_value():
    def kernel(A, B):
        raise AssertionError

    labels = np.repeat(["a", "b", "c"], [50, 10, 2])
    with pytest.raises(ValueError, match=r"'c' and 'a', of sizes 2 and 50, allow at most 0\.0769"):
        kc.NuSVC(nu=0.5, kernel=kernel).fit(normal(62, 2), labels)
    assert kc.NuSVC(nu=4 / 52).fit(normal(62, 2), labels).fit_status_ == 0


def test_a_cache_of_few_rows_saves_calls_of_a_python_kernel():
    X, y = regression(3000)
    entries, values = [], []

    def kernel(A, B):
        entries[-1] += len(A) * len(B)
        return kc.gram(A, B)

    for cache_size in (1e-3, 20):  # No row, and fewer rows than a working set has.
        entries.append(0)
        model = kc.SVC(kernel=kernel, C=100, cache_size=cache_size, tol=1e-6).fit(X, y > 0.5)
        values.append(model.dual_coef_ @ kc.gram(model.support_vectors_, X))
    assert entries[1] < 0.8 * entries[0]
    assert_close(*values, 1e-5)
