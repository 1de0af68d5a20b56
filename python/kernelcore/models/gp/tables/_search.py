"""The search for the likeliest weights of the kernel for tables.

It first climbs on random blocks of the rows, which show what the columns do over their whole range.
Those are sparser than the table, and misjudge what is noise and what is fine detail. So it ends on
blocks of rows that lie together under the kernel so far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._estimator.ties import merge_ties
from ...._runtime.progress import Report, part_of
from ...._runtime.side_by_side import each_dense_problem
from ...._runtime.threads import serial_blas
from ...._runtime.types import Array
from ....kernels.tables._features import Features
from ....kernels.tables._maps import ToNeighbours
from ....kernels.tables._schema import MISSING
from ....kernels.tables._table import Weights, _Table
from ....matrices._dense import norms
from ....matrices._sources import KernelSource
from ....optimise._space import Space
from .._observations import Observations
from .._order import shuffled_order
from .._process import Process
from ..likelihoods._binomial import Binomial
from ..likelihoods._gaussian import Gaussian
from ..likelihoods._likelihood import NOISE, Likelihood, Signal
from ..search._automatic import without_copies
from ..search._problem import Effort, balancing_factors
from ..search._tuning import Tuned
from ._blocks import Block, Deal, Slope, blocks_of
from ._climb import climb
from ._prior import Prior
from ._sites import GaussianSites, PropagatedSites, Sites

_MOST_STEPS, _MOST_FIRST_STEPS, _MOST_LOCAL_STEPS = 30, 11, 6  # Of one climb alone, and of two.
_MANY_BLOCKS, _MOST_STEPS_ON_MANY = 5, 4  # So many local blocks get fewer steps.
# Sites lag behind the kernel, so that under them a step gains more than it promises.
_LEAST_GAIN, _LEAST_GAIN_UNDER_SITES = 0.3, 0.05
_INFORMING_BLOCKS = 2
_MOST_BLOCKS_OF_CLASSES = 16
_JITTER = 1e-8  # Of the signal's variance.
_FIRST_SHARE = 0.6  # Of the progress bar.


@dataclass
class _Search:
    observations: Observations
    features: Features
    likelihood: Likelihood
    space: Space  # Of the likelihood.
    signal: Signal

    def __post_init__(self) -> None:
        is_discrete = self.likelihood.is_discrete
        self.prior = Prior.of(self.features, self.space, self.signal, is_discrete=is_discrete)
        self._count = len(self.prior.mean) - len(self.space.start)

    def weights(self, theta: Array) -> Array:
        return np.exp(theta[: self._count])

    def values(self, theta: Array) -> dict[str, Any]:
        return self.space.values(theta[self._count :])

    def _sites_of_classes(self, blocks: list[Array]) -> list[PropagatedSites]:
        """Under a softmax, each of the commonest classes stands against the rest."""
        labels, found = self.observations.targets[0].astype(int), list[PropagatedSites]()
        counts = np.bincount(labels)
        classes = np.argsort(-counts, kind="stable")[:_MOST_BLOCKS_OF_CLASSES]
        for turn, label in enumerate(classes):
            y, level = (labels == label).astype(float), math.log(counts[label] / len(labels))
            for own in range(min(len(blocks), _MOST_BLOCKS_OF_CLASSES // len(classes))):
                found.append(PropagatedSites(blocks[(turn + own) % len(blocks)], [], y, level))
        return found

    def _sites(self, deal: Deal, likelihood: Likelihood) -> Sequence[Sites]:
        observations, names, variance = self.observations, [*self.space.free], self.signal.variance
        if isinstance(likelihood, Gaussian):
            targets = observations.targets
            return [GaussianSites(rows, names, targets, _JITTER * variance) for rows in deal.blocks]
        if np.ndim(observations.offsets) > 1:
            found = self._sites_of_classes(deal.blocks)
        else:
            y, offsets = observations.targets[0], observations.offsets + deal.rise
            found = [PropagatedSites(rows, names, y, offsets) for rows in deal.blocks]
        for own in found:
            zeros = np.zeros(len(own.rows))
            own.move(likelihood, zeros, zeros + variance / 2, share=1.0)
        return found

    def _at(self, theta: Array) -> tuple[Weights, Likelihood]:
        weights = Weights.of(self.weights(theta), self.features)
        return weights, self.likelihood.with_values(self.values(theta))

    def _blocks(self, deal: Deal, theta: Array) -> list[Block]:
        sites = self._sites(deal, self._at(theta)[1])
        return blocks_of(self.features, self.observations.samples, sites, self.signal.variance)

    def _doubts(self, block: Block, theta: Array) -> Array:
        features, samples = self.features, self.observations.samples
        numbers = range(len(features.cycles), features.continuous)
        has_holes = (samples[:, features.numbers] == MISSING).any(axis=0)
        effects = block.effects(*self._at(theta), numbers)
        effects[effects < _JITTER * self.signal.variance] = 0
        return np.array([effects * ~has_holes, effects])

    def _climbed(
        self, blocks: list[Block], start: Array, steps: int, report: Report
    ) -> tuple[Array, int]:
        def slopes_at(theta: Array, informs: bool) -> list[Slope]:
            weights, likelihood = self._at(theta)

            def slope(number: int) -> Slope:
                return blocks[number].slope(
                    weights, likelihood, informs=informs and number < _INFORMING_BLOCKS
                )

            return each_dense_problem(slope, range(len(blocks)), blocks[0].rows)

        gain = _LEAST_GAIN if isinstance(self.likelihood, Gaussian) else _LEAST_GAIN_UNDER_SITES
        return climb(slopes_at, self.prior, start, most_steps=steps, least_gain=gain, report=report)

    def run(self, effort: Effort) -> tuple[Array, Array, int]:
        """The end, the doubts of the kernel, and the number of steps."""
        samples, most, report = self.observations.samples, effort.most_steps, effort.report
        order = shuffled_order(samples, self.observations.targets[0])
        deal, theta = Deal.at_random(order, self.signal.rare), self.prior.mean
        goes_on = len(deal.blocks) > 1 and not deal.rise  # Local blocks would miss rare events.
        most_first, share = (_MOST_FIRST_STEPS, _FIRST_SHARE) if goes_on else (_MOST_STEPS, 1)
        blocks = self._blocks(deal, theta)
        theta, steps = self._climbed(
            blocks, theta, min(most, most_first), part_of(report, 0, share)
        )
        doubts = self._doubts(blocks[0], theta)
        if not goes_on:
            return theta, doubts, steps
        weights = self._at(theta)[0]
        places = ToNeighbours(self.features, weights.smooth, weights.rough).of(samples[order])
        blocks = self._blocks(Deal.by_place(order, places), theta)
        most_local = _MOST_LOCAL_STEPS if len(blocks) < _MANY_BLOCKS else _MOST_STEPS_ON_MANY
        most_local = min(most - steps, most_local)
        theta, more = self._climbed(blocks, theta, most_local, part_of(report, share, 1))
        return theta, doubts, steps + more


def _without_rounding(samples: Array) -> Array:
    """Ranks would set apart values that only rounding has. Holes have no say in what that is."""
    merged = samples.copy()
    for column in merged.T:
        is_present = column != MISSING
        if is_present.any():
            column[is_present] = merge_ties(column[is_present, None], clusters=False)[:, 0]
    return merged


def _factors(observations: Observations, space: Space) -> Array:
    """What brings several targets to one size, unless they have to share a fixed noise."""
    sizes = norms(observations.targets)
    if NOISE not in space.free or not sizes.any():
        return np.ones(len(sizes))
    return balancing_factors((sizes / sizes.max()) ** 2)


@serial_blas()
def tune_table(observations: Observations, process: Process, bounds: Any, effort: Effort) -> Tuned:
    """Give the process's kernel for tables its features and weights, and tune the likelihood."""
    features = Features.of(process.source.kernel._schema(), _without_rounding(observations.samples))
    is_used = np.isin(np.arange(observations.samples.shape[1]), features.columns)
    observations = replace(observations, samples=observations.samples * is_used)
    observations, like = without_copies(observations, process)
    space = Space(like.likelihood.parameters(), bounds)
    factors = _factors(observations, space)
    observations = observations.rescaled(factors)
    signal = like.likelihood.signal(observations.targets, observations.offsets)
    likelihood = Binomial() if like.likelihood.functions > 1 else like.likelihood
    search = _Search(observations, features, likelihood, space, signal)
    theta, doubts, steps = search.run(effort)
    source = KernelSource(_Table(features, search.weights(theta), doubts))
    return Tuned(replace(process, source=source).with_values(search.values(theta)), steps, factors)
