"""`GaussianProcess()` builds its kernel from the data."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

import kernelcore as kc
from support import assert_close, normal, regression

X, y = regression(150, 3)
NEW = normal(60, 3, seed=5)
both_solvers = pytest.mark.parametrize("neighbors", [None, 15])


def drawn(kernel, places, noise):
    covariance = kernel(places) + noise * np.eye(len(places))
    return np.linalg.cholesky(covariance) @ normal(len(places), 8)


def test_a_clean_sine_is_no_noise():
    x = np.random.default_rng(0).random((200, 1))
    signal = np.sin(6 * np.pi * x[:, 0])
    errors = kc.GaussianProcess().fit(x, signal + 0.1 * normal(200)).predict(x) - signal
    assert np.sqrt(np.mean(errors**2)) < 0.035


@both_solvers
@pytest.mark.parametrize(
    ("unit", "origin", "y_unit", "level"),
    [(1e-6, 0, 1, 0), ([1e6, 1, 1e-4], 0, 1, 0), (1, 0, 1e-7, 0), (1e3, 1.7e9, 1e5, 1e9)],
)
def test_units_and_origins_have_no_say(unit, origin, y_unit, level, neighbors):
    model = kc.GaussianProcess(neighbors=neighbors)
    expected = model.fit(X, y).predict(NEW, return_std=True)
    model.fit(X * unit + origin, y * y_unit + level)
    mean, std = model.predict(NEW * unit + origin, return_std=True)
    assert_close(np.array([mean - level, std]) / y_unit, expected, 1e-3)


def test_the_sample_on_which_starts_are_tried_is_the_same_in_any_units():
    samples, targets = regression(400, 6)
    model, units = kc.GaussianProcess(), np.geomspace(1e-3, 1e3, 6)
    expected = model.fit(samples, targets).predict(samples + 1)
    assert_close(model.fit(units * samples, targets).predict(units * (samples + 1)), expected, 1e-7)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, np.inf])
def test_the_smoothness_is_that_of_the_process(nu):
    t = np.random.default_rng(0).uniform(0, 30, (200, 1))
    truth = kc.RBF(2.0) if nu == np.inf else kc.Matern(2.0, nu)
    kernel = kc.GaussianProcess().fit(t, drawn(3 * truth, t, 1e-4)).kernel_
    assert getattr(kernel, "nu", np.inf) == nu
    assert (kernel.amplitude, kernel.length_scale) == pytest.approx((3, 2), rel=0.3)


def test_columns_get_their_own_length_scales_if_they_earn_them():
    grid = np.indices((14, 14)).reshape(2, -1).T / 2
    shared, own = (
        kc.GaussianProcess().fit(grid, drawn(kc.Matern(lengths), grid, 0.01)).kernel_.length_scale
        for lengths in ([2, 2], [1, 5])
    )
    assert shared[0] == pytest.approx(shared[1], rel=1e-12)
    assert own == pytest.approx([1, 5], rel=0.25)


def test_a_field_of_two_scales_gets_a_rough_term():
    t = np.linspace(0, 60, 280)[:, None]
    field = drawn(kc.RBF(0.5) + 9 * kc.Matern(40, 0.5), t, 1e-3)
    kernel = kc.GaussianProcess().fit(t, field).kernel_
    assert kernel.k2.nu == 0.5
    assert kernel.k1.length_scale == pytest.approx(0.5, rel=0.3)
    assert kernel.k2.length_scale > 5


def test_the_fitted_attributes_describe_the_model():
    samples, targets = X * [1e3, 1, 1e-3], 50 + 7 * y
    model = kc.GaussianProcess().fit(samples, targets)
    C = model.kernel_(samples) + model.noise_ * np.eye(150)
    density = multivariate_normal(np.full(150, model.trend_coef_[0]), C)
    assert_close(model.log_marginal_likelihood_, density.logpdf(targets), 1e-9)
    assert_close(model.dual_coef_, np.linalg.solve(C, targets - model.trend_coef_[0]), 1e-7)
    again = kc.GaussianProcess(model.kernel_, model.noise_).fit(samples, targets)
    assert again.log_marginal_likelihood_ == pytest.approx(model.log_marginal_likelihood_, abs=0.01)


def test_without_tuning_the_kernel_is_a_unit_rbf_about_zero():
    model = kc.GaussianProcess(optimize=False).fit(X, y)
    assert model.kernel_ == 1.0 * kc.RBF()
    assert_close(model.dual_coef_, np.linalg.solve(kc.RBF()(X) + np.eye(150), y), 1e-12)
    assert not model.trend_coef_.size


def test_bounds_may_name_the_parts_of_the_unit_rbf():
    model = kc.GaussianProcess(bounds={"k2__length_scale": (0.5, 0.6)}).fit(X, y)
    assert model.kernel_.k2.length_scale == pytest.approx(0.6)


@pytest.mark.parametrize("form", [csr_array, pd.DataFrame, np.ndarray.tolist])
def test_every_form_of_input_gives_the_same_model(form):
    samples = np.maximum(X, -0.5) + 0.5
    expected = kc.GaussianProcess().fit(samples, y).predict(NEW)
    assert_close(kc.GaussianProcess().fit(form(samples), y).predict(form(NEW)), expected, 1e-6)


def test_a_constant_column_has_no_say_even_where_it_changes():
    expected = kc.GaussianProcess().fit(X, y).predict(NEW)
    model = kc.GaussianProcess().fit(np.c_[X, np.full(150, 2024)], y)
    assert_close(model.predict(np.c_[NEW, np.full(60, 2025)]), expected, 1e-3)


def test_copies_of_rows_are_no_proof_that_there_is_no_noise():
    expected = kc.GaussianProcess().fit(X, y).noise_
    assert kc.GaussianProcess().fit(np.r_[X, X], np.r_[y, y]).noise_ == pytest.approx(
        expected, 1e-3
    )


def test_a_sentinel_does_not_set_the_unit_of_its_column():
    samples = X.copy()
    samples[:3, 0] = -9999
    truth = np.sin(NEW[:, 0]) + NEW[:, -1] ** 2 / 2
    assert kc.GaussianProcess().fit(samples, y).score(NEW, truth) > 0.95


@pytest.mark.filterwarnings("ignore:The fit is no likelier than noise")
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
@pytest.mark.parametrize("samples", [X, np.ones((7, 2)), normal(7, 1500)], ids=np.shape)
def test_few_rows_give_forecasts_near_their_targets(rows, samples):
    targets = 300 + y[:rows]
    mean, std = kc.GaussianProcess().fit(samples[:rows], targets).predict(samples[:7], True)
    assert np.abs(mean - 300).max() < 3 * np.abs(y[:7]).max()
    assert np.isfinite(std).all()
