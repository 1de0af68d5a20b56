"""Everyday work, on which changing the import must never cost time."""

import math
from dataclasses import replace
from functools import partial
from itertools import chain
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc

from .._harness import SKLEARN, Bench, Result, Rows, quietly
from ..workloads import sweep
from ..workloads.peers import twins
from ..workloads.synthetic import blobs, normal

_ALLOWANCE = 5e-4  # Seconds by which a row may miss its target.
_MEAN_TARGET = 3
_TEST_ROWS = 500  # In the sweep.
_SHARE_OF_WINDOW = 1 / 8  # The sweep has thousands of rows, so it spends less time on each.


def _fits(name: str, **params: Any) -> list[Any]:
    return [model.fit for model in twins(name, **params)]


def _machines(bench: Bench) -> Rows:
    many, some, n = bench.rows(300), bench.rows(150), bench.rows(10_000)
    linear = _fits("SVC", kernel="linear")
    X, y = blobs(5 * many, features=20, classes=many)
    predicts = [fit(X, y).predict for fit in linear]
    yield bench.compare(f"linear SVC, {many} classes, predict 1", predicts, X[:1])
    X, y = blobs(max(bench.rows(2000), 300), features=20, classes=100)
    predicts = [fit(X, y).predict for fit in _fits("SVC")]
    yield bench.compare("SVC, 100 classes, predict 1", predicts, X[:1])
    X, y = blobs(3 * some, features=20, classes=some)
    yield bench.compare(f"SVC, {some} classes of 3 rows", _fits("SVC"), X, y)
    X, y = blobs(n, features=100, classes=10, spread=2)
    yield bench.compare(f"linear SVC {n} x 100, 10 classes", linear, X, y)
    yield bench.compare("SVC iris", _fits("SVC"), *datasets.load_iris(return_X_y=True))
    yield bench.compare("SVR 40 x 4", _fits("SVR"), normal(40, 4), normal(40, 1, seed=1).ravel())
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield bench.compare("linear SVC, unscaled breast cancer", linear, X, y)


def _ridge(bench: Bench, rows: int, features: int, targets: int = 1, alphas: int = 1) -> Result:
    n = bench.rows(rows)
    fits = _fits("KernelRidge", kernel="rbf", alpha=np.geomspace(1, 100, alphas))
    work = f"KernelRidge {n} x {features}, {targets} y, {alphas} alpha"
    return bench.compare(work, fits, normal(n, features), normal(n, targets, seed=1))


def _ridges(bench: Bench) -> Rows:
    yield _ridge(bench, rows=2500, features=20_000)
    yield _ridge(bench, rows=1000, features=2000, targets=20, alphas=20)
    yield _ridge(bench, rows=3000, features=10, targets=1000)
    n = bench.rows(100_000)
    fits = kc.KernelRidge().fit, Ridge(fit_intercept=False).fit
    X, y = normal(n, 10), normal(n, 1, seed=1).ravel()
    yield bench.compare(f"KernelRidge() {n} x 10", fits, X, y, peer="Ridge")


def _transformers(bench: Bench) -> Rows:
    X = normal(bench.rows(20_000), 50, np.float32)
    params = {"kernel": "rbf", "n_components": 2000, "gamma": 0.02, "random_state": 0}
    transforms = [fit(X).transform for fit in _fits("RandomFourierFeatures", **params)]
    yield bench.compare(f"Fourier {len(X)} x 50 to 2000, float32", transforms, X)

    pca = partial(_fits, "KernelPCA", kernel="rbf", random_state=0)
    X = datasets.load_digits().data[:300] / 16
    yield bench.compare("KernelPCA, 2 of 300 digits", pca(n_components=2), X, target=1.3)
    n, count = bench.rows(3000), bench.rows(200)
    fits = pca(n_components=count, eigen_solver="randomized")
    yield bench.compare(f"KernelPCA, {count} of {n} x 30", fits, normal(n, 30))

    n = bench.rows(4000)
    rng = np.random.default_rng(0)
    one_hots = [np.eye(levels)[rng.integers(levels, size=n)] for levels in (12, 50, 200)]
    X = csr_matrix(np.hstack([*one_hots, rng.integers(1990, 2025, (n, 1))]))
    grams = [partial(gram, gamma=0.1) for gram in (kc.gram, rbf_kernel)]
    yield bench.compare(f"gram, {n} one-hot rows and a year", grams, X)

    n = bench.rows(200_000)
    frame = pd.DataFrame(normal(n, 20)).add_prefix("x")
    frame["grade"] = pd.Categorical(rng.integers(5, size=n))
    transforms = [fit(frame[:1000]).transform for fit in _fits("Nystroem", random_state=0)]
    yield bench.compare(f"Nystroem {n} x 21 with a category", transforms, frame)


def _swept(bench: Bench, case: sweep.Case) -> Rows:
    n = max(bench.rows(case.rows), min(sweep.ROWS))
    X, y = case.data(n + _TEST_ROWS)
    models = case.models()
    uses = [getattr(model, "predict", None) or model.transform for model in models]
    brief = replace(bench, window=_SHARE_OF_WINDOW * bench.window)
    with quietly():  # Such as that 100 rows have 100 classes.
        yield brief.compare(f"{case} fit", [model.fit for model in models], X[:n], y[:n])
        yield brief.compare(f"{case} use {_TEST_ROWS}", uses, X[n:])
        yield brief.compare(f"{case} use 1", uses, X[n : n + 1])


def _summary(results: list[Result]) -> Result:
    own = geometric_mean(result.seconds for result in results)
    other = geometric_mean(result.peer_seconds or math.nan for result in results)
    worst = min(results, key=lambda result: result.speed_up or math.nan)
    missed = sum(not result.is_met for result in results)
    note = f"{missed} missed; the worst is {worst.work}, at {worst.speed_up:.2f}x"
    work = f"geometric mean of {len(results)} rows"
    return Result(work, own, SKLEARN, other, target=_MEAN_TARGET, note=note)


def run(bench: Bench) -> Rows:
    swept = (_swept(bench, case) for case in sweep.cases(bench.cases))
    results = []
    for result in chain(_machines(bench), _ridges(bench), _transformers(bench), *swept):
        result.target = result.target or 1
        result.allowance = _ALLOWANCE
        results.append(result)
        yield result
    yield _summary([result for result in results if result.peer == SKLEARN])
