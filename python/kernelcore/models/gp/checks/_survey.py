"""What a fitted process says of the places and the values that a variogram was made from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._input.forms import as_dense
from ...._input.names import Names
from ...._input.samples import is_numeric
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines._protocol import all_entries
from ....matrices._sources import Source
from ....stats.variogram._variogram import ModelOfSurvey, Survey
from .._training import Training
from ..likelihoods._distribution import Distribution
from ..likelihoods._lognormal import LogNormal

_LOGARITHM_DIGITS = 9  # Logarithms from two libraries agree in so many.
_UNMATCHED = (
    "The variogram's places and values are not among the model's training rows, so the model's "
    "other columns are unknown there. Make the variogram from rows of the fit."
)


class Match(NamedTuple):
    """A survey's rows, as the model knows them."""

    samples: Array
    columns: Array  # Those of the places.
    rows: Array | None  # Among the training rows.
    target: int = 0
    has_logarithms: bool = False  # Whether the values are those of a lognormal target.


def _columns(survey: Survey, table: Array, names: Names) -> Array:
    if survey.names and names and set(survey.names) <= set(names):
        return np.array([names.index(name) for name in survey.names])
    if survey.places.shape[1] == table.shape[1]:
        return np.arange(table.shape[1])
    found: list[int] = []
    for axis in survey.places.T:
        others = (own for own in range(table.shape[1]) if own not in found)
        if (
            place := next((own for own in others if np.isin(axis, table[:, own]).all()), None)
        ) is None:
            raise ValueError(_UNMATCHED)
        found.append(place)
    return np.array(found)


def _rows_among(known: Array, sought: Array) -> Array | None:
    if np.array_equal(known, sought):
        return np.arange(len(known))
    both = np.vstack([known, sought])
    firsts, places = np.unique(both, return_index=True, return_inverse=True, axis=0)[1:]
    rows = firsts[places.ravel()[len(known) :]]
    return rows if (rows < len(known)).all() else None


def matched(survey: Survey, samples: Samples, names: Names, training: Training) -> Match:
    if not is_numeric(samples):
        raise ValueError("A variogram needs a model whose samples are a table of numbers.")
    table = as_dense(samples).astype(FLOAT64)
    columns, targets = _columns(survey, table, names), training.y.reshape(len(table), -1).T
    for target, y in enumerate(targets):
        forms = [(y, survey.values)]
        if training.likelihood.kind is LogNormal:
            forms.append(
                (np.log(y).round(_LOGARITHM_DIGITS), survey.values.round(_LOGARITHM_DIGITS))
            )
        for has_logarithms, (known, sought) in enumerate(forms):
            rows = _rows_among(np.c_[table[:, columns], known], np.c_[survey.places, sought])
            if rows is not None:
                return Match(table[rows], columns, rows, target, bool(has_logarithms))
    if len(columns) < table.shape[1] or len(targets) > 1:
        raise ValueError(_UNMATCHED)
    return Match(survey.places[:, np.argsort(columns)], columns, rows=None)


@dataclass
class PriorOfSurvey:
    """The prior of f at a survey's rows, and the distribution of a typical observation."""

    match: Match
    source: Source
    scale: float
    means: Array
    distribution: Distribution

    def _semivariances(self, row: int, places: Array) -> Array:
        samples = np.repeat(self.match.samples[[row]], 1 + len(places), axis=0)
        samples[1:, self.match.columns] = places
        covariance = self.scale**2 * all_entries(self.source.matrix(samples, FLOAT64), "")
        means = np.full(len(samples), self.means[row])
        scatter = self.distribution.scatter(means, covariance.diagonal())
        covariance = self.distribution.covariance_of_means(means, covariance)
        variances = covariance.diagonal() + scatter
        return (variances[0] + variances[1:]) / 2 - covariance[0, 1:]

    def model(self, values: Array) -> ModelOfSurvey:
        if not np.ptp(self.means):
            return ModelOfSurvey(None, self._semivariances)
        variances = self.scale**2 * self.source.matrix(self.match.samples, FLOAT64).diagonal()
        return ModelOfSurvey(
            values - self.distribution.mean(self.means, variances), self._semivariances
        )
