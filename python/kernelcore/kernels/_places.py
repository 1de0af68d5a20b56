"""Kernels on places: two columns that are turned by an angle, or that lie on a sphere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._input.forms import as_dense
from .._input.names import Names
from .._input.origins import spaced_rows, typical_row
from .._input.validation import as_number
from .._runtime.types import Array, Samples
from ..formula._fold import leaves
from ..formula._maps import PointMap, PointSet
from ..formula._traits import traits_of
from ..formula._tree import Differenced, Formula, Mapped, Profile
from ..formula._values import Value
from ._algebra import Wrapper
from ._base import Kernel
from ._parameters import IDENTITY, Parameter

_ORIGIN = 0.0, 0.0


def _two_columns(samples: Samples, name: str, method: str) -> Array:
    if samples.shape[1] != 2:
        raise ValueError(
            f"{method} needs 2 columns, and {name} has {samples.shape[1]}. "
            f"Choose them as in kernel.{method}().on([0, 1])."
        )
    return np.asarray(as_dense(samples), float)


@dataclass(frozen=True)
class _OfPlaces(PointMap):
    """Under a stationary kernel the images are taken about the middle of the places.

    So the digits that tell close places apart survive the rounding of the images.
    """

    method: ClassVar[str]
    name: str  # Of the kernel's argument that sets it.
    number: float
    is_free: bool  # Whether the origin may move.
    origin: tuple[float, float] | None = None

    @property
    def key(self) -> tuple[str, str]:  # type: ignore[override]
        return self.method, self.name

    def setting(self) -> object:
        return self.number, self.origin

    def anchored(self, points: PointSet, name: str) -> PointMap:
        if not self.is_free:
            return self
        some = _two_columns(spaced_rows(points.numeric(name).samples), name, self.method)
        return replace(self, origin=tuple(typical_row(some)))


class _Turn(_OfPlaces):
    method = "rotated"
    keeps_shifts = True

    def apply(self, points: PointSet, name: str) -> Samples:
        places = _two_columns(points.numeric(name).samples, name, self.method)
        x, y = (places - (self.origin or _ORIGIN)).T
        cos, sin = math.cos(self.number), math.sin(self.number)
        return _finite(np.column_stack([cos * x + sin * y, cos * y - sin * x]), points, name)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        (along, across), cos, sin = slopes.T, math.cos(self.number), math.sin(self.number)
        return np.column_stack([cos * along - sin * across, sin * along + cos * across])


def _unit_vectors(degrees: Array) -> Array:
    longitude, latitude = np.radians(np.fmod(degrees, 360)).T
    flat = np.cos(latitude)
    return np.column_stack([flat * np.cos(longitude), flat * np.sin(longitude), np.sin(latitude)])


def unit_vectors(degrees: Array, name: str, method: str) -> Array:
    """Of longitudes and latitudes, which an error says that this `method` needs."""
    if (beyond := np.abs(degrees[:, 1]) > 90).any():
        raise ValueError(
            f"{name} has a latitude of {degrees[beyond.argmax(), 1]:g} at row "
            f"{beyond.argmax()}. {method} takes longitude and then latitude, in degrees."
        )
    return _unit_vectors(degrees)


class _ToSphere(_OfPlaces):
    method = "on_sphere"

    def apply(self, points: PointSet, name: str) -> Samples:
        degrees = _two_columns(points.numeric(name).samples, name, self.method)
        vectors = unit_vectors(degrees, name, self.method)
        if self.origin:
            vectors -= _unit_vectors(np.array([self.origin]))
        return _finite(self.number * vectors, points, name)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        (longitude, latitude), (x, y, z) = np.radians(np.fmod(samples, 360)).T, slopes.T
        cos, sin = np.cos(longitude), np.sin(longitude)
        east = np.cos(latitude) * (cos * y - sin * x)
        north = np.cos(latitude) * z - np.sin(latitude) * (cos * x + sin * y)
        return math.radians(self.number) * np.column_stack([east, north])


def _finite(image: Array, points: PointSet, name: str) -> Array:
    image = image.astype(points.dtype, copy=False)
    if not np.isfinite(image).all():
        raise ValueError(f"The places in {name} overflow {points.dtype}. Scale them down.")
    return image


class _OnPlaces(Wrapper):
    """Its kernel sees axes that are not columns, and so have no names."""

    def _bound(self, names: Names) -> Kernel:
        return super()._bound(None)

    def _bindings(self) -> set[Names]:
        return set()

    def _readers(self, positions: Array) -> Iterator[tuple[Kernel, Array]]:
        yield self, positions

    def _length_scales(self) -> list[float | Array]:
        """Those that hold in every direction."""
        values = (value for name, value in self.get_params().items() if name.endswith("_scale"))
        return [float(np.squeeze(value)) for value in values if np.size(value) == 1]


@dataclass(eq=False, repr=False)
class _Rotated(_OnPlaces, made_by="rotated"):
    angle: float
    _parameters: ClassVar = {"angle": Parameter(transform=IDENTITY)}

    def _check(self) -> float:
        super()._check()
        return as_number(self.angle, "angle")

    def _formula(self, prefix: str = "") -> Formula:
        angle = Value(prefix + "angle", self._check())
        inner = self.kernel._formula(f"{prefix}kernel__")
        is_stationary = traits_of(inner).is_stationary

        def at(radians: float) -> Formula:
            return Mapped(_Turn(angle.name, radians, is_stationary), inner)

        return Differenced(at(angle.number), angle, at, is_relative=False)


@dataclass(eq=False, repr=False)
class _OnSphere(_OnPlaces, made_by="on_sphere"):
    radius: float

    def _check(self) -> float:
        super()._check()
        return as_number(self.radius, "radius", 0, strict=True)

    def _formula(self, prefix: str = "") -> Formula:
        radius, inner = self._check(), self.kernel._formula(f"{prefix}kernel__")
        for leaf in leaves(inner):
            if isinstance(leaf, Profile) and leaf.scales and np.size(leaf.scales.number) == 2:
                raise ValueError(
                    f"{leaf.scales.name} has 2 entries, and under on_sphere a kernel sees places "
                    "in 3 dimensions. Give it one length scale, in the unit of the radius."
                )
        return Mapped(_ToSphere(prefix + "radius", radius, traits_of(inner).is_stationary), inner)
