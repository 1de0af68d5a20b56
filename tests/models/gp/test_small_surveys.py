"""The restricted likelihood, intervals that carry the parameters' errors, and standard errors."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize

import kernelcore as kc
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp.inference._dense import DenseInference
from kernelcore.models.gp.inference._series import SeriesInference
from kernelcore.models.gp.inference._vecchia import VecchiaInference
from processes import evidence_of, regression_process
from support import assert_close, differences, normal
from surveys import kriged, linear_terms, restricted_likelihood, survey

X, y = survey(40)


def covariance(theta, places=X):
    amplitude, length, noise = np.exp(theta)
    return amplitude * kc.Matern(length)(places) + noise * np.eye(len(places))


def coordinates(model):
    return np.log([model.kernel_.amplitude, model.kernel_.length_scale, model.noise_])


@pytest.mark.native
@pytest.mark.parametrize("vagueness", [math.inf, 0.3])
@pytest.mark.parametrize("kind", ["dense", "series", "all neighbours", "latent", "basis"])
def test_the_restricted_evidence_and_its_slopes(kind, vagueness):
    places, values = survey(70, {"series": 1, "basis": 6}.get(kind, 2), noise=0.5)
    places[60:], values = places[:10], np.c_[values, normal(70)]
    process = regression_process(1.5 * kc.Matern(0.3), 0.4)
    observations = replace(Observations.of(places, values, trend="linear"), vagueness=vagueness)
    if kind in ("dense", "series"):
        inference = (
            DenseInference(observations)
            if kind == "dense"
            else SeriesInference(observations, process.source)
        )
    else:
        inference = VecchiaInference(
            observations, 69 if kind == "all neighbours" else 20, process.source
        )
    evidence = evidence_of(inference, process)
    theta, point = evidence.space.start, evidence.informed(evidence.space.start)
    if vagueness == math.inf:
        expected = restricted_likelihood(covariance(theta, places), linear_terms(places), values)
        assert point.value == pytest.approx(expected, abs=0.2 if kind == "latent" else 1e-4)
    assert point.value == pytest.approx(evidence.value(theta), rel=1e-9)
    assert_close(point.slope, differences(evidence.value, theta), 1e-4)


@pytest.mark.parametrize("neighbors", [None, 30])
def test_a_fit_is_at_the_restricted_optimum_and_reports_the_plain_likelihood(neighbors):
    P = linear_terms(X)
    model = kc.GaussianProcess(kc.Matern(), trend="linear", neighbors=neighbors).fit(X, y)
    best = minimize(lambda own: -restricted_likelihood(covariance(own), P, y), coordinates(model))
    assert -restricted_likelihood(covariance(coordinates(model)), P, y) < best.fun + (
        0.03 if neighbors else 1e-4
    )
    density = stats.multivariate_normal(P @ model.trend_coef_, covariance(coordinates(model)))
    assert model.log_marginal_likelihood_ == pytest.approx(density.logpdf(y), abs=0.01)
    plain = kc.GaussianProcess(kc.Matern(), trend="linear", restricted=False).fit(X, y)
    assert plain.log_marginal_likelihood_ > model.log_marginal_likelihood_
    assert plain.kernel_.amplitude < 0.9 * model.kernel_.amplitude


def test_a_series_with_one_target_ends_where_the_dense_process_does():
    times, values = survey(100, 1, length=0.05)
    series, dense = (
        kc.GaussianProcess(kc.Matern(), trend="linear", neighbors=m).fit(times, values)
        for m in (3, None)
    )
    assert_close(coordinates(series), coordinates(dense), 1e-3)


def test_the_constant_of_a_summary_is_in_the_units_of_y():
    plain, normalised = (
        kc.GaussianProcess(kc.Matern(), normalize_y=own).fit(X, y + 500) for own in (False, True)
    )
    assert np.allclose(
        normalised.summary()["trend: constant"], plain.summary()["trend: constant"], rtol=1e-2
    )


def test_an_amplitude_does_not_run_away_with_its_length_scale():
    times = np.linspace(0, 1, 40)[:, None]
    walk = np.cumsum(normal(40) + 0.5)
    model = kc.GaussianProcess(kc.Matern(nu=0.5)).fit(times, walk)
    assert model.kernel_.amplitude < 100 * walk.var()
    summary = model.summary()
    assert {"amplitude", "length_scale"} <= set(summary.undetermined)
    assert summary["trend: constant"][1] < 2 * walk.std()


@pytest.mark.parametrize("likelihood", ["gaussian", "lognormal"])
def test_an_unknown_scale_alone_gives_students_interval(likelihood):
    options = {"trend": "linear", "bounds": {"length_scale": "fixed"}, "likelihood": likelihood}
    link = np.exp if likelihood == "lognormal" else np.positive
    model = kc.GaussianProcess(kc.Matern(0.3), 0, **options).fit(X[:9], link(y[:9]))
    C, P = kc.Matern(0.3)(X), linear_terms(X)
    mean, shape = kriged(C, P, y, np.arange(9), np.arange(9, 40))
    errors = y[:9] - P[:9] @ model.trend_coef_
    scales = np.sqrt(errors @ np.linalg.solve(C[:9, :9], errors) / 6 * shape.diagonal())
    assert_close(
        model.predict_interval(X[9:], 0.9), link(stats.t(6, mean, scales).interval(0.9)).T, 1e-9
    )


def test_intervals_at_25_sites_cover_what_they_promise():
    ours, plain = [], []
    for seed in range(25):
        places, values = survey(125, seed=seed)
        model = kc.GaussianProcess(kc.Matern(), trend="linear").fit(places[:25], values[:25])
        lower, upper = model.predict_interval(places[25:]).T
        mean, std = model.predict(places[25:], return_std=True, include_noise=True)
        assert_close((lower + upper) / 2, mean, 1e-12)
        ours.append((lower < values[25:]) & (values[25:] < upper))
        plain.append(abs(values[25:] - mean) < 1.96 * std)
    assert np.mean(plain) < 0.92 < np.mean(ours) < 0.98


def test_those_intervals_keep_to_units_batches_and_pickles():
    model, new = kc.GaussianProcess(kc.Matern(), trend="linear").fit(X, y), survey(5)[0]
    expected = model.predict_interval(new, sample_weight=[1, 2, 3, 4, 5])
    assert_close(
        pickle.loads(pickle.dumps(model)).predict_interval(new[1:2], sample_weight=2),
        expected[1:2],
        1e-12,
    )
    moved = kc.GaussianProcess(kc.Matern(), trend="linear").fit(1e4 * X + 6e6, 1e-5 * y)
    assert_close(
        1e5 * moved.predict_interval(1e4 * new + 6e6, sample_weight=[1, 2, 3, 4, 5]), expected, 2e-3
    )
    assert model.predict_interval(new[:0]).shape == (0, 2)


def test_standard_errors_are_those_of_the_curvature_and_of_least_squares():
    places, values = survey(120)
    model = kc.GaussianProcess(kc.Matern(), trend="linear").fit(100 * places + 7, values)
    places, theta, summary = 100 * places + 7, coordinates(model), model.summary()
    P = linear_terms(places)

    def slopes(at):
        return differences(
            lambda own: restricted_likelihood(covariance(own, places), P, values), at, 1e-3
        )

    curvature = (
        np.array([slopes(theta - own) - slopes(theta + own) for own in 0.01 * np.eye(3)]) / 0.02
    )
    expected = np.exp(theta) * np.sqrt(np.linalg.inv(curvature).diagonal())
    found = [summary[name][1] for name in ("amplitude", "length_scale", "noise")]
    assert np.allclose(found, expected, rtol=0.03)
    of_trend = np.linalg.inv(P.T @ np.linalg.solve(covariance(theta, places), P))
    assert summary.names[-3:] == ["trend: constant", "trend: x0", "trend: x1"]
    assert np.allclose(summary.std_error[-3:], np.sqrt(of_trend.diagonal()), rtol=1e-8)
    assert not summary.undetermined


@pytest.mark.parametrize("d", [1, 2], ids=["series", "neighbours"])
def test_standard_errors_of_other_inferences_and_likelihoods(d):
    places, latent = survey(150, d, noise=0)
    amounts = np.random.default_rng(0).gamma(10, np.exp(latent) / 10)
    near, exact = (
        kc.GaussianProcess(kc.Matern(), likelihood="gamma", neighbors=m)
        .fit(places, amounts)
        .summary()
        for m in (20, None)
    )
    assert np.allclose(near.std_error, exact.std_error, rtol=0.2, equal_nan=True)
    shape, error = exact["shape"]
    assert abs(shape - 10) < 3 * error < 0.6 * shape


def test_flags_and_names_that_stay_text():
    hostile = "<b>$a$</b>\n\x1b[31m"
    frame = pd.DataFrame({"x": X[:, 0], hostile: X[:, 1], "idle": normal(40), "twice": 2 * X[:, 0]})
    kernel = kc.Matern([1, 1, 1]).on(["x", hostile, "idle"])
    summary = (
        kc.GaussianProcess(kernel, trend="linear", bounds={"noise": (0.3, 1)})
        .fit(frame, y)
        .summary()
    )
    notes = dict(zip(summary.names, summary.notes, strict=True))
    assert notes["kernel__length_scale[idle]"] == "not determined"
    assert (notes["noise"], notes["kernel__nu"]) == ("at a bound", "fixed")
    assert {notes["trend: x"], notes["trend: twice"]} == {"", "redundant"}
    assert len(str(summary).splitlines()) == len(summary.names) + 5
    assert "\x1b" not in str(summary)
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;$a$" in summary._repr_html_()
