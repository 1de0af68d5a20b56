import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import kernelcore as kc
from support import assert_close, normal, peak_bytes, regression

X, y = regression(300)
TEST = normal(60, 4, seed=5)
WEIGHTS = np.arange(300) % 3


def squared(f, y):
    return ((f - y) ** 2).sum(), 2 * (f - y)


@pytest.mark.parametrize("loss", ["squared", squared])
@pytest.mark.parametrize("penalty", [1e-6, 1e-3, 1.0, 1e4])
@pytest.mark.parametrize("kernel", [kc.RBF(2.0), kc.Matern(nu=0.5), kc.Polynomial()], ids=repr)
def test_the_squared_loss_is_kernel_ridge(loss, penalty, kernel):
    expected = kc.KernelRidge(penalty, kernel=kernel, fit_intercept=True).fit(X, y).predict(TEST)
    assert_close(kc.KernelMachine(loss, penalty, kernel).fit(X, y).predict(TEST), expected, 1e-6)


@pytest.mark.parametrize("kernel", [kc.RBF(2.0), kc.Matern(nu=0.5), kc.Linear()], ids=repr)
def test_many_rows_targets_weights_and_an_intercept(kernel):
    points, target = regression(4000)
    data = points, np.c_[target, 1e6 - target**2], np.arange(4000) % 4
    machine = kc.KernelMachine(penalty=0.1, kernel=kernel).fit(*data)
    ridge = kc.KernelRidge(0.1, kernel=kernel, fit_intercept=True).fit(*data)
    assert np.abs(machine.predict(TEST) - ridge.predict(TEST)).max() < 1e-5
    assert machine.n_iter_ < 150


SIGNS = np.sign(y - 0.5)
SLOPES = {
    "huber": lambda f: 2 * np.clip(f - y, -0.2, 0.2),
    "logistic": lambda f: -SIGNS / (1 + np.exp(SIGNS * f)),
    "squared_hinge": lambda f: -2 * SIGNS * np.maximum(1 - SIGNS * f, 0),
}


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("penalty", [1e-3, 1.0])
def test_built_in_losses_reach_a_stationary_point(loss, penalty):
    model = kc.KernelMachine(loss, penalty, delta=0.2)
    slopes = WEIGHTS * SLOPES[loss](
        model.fit(X, y if loss == "huber" else y > 0.5, WEIGHTS).predict(X)
    )
    assert_close(2 * penalty * model.function_(X), -kc.gram(X, gamma=model.gamma_) @ slopes, 1e-4)
    assert abs(slopes.sum()) < 1e-5


@pytest.mark.parametrize("power", [0.5, 2])
def test_a_penalty_that_is_not_linear(power):
    model = kc.KernelMachine(penalty=lambda t: (t**power, power * t ** (power - 1))).fit(X, y)
    alpha = power * model.function_.norm() ** (2 * power - 2)
    ridge = kc.KernelRidge(alpha, kernel="rbf", gamma=model.gamma_, fit_intercept=True)
    assert_close(model.predict(TEST), ridge.fit(X, y).predict(TEST), 1e-6)


def ranking(f, y):
    wins = y[:, None] > y
    chances = expit(f - f[:, None]) * wins
    return np.logaddexp(0, f - f[:, None])[wins].sum(), chances.sum(0) - chances.sum(1)


def poisson(f, y):
    return (np.exp(f) - y * f).sum(), np.exp(f) - y


def cauchy(f, y):
    return np.log1p((f - y) ** 2).sum(), 2 * (f - y) / (1 + (f - y) ** 2)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("loss", [ranking, poisson, cauchy])
def test_losses_that_couple_samples_overflow_or_are_not_convex(loss, fit_intercept):
    counts = np.round(np.exp(2 + y[:100]))
    model = kc.KernelMachine(loss, 0.5, fit_intercept=fit_intercept).fit(X[:100], counts)
    f = model.predict(X[:100])
    _, slopes = loss(f, counts)
    assert_close(f - model.intercept_, -kc.gram(X[:100], gamma=model.gamma_) @ slopes, 1e-4)
    assert not fit_intercept or abs(slopes.sum()) < 1e-6 * np.abs(slopes).sum()


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_large_level_in_the_target_costs_no_digits(loss):
    targets = np.round(1024 * np.c_[y, y**2]) / 1024
    levels = np.array([1e12, -1e9])
    near, far = (kc.KernelMachine(loss).fit(X, targets + shift) for shift in (0, levels))
    assert_close(far.dual_coef_, near.dual_coef_, 1e-9)
    assert_close(far.intercept_, near.intercept_ + levels, 1e-15)


