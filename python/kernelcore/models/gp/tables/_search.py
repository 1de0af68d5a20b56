"""The search for the likeliest weights of the kernel for tables, under their prior.

It takes damped Newton steps from one start. Sites move with each step, so no two values of the
evidence compare, and a coordinate is instead damped more whenever it turns back.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...._runtime.side_by_side import each_dense_problem
from ...._runtime.threads import serial_blas
from ...._runtime.types import Array
from ....kernels.tables._features import Features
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
from ..search._problem import Effort
from ..search._tuning import Tuned
from ._blocks import Block, Deal, Slope, total
from ._prior import Prior
from ._sites import GaussianSites, PropagatedSites, Sites

_FEWEST_STEPS, _MOST_STEPS = 4, 25
_LEAST_GAIN = 0.3  # That a step promises, times the root of the number of blocks.
_LONGEST_MOVE = 1.5  # Of one logarithm in one step.
# A coordinate's stride falls by the first factor when it turns, and else rises to at most the last.
_SHRINKAGE, _RECOVERY, _LONGEST_STRIDE = 0.5, 1.3, 2.0
_INFORMING_BLOCKS = 2
_MOST_BLOCKS_OF_CLASSES = 16
# As shares of the signal's variance.
_FIRST_NOISE, _LEAST_NOISE, _MOST_NOISE, _JITTER = 0.2, 1e-6, 100.0, 1e-8
_RIDGE = 1e-6


def _climb(
    slopes_at: Callable[[Array], Sequence[Slope]], prior: Prior, bounds: Array, effort: Effort
) -> tuple[Array, int]:
    """From the prior's mean. It returns the end and the number of steps."""
    theta, most_steps = np.clip(prior.mean, *bounds), min(effort.most_steps, _MOST_STEPS)
    strides, last_move = np.ones(len(theta)), np.zeros(len(theta))
    for steps in range(1, most_steps + 1):
        slopes = slopes_at(theta)
        gradient, information = total(slopes)
        gradient -= prior.precision @ (theta - prior.mean)
        # On the way to zero, a weight's curvature in its logarithm equals its slope.
        curvature = information + prior.precision + np.diag(np.abs(gradient) / strides + _RIDGE)
        free = np.where(gradient < 0, theta > bounds[0], theta < bounds[1])
        move = np.zeros(len(theta))
        move[free] = np.linalg.solve(curvature[free][:, free], gradient[free])
        move = move.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        theta = np.clip(theta + move, *bounds)
        effort.report(steps / most_steps, "weighing the columns")
        if steps >= _FEWEST_STEPS and gradient @ move < _LEAST_GAIN * math.sqrt(len(slopes)):
            break
        factors = np.where(move * last_move < 0, _SHRINKAGE, _RECOVERY)
        strides, last_move = np.minimum(strides * factors, _LONGEST_STRIDE), move
    return theta, steps


def _of_likelihood(space: Space, signal: Signal) -> tuple[Array, Array]:
    """The start and the bounds of its free parameters."""
    start, bounds = space.start.copy(), np.array([space.low, space.high])
    if NOISE in space.free:
        place, unit = space.places[NOISE], signal.variance * signal.weight
        start[place] = math.log(_FIRST_NOISE * unit)
        if NOISE not in space.asked:
            bounds[:, place] = np.log([[_LEAST_NOISE * unit], [_MOST_NOISE * unit]])
    return start, bounds


def _factors(observations: Observations, space: Space) -> Array:
    """What brings several targets to one size, unless they have to share a fixed noise."""
    sizes, factors = norms(observations.targets), np.ones(len(observations.targets))
    if len(sizes) > 1 and NOISE in space.free and sizes.any():
        logs = np.log(sizes[sizes > 0])
        factors[sizes > 0] = np.exp(logs - logs.mean())
    return factors


