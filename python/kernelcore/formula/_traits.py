"""What is known of a whole formula, as it follows from the traits of its profiles and maps."""

import math
from typing import Any, NamedTuple

import numpy as np

from ._fold import Fold
from ._tree import Callback, Leaf, Level, Lookup, Mapped, Power, Product, Profile, Sum, White
from ._values import Lengths


class FormulaTraits(NamedTuple):
    """As with a profile, a default promises nothing.

    Attributes:
        is_native: Whether the engine computes all of it, with no call to a user's function.
        has_white: Whether white noise tells a sample apart from its copies.
        has_amplitude: Whether each of its terms has a parameter as a factor.
        is_constant: Whether it is the same at every pair.
        is_stationary: Whether it depends on x - y alone.
        is_falling_product: Whether it only multiplies levels and stationary profiles that fall from
            1 and stay above 0. A hierarchy can take such a term.
        decays: Whether it falls to a constant over a distance that its parameters set.
        peak: Its value between copies, if it is built from levels and profiles that have scales.
        floor: The same between samples that are infinitely far apart.
    """

    is_native: bool = True
    has_white: bool = False
    has_amplitude: bool = False
    is_constant: bool = False
    is_stationary: bool = False
    is_falling_product: bool = False
    decays: bool = False
    peak: float = math.nan
    floor: float = math.nan


def _of_profile(profile: Profile) -> FormulaTraits:
    own = profile.traits
    if profile.scales is None:
        return FormulaTraits(is_stationary=own.is_stationary)
    decays = own.is_decreasing and own.at_infinity >= 0
    has_lengths = own.is_stationary and isinstance(profile.scales, Lengths)
    return FormulaTraits(
        is_stationary=own.is_stationary,
        is_falling_product=has_lengths and decays and own.at_zero == 1,
        decays=decays,
        peak=own.at_zero,
        floor=own.at_infinity,
    )


def _side_by_side(parts: list[FormulaTraits]) -> Any:
    """Under each trait's name, its values in all the parts."""
    return FormulaTraits._make(zip(*parts, strict=True))


def _raised(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        return math.nan


class _Deduction(Fold[FormulaTraits]):
    def leaf(self, node: Leaf) -> FormulaTraits:
        if isinstance(node, Profile):
            return _of_profile(node)
        if isinstance(node, Lookup):
            return FormulaTraits(has_amplitude=np.size(node.variances.number) > 0)
        if not isinstance(node, Level | White):
            return FormulaTraits(is_native=not isinstance(node, Callback))
        is_level = isinstance(node, Level)
        between_samples = node.value.number if is_level else 0
        return FormulaTraits(
            has_white=not is_level,
            has_amplitude=node.value.law is None,
            is_constant=is_level,
            is_stationary=True,
            is_falling_product=is_level,
            peak=between_samples,
            floor=between_samples,
        )

    def sum(self, node: Sum, parts: list[FormulaTraits]) -> FormulaTraits:
        terms = zip(node.parts, parts, strict=True)
        varying = [part for term, part in terms if not isinstance(term, Level | White)]
        each = _side_by_side(parts)
        return FormulaTraits(
            is_native=all(each.is_native),
            has_white=any(each.has_white),
            has_amplitude=all(each.has_amplitude),
            is_constant=all(each.is_constant),
            is_stationary=all(each.is_stationary),
            decays=bool(varying) and all(part.decays for part in varying),
            peak=sum(each.peak),
            floor=sum(each.floor),
        )

    def product(self, node: Product, parts: list[FormulaTraits]) -> FormulaTraits:
        each = _side_by_side(parts)
        return FormulaTraits(
            is_native=all(each.is_native),
            has_white=any(each.has_white),
            has_amplitude=any(each.has_amplitude),
            is_constant=all(each.is_constant),
            is_stationary=all(each.is_stationary),
            is_falling_product=all(each.is_falling_product),
            decays=any(each.decays),
            peak=math.prod(each.peak),
            floor=math.prod(each.floor),
        )

    def power(self, node: Power, inner: FormulaTraits) -> FormulaTraits:
        peak, floor = _raised(inner.peak, node.exponent), _raised(inner.floor, node.exponent)
        return inner._replace(is_falling_product=False, peak=peak, floor=floor)

    def mapped(self, node: Mapped, inner: FormulaTraits) -> FormulaTraits:
        return inner if node.map.keeps_shifts else inner._replace(is_stationary=False)


traits_of = _Deduction().of
