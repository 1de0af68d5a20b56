"""Tries many starts by their likelihood alone, and picks a few to climb from."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._runtime.errors import Infeasible
from .._runtime.types import Array
from ._objective import Guide, Objective

LEAST_SEPARATION = 1.3  # Starts that are closer than this are taken to lie on one hill.
# Under a factor beyond the exponential of this, the closed form of the likelihood loses its digits.
_LARGEST_LOG_FACTOR = 15
_LEAST_LOG_FACTOR = 1  # A smaller change of the amplitude is not worth a second evaluation.


class Screened(NamedTuple):
    value: float
    theta: Array


def screened(objective: Objective, guide: Guide, theta: Array) -> Screened:
    """The start with its amplitude and its noise scaled to the data, if that makes it likelier.

    The misfit gives their best common factor in closed form, so most starts cost one likelihood.
    """
    space = objective.space
    found = Screened(-math.inf, space.clipped(theta))
    with suppress(Infeasible):
        objective.adapt(found.theta, if_stale=False)
        value, factor = objective.value_and_misfit(found.theta)
        found = Screened(value, found.theta)
        if not (factor > 0 and guide.scaling.any()):
            return found
        shift = math.log(factor)
        wanted = found.theta + shift * guide.scaling
        allowed = space.clipped(wanted)
        if guide.scales_wholly and abs(shift) < _LARGEST_LOG_FACTOR and (allowed == wanted).all():
            return Screened(value + objective.size / 2 * (factor - 1 - shift), wanted)
        if abs(shift) > _LEAST_LOG_FACTOR and (scaled := objective.value(allowed)) > value:
            return Screened(scaled, allowed)
    return found


def screen(objective: Objective, guide: Guide) -> list[Screened]:
    """All of the guide's starts, from the likeliest down."""
    pool: list[Screened] = []
    seen: set[bytes] = set()

    def likeliest() -> Array:
        return max(pool, key=lambda start: start.value).theta

    for theta in guide.starts(likeliest):
        key = objective.space.clipped(theta).tobytes()
        if key not in seen:
            seen.add(key)
            pool.append(screened(objective, guide, theta))
    return sorted(pool, key=lambda start: -start.value)


def spread_out(pool: Iterable[Screened], guide: Guide, count: int) -> list[Screened]:
    """The first so many starts that lie apart from each other."""
    chosen: list[Screened] = []
    for start in pool:
        if len(chosen) == count or (chosen and np.isneginf(start.value)):
            break
        if all(guide.distance(start.theta, own.theta) > LEAST_SEPARATION for own in chosen):
            chosen.append(start)
    return chosen
