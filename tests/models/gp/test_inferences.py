"""What holds for every inference and its posterior, against the formulas of kriging.

Each is given Gaussian noise and, if it has neighbours, enough of them to be exact.
"""

import pickle

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import kernelcore as kc
from kernelcore._runtime.errors import Infeasible
from kernelcore.matrices._kept import KeptPoints
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp.inference._dense import DenseInference
from kernelcore.models.gp.inference._vecchia import VecchiaInference
from kernelcore.models.gp.inference.laplace._dense import DensePrior
from kernelcore.models.gp.inference.laplace._inference import Laplace
from kernelcore.models.gp.posterior._posterior import KernelSum
from processes import evidence_of, regression_process
from support import assert_close, differences, normal, regression

pytestmark = pytest.mark.native

(X, y), NEW = regression(40, 2), 0.7 * normal(9, 2, seed=3)
KERNEL, WEIGHTS = 2.0 * kc.Matern([1, 2]), 0.5 + np.arange(40) % 4
PROCESS, NOISES = regression_process(KERNEL, 0.1, WEIGHTS), 0.1 / WEIGHTS
FIXED_NOISE = {"noise": "fixed"}
INFERENCES = {
    "dense": DenseInference,
    "neighbours": lambda observations: VecchiaInference(observations, 99, PROCESS.source),
    "Laplace": lambda observations: Laplace(observations, PROCESS.likelihood, DensePrior),
}
CASES = [(name, trend) for name in INFERENCES for trend in (None, "linear")]
every_inference = pytest.mark.parametrize(("name", "trend"), CASES)


def inference_of(name, trend):
    return INFERENCES[name](Observations.of(X, y, trend=trend))


def kriging(trend, new=NEW, kernel=KERNEL, rows=slice(None)):
    """The evidence at the trend's estimate, and the mean and the covariance at new samples."""
    C, cross = kernel(X[rows]) + np.diag(NOISES[rows]), kernel(new, X[rows])
    F, at_new = (np.c_[np.ones(len(A)), A][:, : 3 if trend else 0] for A in (X[rows], new))
    G = np.linalg.inv(C)
    spread = np.linalg.inv(F.T @ G @ F)
    coef = spread @ F.T @ G @ y[rows]
    rest, unexplained = y[rows] - F @ coef, at_new - cross @ G @ F
    covariance = kernel(new) - cross @ G @ cross.T + unexplained @ spread @ unexplained.T
    return multivariate_normal(cov=C).logpdf(rest), at_new @ coef + cross @ G @ rest, covariance


def posterior_of(name, trend):
    fit = inference_of(name, trend).condition(PROCESS)
    return fit.posterior, KernelSum(PROCESS.source, X, KeptPoints(), fit.coef)


@every_inference
def test_the_evidence_and_its_gradient(name, trend):
    inference = inference_of(name, trend)
    evidence = evidence_of(inference, PROCESS, FIXED_NOISE)

    def expected(theta):
        return kriging(trend, kernel=evidence.at(theta).source.kernel)[0]

    theta = evidence.space.start + 0.2
    assert_close(evidence.value(theta), expected(theta), 1e-11)
    for point in (evidence.sloped(theta), evidence.informed(theta)):
        assert_close(point.value, expected(theta), 1e-11)
        assert_close(point.slope, differences(expected, theta), 1e-7)
    assert point.information.shape == (3, 3)
    assert np.linalg.eigvalsh(point.information)[0] >= 0
    assert_close(inference.condition(PROCESS).evidence, kriging(trend)[0], 1e-11)


@pytest.mark.parametrize("name", INFERENCES)
def test_a_sample_of_the_rows_and_other_units(name):
    inference, rows = inference_of(name, None), np.arange(0, 40, 3)
    fit = inference.on_rows(PROCESS.source, rows).condition(PROCESS.subset(rows))
    assert_close(fit.evidence, kriging(None, rows=rows)[0], 1e-11)
    restated = inference.restated(Observations.of(8 * X, y))
    fit = restated.condition(regression_process(2.0 * kc.Matern([8, 16]), 0.1, WEIGHTS))
    assert_close(fit.evidence, kriging(None)[0], 1e-11)


@pytest.mark.parametrize("name", INFERENCES)
def test_an_indefinite_matrix_is_infeasible(name):
    inference, process = inference_of(name, None), regression_process(9 * kc.Sigmoid(9, -9), 0.1)
    with pytest.raises(Infeasible):
        inference.condition(process)
    assert_close(inference.condition(PROCESS).evidence, kriging(None)[0], 1e-11)


@every_inference
def test_the_posterior_of_each_row_alone(name, trend):
    posterior, known = posterior_of(name, trend)
    stored = pickle.dumps(posterior)
    assert b"kernelcore." not in stored
    for row in NEW[:, None]:
        _, mean, variance = kriging(trend, row)
        assert_close(posterior.mean(known, row)[:, 0], mean, 1e-9)
        found = pickle.loads(stored).mean_and_std(known, row, noise=0.5)
        assert_close(np.ravel(found), [mean[0], (variance.item() + 0.5) ** 0.5], 1e-9)


@every_inference
def test_the_joint_posterior_with_rows_in_a_gap(name, trend):
    """Under neighbours, the correlations among new rows are approximate."""
    new = np.r_[NEW, 9 + 2 * normal(6, 2), X[:2]]
    posterior, known = posterior_of(name, trend)
    _, mean, covariance = kriging(trend, new)
    found, spread = posterior.mean_and_covariance(known, new)
    tolerance = 1e-2 if name == "neighbours" else 1e-9
    assert_close(found[:, 0], mean, 1e-9)
    assert_close(spread[..., 0], covariance, tolerance)
    stds = posterior.mean_and_std(known, new)[1]
    assert_close(stds[:, 0] ** 2, spread[..., 0].diagonal(), 1e-12)

    draws = posterior.draws(known, new, 40_000, np.random.default_rng(0))[:, 0]
    assert np.abs((draws.mean(axis=1) - mean) / stds[:, 0]).max() < 0.03
    assert np.abs((np.cov(draws) - covariance) / (stds * stds.T)).max() < 0.04


@every_inference
def test_the_gradients_are_slopes_or_are_refused(name, trend):
    posterior, known = posterior_of(name, trend)
    if known.coef is None:
        for method in (posterior.mean_gradient, posterior.std_gradient):
            with pytest.raises(ValueError, match="has no gradient"):
                method(known, NEW)
        return
    expected = differences(lambda move: np.array(posterior.mean_and_std(known, NEW + move)), [0, 0])
    assert_close(posterior.mean_gradient(known, NEW)[..., 0], expected[0, :, 0], 1e-7)
    assert_close(posterior.std_gradient(known, NEW)[..., 0], expected[1, :, 0], 1e-7)
