"""Vecchia's approximation, against the dense solver and against its definition in NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve_triangular
from scipy.stats import norm

import kernelcore as kc
from catalogue import catalogue, points
from kernelcore._runtime import costs
from kernelcore._runtime.native import core
from kernelcore._runtime.types import FLOAT64
from kernelcore.matrices._computed import kernel_matrix, neighbour_index
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp._order import canonical_order
from kernelcore.models.gp.inference._vecchia import Grade, VecchiaEvidence, VecchiaInference
from kernelcore.neighbours._joint import join
from kernelcore.optimise._space import Space
from processes import dense, evidence_of, regression_process
from support import assert_close, differences, normal, regression

pytestmark = pytest.mark.native

NATIVE = [name for name in catalogue(5) if "custom" not in name.lower()]


def vecchia(X, y, count, process, trend=None):
    return VecchiaInference(Observations.of(X, y, trend=trend), count, process.source)


def plain_evidence(X, y, count, process, trend=None):
    inference = vecchia(X, y, count, process, trend)
    evidence = VecchiaEvidence(inference, process, Space(process.parameters()), Grade.PLAIN)
    evidence.adapt(evidence.space.start)
    return evidence


def in_canonical_order(X):
    return X[canonical_order(X)]


def assert_equal_to_dense(process, X, trend=None):
    n = X.shape[0]
    inferences = vecchia(X, normal(n, 2), n - 1, process, trend), dense(X, normal(n, 2), trend)
    ours, exact = (inference.condition(process) for inference in inferences)
    assert_close(ours.evidence, exact.evidence, 1e-12)
    if trend:
        assert_close(ours.posterior.trend.coef, exact.posterior.trend.coef, 1e-9)
    evidences = [evidence_of(inference, process) for inference in inferences]
    points = [evidence.sloped(evidence.space.start) for evidence in evidences]
    assert_close([point.value for point in points], [exact.evidence] * 2, 1e-12)
    assert np.allclose(points[0].slope, points[1].slope, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize(("form", "d"), [(np.array, 5), (np.array, 7), (csr_array, 5)])
def test_with_all_neighbours_every_kernel_has_the_dense_likelihood_and_gradient(name, form, d):
    X = np.maximum(points(27, d) - 0.3, 0)
    X[-1] = X[0] + 1e-9
    assert_equal_to_dense(regression_process(catalogue(d)[name], 9.0), form(X))


@pytest.mark.parametrize("n", [*range(2, 14), 70])
def test_every_size_of_block(n):
    assert_equal_to_dense(regression_process(2.0 * kc.Matern([1, 2]), 0.1), normal(n, 2))


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize("variance", [0.3, np.linspace(0.1, 1, 60)], ids=["shared", "each"])
def test_repeated_samples_weights_and_a_trend(form, variance):
    X = np.maximum(normal(25, 3), 0)[np.random.default_rng(0).integers(25, size=60)]
    process = regression_process(2.0 * kc.Matern([1, 2, 3]), variance, np.geomspace(0.2, 5, 60))
    assert_equal_to_dense(process, form(X), "linear")


@pytest.mark.parametrize("count", [1, 6, 30])
def test_few_neighbours_give_the_product_of_their_conditionals(count):
    (X, y), kernel = regression(150, 2), 2.0 * kc.Matern([1, 0.5])
    X = in_canonical_order(X)
    evidence = plain_evidence(X, y, count, regression_process(kernel, 0.1))
    pattern = neighbour_index(kernel_matrix(kernel, FLOAT64, X)).predecessors(count)
    C, expected = kernel(X) + 0.1 * np.eye(150), 0
    for row, near in zip(pattern.rows, pattern.neighbours, strict=True):
        near = near[near >= 0]
        weights = np.linalg.solve(C[np.ix_(near, near)], C[near, row])
        expected += norm.logpdf(
            y[row], weights @ y[near], (C[row, row] - weights @ C[near, row]) ** 0.5
        )
    assert_close(evidence.value(evidence.space.start), expected, 1e-12)


@pytest.mark.parametrize(("d", "shuffled"), [(6, True), (20, False)])
def test_in_many_dimensions_the_order_is_the_one_nearer_the_process(d, shuffled):
    X, kernel = in_canonical_order(normal(3000, d)), kc.Matern(d / 3)
    index = neighbour_index(kernel_matrix(kernel, FLOAT64, X))
    fits = [index.regress(np.full(3000, 0.01), index.predecessors(30, 1, s)) for s in (False, True)]
    at_zero = [norm.logpdf(0, scale=fit.variances**0.5).sum() for fit in fits]
    assert np.argmax(at_zero) == shuffled
    evidence = plain_evidence(X, np.zeros(3000), 30, regression_process(kernel, 0.01))
    assert_close(evidence.value(evidence.space.start), max(at_zero), 1e-12)


def test_the_gradient_with_few_neighbours_is_the_slope_of_their_likelihood():
    process = regression_process(2.0 * kc.Matern([1.0, 0.5]).rotated(0.3), 0.1)
    evidence = plain_evidence(*regression(400, 2), 7, process, "linear")
    theta = evidence.space.start
    evidence.value(theta)  # The slopes are those at the last estimate of the trend.
    slope = evidence.sloped(theta).slope
    assert np.allclose(slope, differences(evidence.value, theta), rtol=1e-6, atol=0)


def test_substitution_and_variances_of_a_long_chain():
    X, new = normal(50, 2), 0.3 * normal(3000, 2)
    joint = join(neighbour_index(kernel_matrix(kc.Matern(nu=0.5), FLOAT64, X)), new, 20, True)
    rows, table = joint.everywhere.rows, joint.everywhere.neighbours
    fit = joint.index.regress(np.full(joint.index.size, 1e-3), joint.everywhere)
    i, j = np.nonzero((table >= 0) & (table < 3000))
    A = eye_array(3000) - csr_array((fit.coefficients[i, j], (rows[i], table[i, j])), (3000, 3000))

    values = normal(3000, 21)
    expected = spsolve_triangular(A, values)
    core.substitute(rows, table, fit.coefficients, values)
    assert_close(values, expected, 1e-12)

    some = slice(None, None, 50)
    weights = spsolve_triangular(csr_array(A.T), np.eye(3000)[:, rows[some]], lower=False)
    variances = core.accumulate_variances(rows, table, fit.coefficients, fit.variances)
    assert np.allclose(variances[some], fit.variances @ weights[rows] ** 2, rtol=1e-3, atol=0)


def bowl():
    """Under a smooth kernel of long range, its likeliest constant is far from all its targets."""
    X = normal(900, 5)
    return X, (X**2).sum(axis=1) + 0.3 * normal(900), 1e5 * kc.Matern(30, 2.5)


def test_the_slope_is_that_of_the_value_after_a_step_that_moves_the_trend():
    X, y, kernel = bowl()
    process = regression_process(kernel, 0.1)
    evidence = plain_evidence(X, y, 12, process, lambda X: np.ones(len(X)))
    theta = evidence.space.start
    slope = evidence.informed(theta).slope
    steps = 1e-4 * np.eye(3)
    rises = [evidence.value(theta + step) - evidence.value(theta - step) for step in steps]
    assert_close(slope, np.divide(rises, 2e-4), 1e-5)


def test_a_constant_trend_keeps_approximate_forecasts_among_the_targets(monkeypatch):
    monkeypatch.setattr(costs, "exact_mean_budget", lambda *_: 0)
    X, y, kernel = bowl()
    fixed, remote = {"k1__value": "fixed", "k2__length_scale": "fixed"}, np.full((1, 5), 1e4)
    model = kc.GaussianProcess(kernel, neighbors=12, bounds=fixed, trend=lambda X: np.ones(len(X)))
    assert model.fit(X, y).predict(remote)[0] > 10 * y.max()
    model.set_params(trend="constant").fit(X[:-1], y[:-1])
    assert model.predict(remote)[0] == pytest.approx(y[:-1].max())
    assert model.update(X[-1:], y[-1:]).predict(remote)[0] == pytest.approx(y.max())
