"""The amplitudes at which a formula has the variance of some targets."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engines.cpu._lowering import evaluate_diagonal
from ...engines.cpu._points import Points
from ...engines.cpu._sides import FoldOnPoints, Sides
from ...formula._traits import traits_of
from ...formula._tree import (
    Differenced,
    Formula,
    Leaf,
    Level,
    Lookup,
    Power,
    Product,
    Profile,
    Sum,
    White,
)


@dataclass
class Amplitudes:
    """The values of some amplitudes, white noise among them.

    Attributes:
        powers: The power of the variance to which each value is proportional.
        scale_wholly: Whether they leave no term of the formula out.
    """

    values: dict[str, float]
    powers: dict[str, float]
    scale_wholly: bool


class _Rule(NamedTuple):
    """An amplitude is ``variance**power / divisor * excess**power_of_excess``.

    The variance is what its node has to explain. The excess is the targets' mean square over their
    variance, which a mean of zero has to cover too.
    """

    power: float
    power_of_excess: float
    divisor: float = 1

    def under(self, divisor: float = 1, power: float = 1, keeps_excess: bool = True) -> "_Rule":
        """The rule of an outer node, which hands on ``(variance / divisor) ** power``."""
        of_excess = power * self.power_of_excess if keeps_excess else 0
        return _Rule(power * self.power, of_excess, self.divisor * divisor ** (power * self.power))


class _Rules(NamedTuple):
    by_name: dict[str, _Rule]
    scale_wholly: bool


class _Division(FoldOnPoints[_Rules]):
    def __init__(self, points: Points, names: Collection[str]) -> None:
        super().__init__(Sides(points, points))
        self._names = names

    def leaf(self, node: Leaf) -> _Rules:
        if isinstance(node, Lookup) and node.variances.name in self._names:
            return _Rules(
                {node.variances.name: _Rule(power=1, power_of_excess=1)}, scale_wholly=True
            )
        if (
            isinstance(node, Level | White)
            and node.value.name in self._names
            and not node.value.law
        ):
            rule = _Rule(power=1, power_of_excess=1 if isinstance(node, Level) else 0)
            return _Rules({node.value.name: rule}, scale_wholly=True)
        return _Rules({}, scale_wholly=False)

    def sum(self, node: Sum, parts: list[_Rules]) -> _Rules:
        """The terms that vary have equal shares. A constant term takes the targets' mean."""
        terms = list(zip(node.parts, parts, strict=True))
        count = sum(not isinstance(term, Level | White) for term in node.parts)
        has_constant = any(isinstance(term, Level) and part.by_name for term, part in terms)
        rules = {}
        for term, part in terms:
            varies = not isinstance(term, Level | White)
            for name, rule in part.by_name.items():
                rules[name] = rule.under(count, keeps_excess=not has_constant) if varies else rule
        return _Rules(rules, all(part.scale_wholly for part in parts))

    def product(self, node: Product, parts: list[_Rules]) -> _Rules:
        """One factor takes it all, and the others that can are scaled to 1."""
        factors = list(zip(node.parts, parts, strict=True))
        scalable = [(factor, part) for factor, part in factors if part.by_name]
        if not scalable:
            return _Rules({}, scale_wholly=False)
        _, carrier = max(scalable, key=lambda pair: traits_of(pair[0]).has_amplitude)
        fixed = math.prod(self._mean_diagonal(own) for own, part in factors if not part.by_name)
        rules = {}
        for _, part in scalable:
            for name, rule in part.by_name.items():
                rules[name] = rule.under(fixed or 1, power=1 if part is carrier else 0)
        return _Rules(rules, carrier.scale_wholly)

    def power(self, node: Power, inner: _Rules) -> _Rules:
        if not node.exponent:
            return _Rules({}, scale_wholly=False)
        rules = {name: rule.under(power=1 / node.exponent) for name, rule in inner.by_name.items()}
        return _Rules(rules, inner.scale_wholly)

    def _mean_diagonal(self, formula: Formula) -> float:
        """It is 1 where it would be of no use as a divisor."""
        bare = formula.inner if isinstance(formula, Differenced) else formula
        if isinstance(bare, Profile) and traits_of(bare).peak == 1:
            return 1
        mean = float(np.abs(evaluate_diagonal(formula, self.sides.X)).mean())
        return mean if 0 < mean < math.inf else 1


def amplitudes_of(
    formula: Formula, points: Points, names: Collection[str], variance: float, mean_square: float
) -> Amplitudes:
    """The values of the named amplitudes that suit targets of these sizes at the points."""
    rules, scale_wholly = _Division(points, names).of(formula)
    excess = mean_square / variance
    values = {
        name: variance**rule.power / rule.divisor * excess**rule.power_of_excess
        for name, rule in rules.items()
    }
    return Amplitudes(values, {name: rule.power for name, rule in rules.items()}, scale_wholly)