def _sites_of_classes(observations: Observations, order: Array) -> list[PropagatedSites]:
    """Under a softmax, each of the commonest classes stands against the rest."""
    (labels,), found = observations.targets.astype(int), list[PropagatedSites]()
    counts, blocks = np.bincount(labels), Deal.of(order, None).blocks
    classes = np.argsort(-counts, kind="stable")[:_MOST_BLOCKS_OF_CLASSES]
    for turn, label in enumerate(classes):
        y, level = (labels == label).astype(float), math.log(counts[label] / len(labels))
        for own in range(min(len(blocks), _MOST_BLOCKS_OF_CLASSES // len(classes))):
            found.append(PropagatedSites(blocks[(turn + own) % len(blocks)], [], y, level))
    return found


def _sites(
    observations: Observations, likelihood: Likelihood, names: list[str], signal: Signal
) -> Sequence[Sites]:
    order = shuffled_order(observations.samples, observations.targets[0])
    deal, targets = Deal.of(order, signal.rare), observations.targets
    if isinstance(likelihood, Gaussian):
        jitter = _JITTER * signal.variance
        return [GaussianSites(rows, names, targets, jitter) for rows in deal.blocks]
    if np.ndim(observations.offsets) > 1:
        found = _sites_of_classes(observations, order)
    else:
        offsets = observations.offsets + deal.rise
        found = [PropagatedSites(rows, names, targets[0], offsets) for rows in deal.blocks]
    for own in found:
        zeros = np.zeros(len(own.rows))
        own.move(likelihood, zeros, zeros + signal.variance / 2, share=1.0)
    return found


def _blocks(
    features: Features, samples: Array, sites: Sequence[Sites], variance: float
) -> list[Block]:
    """Without the smooth coordinates of holes that do not occur."""
    images = [features.image(samples[own.rows]) for own in sites]
    is_kept = np.any([image.any(axis=0) for image in images], axis=0)
    is_kept[0 : 2 * features.smooth : 2] = is_kept[2 * features.smooth :] = True
    owners = np.flatnonzero(is_kept[: 2 * features.smooth]) // 2
    return [
        Block(image.compress(is_kept, axis=1), owners, own, variance)
        for image, own in zip(images, sites, strict=True)
    ]


@serial_blas()
def tune_table(
    observations: Observations, process: Process, bounds: object, effort: Effort
) -> Tuned:
    """Give the process's kernel for tables its features and weights, and tune the likelihood."""
    features = Features.of(process.source.kernel._schema(), observations.samples)
    observations, like = without_copies(observations, process)
    likelihood = like.likelihood
    space = Space(likelihood.parameters(), bounds)
    factors = _factors(observations, space)
    observations = observations.rescaled(factors)
    signal = likelihood.signal(observations.targets, observations.offsets)
    if likelihood.functions > 1:
        likelihood = Binomial()

    start, limits = _of_likelihood(space, signal)
    of_weights = Prior.of(features, signal.variance, is_discrete=likelihood.is_discrete)
    count = len(of_weights.mean)
    prior = Prior(np.r_[of_weights.mean, start], np.pad(of_weights.precision, (0, len(start))))
    first = likelihood.with_values(space.values(start))
    sites = _sites(observations, first, list(space.free), signal)
    blocks = _blocks(features, observations.samples, sites, signal.variance)

    def slopes_at(theta: Array) -> list[Slope]:
        weights = Weights.of(np.exp(theta[:count]), features)
        own = likelihood.with_values(space.values(theta[count:]))

        def slope(number: int) -> Slope:
            return blocks[number].slope(weights, own, informs=number < _INFORMING_BLOCKS)

        return each_dense_problem(slope, range(len(blocks)), len(sites[0].rows))

    theta, steps = _climb(slopes_at, prior, np.hstack([of_weights.bounds, limits]), effort)
    source = KernelSource(_Table(features, np.exp(theta[:count])))
    tuned = replace(process, source=source).with_values(space.values(theta[count:]))
    return Tuned(tuned, steps, factors)
