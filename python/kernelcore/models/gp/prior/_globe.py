"""One longitude for each place, so that what reads the degrees agrees with `on_sphere`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...._input.samples import is_numeric, one_column
from ...._runtime.types import FLOAT64, Array, Samples
from ....kernels._base import has_part
from ....kernels._places import _OnSphere

_TURN, _POLE = 360.0, 90.0
_USUAL_WESTS = -180.0, 0.0  # Where the two usual ranges of longitudes begin.
_LEAST_GAP = 90.0  # Places that leave no gap of so many degrees surround the axis.


class Globe(NamedTuple):
    """The two columns of a place, and the longitude at which the range of one turn begins."""

    longitude: int
    latitude: int
    west: float

    @classmethod
    def all_of(cls, kernel: Any, samples: Samples) -> Iterator["Globe"]:
        """For each `on_sphere` of the kernel. A range is the usual one that holds most samples."""
        if not (is_numeric(samples) and has_part(kernel, _OnSphere)):
            return
        readers = kernel._readers(np.arange(samples.shape[1]))
        on_sphere = {tuple(own.tolist()) for part, own in readers if isinstance(part, _OnSphere)}
        for longitude, latitude in sorted(own for own in on_sphere if len(own) == 2):
            degrees = one_column(samples, longitude)
            held = [np.sum((degrees >= west) & (degrees < west + _TURN)) for west in _USUAL_WESTS]
            yield cls(longitude, latitude, _USUAL_WESTS[np.argmax(held)])

    def cut_in_gap(self, samples: Samples) -> "Globe | None":
        """With a range that ends amid the widest gap between the samples' longitudes.

        A polynomial in the longitude is then continuous among the samples and well beyond them. If
        they surround the axis, none is, and the result is None.
        """
        degrees = np.sort(self._longitudes(samples))
        gaps = np.diff(degrees, prepend=degrees[-1] - _TURN)
        widest = gaps.argmax()
        west = float(degrees[widest] - gaps[widest] / 2)
        return self._replace(west=west) if gaps[widest] >= _LEAST_GAP else None

    def _longitudes(self, samples: Samples) -> Array:
        degrees = one_column(samples, self.longitude)
        degrees -= _TURN * np.floor((degrees - self.west) / _TURN)
        degrees[np.abs(one_column(samples, self.latitude)) == _POLE] = self.west + _TURN / 2
        return degrees

    def canonical(self, samples: Samples, decimals: int | None = None) -> Samples:
        """A copy with each longitude in the range, and with that of a pole in its middle."""
        degrees = self._longitudes(samples)
        degrees = degrees if decimals is None else degrees.round(decimals)
        if isinstance(samples, np.ndarray):
            moved = samples.astype(FLOAT64)
            moved[:, self.longitude] = degrees
            return moved
        moved = samples.astype(FLOAT64).tolil()
        moved[:, [self.longitude]] = degrees[:, None]
        return type(samples)(moved)
