"""What holds for every likelihood. Add a new one to `DISTRIBUTIONS` in `laplace.py`."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from kernelcore.models.gp.likelihoods._names import NamedLikelihood
from kernelcore.models.gp.likelihoods._softmax import Softmax, mean_probabilities
from laplace import (
    BY_LAPLACE,
    COUNTS,
    DEGREES,
    DISTRIBUTIONS,
    NOISE,
    log_density,
    observe,
    per_target,
    slope_and_curvature,
)
from support import assert_close, differences, normal

LATENT, WEIGHTS = 2 * np.sin(2 * normal(60)), 1.0 + np.arange(60) % 4
# Means and variances of latent values, from far narrower than an observation to far wider.
MOMENTS = [(0.5, 1e-8), (-1, 0.05), (1.5, 0.6), (-7, 1.5), (0, 9), (6, 0.3)]
every_distribution = pytest.mark.parametrize("name", DISTRIBUTIONS)
every_family = pytest.mark.parametrize("name", BY_LAPLACE)


def likelihood_of(name, weights=WEIGHTS):
    values = {"df": DEGREES} if name == "student_t" else {}
    noise = 0.0 if name in ("poisson", "binomial") else NOISE
    return NamedLikelihood(name, values).for_forecasts(noise, weights)


@np.errstate(divide="ignore")  # Some SciPy releases also work out a skewness.
def averaged(function, mean, variance):
    """Over a Gaussian, by the trapezoid rule on a grid that resolves any of these integrands."""
    nodes = np.linspace(-12, 12, 48_001)
    return function(mean + variance**0.5 * nodes) @ stats.norm.pdf(nodes) * (nodes[1] - nodes[0])


def along_latent(function):
    return differences(lambda shift: function(LATENT + shift), [0])[:, 0]


@pytest.mark.parametrize("name", ["gaussian", *BY_LAPLACE])
def test_the_density_and_its_derivatives_are_scipys(name):
    likelihood, y = likelihood_of(name), observe(name, LATENT, WEIGHTS.astype(int))
    assert_close(likelihood.log_density(y, LATENT), log_density(name, y, LATENT, WEIGHTS), 1e-12)
    found, expected = (
        likelihood.derivatives(y, LATENT),
        slope_and_curvature(name, y, LATENT, WEIGHTS),
    )
    assert_close(found.slope, expected[0], 1e-7)
    assert_close(found.curvature, expected[1], 1e-7)
    hessian = likelihood.hessian(y, LATENT, found) or (lambda change: found.curvature * change)
    assert_close(-hessian(1), along_latent(lambda f: likelihood.derivatives(y, f).slope), 1e-8)
    growth = along_latent(lambda f: np.log(likelihood.derivatives(y, f).curvature))
    assert np.allclose(likelihood.through_curvature(y, LATENT, WEIGHTS), WEIGHTS * growth, 0, 1e-8)


@every_family
def test_the_derivatives_in_its_own_parameters(name):
    likelihood, y = likelihood_of(name), observe(name, LATENT, WEIGHTS.astype(int))
    found = likelihood.sensitivities(y, LATENT)
    assert found.keys() == likelihood.parameters().keys()
    for key, declared in likelihood.parameters().items():

        def at(value, key=key):
            own = likelihood.with_values({key: value.item()})
            slope, curvature = own.derivatives(y, LATENT)
            return np.array([own.log_density(y, LATENT), slope, np.log(curvature)])

        for ours, expected in zip(found[key], differences(at, declared.value), strict=True):
            assert_close(ours, expected[:, 0], 1e-7)


def test_the_curvature_of_students_t_is_near_the_fisher_information_on_average():
    likelihood, frozen = likelihood_of("student_t", 1.0), DISTRIBUTIONS["student_t"](0, 1)
    mean = quad(lambda y: frozen.pdf(y) * likelihood.derivatives(y, 0).curvature, -np.inf, np.inf)
    fisher = quad(
        lambda y: frozen.pdf(y) * likelihood.derivatives(y, 0).slope ** 2, -np.inf, np.inf
    )
    assert 1 < mean[0] / fisher[0] < 1.125


@every_family
def test_the_flat_density_is_that_of_the_best_constant(name):
    likelihood, y = likelihood_of(name, 1.0), observe(name, LATENT)
    best = -minimize_scalar(lambda f: -likelihood.log_density(y, np.full(len(y), f)).mean()).fun
    flat = likelihood.signal(y[None]).flat
    assert flat > best if likelihood.parameters() else flat == pytest.approx(best, abs=1e-4)


@np.errstate(all="ignore")  # As in every public call.
def quietly(method, *arguments):
    return method(*arguments)


@every_distribution
@pytest.mark.parametrize(("mean", "variance"), MOMENTS)
def test_forecasts_average_over_the_latent_value(name, mean, variance):
    weight, moments = 7, (np.array([mean], float), np.array([variance], float))
    ours, unit = likelihood_of(name, float(weight)), per_target(name, weight)

    def average(compute):
        return averaged(lambda f: compute(DISTRIBUTIONS[name](f, weight)), mean, variance)

    expected = average(lambda own: own.mean() / unit)
    spread = average(lambda own: (own.mean() / unit - expected) ** 2)
    assert ours.mean(*moments) == pytest.approx(expected, rel=1e-6, abs=1e-12)
    assert ours.variance_of_mean(*moments) == pytest.approx(spread, rel=1e-4)
    assert ours.scatter(*moments) == pytest.approx(
        average(lambda own: own.var() / unit**2), rel=1e-5
    )

    for level in (0.001, 0.025, 0.5, 0.975):
        y = quietly(ours.quantiles, level, *moments)
        steps = np.rint(y * unit) if name in (*COUNTS, "binomial") else None
        if steps is None:
            assert average(lambda own, y=y: own.cdf(y)) == pytest.approx(level, abs=1e-4)
        else:
            assert y == steps / unit
            below, up_to = (average(lambda own, k=k: own.cdf(k)) for k in (steps - 1, steps))
            assert below - 1e-4 < level <= up_to + 1e-4
        own_weight = 1 if name in COUNTS else weight
        density = averaged(
            lambda f, y=y, w=own_weight: np.exp(log_density(name, y, f, w)), mean, variance
        )
        assert quietly(ours.log_predictive, y, *moments) == pytest.approx(np.log(density), abs=1e-5)


@pytest.mark.parametrize(("name", "y"), [("poisson", 900), ("student_t", 1e6), ("gamma", 1e-30)])
def test_the_density_of_an_observation_far_from_its_forecast(name, y):
    latent = np.linspace(-40, 40, 400_001)
    heights = log_density(name, y, latent) + stats.norm(0, 0.3).logpdf(latent)
    expected = np.logaddexp.reduce(heights) + np.log(latent[1] - latent[0])
    found = likelihood_of(name, 1.0).log_predictive(
        np.array([y], float), np.zeros(1), np.array([0.09])
    )
    assert found == pytest.approx(expected, abs=1e-6)


@every_distribution
def test_draws_follow_the_distribution(name):
    draws = likelihood_of(name, 5.0).draws(np.full(40_000, 0.7), np.random.default_rng(0))
    frozen = DISTRIBUTIONS[name](0.7, 5)
    places = frozen.ppf([0.05, 0.3, 0.5, 0.7, 0.95])
    shares = (draws[:, None] * per_target(name, 5) <= places + 1e-9).mean(axis=0)
    assert np.abs(shares - frozen.cdf(places)).max() < 0.01


@pytest.mark.parametrize("name", ["lognormal", "poisson", "binomial"])
def test_the_covariance_of_two_means(name):
    means, covariance = np.array([0.4, -2]), np.array([[1.5, -0.9], [-0.9, 0.8]])
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    grid = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1)
    values = DISTRIBUTIONS[name](means[:, None] + np.linalg.cholesky(covariance) @ grid, 1).mean()
    expected = np.cov(values, aweights=np.outer(weights, weights).ravel(), ddof=0)
    assert_close(likelihood_of(name, 1.0).covariance_of_means(means, covariance), expected, 1e-6)


def test_the_softmax_and_its_derivatives():
    likelihood, latent, y = Softmax(4), 3 * normal(4, 9), np.arange(9.0) % 4
    change, weights = normal(4, 9, seed=1), normal(4, 9, seed=2)

    def along(function):
        return differences(lambda t: function(latent + t * change), [0])[..., 0]

    expected = log_softmax(latent, axis=0)[y.astype(int), np.arange(9)]
    assert_close(likelihood.log_density(y, latent), expected, 1e-13)
    found = likelihood.derivatives(y, latent)
    assert_close((found.slope * change).sum(0), along(lambda f: likelihood.log_density(y, f)), 1e-8)
    bent = along(lambda f: likelihood.derivatives(y, f).slope)
    assert_close(-likelihood.hessian(y, latent, found)(change), bent, 1e-8)
    growth = along(lambda f: (weights * np.log(likelihood.derivatives(y, f).curvature)).sum(0))
    assert_close((likelihood.through_curvature(y, latent, weights) * change).sum(0), growth, 1e-8)


@pytest.mark.parametrize("classes", [3, 10, 40])
def test_the_probabilities_of_classes_are_those_of_many_draws(classes):
    means, variances = 2 * normal(classes, 6), np.exp(normal(classes, 6, seed=1))
    draws = means[..., None] + variances[..., None] ** 0.5 * normal(classes, 1, 50_000)
    found = mean_probabilities(means, variances)
    assert np.abs(found - softmax(draws, axis=0).mean(axis=2)).max() < 0.025
    assert_close(found.sum(axis=0), np.ones(6), 1e-14)
