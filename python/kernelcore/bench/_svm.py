"""Support vector machines against LIBSVM and Intel's extension, and logistic regression."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._runtime.types import Array
from ..models.machine._logistic import KernelLogisticRegression
from ..models.svm._svc import SVC
from ..models.svm._svr import SVR
from ._data import digits, table
from ._measure import Options, Result, race, timed_with_memory

_PEERS = {"LIBSVM": "sklearn", "intelex": "sklearnex"}


def _contest(
    options: Options,
    ours: Any,
    data: tuple[str, Array, Array],
    n: int,
    targets: list[tuple[float, ...]],
) -> Iterator[Result]:
    """`targets` has one for each peer: for fitting, and then for predicting if that is timed."""
    (label, X, y), name = data, type(ours).__name__
    train, test = (X[:n], y[:n]), X[n : 2 * n]
    for i, (peer, package) in enumerate(_PEERS.items()):
        if not find_spec(package):
            continue
        theirs = getattr(import_module(f"{package}.svm"), name)(**ours.get_params())
        fits = race(options.rounds, *(partial(model.fit, *train) for model in (ours, theirs)))
        a, b = ours.predict(test), theirs.predict(test)
        if name == "SVC":
            note = f"{np.mean(a == b):.2%} of test labels agree"
        else:
            note = "test errors " + " and ".join(
                f"{np.mean((p - y[n : 2 * n]) ** 2):.5f}" for p in (a, b)
            )
        yield Result(f"{name} fit {n} {label}", fits[0], peer, fits[1], targets[0][i], note=note)
        for goals in targets[1:]:
            times = race(
                options.rounds, *(partial(model.predict, test) for model in (ours, theirs))
            )
            yield Result(f"{name} predict {len(test)} {label}", times[0], peer, times[1], goals[i])


def run(options: Options) -> Iterator[Result]:
    n, (label, X, delay) = options.rows(20_000), table("flights", options.real)
    classifier = SVC(C=10, gamma=1 / 8, cache_size=2000)
    yield from _contest(options, classifier, (label, X, delay > 0), n, [(5, 2), (25, 2.5)])
    regressor = SVR(C=10, epsilon=0.05, gamma=1 / 18, cache_size=2000)
    yield from _contest(
        options, regressor, table("diamonds", options.real), min(n, 40_000), [(5, 2)]
    )
    rows = min(options.rows(4000), 4500)
    yield from _contest(options, SVC(cache_size=2000), digits(options.real), rows, [(2, 2)])

    model = KernelLogisticRegression(10, gamma=1 / 8)
    seconds, _, memory = timed_with_memory(lambda: model.fit(X[:n], delay[:n] > 0))
    note = f"adds {memory / 1e9:.2f} GB; {model.n_iter_} steps"
    yield Result(f"KernelLogisticRegression {n} {label}", seconds, note=note)
