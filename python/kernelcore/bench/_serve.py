"""Fitted models asked about a few rows, against scikit-learn; and products with many columns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.gaussian_process
import sklearn.kernel_approximation
import sklearn.kernel_ridge
import sklearn.svm
from sklearn.metrics import pairwise_kernels

from ..features._fourier import RandomFourierFeatures
from ..features._nystroem import Nystroem
from ..kernels._stationary import Matern
from ..matrices._gram import gram
from ..matrices._operator import KernelOperator
from ..models.gp._gaussian_process import GaussianProcess
from ..models.ridge._ridge import KernelRidge
from ..models.svm._svc import SVC
from ..models.svm._svr import SVR
from ._data import normal, synthetic, text
from ._measure import Options, Result, arithmetic_floor, race

_ROWS = (1, 100)
_COLUMNS = 64
_SHARE_OF_PEAK = 0.7  # At which the columns after the first should run.


def _calls(
    options: Options, work: str, ours: Callable[[Any], Any], theirs: Callable[[Any], Any], X: Any
) -> Iterator[Result]:
    for count in _ROWS:
        rows = X[-count:]
        seconds, peer_seconds = race(options.rounds, partial(ours, rows), partial(theirs, rows))
        size = "1 row" if count == 1 else f"{rows.shape[0]} rows"
        yield Result(f"{work}, {size}", seconds, "scikit-learn", peer_seconds, 1)


def _on_text(options: Options) -> Iterator[Result]:
    X, y = text(options.rows(4000), 2)
    rbf: dict[str, Any] = {"kernel": "rbf", "gamma": 1.0}
    drawn: dict[str, Any] = {"gamma": 1.0, "random_state": 0}
    centres = min(100, X.shape[0])
    features = options.rows(2000)
    for method, ours, theirs in [
        ("predict", KernelRidge(**rbf), sklearn.kernel_ridge.KernelRidge(**rbf)),
        ("predict", SVR(**rbf), sklearn.svm.SVR(**rbf)),
        (
            "transform",
            Nystroem(n_components=centres, **drawn),
            sklearn.kernel_approximation.Nystroem(n_components=centres, **drawn),
        ),
        (
            "transform",
            RandomFourierFeatures("rbf", features, **drawn),
            sklearn.kernel_approximation.RBFSampler(n_components=features, **drawn),
        ),
    ]:
        calls = (getattr(model.fit(X, y), method) for model in (ours, theirs))
        yield from _calls(options, f"{type(ours).__name__} on text", next(calls), next(calls), X)

    X, y = text(options.rows(3000), 20)
    ours, theirs = (kind(kernel="linear").fit(X, y) for kind in (SVC, sklearn.svm.SVC))
    yield from _calls(options, "linear SVC on text", ours.predict, theirs.predict, X)


def _process(options: Options) -> Iterator[Result]:
    X, y = synthetic(170, 6)
    ours = GaussianProcess(1.0 * Matern(np.ones(6), 2.5), 0.01, optimize=False)
    kernel = 1.0 * sklearn.gaussian_process.kernels.Matern(np.ones(6), nu=2.5)
    theirs = sklearn.gaussian_process.GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None)
    calls = (partial(m.fit(X[:70], y[:70]).predict, return_std=True) for m in (ours, theirs))
    yield from _calls(options, "GaussianProcess 70 x 6, std", next(calls), next(calls), X)


def _grams(options: Options) -> Iterator[Result]:
    X = normal(options.rows(20_000), 784)
    for name in ("linear", "cosine"):
        ours, theirs = partial(gram, Y=X, kernel=name), partial(pairwise_kernels, Y=X, metric=name)
        yield from _calls(options, f"{name} gram against {len(X)} x 784", ours, theirs, X)


def _product(options: Options, symmetric: bool) -> Result:
    """The time that the columns after the first add, against their multiply-adds at the peak."""
    n = options.rows(8000)
    X, V = normal(n, 3), normal(n, _COLUMNS)
    K = KernelOperator(X, None if symmetric else normal(n, 3, seed=1))
    one, many = race(2 * options.rounds, partial(K.matvec, V[:, 0].copy()), partial(K.matmat, V))
    floor = arithmetic_floor(n * n * (_COLUMNS - 1), X.dtype)
    work = f"K @ V {n} {'symmetric' if symmetric else f'x {n}'}, columns 2 to {_COLUMNS}"
    return Result(work, many - one, "FMA peak", floor, _SHARE_OF_PEAK)


def run(options: Options) -> Iterator[Result]:
    yield from _on_text(options)
    yield from _process(options)
    yield from _grams(options)
    for symmetric in (False, True):
        yield _product(options, symmetric)
