"""A formula that takes one set of parameters after another.

On a few dozen rows, making a kernel and its formula takes longer than a whole likelihood. So a
search makes the formula once, and then changes its numbers in place.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from ._circle import Circle
from ._fold import Gathering
from ._tree import (
    Differenced,
    Formula,
    Leaf,
    Level,
    Lookup,
    Mapped,
    ProcessCallback,
    Profile,
    White,
)
from ._values import Value


class _Setter(NamedTuple):
    name: str
    follow: Callable[[Any], None]  # It gives the parameter a new value.
    keeps_nodes: bool = False  # Whether only a number in a leaf changes.


def _theta_setter(leaf: ProcessCallback) -> _Setter:
    given = leaf.function

    def follow(theta: Any) -> None:
        if leaf.function is given:  # The user's kernel stays as it is.
            leaf.function = given.clone_with_theta(np.atleast_1d(theta))
        else:
            leaf.function.theta = np.atleast_1d(theta)

    return _Setter(leaf.theta, follow)


class _Setters(Gathering[_Setter]):
    def leaf(self, node: Leaf) -> list[_Setter]:
        if isinstance(node, ProcessCallback):
            return [_theta_setter(node)]
        values: list[Value | None] = []
        if isinstance(node, Profile):
            values = [node.scales, *node.parameters]
        elif isinstance(node, Level | White):
            values = [node.value]
        elif isinstance(node, Lookup):
            values = [node.variances, node.loadings]
        return [_Setter(value.name, value.follow, keeps_nodes=True) for value in values if value]

    def mapped(self, node: Mapped, inner: list[_Setter]) -> list[_Setter]:
        if isinstance(node.map, Circle):
            inner.append(_Setter(node.map.period.name, node.map.period.follow))
        return inner

    def differenced(self, node: Differenced, inner: list[_Setter]) -> list[_Setter]:
        return [*inner, _Setter(node.value.name, node.follow)]


class Template:
    """If it `keeps_nodes`, an engine may also lower its formula once and for all."""

    def __init__(self, formula: Formula, places: Mapping[str, slice]) -> None:
        """Nothing else may hold the formula. Each free parameter has a place in one vector."""
        setters = {setter.name: setter for setter in _Setters().of(formula)}
        self.formula = formula
        self.keeps_nodes = all(setters[name].keeps_nodes for name in places)
        self._places = [(setters[name].follow, place) for name, place in places.items()]

    def follow(self, numbers: Array) -> None:
        """Put this vector of parameters in the formula."""
        for follow, place in self._places:
            is_single = place.stop == place.start + 1
            follow(numbers.item(place.start) if is_single else numbers[place])
