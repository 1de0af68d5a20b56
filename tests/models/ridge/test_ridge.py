import numpy as np
import pytest
import sklearn.kernel_ridge
from scipy.linalg import LinAlgWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import kernelcore as kc
from oracle import exact
from support import assert_close, normal, regression

X, y = regression(230)
Y = np.c_[y, y**2, X[:, 1]]
TEST = normal(50, 4, seed=5)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))


@pytest.mark.parametrize("weights", [None, 2.5, WEIGHTS], ids=["plain", "scalar", "weighted"])
@pytest.mark.parametrize(
    ("params", "targets"),
    [
        ({}, y),
        ({"kernel": "rbf"}, y[:, None]),
        ({"kernel": "rbf", "gamma": 0.1, "alpha": 0.01}, Y),
        ({"kernel": "laplacian", "alpha": np.array([0.1, 2, 0.1])}, Y),
        ({"kernel": "poly", "degree": 2, "coef0": 0.5}, y),
    ],
)
def test_gives_the_results_of_scikit_learn(params, targets, weights):
    ours = kc.KernelRidge(**params).fit(X, targets, weights)
    theirs = sklearn.kernel_ridge.KernelRidge(**params).fit(X, targets, weights)
    assert_close(ours.dual_coef_, theirs.dual_coef_, 1e-10)
    assert_close(ours.predict(TEST), theirs.predict(TEST), 1e-10)
    assert ours.solver_ == "cholesky"
    assert ours.residual_ < 1e-11


def test_the_intercept_is_not_penalised():
    ours = kc.KernelRidge(3, fit_intercept=True).fit(X, Y + 1000, WEIGHTS)
    theirs = Ridge(3).fit(X, Y + 1000, WEIGHTS)
    assert_close(ours.intercept_, theirs.intercept_, 1e-13)
    assert_close(X.T @ ours.dual_coef_, theirs.coef_.T, 1e-11)


def test_every_way_of_giving_a_kernel_fits_one_model():
    def laplacian(a, b, rate):
        return np.exp(-rate * np.abs(a - b).sum())

    kernel, train, weights = kc.Laplacian(4.0), X[:40], np.arange(40) % 3
    expected = kc.KernelRidge(kernel=kernel).fit(train, y[:40], weights).predict(TEST)
    function = kc.KernelRidge(kernel=laplacian, kernel_params={"rate": 0.25})
    assert_close(function.fit(train, y[:40], weights).predict(TEST), expected, 1e-13)
    K = kernel(train)
    stored = kc.KernelRidge(kernel="precomputed").fit(K, y[:40], weights)
    assert_close(stored.predict(kernel(TEST, train)), expected, 1e-13)
    assert np.array_equal(K, kernel(train))
    assert not stored.dual_coef_[::3].any()


@pytest.mark.filterwarnings("ignore:The kernel sees no neighbours")
def test_searches_reach_the_kernel_and_split_a_precomputed_matrix():
    grid = {"kernel__length_scale": [0.01, 2.0]}
    search = GridSearchCV(kc.KernelRidge(0.1, kernel=kc.RBF()), grid).fit(X, y)
    assert search.best_estimator_.kernel == kc.RBF(2.0)
    scores = cross_val_score(kc.KernelRidge(0.1, kernel="precomputed"), kc.RBF(2.0)(X), y)
    assert_close(scores.mean(), search.best_score_, 1e-12)


def test_float32_stays_float32():
    model = kc.KernelRidge(kernel="rbf", fit_intercept=True)
    expected = model.fit(X, y).predict(TEST)
    single = model.fit(X.astype("f4"), y.astype("f4")).predict(TEST.astype("f4"))
    assert single.dtype == model.dual_coef_.dtype == np.float32
    assert_close(single, expected, 2e-5)


