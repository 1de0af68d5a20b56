"""The map that makes a profile periodic."""

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import entries
from .._runtime.types import FLOAT64, Array, Samples
from ._maps import PointMap, PointSet
from ._values import Value, reciprocals


class Circle(PointMap):
    """Each feature becomes (cos - 1, sin) of its angle, which keeps a zero at zero."""

    keeps_shifts = True

    def __init__(self, period: Value) -> None:
        self.period, self.key = period, (Circle, period.name)

    def setting(self) -> bytes:
        return np.asarray(self.period.number).tobytes()

    def apply(self, points: PointSet, name: str) -> Samples:
        samples = points.numeric(name).samples
        reciprocals(self.period.number, self.period.name, samples.shape[1], FLOAT64)
        half = np.pi * _turns(entries(samples), _by_entry(self.period.number, samples))
        pairs = np.stack([-2 * np.sin(half) ** 2, np.sin(2 * half)], axis=-1).astype(points.dtype)
        shape = samples.shape[0], 2 * samples.shape[1]
        if not is_sparse(samples):
            return pairs.reshape(shape)
        columns = 2 * samples.indices.astype(np.intp)[:, None] + [0, 1]
        starts = 2 * samples.indptr.astype(np.intp)
        return type(samples)((pairs.ravel(), columns.ravel(), starts), shape)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        angles = 2 * np.pi * _turns(samples, self.period.number)
        along = np.cos(angles) * slopes[:, 1::2] - np.sin(angles) * slopes[:, ::2]
        return 2 * np.pi / self.period.number * along

    def phases(self, samples: Array) -> Array:
        """The share of a turn at which each feature stands, from 0 up to but not including 1."""
        # Just below 0, the first remainder rounds to 1.
        return _turns(samples, self.period.number) % 1 % 1

    def velocities(self, samples: Samples) -> Array:
        """The derivative of the image in the logarithm of the period.

        That of a sparse image is one column, with a row for each of its stored values.
        """
        values, period = entries(samples), _by_entry(self.period.number, samples)
        speeds = 2 * np.pi * (values - _by_entry(_held_still(samples), samples)) / period
        angles = 2 * np.pi * _turns(values, period)
        pairs = np.stack([speeds * np.sin(angles), -speeds * np.cos(angles)], axis=-1)
        return pairs.reshape((-1, 1) if is_sparse(samples) else (len(samples), -1))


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
