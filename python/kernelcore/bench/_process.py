"""Gaussian processes as scikit-learn's scripts and Bayesian optimisers use them."""

import warnings
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import sklearn.gaussian_process as peers
from sklearn.gaussian_process import kernels

from .._runtime.types import Array
from ..kernels._stationary import Matern
from ..models.gp._classifier import GaussianProcessClassifier
from ..models.gp._gaussian_process import GaussianProcess
from ..models.gp._regressor import GaussianProcessRegressor
from ._data import table
from ._measure import Options, Result, race, timed, timed_with_memory, verdict

_MOST_SHORTFALL = 0.5  # Of our log likelihood, below the peer's.
_MOST_MATRICES, _PROBABILITY_ERROR = 2, 1e-6
_FEATURES = 6


def _likelihoods(ours: Any, theirs: Any) -> str:
    a, b = (model.log_marginal_likelihood_value_ for model in (ours, theirs))
    return f"log likelihood {a:.2f}, peer {b:.2f}: {verdict(a >= b - _MOST_SHORTFALL)}"


def _regressor(options: Options) -> Result:
    (label, X, y), n = table("diamonds", options.real), options.rows(2000)
    kernel = 1.0 * kernels.RBF(np.ones(X.shape[1])) + kernels.WhiteKernel()
    fit, peer = GaussianProcessRegressor(kernel).fit, peers.GaussianProcessRegressor(kernel)
    seconds, ours, memory = timed_with_memory(lambda: fit(X[:n], y[:n]))
    peer_seconds, theirs = timed(lambda: peer.fit(X[:n], y[:n]))
    matrices = memory / (8 * n * n)
    note = f"adds {matrices:.2f} n x n: {verdict(not matrices > _MOST_MATRICES)}"
    note = f"{_likelihoods(ours, theirs)}; {note}"
    return Result(f"regressor {n} {label}", seconds, "scikit-learn", peer_seconds, 20, note=note)


def _classifier(options: Options) -> Result:
    """The error is that of the probabilities under the starting kernel.

    Under the fitted kernels the peer may stop short of its mode, so the note compares the two
    there as well, with their accuracies on as many new rows.
    """
    (label, X, y), n = table("flights", options.real), options.rows(2000)
    training, test = (X[:n], y[:n] > 0), (X[n : 2 * n], y[n : 2 * n] > 0)
    makers = GaussianProcessClassifier, peers.GaussianProcessClassifier

    def disagreement(kernel: Any) -> float:
        a, b = (make(kernel, optimizer=None).fit(*training) for make in makers)
        return float(np.abs(a.predict_proba(test[0]) - b.predict_proba(test[0])).max())

    start = 1.0 * kernels.RBF(np.ones(X.shape[1]))
    (seconds, ours), (peer_seconds, theirs) = (
        timed(partial(make(start).fit, *training)) for make in makers
    )
    error = disagreement(start)
    note = (
        f"{_likelihoods(ours, theirs)}; error {verdict(error <= _PROBABILITY_ERROR)} at the start, "
        f"and {disagreement(theirs.kernel_):.0e} at the peer's end; "
        f"accuracy {ours.score(*test):.3f}, peer {theirs.score(*test):.3f}"
    )
    return Result(
        f"classifier {n} {label}", seconds, "scikit-learn", peer_seconds, 10, error, note=note
    )


def _design(rows: int) -> tuple[Array, Array]:
    """Points of the unit cube, and a smooth function of them with a few bumps."""
    rng = np.random.default_rng(0)
    peaks, widths = rng.random((4, _FEATURES)), rng.uniform(0.3, 1.5, (4, _FEATURES))
    X = rng.random((rows, _FEATURES))
    return X, np.exp(-(((X[:, None] - peaks) / widths) ** 2).sum(axis=-1)).sum(axis=-1)


def _refits(options: Options, label: str, kernel: Any, target: float | None) -> Result:
    X, y = _design(70)
    sizes = range(11, 71, 1 if options.scale >= 1 else 20)

    def likelihoods(make: Any) -> Array:
        model = make(kernel, alpha=1e-6, normalize_y=True)
        return np.array([model.fit(X[:n], y[:n]).log_marginal_likelihood() for n in sizes])

    calls = [
        partial(likelihoods, m) for m in (GaussianProcessRegressor, peers.GaussianProcessRegressor)
    ]
    seconds, peer_seconds = race(options.rounds, *calls)
    shortfall = (calls[1]() - calls[0]()).max()
    note = f"log likelihoods at most {shortfall:.0e} lower: {verdict(shortfall <= _MOST_SHORTFALL)}"
    work = f"{len(sizes)} refits of up to 70 rows, {label}"
    return Result(work, seconds, "scikit-learn", peer_seconds, target, note=note)


def _fixed_process() -> GaussianProcess:
    return GaussianProcess(1.0 * Matern(np.ones(_FEATURES), nu=2.5), 0.01, optimize=False)


def _update(options: Options) -> Result:
    n = options.rows(3000)
    X, y = _design(n + 1)
    model, refitted = _fixed_process().fit(X[:n], y[:n]), _fixed_process()

    def update() -> GaussianProcess:
        return copy(model).update(X[n:], y[n:])

    seconds, peer_seconds = race(options.rounds, update, lambda: refitted.fit(X, y))
    error = np.abs(update().predict(X) - refitted.predict(X)).max()
    return Result(f"update of {n} rows with one", seconds, "our refit", peer_seconds, 20, error)


def _gradient(options: Options) -> Result:
    n, m = options.rows(2000), options.rows(10_000)
    X, y = _design(n + m)
    model, new = _fixed_process().fit(X[:n], y[:n]), X[n:]
    seconds, peer_seconds = race(
        options.rounds,
        lambda: (model.predict(new), model.predict_gradient(new)),
        lambda: model.predict(new),
    )
    work, note = f"mean and gradient, {m} x {n}", f"{seconds / peer_seconds:.2f} times the mean"
    return Result(work, seconds, "our mean", peer_seconds, 1 / 3, note=note)


def run(options: Options) -> Iterator[Result]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Both sides report each parameter that reaches a bound.
        yield _regressor(options)
        yield _classifier(options)
        yield _refits(options, "6 scales", 1.0 * kernels.Matern(np.ones(_FEATURES), nu=2.5), 3)
        yield _refits(options, "1 scale", kernels.Matern(nu=2.5), None)
    yield _update(options)
    yield _gradient(options)
