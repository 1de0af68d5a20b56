"""The plain call on raw tables, against gradient boosting with its defaults."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss

import kernelcore as kc

from .._harness import Bench, Result, Rows, verdict
from ..workloads import Split
from ..workloads.frames import each_table, flats, public

_PEER = "boosting"
_ROWS, _ALL_DIAMONDS = 8000, 53_940
_MOST_MEAN_RATIO, _MOST_RATIO, _MOST_SLOWDOWN = 0.96, 1.1, 20
_COVERAGE, _LEAST_OF_QUARTER = (0.92, 0.98), 0.88
_MOST_EXCESS_GROWTH, _MOST_BYTES = 1.5, 2e9
_MOST_CATEGORIES = 254  # Boosting takes no more, so rarer labels count as missing there.


def _for_boosting(data: Split) -> tuple[Any, Any]:
    """Both frames, with their text as the categories of the training rows."""
    import pandas as pd

    frames: tuple[Any, Any] = data.X.copy(), data.test_X.copy()
    for name, column in frames[0].select_dtypes(exclude=["number", "bool"]).items():
        known = column.value_counts().index[:_MOST_CATEGORIES]
        for frame in frames:
            frame[name] = pd.Categorical(frame[name].where(frame[name].isin(known)), known)
    return frames


def _error(model: Any, X: Any, y: Any) -> float:
    if hasattr(model, "classes_"):
        return float(log_loss(y, model.predict_proba(X), labels=model.classes_))
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def _coverage(model: kc.GaussianProcess, data: Split) -> str:
    low, high = model.predict_interval(data.test_X).T
    is_inside = ((low <= data.test_y) & (data.test_y <= high))[
        np.argsort(model.predict(data.test_X))
    ]
    share, least = is_inside.mean(), min(part.mean() for part in np.array_split(is_inside, 4))
    is_met = _COVERAGE[0] <= share <= _COVERAGE[1] and least >= _LEAST_OF_QUARTER
    return (
        f"{model.likelihood_} covers {share:.3f}, and {least:.3f} of a quarter: {verdict(is_met)}"
    )


def _of_table(bench: Bench, data: Split, has_classes: bool, ratios: list[float]) -> Rows:
    """It adds the plain call's error over boosting's to the ratios."""
    X, test_X = _for_boosting(data)
    kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    peer = kind(random_state=0)
    (peer_seconds,) = bench.race(partial(peer.fit, X, data.y))

    def fitted(work: str, model: Any) -> tuple[Result, float]:
        seconds = bench.once(model.fit, data.X, data.y).seconds
        ratio = _error(model, data.test_X, data.test_y) / _error(peer, test_X, data.test_y)
        note = f"{ratio:.3f} of its error: {verdict(ratio <= _MOST_RATIO)}"
        return Result(work, seconds, _PEER, peer_seconds, 1 / _MOST_SLOWDOWN, note=note), ratio

    model: Any = kc.GaussianProcess()
    if has_classes:
        model = kc.GaussianProcessClassifier("auto", neighbors="auto")
    result, ratio = fitted(f"{data.label}, {data.X.shape[0]} x {data.X.shape[1]}", model)
    ratios.append(ratio)
    yield result

    ours = model.predict_proba if has_classes else partial(model.predict, return_std=True)
    theirs = peer.predict_proba if has_classes else peer.predict
    seconds, of_peer = bench.race(partial(ours, data.test_X[:1]), partial(theirs, test_X[:1]))
    yield Result(f"{data.label}, one row", seconds, _PEER, of_peer, 1)

    if not has_classes:
        model = kc.GaussianProcess(likelihood="auto")
        result, _ = fitted(f'{data.label}, likelihood="auto"', model)
        result.note += f"; {_coverage(model, data)}"
        yield result


def _growth(bench: Bench) -> Result:
    few, many = bench.rows(_ROWS), bench.rows(_ALL_DIAMONDS)
    frame, y = public("diamonds") if bench.real else flats(many)
    order = np.random.default_rng(0).permutation(len(y))
    small, large = (
        bench.once(kc.GaussianProcess().fit, frame.iloc[order[:rows]], y[order[:rows]])
        for rows in (few, many)
    )
    excess = large.seconds / small.seconds * few / many
    is_met = excess <= _MOST_EXCESS_GROWTH and large.memory <= _MOST_BYTES
    note = f"{excess:.2f} times linear growth, {large.memory_note}: {verdict(is_met)}"
    return Result(f"a table of {many} rows", large.seconds, note=note)


def run(bench: Bench) -> Rows:
    ratios: list[float] = []
    seconds = peer_seconds = 0.0
    for data, has_classes in each_table(bench.rows(_ROWS), bench.real):
        rows = [*_of_table(bench, data, has_classes, ratios)]
        yield from rows
        seconds, peer_seconds = (
            seconds + rows[0].seconds,
            peer_seconds + (rows[0].peer_seconds or 0),
        )
    mean = float(np.exp(np.log(ratios).mean()))
    note = f"{mean:.3f} of its error in the geometric mean: {verdict(mean <= _MOST_MEAN_RATIO)}"
    yield Result(f"all {len(ratios)} tables", seconds, _PEER, peer_seconds, note=note)
    yield _growth(bench)
