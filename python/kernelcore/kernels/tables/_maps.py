"""The maps of the kernel for tables: to its features, and to a space in which neighbours lie."""

import math

import numpy as np

from ..._input.categories import LARGEST_EXACT
from ..._input.forms import as_dense
from ..._input.kinds import DATES, NUMBERS
from ..._runtime.types import Array, Samples
from ...formula._maps import PointMap, PointSet
from ._features import Features
from ._schema import MISSING

_STEP = 1e-7  # Of a difference, over the usual distance of a column's knots from their middle.
# Of a date, over the variance of its effect. Any other wild number is no more doubtful than a hole.
MOST_DOUBT = 8.0
_MOST_AXES = 48
_NEGLIGIBLE = 1e-3  # An axis gets left out if its variance is a smaller share of the total.
# A label lies on two circles, at these multiples of its code. They scatter whole numbers evenly.
_TURNS_OF_CODE = np.array([0.7548776662466927, 0.5698402909980532])
_SPREAD_OF_HASH = 1e6
# The squared distance of two rough numbers, over the capped one, is about the reciprocal of this.
_OF_ROUGH_SQUARE = 4.0
_VARIANCE_OF_STANDING = 1 / 12


class ToNeighbours(PointMap):
    """Coordinates whose squared distance is about that which the interactions decay with."""

    key = "places of a table's rows"

    def __init__(self, features: Features, smooth: Array, rough: Array) -> None:
        """With the weights of the features."""
        self._features, self._smooth, self._rough = features, smooth, rough

    def setting(self) -> tuple[int, bytes]:
        return id(self._features), self._smooth.tobytes() + self._rough.tobytes()

    def apply(self, points: PointSet, name: str) -> Samples:
        return self.of(as_dense(points.samples))

    def of(self, samples: Array) -> Array:
        features, smooth, rough = self._features, self._smooth, self._rough
        image, last = features.image(samples), features.continuous
        pairs, roughs = np.hsplit(image, [2 * len(smooth)])
        standings = np.maximum(roughs[:, :last], -0.5)
        codes = roughs[:, last:].copy()
        codes[:, len(features.weekdays) :] /= LARGEST_EXACT
        codes[(codes > 0) & (codes < 1)] *= _SPREAD_OF_HASH
        angles = 2 * math.pi * (np.multiply.outer(codes, _TURNS_OF_CODE) % 1)
        circles = np.dstack([np.cos(angles), np.sin(angles)]).reshape(
            len(image), 4 * codes.shape[1]
        )

        of_pairs, of_circles = smooth.repeat(2), (rough[last:] / 4).repeat(4)
        weights = np.r_[of_pairs, _OF_ROUGH_SQUARE * rough[:last], of_circles]
        variances = weights / 2
        variances[len(of_pairs) :][:last] *= 2 * _VARIANCE_OF_STANDING
        variances[2 * len(features.cycles) + 1 : len(of_pairs) : 2] = 0  # Standings show the holes.
        axes = np.argsort(-variances, kind="stable")[:_MOST_AXES]
        axes = axes[variances[axes] >= _NEGLIGIBLE * variances.sum()] if len(axes) > 1 else axes
        places = np.hstack([pairs, standings, circles])[:, axes] * np.sqrt(weights[axes])
        return np.ascontiguousarray(places)


class ToFeatures(PointMap):
    """The image of the features, and then the sum of a row's doubts."""

    key = "features of a table"

    def __init__(self, features: Features, doubts: Array, neighbours: ToNeighbours) -> None:
        self._features, self._doubts, self.neighbours = features, doubts, neighbours

    def setting(self) -> tuple[int, bytes]:
        return id(self._features), self._doubts.tobytes()

    def apply(self, points: PointSet, name: str) -> Samples:
        return self._image(as_dense(points.samples)).astype(points.dtype, copy=False)

    def _image(self, samples: Array) -> Array:
        image = self._features.image(samples)
        holes, excesses = self._features.novelties_in(image)
        of_holes, of_effects = self._doubts
        kinds = self._features.schema.kinds
        most = [MOST_DOUBT if kinds[own] == DATES else 1 for own in self._features.numbers.tolist()]
        doubts = holes * of_holes + np.minimum(excesses**2, most) * of_effects
        return np.column_stack([image, doubts.sum(axis=1)])

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        """By central differences, all at once, since each feature reads one column.

        Labels and holes have no slope, and doubts are held fixed.
        """
        features, steps = self._features, np.zeros(samples.shape)
        for position, (knots, _) in zip(features.numbers, features.standings, strict=True):
            if features.schema.kinds[position] in (NUMBERS, DATES):
                steps[:, position] = _STEP * np.median(np.abs(knots - np.median(knots)))
        steps = np.maximum(steps, (steps > 0) * np.spacing(np.abs(samples)))
        steps[samples == MISSING] = 0
        above, below = samples + steps, samples - steps
        changes = features.image(above) - features.image(below)
        changes[np.abs(changes) > 1 / 2] = 0  # A jump to the next weekday or the next turn.
        columns, whole = features.columns, np.zeros(samples.shape)
        np.add.at(
            whole.T,
            np.r_[columns[: features.smooth].repeat(2), columns],
            (changes * slopes[:, :-1]).T,
        )
        return np.divide(whole, above - below, whole, where=steps > 0)
