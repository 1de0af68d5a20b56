"""`GaussianProcess` under each likelihood, as its users call it."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.gaussian_process import kernels
from sklearn.linear_model import PoissonRegressor
from threadpoolctl import threadpool_limits

import kernelcore as kc
from laplace import BY_LAPLACE, COUNTS, DISTRIBUTIONS, NOISE, arguments, observe
from support import assert_close, normal

every_distribution = pytest.mark.parametrize("name", DISTRIBUTIONS)
every_family = pytest.mark.parametrize("name", BY_LAPLACE)
KERNEL = 1.2 * kc.Matern(0.3)
ignores_flat_fits = pytest.mark.filterwarnings("ignore:The fit is no likelier than noise")


def field(n, seed=0):
    X = np.random.default_rng(seed).random((n, 2))
    return X, 1.5 * np.sin(6 * X[:, 0]) * np.cos(4 * X[:, 1])


def untuned(name, **options):
    return kc.GaussianProcess(
        KERNEL, optimize=False, **{"trend": "constant"} | arguments(name) | options
    )


(X, LATENT), (NEW, NEW_LATENT) = field(150), field(400, seed=1)


@every_distribution
@pytest.mark.parametrize(("rows", "neighbors"), [(700, "auto"), (1000, 20)])
def test_the_plain_call_on_metres_and_exposures(name, rows, neighbors):
    (X, latent), units = field(rows), lambda X: 4e6 + X * [5e4, 900]
    offset, trials = 3 + normal(rows), 9 if name == "binomial" else 1
    offset = offset - 3 * (name == "binomial")
    model = kc.GaussianProcess(likelihood=name, neighbors=neighbors)
    model.fit(units(X), observe(name, latent + offset, trials), trials, offset=offset)
    mean, std = model.predict_latent(units(NEW), return_std=True)
    assert np.sqrt(np.mean((mean - NEW_LATENT) ** 2)) < 0.17
    assert np.mean(np.abs(mean - NEW_LATENT) < 1.96 * std) > 0.85
    assert model.likelihood_ == name
    assert model.noise_ == pytest.approx(0 if name in ("poisson", "binomial") else NOISE, rel=0.3)

    y = observe(name, NEW_LATENT + 2, trials, seed=1)
    low, high = model.predict_interval(units(NEW), 0.8, offset=2, sample_weight=trials).T
    assert np.mean((low < y) & (y < high)) - 0.06 < 0.8 < np.mean((low <= y) & (y <= high)) + 0.06
    assert np.all(low > 0) or name not in ("gamma", "lognormal")
    assert np.array_equal(low, low.round()) or name not in COUNTS


@every_distribution
@pytest.mark.parametrize("neighbors", [None, 25])
def test_forecasts_agree_with_draws(name, neighbors):
    model, new = untuned(name, neighbors=neighbors).fit(X, observe(name, LATENT)), NEW[:4] / 3
    offset = np.array([0, 0.5, -1, 1])
    for include_noise in (False, True):
        options = {"include_noise": include_noise, "offset": offset}
        draws = model.sample_y(new, 20_000, **options)
        mean, std = model.predict(new, return_std=True, **options)
        covariance = model.predict(new, return_cov=True, **options)[1]
        assert_close(model.predict(new, offset=offset), mean, 1e-12)
        assert_close(covariance.diagonal(), std**2, 1e-9)
        assert np.abs((draws.mean(axis=1) - mean) / std).max() < 0.03
        assert np.abs((np.cov(draws) - covariance) / np.outer(std, std)).max() < 0.1
    low, high = model.predict_interval(new, 0.6, offset=offset).T[..., None]
    assert np.all(np.mean(draws < low, axis=1) < 0.21)
    assert np.all(np.mean(draws <= high, axis=1) > 0.79)


@every_distribution
def test_a_row_alone_a_lazy_batch_and_no_rows(name):
    y = observe(name, LATENT)
    model = pickle.loads(pickle.dumps(untuned(name).fit(X, y)))
    assert_close(model.predict(da.from_array(X, chunks=40)).compute(), model.predict(X), 1e-12)
    for method in (model.predict, model.predict_latent, model.predict_interval):
        assert_close(method(X[7:8]), method(X)[7:8], 1e-9)
        assert method(X[:0]).shape == method(X)[:0].shape
    densities = model.log_predictive_density(X, y)
    assert_close(model.log_predictive_density(X[7:8], y[7:8]), densities[7:8], 1e-9)


@pytest.mark.parametrize("normalize_y", [False, True])
def test_the_gaussian_interval_and_density_of_several_targets(normalize_y):
    Y = np.c_[observe("gaussian", LATENT), 50 * observe("gaussian", LATENT, seed=1)]
    model = kc.GaussianProcess(kc.Matern(0.3), 0.2, False, normalize_y, trend="constant").fit(X, Y)
    forecast = stats.norm(*model.predict(X, return_std=True, include_noise=True))
    assert_close(model.predict_interval(X, 0.9), np.stack(forecast.interval(0.9), axis=1), 1e-12)
    assert_close(model.log_predictive_density(X, Y), forecast.logpdf(Y), 1e-12)
    assert np.array_equal(model.predict_latent(X), model.predict(X))


def test_the_lognormal_is_the_gaussian_process_of_the_logarithms():
    y = observe("lognormal", LATENT + 12)
    ours, of_logs = kc.GaussianProcess(likelihood="lognormal").fit(X, y), kc.GaussianProcess()
    mean, std = of_logs.fit(X, np.log(y)).predict(NEW, return_std=True, include_noise=True)
    assert_close(ours.predict(NEW), stats.lognorm(std, scale=np.exp(mean)).mean(), 1e-12)
    expected = of_logs.log_marginal_likelihood_ - np.log(y).sum()
    assert_close(ours.log_marginal_likelihood_, expected, 1e-12)


@pytest.mark.parametrize("name", ["gaussian", "lognormal", "gamma", "student_t"])
def test_the_evidence_tells_the_continuous_likelihoods_apart(name):
    X, latent = field(800)
    y = observe(name, latent) + 20 * (name in ("gaussian", "student_t"))
    found = {
        own: kc.GaussianProcess(kc.Matern(), likelihood=own).fit(X, y).log_marginal_likelihood_
        for own in ("gaussian", "lognormal", "gamma", "student_t")
    }
    assert found[name] > max(found.values()) - 1
    assert found[name] > min(found.values()) + 1


@pytest.mark.parametrize("name", ["gamma", "student_t"])
def test_other_units_of_y_give_the_same_forecast(name):
    y, level = observe(name, LATENT), 1e13 * (name == "student_t")
    usual, other = (kc.GaussianProcess(likelihood=name).fit(X, own) for own in (y, level + 1e6 * y))
    assert_close((other.predict_interval(NEW) - level) / 1e6, usual.predict_interval(NEW), 1e-3)


def test_without_a_kernel_to_speak_of_the_trend_is_a_generalised_linear_model():
    exposure = np.exp(normal(150))
    y = observe("poisson", 1 + X @ [1, -2] + np.log(exposure))
    model = kc.GaussianProcess(
        1e-12 * kc.RBF(0.1), optimize=False, likelihood="poisson", trend="linear"
    )
    model.fit(X, y, offset=np.log(exposure))
    glm = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(
        X, y / exposure, exposure
    )
    assert_close(model.trend_coef_, np.r_[glm.intercept_, glm.coef_], 1e-8)


@pytest.mark.parametrize("neighbors", [None, 10])
def test_trials_and_weights_are_rows_gathered(neighbors):
    counts = np.arange(150) % 4
    each_X, y = X.repeat(counts, axis=0), observe("binomial", LATENT.repeat(counts))
    shares = np.bincount(np.arange(150).repeat(counts), y, 150) / np.maximum(counts, 1)
    gathered = untuned("binomial", neighbors=neighbors).fit(X, np.where(counts, shares, 9), counts)
    each = untuned("binomial", neighbors=neighbors).fit(each_X, y)
    assert_close(gathered.predict(NEW, True), each.predict(NEW, True), 1e-4)

    y = observe("poisson", LATENT)
    weighted = untuned("poisson", neighbors=neighbors).fit(X, y, counts)
    each = untuned("poisson", neighbors=neighbors).fit(each_X, y.repeat(counts))
    assert_close(weighted.log_marginal_likelihood_, each.log_marginal_likelihood_, 1e-5)


@every_distribution
@pytest.mark.parametrize("neighbors", [None, 10])
def test_an_update_is_a_fit_to_all_rows(name, neighbors):
    y, offset = observe(name, LATENT), np.r_[np.zeros(100), normal(50)]
    options = {"neighbors": neighbors, "variational": True}
    updated = (
        untuned(name, **options).fit(X[:100], y[:100]).update(X[100:], y[100:], offset=offset[100:])
    )
    whole = untuned(name, **options).fit(X, y, offset=offset)
    assert_close(updated.predict(NEW, True), whole.predict(NEW, True), 1e-9)


@every_family
def test_the_fitted_parameters_give_the_fit_again(name):
    y = observe(name, LATENT)
    tuned = kc.GaussianProcess(likelihood=name).fit(X, y)
    options = {"likelihood": name, "likelihood_params": tuned.likelihood_params_}
    again = kc.GaussianProcess(
        tuned.kernel_, optimize=False, trend="constant", variational=True, **options
    )
    assert_close(again.fit(X, y).predict(NEW, True), tuned.predict(NEW, True), 1e-7)


def test_bounds_on_the_parameters_of_a_likelihood():
    y = observe("gamma", LATENT)
    bounded = kc.GaussianProcess(likelihood="gamma", bounds={"shape": (10, 20)}).fit(X, y)
    assert bounded.likelihood_params_ == {"shape": pytest.approx(10)}
    fixed = kc.GaussianProcess(
        likelihood="student_t", likelihood_params={"df": 3}, bounds={"df": "fixed"}
    )
    assert fixed.fit(X, y).likelihood_params_ == {"noise": fixed.noise_, "df": 3}


@pytest.mark.parametrize("neighbors", [None, 20])
def test_wild_outliers_barely_move_students_t(neighbors):
    (X, latent), is_wild, squares = field(1000), np.arange(1000) % 20 == 0, np.zeros(2)
    for seed in range(4):
        y = latent + 0.3 * normal(1000, seed=seed)
        robust = kc.GaussianProcess(kc.Matern(), likelihood="student_t", neighbors=neighbors)
        robust.fit(X, np.where(is_wild, 1e9, y))
        clean = kc.GaussianProcess(kc.Matern()).fit(X[~is_wild], y[~is_wild])
        squares += [np.sum((model.predict(NEW) - NEW_LATENT) ** 2) for model in (robust, clean)]
    assert squares[0] < 1.15**2 * squares[1]


@pytest.mark.parametrize("df", [2.1, 4, 10, 50])
def test_students_t_gains_nothing_by_taking_noise_for_signal(df):
    y, options = normal(150), {"likelihood": "student_t", "likelihood_params": {"df": df}}
    model = kc.GaussianProcess(kernels.WhiteKernel(), 1e-10, False, **options).fit(X, y)
    assert -0.12 < (model.log_marginal_likelihood_ - stats.norm.logpdf(y).sum()) / 150 < 0


@ignores_flat_fits
@pytest.mark.parametrize("name", [*COUNTS, "binomial"])
@pytest.mark.parametrize("neighbors", [None, 10])
def test_all_zeros_give_a_rate_below_one_in_all_rows(name, neighbors):
    model = kc.GaussianProcess(likelihood=name, neighbors=neighbors).fit(X, np.zeros(150))
    assert 0 < model.predict(NEW).max() < (5 if name == "negative_binomial" else 1) / 150
    assert not model.predict_interval(NEW).any()


def test_a_category_without_any_case_leaves_the_others_as_they_are():
    is_spared = X[:, 1] > 0.8
    y = observe("poisson", LATENT + 2) * ~is_spared
    model = kc.GaussianProcess(
        likelihood="poisson", trend=lambda X: np.c_[X[:, 1] > -9, X[:, 1] > 0.8]
    )
    rates = model.fit(X, y).predict(X)
    assert rates[is_spared].sum() < 3
    assert rates[~is_spared].sum() == pytest.approx(y.sum(), rel=0.01)


@pytest.mark.parametrize(
    "kernel", [300 * kc.Matern(0.3), 1e4 * kc.Matern(0.3), 100 * kc.RBF(0.3)], ids=repr
)
def test_separable_classes_from_neighbours(kernel):
    """Only the rows at the border have any precision, which breaks a factor in the usual order."""
    X = field(1500)[0]
    options = {"optimize": False, "likelihood": "binomial", "trend": "constant"}
    near, exact = (kc.GaussianProcess(kernel, neighbors=m, **options) for m in (30, None))
    near.fit(X, X[:, 0] > 0.5), exact.fit(X, X[:, 0] > 0.5)
    assert abs(near.log_marginal_likelihood_ - exact.log_marginal_likelihood_) < 1.5
    assert np.abs(near.predict(NEW) - exact.predict(NEW)).mean() < 0.01


@pytest.mark.parametrize("trend", ["constant", "linear"])
def test_separable_classes_are_tuned_to_confident_answers(trend):
    model = kc.GaussianProcess(likelihood="binomial", trend=trend).fit(X, X[:, 0] > 0.5)
    assert model.log_predictive_density(NEW, NEW[:, 0] > 0.5).mean() > -0.1
    assert np.isfinite(model.trend_coef_).all()


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize("neighbors", [None, 15])
def test_counts_of_a_million(name, neighbors):
    y = observe("poisson", LATENT + 14)
    model = kc.GaussianProcess(likelihood=name, neighbors=neighbors).fit(X, y)
    assert np.median(np.abs(model.predict(NEW) / np.exp(NEW_LATENT + 14) - 1)) < 0.005


@pytest.mark.parametrize("name", COUNTS)
def test_a_region_of_zeros_beside_large_counts_is_forecast_near_zero(name):
    y = observe("poisson", np.full(150, 6.0)) * (LATENT > 0)
    model = kc.GaussianProcess(
        100 * kc.Matern(0.15), 1e-3, False, likelihood=name, variational=True
    )
    assert model.fit(X, y).predict(X)[y == 0].max() < 3
    assert np.isfinite(model.predict(50 * NEW, return_std=True, include_noise=True)).all()


@pytest.mark.parametrize("name", COUNTS)
def test_forecasts_after_an_outbreak_stay_within_reason(name):
    days, y = np.arange(120.0)[:, None], np.zeros(120)
    y[50:55] = 3, 20, 45, 12, 2
    model = kc.GaussianProcess(likelihood=name).fit(days, y)
    mean, std = model.predict([[121], [130], [500]], return_std=True)
    assert np.all(mean < 5)
    assert np.all(std < 45)
    assert_close(model.predict([[121], [130], [500]], return_cov=True)[1].diagonal(), std**2, 1e-9)


def test_beyond_a_variance_of_nine_a_rate_is_cut_off_at_the_largest_observed():
    model = kc.GaussianProcess(100 * kc.RBF(), optimize=False, likelihood="poisson")
    model.fit([[0], [9]], [800, 3], offset=np.log([2, 1]))
    rates = np.minimum(np.exp(stats.norm(0, 10).ppf((np.arange(10**6) + 0.5) / 10**6)), 400)
    assert model.predict([[99]], offset=np.log(3)) == pytest.approx(3 * rates.mean(), rel=1e-4)


@ignores_flat_fits
def test_the_poisson_forecast_of_overdispersed_counts_has_their_size():
    y = observe("poisson", np.full(150, 3.0)) * (np.arange(150) % 10 == 0)
    forecast = kc.GaussianProcess(likelihood="poisson").fit(X, y).predict(NEW).mean()
    assert y.mean() / 3 < forecast < 3 * y.mean()


def test_an_empty_category_leaves_the_other_effects_and_the_kernel_alone():
    (X, latent), groups = field(500), np.arange(500) % 4
    y = observe("poisson", latent / 2 + np.array([0, 6, -99, -1])[groups])
    options = {"likelihood": "poisson", "trend": lambda X: X[:, 2:] == np.arange(4)}
    model = kc.GaussianProcess(kc.Matern().on([0, 1]), **options).fit(np.c_[X, groups], y)
    assert np.abs(model.trend_coef_[[0, 1, 3]] - [0, 6, -1]).max() < 0.6


def test_the_unit_of_the_weights_has_no_say_in_a_lognormal_mean():
    y, weights = observe("lognormal", LATENT), 1 + np.arange(150) % 3
    usual, other = (
        kc.GaussianProcess(likelihood="lognormal").fit(X, y, w) for w in (weights, 1e3 * weights)
    )
    assert_close(other.predict(NEW), usual.predict(NEW), 1e-3)


@pytest.mark.parametrize("level", [0, 4])
def test_rows_of_next_to_no_exposure_tell_nothing(level):
    is_exposed = np.arange(150) % 5 > 1
    y, offset = observe("poisson", LATENT + level) * is_exposed, np.where(is_exposed, 0, -690)
    model, without = (kc.GaussianProcess(kc.Matern(), likelihood="poisson") for _ in range(2))
    model.fit(X, y, offset=offset), without.fit(X[is_exposed], y[is_exposed])
    assert_close(model.predict(NEW), without.predict(NEW), 0.01)
    assert model.score(X, y, offset=offset) > 0.5


def test_one_event_in_a_thousand():
    X, latent = field(40_000)
    y = observe("binomial", 1.5 * latent - 7.6, seed=2)
    model = kc.GaussianProcess(kc.Matern(), likelihood="binomial", neighbors=15).fit(X, y)
    mean, std = model.predict_latent(NEW, return_std=True)
    assert 0.7 < 1000 * y.mean() < 1.4
    assert model.predict(X[:5000]).mean() == pytest.approx(y.mean(), rel=0.1)
    assert np.mean(np.abs(mean - 1.5 * NEW_LATENT + 7.6) < 1.96 * std) > 0.9
    assert np.corrcoef(mean, NEW_LATENT)[0, 1] > 0.6


def test_a_long_series_of_counts_is_exact():
    days = np.arange(6000.0)[:, None]
    latent = np.sin(days[:, 0] / 80)
    model = kc.GaussianProcess(kc.Matern(), likelihood="poisson").fit(
        days, observe("poisson", latent)
    )
    assert model.neighbors_ is None
    assert np.sqrt(np.mean((model.predict_latent(days) - latent) ** 2)) < 0.13


@pytest.mark.parametrize("name", ["negative_binomial", "student_t"])
def test_the_threads_and_the_order_of_the_rows_have_no_say(name):
    (X, latent), results = field(3000), []
    y, order = observe(name, latent), np.random.default_rng(0).permutation(3000)
    for threads, rows in ((1, slice(None)), (3, slice(None)), (2, order)):
        with threadpool_limits(threads, "openmp"):
            model = kc.GaussianProcess(kc.Matern(), likelihood=name, neighbors=10)
            results.append(np.array(model.fit(X[rows], y[rows]).predict(NEW, return_std=True)))
    assert np.array_equal(results[0], results[1])
    assert_close(results[2], results[0], 1e-4)


@pytest.mark.parametrize(
    ("name", "value", "support"),
    [
        ("poisson", -1.0, "a whole number of at least 0"),
        ("negative_binomial", 0.5, "a whole number of at least 0"),
        ("binomial", 2.0, "a share from 0 to 1"),
        ("gamma", 0.0, "above 0"),
        ("lognormal", -3.0, "above 0"),
    ],
)
def test_a_target_out_of_range_is_named(name, value, support):
    y = observe(name, LATENT)
    model = untuned(name).fit(X, y)
    before, y[[17, 40]] = model.predict(NEW), value
    for call in (model.fit, model.update, model.log_predictive_density):
        with pytest.raises(ValueError, match=f"y is {value} at row 17.*{name}.*must be {support}"):
            call(X, y)
    assert np.array_equal(model.predict(NEW), before)


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({"likelihood": "Poisson"}, {}, "likelihood must be one of"),
        ({"likelihood_params": {"shape": 2}}, {}, "names 'shape', and 'poisson' has"),
        ({"likelihood": "gamma", "noise": 0}, {}, "noise must be above 0"),
        ({"noise": np.ones(150)}, {}, "pass sample_weight"),
        ({"normalize_y": True}, {}, "normalize_y would take y out of the range"),
        ({"variational": "yes"}, {}, "variational must be one of"),
        ({}, {"y": np.ones((150, 2))}, "takes one target"),
        ({}, {"offset": np.arange(150)}, "Pass the logarithm of the exposure"),
        ({}, {"offset": np.ones(3)}, "offset must have shape"),
        ({}, {"offset": np.full(150, -np.inf)}, "offset"),
    ],
)
def test_bad_arguments(options, fit, message):
    model = kc.GaussianProcess(**{"likelihood": "poisson", **options})
    with pytest.raises(ValueError, match=message):
        model.fit(X, **{"y": np.ones(150), **fit})


def test_bad_arguments_of_a_forecast():
    model = untuned("binomial").fit(X, expit(LATENT).round())
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        model.predict_interval(NEW, 95)
    with pytest.raises(ValueError, match=r"2\.5 at row 0.*whole number of trials"):
        model.predict_interval(NEW, sample_weight=2.5)
