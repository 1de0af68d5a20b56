"""Seeded surveys in raw units, for the kriging workflow."""

import math

import numpy as np

import kernelcore as kc

from .._harness import Array
from . import Split

SIDE = 10_000.0  # Of the surveyed square, in metres.
_ORIGIN = 500_000.0, 6_000_000.0
DEAR, CHEAP = 0, 1


def _fields(places: Array, length: float, nu: float, rng: np.random.Generator) -> Array:
    """Two independent draws, as rows. The length scale is a share of the side."""
    factor = kc.cholesky(kc.Matern(length * SIDE, nu)(places), shift=1e-9).L
    return rng.normal(size=(2, len(places))) @ factor.T


def sloping(sites: int, new: int, seed: int, *, length: float, nu: float, noise: float) -> Split:
    """A field of variance 1 on a plane, with noise of this standard deviation at all sites."""
    rng = np.random.default_rng([seed, sites])
    places = SIDE * rng.random((sites + new, 2))
    y = 5 + places @ [2 / SIDE, -1 / SIDE] + _fields(places, length, nu, rng)[0]
    return Split.at(sites, "sites", places, y + noise * rng.normal(size=len(y)))


def dear_and_cheap(dear: int, cheap: int, correlation: float, seed: int) -> Split:
    """Temperatures and altitudes at different places, with the variable in the last column.

    It is tested on the true temperatures at as many new places as there are altitudes.
    """
    rng = np.random.default_rng(seed)
    places = SIDE * rng.random((dear + 2 * cheap, 2))
    shared, own = _fields(places, 0.2, 1.5, rng)
    variables = np.repeat([DEAR, CHEAP, DEAR], [dear, cheap, cheap])
    temperatures = 10 + 3 * (correlation * shared + math.sqrt(1 - correlation**2) * own)
    y = np.where(variables == DEAR, temperatures, 1500 + 500 * shared)
    noise = np.where(variables == DEAR, 0.15, 10) * rng.normal(size=len(y))
    y[: dear + cheap] += noise[: dear + cheap]
    return Split.at(dear + cheap, "samples", np.c_[places + _ORIGIN, variables], y)
