"""A formula that is walked once, and then gives its matrix at one `theta` after another.

On a few dozen rows, making a kernel, its formula and its lowering takes longer than the whole
likelihood. A template calls nothing but the constructors of the nodes that change.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ._formula import (
    Callback,
    Differenced,
    Formula,
    Lengths,
    Level,
    Mapped,
    Power,
    Product,
    Profile,
    Sum,
    Value,
    White,
)
from ._lowering import images, lower, numeric_cores, scale_factors
from ._points import Points

# From the values of the parameters, one after another.
_Builder: TypeAlias = Callable[[list[float]], "core.Matrix"]


class _Unsuited(Exception):
    """A parameter is more than a number in a node, or the formula runs Python."""


class Template:
    """The slots of its matrices are the places of `theta`, the logarithms of the parameters."""

    def __init__(self, formula: Formula, points: Points, places: dict[str, slice]) -> None:
        self._places, self.slots = places, max((place.stop for place in places.values()), default=0)
        self._of_scales = np.zeros(self.slots)  # The sign of a scale's slope, and else 0.
        self.matrix = self._builder(formula, points)

    @classmethod
    def of(cls, formula: Formula, points: Points, places: dict[str, slice]) -> "Template | None":
        """For float64 points, given each parameter's place in `theta`."""
        with suppress(_Unsuited):
            return cls(formula, points, places)
        return None

    def gradient(self, values: Array, sums: Array) -> Array:
        """In `theta`, from the sums in the slots."""
        return sums * np.where(self._of_scales, self._of_scales, values)

    def _place(self, value: Value) -> slice | None:
        if (place := self._places.get(value.name)) and value.slope is not None:
            raise _Unsuited
        return place

    def _slot(self, value: Value) -> int | None:
        return place.start if (place := self._place(value)) else None

    def _builder(self, formula: Formula, X: Points) -> _Builder:
        engine, n = X.engine, X.samples.shape[0]
        if isinstance(formula, Profile):
            return self._profile(formula, X)
        if isinstance(formula, Sum | Product):
            join = engine.sum if isinstance(formula, Sum) else engine.product
            parts = [self._builder(part, X) for part in formula.parts]
            return lambda values: join([part(values) for part in parts])
        if isinstance(formula, Power):
            base = self._builder(formula.inner, X)
            return lambda values: engine.power(base(values), formula.exponent)
        if isinstance(formula, White):
            level, identity = self._builder(Level(formula.value), X), engine.identity(n)
            return lambda values: engine.product([level(values), identity])
        if isinstance(formula, Level) and (slot := self._slot(formula.value)) is not None:
            return lambda values: engine.constant(values[slot], slot, n, n, True)
        if isinstance(formula, Mapped) and formula.map.parameter not in self._places:
            return self._builder(formula.inner, images(formula.map, X, X)[0])
        if isinstance(formula, Differenced) and formula.value.name not in self._places:
            return self._builder(formula.inner, X)
        if isinstance(formula, Mapped | Differenced | Callback):
            raise _Unsuited
        matrix = lower(formula, X, X)
        return lambda values: matrix

    def _profile(self, profile: Profile, X: Points) -> _Builder:
        x, _, features = numeric_cores(X, X)
        fixed = scale_factors(profile.scales, features, X.dtype)
        place = profile.scales and self._place(profile.scales)
        divides = isinstance(profile.scales, Lengths)
        if place:
            if place.stop - place.start != len(fixed):
                raise _Unsuited
            self._of_scales[place] = -1 if divides else 1
        own = [self._slot(value) for value in profile.parameters]
        slots = core.ProfileSlots(place.start if place else None, len(fixed) > 1, own, None, None)
        given = list(zip(own, profile.parameters, strict=True))

        def build(values: list[float]) -> "core.Matrix":
            factors = [1 / s if divides else s for s in values[place]] if place else fixed
            numbers = [value.number if slot is None else values[slot] for slot, value in given]
            return X.engine.profile(x, x, profile.name, factors, numbers, profile.settings, slots)

        return build
