"""Support vector machines against LIBSVM and Intel's extension, and logistic regression."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows
from ..workloads import Split
from ..workloads.tables import diamonds, digits, late_flights

_PEERS = {"LIBSVM": "sklearn", "intelex": "sklearnex"}


def _contest(
    bench: Bench, ours: Any, data: Split, fit: tuple[float, ...], predict: tuple[float, ...] = ()
) -> Rows:
    """`fit` has a target for each peer. So has `predict`, if that is to be timed."""
    name = type(ours).__name__
    test_X, test_y = data.test_X[: len(data.y)], data.test_y[: len(data.y)]
    for i, (peer, package) in enumerate(_PEERS.items()):
        if not find_spec(package):
            continue
        theirs = getattr(import_module(f"{package}.svm"), name)(**ours.get_params())
        fits = ours.fit, theirs.fit
        row = bench.compare(f"{name} fit {data}", fits, data.X, data.y, peer=peer, target=fit[i])
        own, other = ours.predict(test_X), theirs.predict(test_X)
        if name == "SVC":
            row.note = f"{np.mean(own == other):.2%} of test labels agree"
        else:
            errors = (f"{np.mean((values - test_y) ** 2):.5f}" for values in (own, other))
            row.note = f"test errors {' and '.join(errors)}"
        yield row
        if predict:
            work = f"{name} predict {len(test_X)} {data.label}"
            predicts = ours.predict, theirs.predict
            yield bench.compare(work, predicts, test_X, peer=peer, target=predict[i])


def _on_bytes(bench: Bench, data: Split) -> Result:
    """Against the same distances between numbers that are not whole."""
    X, test_X = (np.rint(255 * pixels).astype(np.uint8) for pixels in (data.X, data.test_X))
    x, test_x = X + 0.5, test_X + 0.5

    def labels(train: Array, test: Array) -> Array:
        return kc.SVC().fit(train, data.y).predict(test)

    return bench.compare(
        f"SVC fit and predict, uint8 {data}",
        (lambda: labels(X, test_X), lambda: labels(x, test_x)),
        peer="our float64",
        target=2 if bench.byte_instructions == "VNNI" else 1,
        note=f"{np.mean(labels(X, test_X) == labels(x, test_x)):.2%} of test labels agree",
    )


def run(bench: Bench) -> Rows:
    n = bench.rows(20_000)
    flights = late_flights(n, bench.real)
    classifier = kc.SVC(C=10, gamma=1 / 8, cache_size=2000)
    yield from _contest(bench, classifier, flights, fit=(5, 2), predict=(25, 2.5))
    regressor = kc.SVR(C=10, epsilon=0.05, gamma=1 / 18, cache_size=2000)
    yield from _contest(bench, regressor, diamonds(min(n, 40_000), bench.real), fit=(5, 2))
    images = digits(min(bench.rows(4000), 4500), bench.real)
    yield from _contest(bench, kc.SVC(cache_size=2000), images, fit=(2, 2))
    yield _on_bytes(bench, images)

    model = kc.KernelLogisticRegression(C=10, gamma=1 / 8)
    row = bench.alone(f"KernelLogisticRegression {flights}", model.fit, flights.X, flights.y)
    row.note += f"; {model.n_iter_} steps"
    yield row
