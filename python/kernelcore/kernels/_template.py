"""A formula that is walked once, and then gives its matrix for one set of parameters after another.

On a few dozen rows, making a kernel, its formula and its lowering takes longer than the whole
likelihood. A template calls nothing but the constructors of the nodes that change.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ._formula import (
    Differenced,
    Formula,
    Lengths,
    Level,
    Mapped,
    Power,
    ProcessCallback,
    Product,
    Profile,
    Sum,
    Value,
    White,
)
from ._lowering import Lowering, images, lower, numeric_cores, scale_factors
from ._points import Points

# From the values of the parameters, one after another.
_Builder: TypeAlias = Callable[[list[float]], "core.Matrix"]


class _Unsuited(Exception):
    """A parameter is more than a number in a node."""


class Template:
    """The slots of its matrices are the places of the parameters in one vector of values."""

    def __init__(self, formula: Formula, points: Points, places: dict[str, slice]) -> None:
        self._places, self.slots = places, max((place.stop for place in places.values()), default=0)
        self._signs = np.zeros(self.slots)  # Of a scale's logarithm in its factor's, and else 0.
        self.matrix = self._builder(formula, points)

    @classmethod
    def of(cls, formula: Formula, points: Points, places: dict[str, slice]) -> "Template | None":
        """For float64 points, given each parameter's place among the values."""
        with suppress(_Unsuited):
            return cls(formula, points, places)
        return None

    def factors(self, values: Array) -> Array:
        """What multiplies the sum in each slot to give the derivative in its value."""
        return np.where(self._signs, self._signs / values, 1)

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
        if isinstance(formula, ProcessCallback) and formula.theta in self._places:
            return self._in_python(formula, X)
        if isinstance(formula, Mapped | Differenced):
            raise _Unsuited
        matrix = lower(formula, X, X)
        return lambda values: matrix

    def _in_python(self, formula: ProcessCallback, X: Points) -> _Builder:
        from sklearn.base import clone

        own, place = replace(formula, function=clone(formula.function)), self._places[formula.theta]

        def build(values: list[float]) -> "core.Matrix":
            own.function.theta = np.array(values[place])
            return Lowering([own.theta], place.start).lower(own, X, X)

        return build

    def _profile(self, profile: Profile, X: Points) -> _Builder:
        x, _, features = numeric_cores(X, X)
        fixed = scale_factors(profile.scales, features, X.dtype)
        place = profile.scales and self._place(profile.scales)
        divides = isinstance(profile.scales, Lengths)
        if place:
            if place.stop - place.start != len(fixed):
                raise _Unsuited
            self._signs[place] = -1 if divides else 1
        own = [self._slot(value) for value in profile.parameters]
        slots = core.ProfileSlots(place.start if place else None, len(fixed) > 1, own, None, None)
        given = list(zip(own, profile.parameters, strict=True))

        def build(values: list[float]) -> "core.Matrix":
            factors = [1 / s if divides else s for s in values[place]] if place else fixed
            numbers = [value.number if slot is None else values[slot] for slot, value in given]
            return X.engine.profile(x, x, profile.name, factors, numbers, profile.settings, slots)

        return build
