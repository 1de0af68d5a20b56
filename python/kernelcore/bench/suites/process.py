"""Gaussian processes as scikit-learn's scripts and Bayesian optimisers use them."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels

import kernelcore as kc

from .._harness import SKLEARN, Array, Bench, Result, Rows, largest_gap, quietly, verdict
from ..workloads.peers import twins
from ..workloads.tables import diamonds, late_flights

_MOST_SHORTFALL = 0.5  # Of our log likelihood, below the peer's.
_MOST_MATRICES = 2
_MOST_ERROR = 1e-6  # Of a probability.
_FEATURES = 6


def _likelihoods(ours: float, theirs: float) -> str:
    is_met = ours >= theirs - _MOST_SHORTFALL
    return f"log likelihood {ours:.2f}, peer {theirs:.2f}: {verdict(is_met)}"


def _regressors(bench: Bench) -> Rows:
    """Our two classes, against one fit of the peer."""
    data = diamonds(bench.rows(2000), bench.real)
    n, d = data.X.shape
    kernel = 1.0 * kernels.RBF(np.ones(d)) + kernels.WhiteKernel()
    regressor, theirs = twins("GaussianProcessRegressor", kernel=kernel)
    process = kc.GaussianProcess(1.0 * kc.RBF(np.ones(d)))
    peer = bench.once(theirs.fit, data.X, data.y)
    for name, model, likelihood, target in (
        ("regressor", regressor, "log_marginal_likelihood_value_", 20),
        ("GaussianProcess", process, "log_marginal_likelihood_", 8),
    ):
        own = bench.once(model.fit, data.X, data.y)
        matrices = own.memory / (8 * n * n)
        note = _likelihoods(getattr(model, likelihood), theirs.log_marginal_likelihood())
        note += f"; adds {matrices:.2f} n x n: {verdict(not matrices > _MOST_MATRICES)}"
        yield Result(f"{name} {data}", own.seconds, SKLEARN, peer.seconds, target, note=note)


def _classifier(bench: Bench) -> Result:
    """The error is that of the probabilities under the starting kernel.

    Under the fitted kernels the peer may stop short of its mode, so the note compares the two
    there as well, with their accuracies on as many new rows.
    """
    data = late_flights(bench.rows(2000), bench.real)
    test = data.test_X[: len(data.y)], data.test_y[: len(data.y)]
    classifiers = partial(twins, "GaussianProcessClassifier")

    def disagreement(kernel: Any) -> float:
        models = classifiers(kernel=kernel, optimizer=None)
        return largest_gap(*(model.fit(data.X, data.y).predict_proba(test[0]) for model in models))

    ours, theirs = classifiers(kernel=1.0 * kernels.RBF(np.ones(data.X.shape[1])))
    row = bench.compare_fits(f"classifier {data}", (ours, theirs), data.X, data.y, target=10)
    row.error = disagreement(ours.kernel)
    row.note = _likelihoods(ours.log_marginal_likelihood(), theirs.log_marginal_likelihood())
    row.note += f"; error {verdict(row.error <= _MOST_ERROR)} at the start"
    row.note += f", and {disagreement(theirs.kernel_):.0e} at the peer's end"
    row.note += f"; accuracy {ours.score(*test):.3f}, peer {theirs.score(*test):.3f}"
    return row


def _design(rows: int) -> tuple[Array, Array]:
    """Points of the unit cube, and a smooth function of them with a few bumps."""
    rng = np.random.default_rng(0)
    peaks = rng.random((4, _FEATURES))
    widths = rng.uniform(0.3, 1.5, peaks.shape)
    X = rng.random((rows, _FEATURES))
    return X, np.exp(-(((X[:, None] - peaks) / widths) ** 2).sum(axis=-1)).sum(axis=-1)


def _refits(bench: Bench, label: str, kernel: Any, target: float | None = None) -> Result:
    X, y = _design(rows=70)
    sizes = range(11, 71, 1 if bench.scale >= 1 else 20)

    def likelihoods(model: Any) -> Array:
        return np.array([model.fit(X[:n], y[:n]).log_marginal_likelihood() for n in sizes])

    models = twins("GaussianProcessRegressor", kernel=kernel, alpha=1e-6, normalize_y=True)
    ours, theirs = (partial(likelihoods, model) for model in models)
    shortfall = (theirs() - ours()).max()
    note = f"log likelihoods at most {shortfall:.0e} lower: {verdict(shortfall <= _MOST_SHORTFALL)}"
    work = f"{len(sizes)} refits of up to 70 rows, {label}"
    return bench.compare(work, (ours, theirs), target=target, note=note)


def _untuned(X: Array, y: Array) -> kc.GaussianProcess:
    kernel = 1.0 * kc.Matern(np.ones(_FEATURES), nu=2.5)
    return kc.GaussianProcess(kernel, noise=0.01, optimize=False).fit(X, y)


def _update(bench: Bench) -> Result:
    n = bench.rows(3000)
    X, y = _design(n + 1)
    model = _untuned(X[:n], y[:n])

    def update() -> kc.GaussianProcess:
        return copy(model).update(X[n:], y[n:])

    refit = partial(_untuned, X, y)
    error = largest_gap(update().predict(X), refit().predict(X))
    work = f"update of {n} rows with one"
    return bench.compare(work, (update, refit), peer="our refit", target=20, error=error)


def _gradient(bench: Bench) -> Result:
    n, m = bench.rows(2000), bench.rows(10_000)
    X, y = _design(n + m)
    model = _untuned(X[:n], y[:n])
    mean = partial(model.predict, X[n:])
    both, alone = bench.race(lambda: (mean(), model.predict_gradient(X[n:])), mean)
    note = f"{both / alone:.2f} times the mean"
    return Result(f"mean and gradient, {m} x {n}", both, "our mean", alone, target=1 / 3, note=note)


def run(bench: Bench) -> Rows:
    with quietly():  # Both sides report each parameter that reaches a bound.
        yield from _regressors(bench)
        yield _classifier(bench)
        yield _refits(bench, "6 scales", 1.0 * kernels.Matern(np.ones(_FEATURES), nu=2.5), target=3)
        yield _refits(bench, "1 scale", kernels.Matern(nu=2.5))
    yield _update(bench)
    yield _gradient(bench)
