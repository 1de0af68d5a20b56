"""What holds for every likelihood. Add a new one to `LIKELIHOODS`, with some observations."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import bernoulli, norm

import kernelcore as kc
from kernelcore.matrices._sources import KernelSource
from kernelcore.models.gp._fitting import fit_process
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp._process import Process
from kernelcore.models.gp._settings import Settings
from kernelcore.models.gp.inference._dense_latent import DenseLatent
from kernelcore.models.gp.inference._laplace import Laplace, LaplaceEvidence
from kernelcore.models.gp.likelihoods._gaussian import Gaussian
from kernelcore.models.gp.likelihoods._logistic import Logistic
from kernelcore.models.gp.search._problem import Effort
from kernelcore.optimise._space import Space
from support import assert_close, differences, normal

X = normal(300, 1)
LATENT = 2 * np.sin(2 * X[:, 0])
# Each likelihood, with SciPy's distribution of an observation as a function of its latent value.
LIKELIHOODS = {
    "Gaussian": (Gaussian(0.3), lambda f: norm(f, 0.3**0.5)),
    "logistic": (Logistic(), lambda f: bernoulli(1 / (1 + np.exp(-f)))),
}


@pytest.fixture(params=LIKELIHOODS)
def case(request):
    likelihood, distribution = LIKELIHOODS[request.param]
    return likelihood, distribution, distribution(LATENT).rvs(random_state=0).astype(float)


def test_the_density_is_scipys(case):
    likelihood, distribution, y = case
    frozen = distribution(LATENT)
    expected = frozen.logpmf(y) if hasattr(frozen.dist, "logpmf") else frozen.logpdf(y)
    assert_close(likelihood.log_density(y, LATENT), expected, 1e-12)


def test_each_derivative_is_the_slope_of_the_one_before(case):
    likelihood, _, y = case

    def along_latent(function):
        return differences(lambda shift: function(LATENT + shift), [0])[:, 0]

    slope, curvature, growth = likelihood.derivatives(y, LATENT)
    assert_close(slope, along_latent(lambda f: likelihood.log_density(y, f)), 1e-9)
    assert_close(-curvature, along_latent(lambda f: likelihood.derivatives(y, f).slope), 1e-9)
    expected = along_latent(lambda f: np.log(likelihood.derivatives(y, f).curvature))
    assert np.allclose(growth, expected, rtol=0, atol=1e-9)


def test_a_prediction_averages_over_the_latent_value(case):
    likelihood, distribution, _ = case
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    variances = np.linspace(0, 3, len(LATENT))
    means = distribution(LATENT[:, None] + variances[:, None] ** 0.5 * nodes).mean()
    assert_close(likelihood.predict(LATENT, variances), means @ weights / weights.sum(), 1e-3)


def test_the_flat_density_is_at_least_that_of_the_best_constant(case):
    likelihood, _, y = case
    best = -minimize_scalar(lambda f: -likelihood.log_density(y, np.full(len(y), f)).mean()).fun
    flat = likelihood.signal(y[None]).flat
    assert flat > best if likelihood.parameters() else flat == pytest.approx(best)


def test_laplaces_gradient_is_the_slope_of_its_evidence(case):
    likelihood, _, y = case
    process = Process(KernelSource(2.0 * kc.Matern(0.7)), likelihood)
    space = Space(process.source.parameters())
    inference = Laplace(Observations.of(X, y), DenseLatent, most_steps=100)
    evidence = LaplaceEvidence(inference, process, space, is_searching=False)
    assert_close(evidence.sloped(space.start).slope, differences(evidence.value, space.start), 1e-6)


def test_a_search_recovers_the_latent_function(case):
    likelihood, _, y = case
    process = Process(KernelSource(1.0 * kc.RBF(30.0)), likelihood)
    fit, _ = fit_process(Observations.of(X, y), process, Settings(effort=Effort(most_steps=100)))
    found = fit.process.source.kernel(X) @ fit.coef[0]
    assert np.mean((found - LATENT) ** 2) < 0.1 * LATENT.var()
