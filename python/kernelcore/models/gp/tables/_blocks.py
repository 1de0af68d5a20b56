"""The rows in blocks, each with an exact evidence of its own.

The sum of those evidences takes time in proportion to the rows. Unlike neighbours, a block sees
additive effects and labels as well as it sees anything else.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array
from ....engines.cpu._lowering import evaluate
from ....engines.cpu._points import Points
from ....engines.cpu._tiled import DifferentiableMatrix
from ....kernels.tables._features import Features
from ....kernels.tables._table import ADDITIVE, INTERACTIONS, LEVEL, ROUGH, SMOOTH, Weights
from ....linalg._cholesky import factor_in_place
from ....matrices._dense import finite, inner, norms
from ..likelihoods._likelihood import RARE_SHARE, Likelihood, Rare
from ._sites import GaussianSites, Sites

_RANDOM_ROWS, _MOST_RANDOM_BLOCKS = 1000, 6
_LOCAL_ROWS, _MOST_LOCAL_BLOCKS = 1500, 24
_MOST_UNDIVIDED_ROWS = 2400
_ROWS_OF_EFFECTS = 200


class Deal(NamedTuple):
    """The rows of each block, and by how much their choice has raised the log-odds of an event."""

    blocks: list[Array]
    rise: float = 0.0

    @classmethod
    def at_random(cls, order: Array, rare: Rare | None) -> "Deal":
        """Of the first rows in this order. Rare ones come first, as in a case-control study."""
        rows, rise = order[: _MOST_RANDOM_BLOCKS * _RANDOM_ROWS], 0.0
        if rare and len(rows) < len(order):
            cases = order[rare.rows[order]][: int(RARE_SHARE * len(rows))]
            rows = np.r_[cases, order[~rare.rows[order]]][: len(rows)]
            rise = rare.direction * (logit(len(cases) / len(rows)) - logit(rare.rows.mean()))
        count = math.ceil(len(rows) / _RANDOM_ROWS)
        return cls([rows[first::count] for first in range(count)], rise)

    @classmethod
    def by_place(cls, rows: Array, places: Array) -> "Deal":
        """Rows that lie together, so that a block is as crowded as the whole table."""
        if len(rows) <= _MOST_UNDIVIDED_ROWS:
            return cls([rows])
        blocks = np.array_split(rows[core.Tree(places).rows()], math.ceil(len(rows) / _LOCAL_ROWS))
        chosen = np.random.default_rng(0).permutation(len(blocks))[:_MOST_LOCAL_BLOCKS]
        return cls([blocks[number] for number in chosen])


class Slope(NamedTuple):
    """In the logarithms of the weights, and then of the likelihood's free parameters."""

    gradient: Array
    information: Array | None


class Block:
    def __init__(self, image: Array, owners: Array, sites: Sites, constant: float) -> None:
        """Its level is unknown, with `constant` as its variance."""
        self._points, self._owners = Points(image, FLOAT64), owners
        self._sites, self._constant = sites, constant
        self._names = [INTERACTIONS, ROUGH, ADDITIVE, LEVEL, *([SMOOTH] if len(owners) else [])]
        self.rows = len(image)
        self._space = np.empty((self.rows, self.rows))

    def effects(self, weights: Weights, likelihood: Likelihood, features: range) -> Array:
        """For each of these features, the variance of the block's mean as it alone varies."""
        formula, image = weights.formula(self._owners, self._constant), self._points.samples
        values, noise = self._sites.observed(likelihood)
        evaluate(formula, image, image, FLOAT64, self._space)
        solved = factor_in_place(self._space, noise)._solve_rows(values)
        owners = np.r_[self._owners, np.arange(len(weights.rough))]
        some = image[:: math.ceil(len(image) / _ROWS_OF_EFFECTS)].copy()

        def means(rows: Array) -> Array:
            return inner(solved, evaluate(formula, rows, image, FLOAT64))

        usual, others = means(some), np.roll(some, len(some) // 2, axis=0)
        changes = (means(np.where(owners == own, others, some)) - usual for own in features)
        return np.array([np.mean(change**2) / 2 for change in changes])

    def slope(self, weights: Weights, likelihood: Likelihood, *, informs: bool) -> Slope:
        """With the average information, as in `DenseEvidence`. It moves the sites on."""
        space, sites, owners = self._space, self._sites, self._owners
        K = DifferentiableMatrix(weights.formula(owners, self._constant), self._points, self._names)
        K.store(space, mirror=False)
        values, noise = sites.observed(likelihood)
        solved = factor_in_place(space, noise)._solve_rows(values)
        changes = None
        if informs:
            mixed = solved[np.argmax(norms(solved))] * math.sqrt(len(solved))  # One stands for all.
            columns = [weights.in_logarithms(owners, K.multiply_derivatives(mixed))]
            if isinstance(sites, GaussianSites) and sites.names:
                columns.append((noise * mixed)[:, None])
            changes = np.ascontiguousarray(np.hstack(columns).T)
            core.solve_triangular(space, False, changes)

        core.invert(space)
        shares = sites.learn(likelihood, solved, space.diagonal().copy())
        core.scale_lower(-len(solved) / 2, np.ones(len(space)), space, space)
        core.multiply_add(0.5, solved.T, solved.T, space, True)
        of_weights = weights.in_logarithms(owners, K.gradient(space))
        gradient = finite(np.r_[of_weights, shares.sum(axis=1)])
        if changes is None:
            return Slope(gradient, None)
        information, known = np.zeros((len(gradient),) * 2), len(changes)
        information[:known, :known] = inner(changes, changes) / 2
        if known < len(gradient):
            information[known:, known:] = shares @ shares.T
        return Slope(gradient, information)


def blocks_of(
    features: Features, samples: Array, sites: Sequence[Sites], constant: float
) -> list[Block]:
    """One for each set of sites, without the smooth coordinates of holes that do not occur."""
    images = [features.image(samples[own.rows]) for own in sites]
    is_kept = np.any([image.any(axis=0) for image in images], axis=0)
    is_kept[0 : 2 * features.smooth : 2] = is_kept[2 * features.smooth :] = True
    owners = np.flatnonzero(is_kept[: 2 * features.smooth]) // 2
    return [
        Block(image.compress(is_kept, axis=1), owners, own, constant)
        for image, own in zip(images, sites, strict=True)
    ]


def total(slopes: Sequence[Slope]) -> Slope:
    """The blocks that have no information are taken to be like those that have."""
    informed = [slope.information for slope in slopes if slope.information is not None]
    gradient = np.sum([slope.gradient for slope in slopes], axis=0)
    return Slope(gradient, len(slopes) * np.mean(informed, axis=0) if informed else None)
