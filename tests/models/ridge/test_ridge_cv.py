import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit, check_cv

import kernelcore as kc
from support import assert_close, normal, regression

X, y = regression(40, 2)
ALPHAS = [1e3, 1e-5, 1e-3, 0.01, 0.1, 1]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weights", [np.ones(40), np.arange(40) % 4 / 2], ids=["equal", "unequal"])
@pytest.mark.parametrize("target", [y, np.c_[y, 2 - y]], ids=["one", "two"])
def test_it_equals_refitting_without_each_row(intercept, weights, target):
    kernels, expected = [kc.RBF(0.3), "linear", kc.RBF(2.0)], np.zeros((3, 6))
    model = kc.KernelRidgeCV(ALPHAS, kernels, fit_intercept=intercept).fit(X, target, weights)
    for i, j in np.ndindex(3, 6):
        ridge = kc.KernelRidge(ALPHAS[j], kernel=kernels[i], fit_intercept=intercept)
        for row in range(40):
            guess = ridge.fit(X, target, weights * (np.arange(40) != row)).predict(X[[row]])
            expected[i, j] += weights[row] * np.mean((guess - target[row]) ** 2) / weights.sum()
    assert np.allclose(model.loo_mse_, expected, rtol=1e-7, atol=0)
    i, j = np.unravel_index(expected.argmin(), (3, 6))
    assert (model.kernel_, model.alpha_) == (kernels[i], ALPHAS[j])
    ridge.set_params(alpha=model.alpha_, kernel=model.kernel_).fit(X, target, weights)
    assert_close(model.predict(normal(9, 2)), ridge.predict(normal(9, 2)), 1e-10)


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
def test_other_splits_equal_refitting(cv):
    weights, sums = np.arange(40) % 4 / 2, np.zeros(2)
    model = kc.KernelRidgeCV([0.1], cv=cv).fit(X, y, weights)
    for train, test in check_cv(cv).split(X):
        ridge = kc.KernelRidge(0.1, kernel="rbf", gamma=model.gamma_, fit_intercept=True)
        misses = ridge.fit(X[train], y[train], weights[train]).predict(X[test]) - y[test]
        sums += weights[test] @ misses**2, weights[test].sum()
    assert_close(model.loo_mse_, [sums[0] / sums[1]], 1e-11)


def test_a_gaussian_process_kernel_of_scikit_learn():
    errors = (kc.KernelRidgeCV(kernel=k).fit(X, y).loo_mse_ for k in (Matern(3), kc.Matern(3)))
    assert_close(*errors, 1e-8)


def test_a_precomputed_kernel():
    given = kc.KernelRidgeCV(kernel="precomputed").fit(kc.gram(X), y)
    named = kc.KernelRidgeCV(gamma="auto").fit(X, y)
    assert given.loo_mse_.shape == (len(given.alphas),)
    assert np.array_equal(given.loo_mse_, named.loo_mse_)
    assert_close(given.predict(kc.gram(X[:5], X)), named.function_(X[:5]) + named.intercept_, 1e-12)


@pytest.mark.parametrize("alphas", [[10, 30, 20], [1e-9, 1e-8]])
def test_an_alpha_at_the_edge_warns(alphas):
    with pytest.warns(UserWarning, match="edge of the grid"):
        kc.KernelRidgeCV(alphas).fit(X, y)


def test_an_alpha_lost_in_rounding_never_wins():
    model = kc.KernelRidgeCV([0, 1e-18, 1e-3, 3, 1e9], "linear").fit(X, X[:, 0] / 2 + normal(40))
    assert np.isinf(model.loo_mse_).tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alphas": []}, "alphas must be"),
        ({"alphas": [1, -1]}, "alphas must be"),
        ({"alphas": 0, "kernel": "linear"}, "Try larger alphas"),
        ({"cv": [([0, 1], [1, 2])]}, "apart from them"),
        ({"cv": [([0, 0], [1, 2])]}, "repeats a row"),
        ({"kernel": []}, "must not be empty"),
        ({"kernel": ["rbf", 3]}, "kernel must be a name"),
    ],
)
def test_bad_arguments_are_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.KernelRidgeCV(**params).fit(X, y)


def test_folds_under_an_indefinite_kernel_equal_direct_solves():
    K, misses = kc.Sigmoid(1.0, 1.0)(X), []
    for train, test in check_cv(4).split(X):
        coef = np.linalg.solve(K[np.ix_(train, train)] + 0.01 * np.eye(30), y[train])
        misses.append(K[np.ix_(test, train)] @ coef - y[test])
    model = kc.KernelRidgeCV([0.01], kc.Sigmoid(1.0, 1.0), fit_intercept=False, cv=4).fit(X, y)
    assert_close(model.loo_mse_, [np.mean(np.square(misses))], 1e-8)


def test_copies_of_a_row_are_left_out_with_it():
    X, y = regression(60, 3)
    counts, alphas = 1 + np.arange(60) % 3, np.geomspace(1e-6, 10, 8)
    weighted = kc.KernelRidgeCV(alphas).fit(X, y, counts)
    repeated = kc.KernelRidgeCV(alphas).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_close(repeated.loo_mse_, weighted.loo_mse_, 1e-9)
    assert_close(repeated.dual_coef_, (weighted.dual_coef_ / counts).repeat(counts), 1e-9)


@pytest.mark.parametrize(("levels", "is_exact"), [(8, False), (40, False), (8, True)])
def test_equal_targets_at_a_level_are_no_copies(levels, is_exact):
    rng = np.random.default_rng(0)
    X = rng.integers(0, levels, (300, 1)).astype(float)
    y = np.sin(X[:, 0]) if is_exact else rng.random(300) < 0.5 + 0.4 * np.sin(X[:, 0])
    inverse = np.linalg.inv(kc.RBF()(X) + 0.5 * np.eye(300))
    expected = np.mean((inverse @ y / inverse.diagonal()) ** 2)
    model = kc.KernelRidgeCV([0.5], kc.RBF(), fit_intercept=False).fit(X, y)
    assert_close(model.loo_mse_, [expected], 1e-9)
