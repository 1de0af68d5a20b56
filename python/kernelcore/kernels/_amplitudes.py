"""The amplitudes at which a formula has the variance of some targets."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ._formula import (
    Differenced,
    Formula,
    Level,
    Mapped,
    Power,
    Product,
    Profile,
    Sum,
    White,
    leaves,
)
from ._lowering import images, lower
from ._points import Points


def has_amplitude(formula: Formula) -> bool:
    """Whether each of its terms has a number as a factor."""
    if isinstance(formula, Sum):
        return all(map(has_amplitude, formula.parts))
    if isinstance(formula, Product):
        return any(map(has_amplitude, formula.parts))
    if isinstance(formula, Power | Mapped | Differenced):
        return has_amplitude(formula.inner)
    return isinstance(formula, Level | White) and formula.value.slope is None


@dataclass
class Amplitudes:
    """The values of some amplitudes, white noise among them.

    Attributes:
        powers: The power of the variance to which each value is proportional.
        scale_wholly: Whether they leave no term of the formula out.
    """

    values: dict[str, float] = field(default_factory=dict)
    powers: dict[str, float] = field(default_factory=dict)
    scale_wholly: bool = True


def _mean_diagonal(formula: Formula, points: Points) -> float:
    """It is 1 where it would be of no use as a divisor."""
    if isinstance(formula, Differenced):
        return _mean_diagonal(formula.inner, points)
    if isinstance(formula, Profile) and formula.scales is not None:
        return 1
    diagonal = np.empty(points.samples.shape[0])
    lower(formula, points, points).store_diagonal(diagonal)
    mean = float(np.abs(diagonal).mean())
    return mean if 0 < mean < math.inf else 1


@dataclass(frozen=True)
class _Share:
    """What a part of the formula is to explain.

    Attributes:
        excess: The targets' mean square over their variance, which a mean of zero has to cover too.
        power: The power of the whole variance to which this share is proportional.
    """

    variance: float
    excess: float = 1
    power: float = 0


class _Division:
    """A walk over a formula, which divides a variance among the named amplitudes."""

    def __init__(self, names: Collection[str]) -> None:
        self._names, self.amplitudes = names, Amplitudes()

    def _can_scale(self, formula: Formula) -> bool:
        levels = (leaf for leaf in leaves(formula) if isinstance(leaf, Level | White))
        return any(own.value.name in self._names and own.value.slope is None for own in levels)

    def assign(self, formula: Formula, points: Points, share: _Share) -> None:
        if not self._can_scale(formula):
            self.amplitudes.scale_wholly &= not share.power
        elif isinstance(formula, Level | White):
            excess = share.excess if isinstance(formula, Level) else 1
            self.amplitudes.values[formula.value.name] = share.variance * excess
            self.amplitudes.powers[formula.value.name] = share.power
        elif isinstance(formula, Sum):
            self._among_terms(formula, points, share)
        elif isinstance(formula, Product):
            self._among_factors(formula, points, share)
        elif isinstance(formula, Power) and formula.exponent:
            root = 1 / formula.exponent
            inner = _Share(share.variance**root, share.excess**root, share.power * root)
            self.assign(formula.inner, points, inner)
        elif isinstance(formula, Mapped):
            self.assign(formula.inner, images(formula.map, points, points)[0], share)
        elif isinstance(formula, Differenced):
            self.assign(formula.inner, points, share)

    def _among_terms(self, formula: Sum, points: Points, share: _Share) -> None:
        """The terms that vary have equal parts. A constant term takes the targets' mean."""
        count = sum(not isinstance(part, Level | White) for part in formula.parts)
        has_constant = any(isinstance(p, Level) and self._can_scale(p) for p in formula.parts)
        each = _Share(
            share.variance / max(count, 1), 1 if has_constant else share.excess, share.power
        )
        for part in formula.parts:
            self.assign(part, points, share if isinstance(part, Level | White) else each)

    def _among_factors(self, formula: Product, points: Points, share: _Share) -> None:
        """One factor takes it all, and the others that can are scaled to 1."""
        scalable = [part for part in formula.parts if self._can_scale(part)]
        carrier, *others = sorted(scalable, key=lambda part: not has_amplitude(part))
        fixed = (_mean_diagonal(p, points) for p in formula.parts if not self._can_scale(p))
        variance = share.variance / (math.prod(fixed) or 1)
        self.assign(carrier, points, _Share(variance, share.excess, share.power))
        for part in others:
            self.assign(part, points, _Share(1))


def amplitudes_of(
    formula: Formula, points: Points, names: Collection[str], variance: float, mean_square: float
) -> Amplitudes:
    """The values of the named amplitudes that suit targets of these sizes at the points."""
    division = _Division(names)
    division.assign(formula, points, _Share(variance, mean_square / variance, power=1))
    return division.amplitudes
