"""Laplace's approximation over each inference, against a dense one, and against the truth."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.gaussian_process import kernels

import kernelcore as kc
from kernelcore.kernels._translated import for_process
from kernelcore.matrices._sources import KernelSource
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp._process import Process
from kernelcore.models.gp.inference.laplace._dense import DensePrior
from kernelcore.models.gp.inference.laplace._evidence import LaplaceEvidence
from kernelcore.models.gp.inference.laplace._inference import Laplace
from kernelcore.models.gp.inference.laplace._neighbours import NeighbourPrior
from kernelcore.models.gp.inference.laplace._series import SeriesPrior
from kernelcore.models.gp.likelihoods._names import NamedLikelihood
from kernelcore.models.gp.likelihoods._softmax import Softmax
from kernelcore.optimise._space import Space
from laplace import BY_LAPLACE, CONCAVE, NOISE, arguments, observe, sampled, textbook
from support import assert_close, differences, normal

every_family = pytest.mark.parametrize("name", BY_LAPLACE)
PRIORS = {
    "dense": lambda samples, source: DensePrior(samples),
    "neighbours": lambda samples, source: NeighbourPrior(samples, source, 12),
    "series": SeriesPrior,
}


def linear(X):
    return np.c_[np.ones(len(X)), X]


def survey(name, n, features):
    """With weights, offsets, and some rows at the same site."""
    X = np.random.default_rng(n).uniform(0, 4, (n, features))
    X[-n // 10 :] = X[: n // 10]
    weights, offset = 1 + np.arange(n) % 3, 0.4 * normal(n)
    latent = np.sin(2 * X[:, 0]) + 0.3 * X[:, -1] + offset
    return X, observe(name, latent, weights), weights, offset


@pytest.mark.native
@every_family
@pytest.mark.parametrize("trend", [None, "linear"])
@pytest.mark.parametrize(("features", "neighbors"), [(2, None), (1, 5)], ids=["dense", "series"])
def test_an_exact_inference_gives_the_textbooks_result(name, trend, features, neighbors):
    (X, y, weights, offset), new = survey(name, 70, features), 2 + normal(9, features)
    kernel, design = 1.5 * kc.Matern(0.8), linear if trend else lambda X: X[:, :0]
    model = kc.GaussianProcess(
        kernel, optimize=False, trend=trend, neighbors=neighbors, **arguments(name)
    ).fit(X, y, weights, offset=offset)
    expected = textbook(name, kernel, X, y, new, weights=weights, offset=offset, design=design)
    mean, std = model.predict_latent(new, return_std=True)
    assert model.neighbors_ is None
    assert_close(model.log_marginal_likelihood_, expected.evidence, 1e-8)
    assert_close(model.trend_coef_, expected.coef, 1e-6)
    assert_close(mean, expected.mean, 1e-6)
    assert_close(std**2, expected.covariance.diagonal(), 1e-6)
    assert_close(model.function_(new) + design(new) @ model.trend_coef_, mean, 1e-8)


@every_family
@pytest.mark.parametrize("kernel", [1.5 * kc.Matern(0.8), 1.5 * kc.RBF(0.6)], ids=repr)
@pytest.mark.parametrize("variational", [False, True])
def test_neighbours_come_close_to_the_dense_result(name, kernel, variational):
    (X, y, weights, offset), new = survey(name, 900, 2), 2 + normal(200, 2)
    options = {"optimize": False, "trend": "linear", "variational": variational, **arguments(name)}
    near, exact = (
        kc.GaussianProcess(kernel, neighbors=count, **options).fit(X, y, weights, offset=offset)
        for count in (20, None)
    )
    exact_mean, exact_std = exact.predict_latent(new, return_std=True)
    assert near.neighbors_ == 20
    assert abs(near.log_marginal_likelihood_ - exact.log_marginal_likelihood_) < 1e-3 * len(y)
    assert np.abs((near.predict_latent(new) - exact_mean) / exact_std).max() < 0.05
    near._posterior.exact_coef = None  # As on very many rows.
    mean, std = near.predict_latent(new, return_std=True)
    assert np.sqrt(np.mean(((mean - exact_mean) / exact_std) ** 2)) < 0.1
    assert np.quantile(np.abs(std / exact_std - 1), 0.95) < 0.05


@pytest.mark.parametrize("level", [1, 14])
def test_means_in_a_gap_from_neighbours_alone(level, monkeypatch):
    """As on very many rows, where the exact mean is dear and sums take linear time."""
    package = "kernelcore.models.gp"
    monkeypatch.setattr(f"{package}._fitting.affordable_mean", lambda *_, **__: None)
    monkeypatch.setattr(
        f"{package}.inference.approximations._latent.corrects_gaps", lambda *_: True
    )
    X = np.random.default_rng(0).random((3000, 2))
    in_gap, kernel = np.linalg.norm(X - 0.5, axis=1) < 0.2, kc.Matern(0.3, nu=0.5)
    y = observe("poisson", level + np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]))
    options = {"optimize": False, "likelihood": "poisson", "trend": "constant"}
    (near, _), (exact, std) = (
        kc.GaussianProcess(kernel, neighbors=count, **options)
        .fit(X[~in_gap], y[~in_gap])
        .predict_latent(X[in_gap], return_std=True)
        for count in (20, None)
    )
    assert np.abs((near - exact) / std).max() < 0.1


def assert_exact_gradient(observations, process, prior):
    inference = Laplace(
        observations, process.likelihood, lambda X: PRIORS[prior](X, process.source)
    )
    space = Space(process.parameters())
    evidence = LaplaceEvidence(inference, process, space, is_searching=False)
    point = evidence.informed(space.start)
    assert_close(point.slope, differences(evidence.value, space.start), 1e-5)
    assert np.linalg.eigvalsh(point.information)[0] > 0
    searching = LaplaceEvidence(inference, process, space, is_searching=True)
    searching.value(space.start + 0.5)  # The next mode is sought from this one.
    assert_close(searching.sloped(space.start).slope, point.slope, 1e-3)


@pytest.mark.native
@every_family
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("trend", [None, "linear"])
def test_the_gradient_is_the_slope_of_the_evidence(name, prior, trend):
    X, y, weights, offset = survey(name, 120, 1 if prior == "series" else 2)
    observations = Observations.of(X, y, trend=trend, detrends=False)
    observations.offsets = offset
    likelihood = NamedLikelihood(name, {}).for_fit(NOISE, weights.astype(float))
    source = KernelSource(1.5 * kc.Matern(0.8) + 0.3 * kc.Matern(2.0, nu=0.5))
    assert_exact_gradient(observations, Process(source, likelihood), prior)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_gradient_under_a_softmax_and_white_noise(prior):
    X = np.random.default_rng(0).uniform(0, 4, (90, 1))
    labels = (X[:, 0] + 0.5 * normal(90)).round() % 3
    kernel = for_process(4.0 * kernels.Matern(0.8) + kernels.WhiteKernel(0.2))
    assert_exact_gradient(
        Observations.of(X, labels), Process(KernelSource(kernel), Softmax(3)), prior
    )


def test_the_mode_of_a_softmax_is_the_top_of_its_posterior():
    X, kernel = normal(40, 2), 5.0 * kc.RBF()
    labels, root = (
        (X[:, 0] > 0) + 2 * (X[:, 1] > 0.5),
        np.linalg.cholesky(kernel(X) + 1e-12 * np.eye(40)),
    )

    def cost(whitened):
        logs = log_softmax(root @ whitened.reshape(40, 4), axis=1)
        slope = whitened - (root.T @ (np.eye(4)[labels] - np.exp(logs))).ravel()
        return whitened @ whitened / 2 - logs[np.arange(40), labels].sum(), slope

    best = minimize(cost, np.zeros(160), jac=True, options={"gtol": 1e-9}).x.reshape(40, 4)
    process = Process(KernelSource(kernel), Softmax(4))
    fit = Laplace(Observations.of(X, labels), Softmax(4), DensePrior).condition(process)
    assert_close(kernel(X) @ fit.coef.T, root @ best, 1e-6)


def test_a_softmax_of_two_classes_has_the_evidence_of_the_logistic_model():
    X, labels = normal(50, 2), (normal(50) > 0.3).astype(float)
    process = Process(KernelSource(2.0 * kc.RBF()), Softmax(2))
    fit = Laplace(Observations.of(X, labels), Softmax(2), DensePrior).condition(process)
    assert_close(fit.evidence, textbook("binomial", 4.0 * kc.RBF(), X, labels, X).evidence, 1e-8)


@pytest.mark.parametrize("name", CONCAVE)
@pytest.mark.parametrize("neighbors", [None, 10])
def test_newtons_method_survives_a_huge_amplitude(name, neighbors):
    X = normal(150, 2)
    y = observe(name, 4 * np.sin(3 * X[:, 0]))
    model = kc.GaussianProcess(
        1e6 * kc.Matern(), optimize=False, neighbors=neighbors, **arguments(name)
    )
    latent = model.fit(X, y).predict_latent(X)
    assert_close(expit(latent) if name == "binomial" else np.exp(latent), y, 0.02)


@pytest.mark.parametrize("name", ["poisson", "binomial"])
def test_sparse_data_against_a_sampler(name):
    """The mode lies well above the mean, and the closest Gaussian does not."""
    X, kernel, level = np.linspace(0, 10, 120)[:, None], 3.0 * kc.Matern(1.5), -3.0
    y = observe(name, level + 1.5 * np.sin(X[:, 0]), seed=1)
    normaliser = np.exp if name == "poisson" else lambda f: np.logaddexp(0, f)
    draws = level + sampled(lambda f: (y * f - normaliser(f + level)).sum((1, 2)), kernel(X))[:, 0]
    errors = {}
    for variational in (False, True):
        model = kc.GaussianProcess(kernel, optimize=False, likelihood=name, variational=variational)
        mean, std = model.fit(X, y, offset=level).predict_latent(X, True, offset=level)
        errors[variational] = np.abs((mean - draws.mean(axis=0)) / draws.std(axis=0)).max()
    assert errors[True] < 0.08 < 0.3 < errors[False]
    assert 0.93 < np.mean(np.abs(draws - mean) < 1.96 * std) < 0.96
    rates = (np.exp if name == "poisson" else expit)(draws).mean(axis=0)
    assert model.predict(X, offset=level).sum() == pytest.approx(rates.sum(), rel=0.03)


def test_students_t_against_a_sampler():
    X, kernel = np.linspace(0, 6, 40)[:, None], 1.0 * kc.Matern(1.5)
    y = observe("student_t", np.sin(X[:, 0])) + 30 * (np.arange(40) % 13 == 5)
    draws = sampled(lambda f: -3 * np.log1p((y - f) ** 2 / (5 * NOISE)).sum((1, 2)), kernel(X))[
        :, 0
    ]
    model = kc.GaussianProcess(kernel, optimize=False, **arguments("student_t")).fit(X, y)
    mean, std = model.predict(X, return_std=True)
    assert np.abs((mean - draws.mean(axis=0)) / std).max() < 0.2
    assert np.abs(std / draws.std(axis=0) - 1).max() < 0.15


def test_the_probabilities_of_a_softmax_against_a_sampler():
    X, kernel = np.linspace(0, 3, 30)[:, None], 16.0 * kc.RBF()
    is_own = np.arange(3)[:, None] == (labels := np.arange(30) // 10)
    draws = sampled(lambda f: (log_softmax(f, axis=1) * is_own).sum((1, 2)), kernel(X), functions=3)
    model = kc.GaussianProcessClassifier(kernel, optimizer=None, multi_class="multinomial")
    found = model.fit(X, labels).predict_proba(X)
    assert np.abs(found - softmax(draws, axis=1).mean(axis=0).T).max() < 0.05
