"""Trends, weights and the noise of new rows, against the formulas of universal kriging."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.preprocessing import PolynomialFeatures

import kernelcore as kc
from support import assert_close, normal, regression

X, y = regression(80, 2)
X, NEW = X * [1, 3] + [2, -5], normal(15, 2, seed=5) * 4
KERNEL = 2.0 * kc.Matern([1, 2])
both_solvers = pytest.mark.parametrize("neighbors", [None, 12])


def waves(X):
    return np.c_[np.sin(X), X[:, 0]]


DESIGNS = {
    "constant": PolynomialFeatures(0).fit_transform,
    "linear": PolynomialFeatures(1).fit_transform,
    "quadratic": PolynomialFeatures(2).fit_transform,
    waves: waves,
}


def fixed(noise=0.1, **options):
    return kc.GaussianProcess(KERNEL, noise, False, **options)


@pytest.mark.parametrize("trend", DESIGNS)
def test_universal_kriging(trend):
    weights = np.geomspace(0.1, 10, 80)
    model = fixed(trend=trend).fit(X, y, weights)
    F, C, cross = DESIGNS[trend](X), KERNEL(X) + np.diag(0.1 / weights), KERNEL(NEW, X)
    information = F.T @ np.linalg.solve(C, F)
    coef = np.linalg.solve(information, F.T @ np.linalg.solve(C, y))
    assert_close(model.trend_coef_, coef, 1e-10)
    assert_close(model.dual_coef_, np.linalg.solve(C, y - F @ coef), 1e-10)
    assert_close(model.log_marginal_likelihood_, multivariate_normal(F @ coef, C).logpdf(y), 1e-11)

    rest = DESIGNS[trend](NEW) - cross @ np.linalg.solve(C, F)
    expected = KERNEL(NEW) - cross @ np.linalg.solve(C, cross.T)
    expected += rest @ np.linalg.solve(information, rest.T)
    mean, cov = model.predict(NEW, return_cov=True)
    assert_close(mean, DESIGNS[trend](NEW) @ coef + model.function_(NEW), 1e-10)
    assert_close(cov, expected, 1e-10)
    assert np.array_equal(model.predict(NEW, return_std=True)[1], np.sqrt(cov.diagonal()))


@both_solvers
def test_adding_a_trend_to_the_targets_changes_only_its_coefficients(neighbors):
    model = kc.GaussianProcess(KERNEL, neighbors=neighbors, trend="linear")
    plain = model.fit(X, y).predict(NEW, return_std=True)
    coef = model.trend_coef_
    mean, std = model.fit(X, y + 1e4 + X @ [30, -7]).predict(NEW, return_std=True)
    assert_close(mean - 1e4 - NEW @ [30, -7], plain[0], 1e-6)
    assert_close(std, plain[1], 1e-6)
    assert_close(model.trend_coef_ - [1e4, 30, -7], coef, 1e-6)


@both_solvers
def test_timestamps_and_a_constant_column(neighbors):
    seconds, new = np.c_[np.arange(80.0), np.ones(80)], np.c_[np.arange(70.5, 90), np.ones(20)]
    model, offset = fixed(neighbors=neighbors, trend="quadratic"), np.array([1.7e9, 0])
    expected = model.fit(seconds, y).predict(new, return_std=True)
    assert not model.trend_coef_[[2, 4, 5]].any()
    model.fit(seconds + offset, y)
    assert_close(model.predict(new + offset, return_std=True), expected, 1e-12)


@both_solvers
def test_several_normalised_targets_keep_their_own_units(neighbors):
    model, Y = fixed(neighbors=neighbors, trend="linear", normalize_y=True), np.c_[y, 9 * y + 50]
    mean, std = model.fit(X, Y).predict(NEW, return_std=True)
    assert_close(mean[:, 1], 9 * mean[:, 0] + 50, 1e-12)
    assert_close(model.trend_coef_[:, 1], 9 * model.trend_coef_[:, 0], 1e-10)
    noisy = model.predict(NEW, return_std=True, include_noise=True)[1]
    assert_close(noisy**2, std**2 + 0.1 * Y.var(axis=0), 1e-12)
    cov, noisy_cov = (model.predict(NEW, False, True, include_noise=b)[1] for b in (False, True))
    assert_close(noisy_cov - cov, np.multiply.outer(np.eye(15), 0.1 * Y.var(axis=0)), 1e-10)


@both_solvers
def test_weights_are_repeats_and_divide_the_noise(neighbors):
    counts = np.arange(80) % 4
    model = fixed(neighbors=neighbors, trend="linear", normalize_y=True)
    expected = model.fit(X.repeat(counts, 0), y.repeat(counts)).predict(NEW, return_std=True)
    assert_close(model.fit(X, y, counts).predict(NEW, return_std=True), expected, 1e-8)
    assert model.X_fit_.shape == X.shape
    each = fixed(0.1 / (counts + 1), neighbors=neighbors).fit(X, y)
    weighted = fixed(neighbors=neighbors).fit(X, y, counts + 1)
    assert_close(weighted.log_marginal_likelihood_, each.log_marginal_likelihood_, 1e-13)
    with pytest.raises(ValueError, match="one for each"):
        each.predict(NEW, return_std=True, include_noise=True)


@both_solvers
def test_the_tuned_noise_is_that_of_a_row_of_weight_one(neighbors):
    t, weights = np.linspace(0, 6, 500)[:, None], np.tile([0.1, 10], 250)
    wave = np.sin(t[:, 0]) + 0.2 * normal(500) / weights**0.5
    assert abs(kc.GaussianProcess(neighbors=neighbors).fit(t, wave, weights).noise_ - 0.04) < 0.006


@both_solvers
def test_a_target_that_is_all_trend(neighbors):
    model = kc.GaussianProcess(neighbors=neighbors, trend="linear").fit(X, 1 + 2 * X[:, 0])
    assert_close(model.predict(NEW), 1 + 2 * NEW[:, 0], 1e-14)


def test_a_term_that_few_rows_have_is_tuned_on_many_rows():
    X, y = regression(9000, 2)
    model = kc.GaussianProcess(neighbors=4, trend=lambda X: X[:, 0] == X[:, 0].max()).fit(X, y)
    assert model.noise_ < 0.02


def test_a_precomputed_kernel_takes_a_constant_trend_and_weights():
    weights = np.arange(80) % 3
    given = kc.GaussianProcess("precomputed", 0.1, False, trend="constant")
    expected = fixed(trend="constant").fit(X, y, weights).predict(NEW)
    assert_close(given.fit(KERNEL(X), y, weights).predict(KERNEL(NEW, X)), expected, 1e-11)
    with pytest.raises(ValueError, match="no features"):
        given.set_params(trend="linear").fit(KERNEL(X), y)


@pytest.mark.parametrize(
    ("trend", "message"),
    [
        ("cubic", 'trend must be "auto", None'),
        (np.ones(3), 'trend must be "auto", None'),
        (lambda X: X[1:], "79 rows for 80"),
        (lambda X: X * np.nan, r"trend\(X\) has \d+ NaN"),
        (lambda X: np.ones((80, 81)), "81 terms"),
    ],
)
def test_a_bad_trend_is_named(trend, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fixed(trend=trend).fit(X, y)