def test_odd_targets():
    assert not kc.KernelMachine().fit(X, 0 * y).predict(TEST).any()
    assert_close(kc.KernelMachine().fit(X, 0 * y + 7).predict(TEST), np.full(60, 7), 1e-12)
    for size in (1e-100, 1e100):
        assert_close(
            kc.KernelMachine().fit(X, size * y).predict(X),
            size * kc.KernelMachine().fit(X, y).predict(X),
            1e-7,
        )


def test_an_unconverged_end_warns():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        kc.KernelMachine("logistic", 1e-4, max_iter=2).fit(X, SIGNS)
    with pytest.warns(ConvergenceWarning, match="gradient not right"):
        kc.KernelMachine(lambda f, y: (squared(f, y)[0], y - f)).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"loss": "hinge"}, "loss must be one of"),
        ({"loss": "logistic"}, "y must be -1 and 1"),
        ({"loss": lambda f, y: 1.0}, "must return a pair"),
        ({"loss": lambda f, y: (f, f)}, "must return one number"),
        ({"loss": lambda f, y: (1.0, f[:, None])}, r"gradient of shape \(300,\)"),
        ({"loss": lambda f, y: (np.nan, f)}, r"loss\(f, y\) returned NaN"),
        ({"loss": lambda f, y: (np.inf, f * np.nan)}, "overflows|not finite"),
        ({"penalty": lambda t: (t, np.nan)}, r"penalty\(t\) returned NaN"),
        ({"penalty": lambda t: (-t, -1)}, "must not decrease"),
        ({"penalty": -1}, "penalty must be finite and at least 0"),
        ({"kernel": kc.Sigmoid()}, "not positive semi-definite"),
    ],
)
def test_bad_arguments_are_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.KernelMachine(**params).fit(X, y)


@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")  # By the oracle, from 1.10.
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("C", [0.1, 100])
def test_logistic_regression_equals_that_on_explicit_features(classes, C):
    labels = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y + normal(300) / 3)
    kernel, params = kc.Polynomial(3, 0.3), {"class_weight": {0: 2.0}}
    psi = kc.TaylorFeatures(kernel).fit(X).transform
    ours = kc.KernelLogisticRegression(C, kernel, **params).fit(X, labels, WEIGHTS)
    theirs = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12, **params).fit(
        psi(X), labels, WEIGHTS
    )
    assert_close(ours.predict_proba(TEST), theirs.predict_proba(psi(TEST)), 1e-5)
    assert np.array_equal(ours.predict(TEST), ours.predict_proba(TEST).argmax(axis=1))


def test_balancing_counts_weights_and_constant_features_converge():
    model, weights = kc.KernelLogisticRegression(class_weight="balanced"), np.where(y > 0.5, 4, 1)
    repeated = model.fit(X.repeat(weights, 0), SIGNS.repeat(weights)).predict_proba(TEST)
    assert_close(model.fit(X, SIGNS, weights).predict_proba(TEST), repeated, 1e-7)
    flat = kc.KernelLogisticRegression().fit(np.ones((50, 4)), np.arange(50) % 3 == 0)
    assert_close(flat.predict_proba(TEST[:1]), [[0.66, 0.34]], 1e-7)


def test_linear_logistic_regression_far_from_the_origin():
    model, points = kc.KernelLogisticRegression(kernel="linear"), np.round(64 * X) / 64
    near = model.fit(points, SIGNS).predict_proba(points)
    assert_close(model.fit(points + 1.7e9, SIGNS).predict_proba(points + 1.7e9), near, 1e-5)


def test_logistic_regression_needs_no_matrix():
    points, target = regression(12_000)
    assert (
        peak_bytes(lambda: kc.KernelLogisticRegression().fit(points, target > 0.5))
        < 0.25 * 8 * 12_000**2
    )


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_many_classes_under_a_weak_penalty_take_few_steps(fit_intercept):
    labels, C = np.arange(600) % 10, 1e4
    points = 2 * normal(10, 3)[labels] + normal(600, 3)
    model = kc.KernelLogisticRegression(C, fit_intercept=fit_intercept).fit(points, labels)
    assert model.n_iter_ < 120
    # At the optimum, each coefficient is C times the miss of its probability.
    misses = np.eye(10)[labels] - model.predict_proba(points)
    K = kc.gram(points, gamma=model.gamma_)
    assert_close(K @ model.dual_coef_ / C, K @ misses, 1e-3)
    assert not fit_intercept or np.abs(misses.sum(axis=0)).max() < 1e-6
