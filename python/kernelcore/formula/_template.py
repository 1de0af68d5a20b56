"""A formula that takes one set of parameters after another.

On a few dozen rows, making a kernel and its formula takes longer than a whole likelihood. So a
search makes the formula once, and then changes its numbers in place.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .._runtime.types import Array
from ._circle import Circle
from ._fold import Gathering
from ._tree import Differenced, Formula, Leaf, Level, Mapped, ProcessCallback, Profile, White

# A parameter's name, and the function that gives it a new value.
_Setter: TypeAlias = tuple[str, Callable[[Any], None]]


def _theta_setter(leaf: ProcessCallback) -> _Setter:
    given = leaf.function

    def follow(theta: Any) -> None:
        if leaf.function is given:  # The user's kernel stays as it is.
            leaf.function = given.clone_with_theta(np.atleast_1d(theta))
        else:
            leaf.function.theta = np.atleast_1d(theta)

    return leaf.theta, follow


class _Setters(Gathering[_Setter]):
    def leaf(self, node: Leaf) -> list[_Setter]:
        if isinstance(node, Profile):
            values = [node.scales, *node.parameters]
            return [(value.name, value.follow) for value in values if value]
        if isinstance(node, Level | White):
            return [(node.value.name, node.value.follow)]
        return [_theta_setter(node)] if isinstance(node, ProcessCallback) else []

    def mapped(self, node: Mapped, inner: list[_Setter]) -> list[_Setter]:
        if isinstance(node.map, Circle):
            inner.append((node.map.period.name, node.map.period.follow))
        return inner

    def differenced(self, node: Differenced, inner: list[_Setter]) -> list[_Setter]:
        return [*inner, (node.value.name, node.follow)]


class Template:
    def __init__(self, formula: Formula, places: Mapping[str, slice]) -> None:
        """Nothing else may hold the formula. Each free parameter has a place in one vector."""
        setters = dict(_Setters().of(formula))
        self._formula = formula
        self._setters = [(setters[name], place) for name, place in places.items()]

    def at(self, numbers: Array) -> Formula:
        """The formula under this vector of parameters. It is valid until the next call."""
        for follow, place in self._setters:
            is_single = place.stop == place.start + 1
            follow(numbers.item(place.start) if is_single else numbers[place])
        return self._formula
