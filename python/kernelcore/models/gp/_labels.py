"""Fair shares for scarce labels, wherever a few rows stand for all."""

import numpy as np

from ..._runtime.types import FLOAT64, Array, Samples
from ...engines.cpu._labels import labels_of
from ...engines.cpu._points import as_points
from ...matrices._sources import KernelSource, Source


def in_turns(source: Source, samples: Samples, rows: Array) -> Array:
    """The same rows, with the labels of any `Coregional` taking turns for as long as they last."""
    if not isinstance(source, KernelSource):
        return rows
    labels = labels_of(source.formula, as_points(samples, FLOAT64))
    if labels is None:
        return rows
    by_label = np.argsort(labels[rows], kind="stable")
    ordered, turns = labels[rows][by_label], np.empty(len(rows), np.intp)
    turns[by_label] = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    return rows[np.argsort(turns, kind="stable")]
