"""The exact marginal likelihood of a Gaussian process, apart from the engine that computes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._runtime.errors import Infeasible, NotDefinite
from .._runtime.types import Array
from ..formula._template import Template
from ..formula._tree import Formula
from ._groups import Groups, count_of
from ._slots import ParameterSlots

_Matrix = TypeVar("_Matrix")


class ProcessData(NamedTuple):
    """What stays the same in a search. ``cpp/models/likelihood.h`` has the details."""

    values: Array  # A row for each target, and then one for each term of the trend.
    outputs: int  # The number of targets.
    floor_units: float  # A pivot must exceed so many rounding units, where the noise does not.
    space: Array  # An n x n matrix that each evaluation overwrites.
    trend_prior: Array | None = None  # With it, the likelihood is restricted.
    noise_groups: Groups | None = None

    @property
    def freedom(self) -> int:
        """How many of a target's values the likelihood covers."""
        return int(self.values.shape[1]) - (
            0 if self.trend_prior is None else len(self.trend_prior)
        )


class Derivatives(NamedTuple):
    """Each last axis has the free parameters, and then the logarithm of each group's noise."""

    value: float
    slopes: Array
    # By target and sample, if any target is scored. For one target, half the inner products of the
    # columns are its average information.
    scores: Array | None


class ExactLikelihood(ABC, Generic[_Matrix]):
    """The log likelihood under the covariance ``K + diag(noise)``. It may raise `Infeasible`."""

    def __init__(self, formula: Formula, places: Mapping[str, slice], data: ProcessData) -> None:
        """The first two arguments are as for a `Template`."""
        self._template, self._names, self._data = Template(formula, places), places.keys(), data

    @abstractmethod
    def _matrix(self, with_slots: bool) -> tuple[_Matrix, ParameterSlots]:
        """That of the template's formula as it stands."""

    @abstractmethod
    def _log_determinant(
        self, matrix: _Matrix, noise: Array, misfits: Array, slopes: Array, scores: Array
    ) -> float | None:
        """It also fills the last three arrays, all as ``cpp/models/likelihood.h`` says."""

    def value(self, numbers: Array, noise: Array) -> tuple[float, Array]:
        """The value at these parameters, and each target's sum of squared standardised errors."""
        self._template.follow(numbers)
        matrix, _ = self._matrix(with_slots=False)
        return self._evaluate(matrix, noise, slopes=np.empty(0), scores=np.empty((0, len(noise))))

    def derivatives(self, numbers: Array, noise: Array, scored_targets: int = 0) -> Derivatives:
        self._template.follow(numbers)
        matrix, slots = self._matrix(with_slots=True)
        slopes = np.empty(slots.count + count_of(self._data.noise_groups))
        scores = np.empty((scored_targets * len(slopes), len(noise)))
        value, _ = self._evaluate(matrix, noise, slopes, scores)

        def in_parameters(sums: Array) -> Array:
            return np.concatenate([*slots.read(sums).values(), sums[..., slots.count :]], axis=-1)

        if not scored_targets:
            return Derivatives(value, in_parameters(slopes), None)
        by_sample = scores.reshape(scored_targets, len(slopes), -1).transpose(0, 2, 1)
        return Derivatives(value, in_parameters(slopes), in_parameters(by_sample))

    def _evaluate(
        self, matrix: _Matrix, noise: Array, slopes: Array, scores: Array
    ) -> tuple[float, Array]:
        outputs = self._data.outputs
        misfits = np.empty(outputs)
        log_determinant = self._log_determinant(matrix, noise, misfits, slopes, scores)
        if log_determinant is None:
            raise NotDefinite("The covariance matrix is not positive definite.")
        volume = outputs * log_determinant + outputs * self._data.freedom * math.log(2 * math.pi)
        value = -0.5 * (sum(misfits.tolist()) + volume)
        if not math.isfinite(value):
            raise Infeasible("The likelihood overflows float64. Scale the target.")
        return value, misfits