def test_no_penalty_interpolates():
    assert_close(kc.KernelRidge(0, kernel=kc.Matern()).fit(X, y).predict(X), y, 1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_repeated_rows_without_a_penalty_give_the_least_norm(seed):
    rows = np.r_[np.arange(30), seed]
    samples, targets = normal(30, 4, seed=seed)[rows], y[:31]
    with pytest.warns(LinAlgWarning, match="minimum-norm least-squares"):
        model = kc.KernelRidge(0, kernel=kc.RBF()).fit(samples, targets)
    K = exact(kc.RBF(), samples).astype(float)
    assert_close(model.dual_coef_, np.linalg.pinv(K, 1e-12) @ targets, 1e-10)
    assert model.solver_ == "lstsq"


def test_linear_least_squares_with_weights_and_an_intercept():
    with pytest.warns(LinAlgWarning, match="singular or indefinite"):
        model = kc.KernelRidge(0, fit_intercept=True).fit(X, Y, WEIGHTS)
    assert_close(model.predict(TEST), Ridge(0).fit(X, Y, WEIGHTS).predict(TEST), 1e-11)


def test_odd_targets():
    model = kc.KernelRidge(kernel="rbf", fit_intercept=True)
    assert_close(model.fit(X, np.full(len(X), 7)).predict(TEST), np.full(50, 7.0), 1e-14)
    assert not model.fit(X, 0 * y).predict(TEST).any()
    assert_close(model.fit(X[:1], y[:1]).predict(TEST), np.full(50, y[0]), 1e-14)
    wide, peer = normal(3, 40), sklearn.kernel_ridge.KernelRidge()
    expected = peer.fit(X[:3], wide).predict(X)
    assert_close(kc.KernelRidge().fit(X[:3], wide).predict(X), expected, 1e-13)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"alpha": -1}, (X, y), "alpha must be finite and at least 0"),
        ({"alpha": [1, 2]}, (X, Y), "one for each of the 3 targets"),
        ({"solver": "qr"}, (X, y), "solver must be one of"),
        ({"kernel": "gauss"}, (X, y), "'gauss' is unknown"),
        ({"kernel": kc.RBF}, (X, y), "kernel must be a name"),
        ({"kernel": "precomputed"}, (X, y), "must be a square matrix"),
        ({"kernel": "precomputed"}, (X[:4], y[:4]), "must be symmetric"),
        ({"kernel": lambda a, b: a}, (X, y), "must be one number"),
        ({"kernel": lambda a, b: np.nan}, (X[:4], y[:4]), "kernel's block has 16 NaNs"),
        ({}, (X, y[1:]), r"y must have shape \(230,\)"),
        ({}, (X, y * np.inf), "y has 230 infinite values"),
        ({}, (X, y, -WEIGHTS), "sample_weight is negative at row 0"),
        ({}, (X, y, WEIGHTS[1:]), "sample_weight must have shape"),
    ],
)
def test_bad_arguments_are_named(params, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.KernelRidge(**params).fit(*data)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("scale", [1, 4.0])
def test_a_linear_kernel_on_tall_data_is_ridge(scale, fit_intercept):
    from sklearn.linear_model import Ridge

    points, target = regression(300_000, 6)  # One pass over their matrix would take minutes.
    weights, kernel = (
        1.0 + np.arange(300_000) % 3,
        kc.Linear() if scale == 1 else scale * kc.Linear(),
    )
    model = kc.KernelRidge(50, kernel=kernel, fit_intercept=fit_intercept)
    expected = Ridge(50 / scale, fit_intercept=fit_intercept).fit(points, target, weights)
    values = model.fit(points, target, weights).predict(points[:5000])
    assert_close(values, expected.predict(points[:5000]), 1e-9)


def test_many_alphas_share_one_matrix():
    entries = []

    def block(A, B):
        entries.append(len(A) * len(B))
        return kc.gram(A, B)

    points, targets, alphas = normal(600, 4), normal(600, 8), np.arange(1.0, 9)
    model = kc.KernelRidge(alphas, kernel=kc.CustomKernel(block)).fit(points, targets)
    assert sum(entries) < 600**2
    assert_close(kc.gram(points) @ model.dual_coef_ + alphas * model.dual_coef_, targets, 1e-12)


def test_the_residual_of_many_targets_finds_the_worst():
    points, targets = normal(500, 2), normal(500, 100)
    smooth = kc.gram(points) @ targets
    smooth[:, 37] = targets[:, 37]  # Only this one is outside the matrix's range.
    with pytest.warns(LinAlgWarning, match="singular or indefinite"):
        model = kc.KernelRidge(0, kernel="rbf").fit(points, smooth)
    misses = np.linalg.norm(smooth - model.predict(points), axis=0) / np.linalg.norm(smooth, axis=0)
    assert model.residual_ == pytest.approx(misses.max(), rel=1e-3)
