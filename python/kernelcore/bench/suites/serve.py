"""Fitted models asked about a few rows, against scikit-learn; and products with many columns."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import pairwise_kernels

import kernelcore as kc

from .._harness import Bench, Result, Rows
from ..workloads.peers import twins
from ..workloads.synthetic import normal, regression, text

_COLUMNS = 64
_SHARE_OF_PEAK = 0.7  # At which the columns after the first should run.


def _calls(bench: Bench, work: str, functions: list[Any], X: Any) -> Rows:
    yield bench.compare(f"{work}, 1 row", functions, X[-1:], target=1)
    yield bench.compare(f"{work}, {X[-100:].shape[0]} rows", functions, X[-100:], target=1)


def _on_text(bench: Bench) -> Rows:
    X, y = text(bench.rows(4000), classes=2)
    for name in ("KernelRidge", "SVR"):
        predicts = [model.fit(X, y).predict for model in twins(name, kernel="rbf", gamma=1.0)]
        yield from _calls(bench, f"{name} on text", predicts, X)
    for name, size in (("Nystroem", min(100, len(y))), ("RandomFourierFeatures", bench.rows(2000))):
        maps = twins(name, kernel="rbf", n_components=size, gamma=1.0, random_state=0)
        yield from _calls(bench, f"{name} on text", [model.fit(X).transform for model in maps], X)
    X, y = text(bench.rows(3000), classes=20)
    predicts = [model.fit(X, y).predict for model in twins("SVC", kernel="linear")]
    yield from _calls(bench, "linear SVC on text", predicts, X)


def _process(bench: Bench) -> Rows:
    X, y = regression(rows=170, features=6)
    ours = kc.GaussianProcess(1.0 * kc.Matern(np.ones(6), nu=2.5), noise=0.01, optimize=False)
    kernel = 1.0 * kernels.Matern(np.ones(6), nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None)
    calls = [partial(m.fit(X[:70], y[:70]).predict, return_std=True) for m in (ours, theirs)]
    yield from _calls(bench, "GaussianProcess 70 x 6, std", calls, X)


def _grams(bench: Bench) -> Rows:
    X = normal(bench.rows(20_000), 784)
    for name in ("linear", "cosine"):
        grams = [partial(kc.gram, Y=X, kernel=name), partial(pairwise_kernels, Y=X, metric=name)]
        yield from _calls(bench, f"{name} gram against {len(X)} x 784", grams, X)


def _product(bench: Bench, symmetric: bool) -> Result:
    """The time that the columns after the first add, against their multiply-adds at the peak."""
    n = bench.rows(8000)
    K = kc.KernelOperator(normal(n, 3), None if symmetric else normal(n, 3, seed=1))
    V = normal(n, _COLUMNS)
    one, many = bench.race(partial(K.matvec, V[:, 0].copy()), partial(K.matmat, V), patience=2)
    floor = bench.arithmetic_floor(n * n * (_COLUMNS - 1), V.dtype)
    work = f"K @ V {n} {'symmetric' if symmetric else f'x {n}'}, columns 2 to {_COLUMNS}"
    return Result(work, many - one, "FMA peak", floor, target=_SHARE_OF_PEAK)


def run(bench: Bench) -> Rows:
    yield from _on_text(bench)
    yield from _process(bench)
    yield from _grams(bench)
    yield _product(bench, symmetric=False)
    yield _product(bench, symmetric=True)
