"""The periodic kernel."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import entries
from .._runtime.types import FLOAT64, Array, Samples
from ._formula import Formula, Lengths, Mapped, Profile, Value
from ._parameters import Parameter, Role
from ._points import PointMap, Points
from ._scales import as_scales, reciprocals
from ._stationary import Stationary


class Circle(PointMap):
    """Each feature becomes (cos - 1, sin) of its angle, which keeps a zero at zero."""

    parameter: str
    keeps_shifts = True

    def __init__(self, period: Value) -> None:
        self.parameter, self.period = period.name, period.number
        self.key, self.setting = (Circle, period.name), np.asarray(period.number).tobytes()

    def apply(self, points: Points, name: str) -> Samples:
        samples = points.numeric(name).samples
        reciprocals(self.period, self.parameter, samples.shape[1], FLOAT64)
        half = np.pi * _turns(entries(samples), _by_entry(self.period, samples))
        pairs = np.stack([-2 * np.sin(half) ** 2, np.sin(2 * half)], axis=-1).astype(points.dtype)
        shape = samples.shape[0], 2 * samples.shape[1]
        if not is_sparse(samples):
            return pairs.reshape(shape)
        columns = 2 * samples.indices.astype(np.intp)[:, None] + [0, 1]
        starts = 2 * samples.indptr.astype(np.intp)
        return type(samples)((pairs.ravel(), columns.ravel(), starts), shape)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        angles = 2 * np.pi * _turns(samples, self.period)
        along = np.cos(angles) * slopes[:, 1::2] - np.sin(angles) * slopes[:, ::2]
        return 2 * np.pi / self.period * along

    def phases(self, samples: Array) -> Array:
        """The share of a turn at which each feature stands, from 0 up to but not including 1."""
        # Just below 0, the first remainder rounds to 1.
        return _turns(samples, self.period) % 1 % 1

    def velocities(self, samples: Samples) -> Array:
        values, period = entries(samples), _by_entry(self.period, samples)
        speeds = 2 * np.pi * (values - _by_entry(_held_still(samples), samples)) / period
        angles = 2 * np.pi * _turns(values, period)
        pairs = np.stack([speeds * np.sin(angles), -speeds * np.cos(angles)], axis=-1)
        return pairs.reshape((-1, 1) if is_sparse(samples) else (len(samples), -1))

    def from_velocities(self, sums: Array) -> Array:
        return sums.reshape(*sums.shape[:-1], np.size(self.period), -1).sum(axis=-1) / self.period


def _by_entry(by_feature: float | Array, samples: Samples) -> float | Array:
    """So that it broadcasts against the stored numbers of the samples."""
    if isinstance(by_feature, np.ndarray) and is_sparse(samples):
        return by_feature[samples.indices]
    return by_feature


def _held_still(samples: Samples) -> Array:
    """A value of each feature. Turning all points together changes no distance, so any will do.

    The first sample's keeps the digits of samples far from the origin. A sparse column that holds
    a zero must keep that still.
    """
    if not is_sparse(samples):
        return samples[0]
    full = np.bincount(samples.indices, minlength=samples.shape[1]) == samples.shape[0]
    return samples[:1].toarray()[0] * full


def _turns(values: Array, period: float | Array) -> Array:
    return np.fmod(values, period, dtype=float) / period  # The remainder is exact.


@dataclass(eq=False, repr=False)
class Periodic(Stationary):
    """The periodic kernel, ``exp(-2 Σ sin²(π (x_k - y_k) / period) / length_scale²)``.

    It models functions that repeat exactly. It places each feature on a circle and applies the RBF
    kernel there, so it is positive semi-definite for any number of features.

    Args:
        length_scale: How smooth the function is within one period. It is measured on the unit
            circle, and not in the unit of the feature. It is a positive number, or one for each
            feature.
        period: The distance after which the function repeats, in the unit of the feature. It is a
            positive number, or one for each feature.
    """

    period: Any = 1.0
    _parameters: ClassVar = {**Stationary._parameters, "period": Parameter(Role.PERIOD)}

    def _check(self) -> float | Array:
        as_scales(self.period, "period")
        return super()._check()

    def _formula(self, prefix: str = "") -> Formula:
        lengths = Lengths(prefix + "length_scale", self._check(), span=2)
        period = Value(prefix + "period", as_scales(self.period, "period"))
        return Mapped(Circle(period), Profile("gaussian", lengths))
