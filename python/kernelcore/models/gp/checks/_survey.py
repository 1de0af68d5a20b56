"""Which of a model's training rows a variogram was made from."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from ...._input.forms import as_dense
from ...._input.groups import as_group_numbers, rows_by_group
from ...._input.names import Names
from ...._input.samples import is_numeric
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines.cpu._labels import labels_of
from ....engines.cpu._points import as_points
from ....matrices._sources import Source
from ....stats.variogram._variogram import Survey
from .._training import Training
from ..likelihoods._links import IDENTITY
from ..likelihoods._lognormal import LogNormal

_SAME_VALUE = 1e-6  # Of the largest. Logarithms in float32 agree so far.
_MOST_PAIRINGS = 24  # Of unnamed columns.


class Match(NamedTuple):
    """A survey's rows, as the model knows them."""

    samples: Array
    columns: Array  # Those of the places.
    rows: Array | None  # Among the training rows, unless the survey has other ones.
    target: int = 0
    has_logarithms: bool = False  # Whether the values are those of a lognormal target.


def _named_columns(survey: Survey, names: Names) -> Array | None:
    if survey.names and names and set(survey.names) <= set(names):
        return np.array([names.index(name) for name in survey.names])
    return None


def _pairings(survey: Survey, table: Array) -> Iterator[Array]:
    """The choices of columns that hold all of the places' coordinates."""
    holders = [
        [place for place, column in enumerate(table.T) if np.isin(axis, column).all()]
        for axis in survey.places.T
    ]
    if all(place in own for place, own in enumerate(holders)):
        yield np.arange(len(holders))
    tried = islice(product(*holders), _MOST_PAIRINGS)
    yield from (np.array(own) for own in tried if len(set(own)) == len(own))


def _rows_among(places: Array, values: Array, survey: Survey) -> Array | None:
    """For each of the survey's rows, one with its place and its value."""
    if np.array_equal(places, survey.places) and np.array_equal(values, survey.values):
        return np.arange(len(values))
    all_values = np.r_[values, survey.values]
    largest = np.abs(all_values).max() + np.finfo(float).tiny
    # Each site is a whole number, to which its value adds less than a quarter.
    keys = as_group_numbers(np.vstack([places, survey.places]), len(all_values))
    known, sought = np.split(keys + all_values / largest / 4, [len(values)])
    order = np.argsort(known)
    rows = order[np.searchsorted((known[order][1:] + known[order][:-1]) / 2, sought)]
    return rows if np.abs(known[rows] - sought).max() <= _SAME_VALUE / 4 else None


def matched(
    survey: Survey, source: Source, samples: Samples, names: Names, training: Training
) -> Match:
    """Two variables may share a place and a value, so each label's rows are tried by themselves."""
    if not is_numeric(samples):
        raise ValueError("A variogram needs a model whose samples are a table of numbers.")
    table, kind = as_dense(samples).astype(FLOAT64), training.likelihood.kind
    labels, used = labels_of(source.formula, as_points(table, FLOAT64)), training.weights > 0
    of_labels = [] if labels is None else rows_by_group(labels)
    parts = [own for own in (*of_labels, np.arange(len(table))) if own.size]
    targets, named = training.y.reshape(len(table), -1).T, _named_columns(survey, names)
    forms = [(target, False, y) for target, y in enumerate(targets)]
    if kind is LogNormal:
        forms += [(target, True, np.log(np.where(used, y, 1))) for target, _, y in forms]
    for columns in _pairings(survey, table) if named is None else [named]:
        for part, (target, has_logarithms, y) in product(parts, forms):
            if (rows := _rows_among(table[np.ix_(part, columns)], y[part], survey)) is not None:
                return Match(table[part[rows]], columns, part[rows], target, has_logarithms)

    # A survey of other rows will do if nothing about it is in doubt.
    if survey.places.shape[1] != table.shape[1] or len(targets) > 1 or kind.link is not IDENTITY:
        raise ValueError(
            "The variogram's places and values are not among the model's training rows. Make it "
            "from rows of the fit, with their y or under a lognormal likelihood with np.log(y)."
        )
    columns = np.arange(table.shape[1]) if named is None else named
    return Match(survey.places[:, np.argsort(columns)], columns, rows=None)
