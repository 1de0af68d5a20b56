"""Everyday work, on which changing the import must never cost time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn import datasets, decomposition, kernel_approximation, kernel_ridge, linear_model, svm
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc

from ._data import blobs, normal
from ._measure import Options, Result, race
from ._sweep import cases, measure

_ALLOWANCE = 5e-4  # Seconds by which a row may miss its target.
_MEAN_TARGET = 3


class _Contests:
    def __init__(self, options: Options) -> None:
        self.rounds = options.rounds

    def calls(self, work: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Result:
        own, other = race(self.rounds, ours, theirs)
        return Result(work, own, "scikit-learn", other, 1, allowance=_ALLOWANCE)

    def fit(self, work: str, module: Any, name: str, *data: Any, **params: Any) -> Result:
        models = (getattr(source, name)(**params) for source in (kc, module))
        return self.calls(work, *(partial(model.fit, *data) for model in models))

    def predict_one(self, work: str, X: Any, y: Any, **params: Any) -> Result:
        models = (source.SVC(**params).fit(X, y) for source in (kc, svm))
        return self.calls(work, *(partial(model.predict, X[:1]) for model in models))


def _machines(contest: _Contests, options: Options) -> Iterator[Result]:
    rows = options.rows
    many, some = rows(300), rows(150)
    yield contest.predict_one(
        f"linear SVC, {many} classes, predict 1", *blobs(5 * many, 20, many), kernel="linear"
    )
    yield contest.predict_one("SVC, 100 classes, predict 1", *blobs(max(rows(2000), 300), 20, 100))
    yield contest.fit(f"SVC, {some} classes of 3 rows", svm, "SVC", *blobs(3 * some, 20, some))
    n = rows(10_000)
    yield contest.fit(
        f"linear SVC {n} x 100, 10 classes", svm, "SVC", *blobs(n, 100, 10, 2), kernel="linear"
    )
    yield contest.fit("SVC iris", svm, "SVC", *datasets.load_iris(return_X_y=True))
    yield contest.fit("SVR 40 x 4", svm, "SVR", normal(40, 4), normal(40, 1, seed=1).ravel())
    cancer = datasets.load_breast_cancer(return_X_y=True)
    yield contest.fit("linear SVC, unscaled breast cancer", svm, "SVC", *cancer, kernel="linear")


def _ridges(contest: _Contests, options: Options) -> Iterator[Result]:
    for rows, d, targets, alphas in (
        (2500, 20_000, 1, 1),
        (1000, 2000, 20, 20),
        (3000, 10, 1000, 1),
    ):
        n = options.rows(rows)
        yield contest.fit(
            f"KernelRidge {n} x {d}, {targets} y, {alphas} alpha",
            kernel_ridge,
            "KernelRidge",
            normal(n, d),
            normal(n, targets, seed=1),
            kernel="rbf",
            alpha=np.geomspace(1, 100, alphas),
        )
    n = options.rows(100_000)
    X, y = normal(n, 10), normal(n, 1, seed=1).ravel()
    models = kc.KernelRidge(), linear_model.Ridge(fit_intercept=False)
    result = contest.calls(f"KernelRidge() {n} x 10", *(partial(m.fit, X, y) for m in models))
    result.peer, result.target = "Ridge", 1 / 5
    yield result


def _transformers(contest: _Contests, options: Options) -> Iterator[Result]:
    import pandas as pd

    X = normal(n := options.rows(20_000), 50, np.float32)
    params: dict[str, Any] = {"n_components": 2000, "gamma": 0.02, "random_state": 0}
    maps = kc.RandomFourierFeatures("rbf", **params), kernel_approximation.RBFSampler(**params)
    yield contest.calls(
        f"Fourier {n} x 50 to 2000, float32", *(partial(m.fit(X).transform, X) for m in maps)
    )

    pca = partial(contest.fit, kernel="rbf", random_state=0)
    X = datasets.load_digits().data[:300] / 16
    yield pca("KernelPCA, 2 of 300 digits", decomposition, "KernelPCA", X, n_components=2)
    n, count = options.rows(3000), options.rows(200)
    params = {"n_components": count, "eigen_solver": "randomized"}
    yield pca(
        f"KernelPCA, {count} of {n} x 30", decomposition, "KernelPCA", normal(n, 30), **params
    )

    n, rng = options.rows(4000), np.random.default_rng(0)
    one_hots = [
        csr_matrix(np.eye(levels)[rng.integers(levels, size=n)]) for levels in (12, 50, 200)
    ]
    X = hstack([*one_hots, csr_matrix(rng.integers(1990, 2025, (n, 1)))], format="csr")
    yield contest.calls(
        f"gram, {n} one-hot rows and a year",
        partial(kc.gram, X, gamma=0.1),
        partial(rbf_kernel, X, gamma=0.1),
    )

    frame = pd.DataFrame(normal(n := options.rows(200_000), 20)).add_prefix("x")
    frame["grade"] = pd.Categorical(rng.integers(5, size=n))
    maps = kc.Nystroem(random_state=0), kernel_approximation.Nystroem(random_state=0)
    yield contest.calls(
        f"Nystroem {n} x 21 with a category",
        *(partial(m.fit(frame[:1000]).transform, frame) for m in maps),
    )


def _rows(options: Options) -> Iterator[Result]:
    for group in (_machines, _ridges, _transformers):
        yield from group(_Contests(options), options)
    for case in cases(options.cases):
        yield from measure(case, options, _ALLOWANCE)


def run(options: Options) -> Iterator[Result]:
    results = []
    for result in _rows(options):
        results += [result] if result.target == 1 else []
        yield result
    own = geometric_mean(result.seconds for result in results)
    other = geometric_mean(result.peer_seconds or math.nan for result in results)
    worst = min(results, key=lambda result: result.speed_up or math.nan)
    missed = sum(not result.is_met for result in results)
    note = f"{missed} missed; the worst is {worst.work}, at {worst.speed_up:.2f}x"
    work = f"geometric mean of {len(results)} rows"
    yield Result(work, own, "scikit-learn", other, _MEAN_TARGET, note=note)
