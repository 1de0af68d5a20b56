"""Poses the search of `GaussianProcess`, and says what is wrong with its end."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._estimator.ties import merge_ties
from ..._runtime.progress import Report, silent
from ..._runtime.types import Array
from ...matrices._dense import norms
from ...optimise._climb import COULD_NOT_MOVE, Climb, End
from ...optimise._search import COMPARING_GAIN, SIGNAL_GAIN, Search
from ...optimise._space import Space
from ._dense import DenseSolver
from ._evidence import DenseEvidence, Regression, VecchiaEvidence
from ._observations import Observations
from ._prior import NOISE, Prior
from ._repeats import Repeats, sites_of
from ._sample import Sampler, sample_size
from ._starts import Signal, Starts
from ._vecchia import VecchiaSolver

# A bound holds a parameter back if the slope of the log likelihood there exceeds both of these.
_LEAST_PRESSURE = 0.1
_LEAST_PRESSURE_OF_VALUE = 1e-4  # For each observed value.
# If a fixed noise is too small for a search to begin, it gains this share of the targets' mean
# square.
_JITTER = 1e-10
_MOST_BALANCING_ROUNDS = 5
_LEAST_ROWS_FOR_SIGNAL = 5  # Fewer rows are never much likelier than noise.


@dataclass(frozen=True)
class Effort:
    """How far a search goes."""

    most_steps: int
    restarts: int = 0
    rng: Any = None
    report: Report = silent


def solver_of(
    observations: Observations, neighbours: int | None, prior: Prior
) -> DenseSolver | VecchiaSolver:
    """If each row has all its predecessors as neighbours, the process is the dense one."""
    if neighbours is None or neighbours >= observations.rows - 1:
        return DenseSolver(observations)
    if prior.source.traits.has_white:  # It tells a sample from its copies.
        return VecchiaSolver(observations, neighbours, Repeats(observations.samples, merges=False))
    sites = sites_of(prior.source.kernel, observations.samples)
    return VecchiaSolver(observations, neighbours, Repeats(merge_ties(sites, clusters=False)))


class Problem:
    """Some observations with their solver, under which one prior after another can be tuned.

    Attributes:
        factors: What each target has been divided by, so that all can share one prior.
    """

    def __init__(self, observations: Observations, neighbours: int | None, prior: Prior) -> None:
        """The priors have to share this one's weights, and whether it has white noise."""
        self._neighbours, self._like = neighbours, prior
        self.solver = solver_of(observations, neighbours, prior)
        self.sampler = Sampler(prior.source, observations.samples)
        self.factors = np.ones(len(observations.targets))
        self._adopt(observations)

    def _adopt(self, observations: Observations) -> None:
        self.observations, self.sampler.samples = observations, observations.samples
        self.signal = Signal.of_targets(observations.targets, self._like.noise.weights)
        self._sample: tuple[Array, DenseSolver] | None = None

    def restate(self, observations: Observations) -> None:
        """Go on with the same rows in other units."""
        if isinstance(self.solver, DenseSolver):
            self.solver.observations = observations
        else:
            self.solver = solver_of(observations, self._neighbours, self._like)
        self._adopt(observations)

    def balance(self, squares: Array) -> None:
        """Scale the targets to make these sums of squares equal, and keep their geometric mean."""
        logs = np.log(squares[squares > 0]) / 2
        factors = np.ones(len(squares))
        factors[squares > 0] = np.exp(logs - logs.sum() / max(len(logs), 1))
        self.factors = self.factors * factors
        self.restate(self.observations.rescaled(factors))

    def _on_sample(self, prior: Prior, starts: Starts) -> list[Regression]:
        size = sample_size(self.observations.rows, isinstance(self.solver, DenseSolver))
        if size is None:
            return []
        if self._sample is None:
            rows = self.sampler.sample(starts.typical_source(prior), size)
            self._sample = rows, DenseSolver(self.observations.subset(prior.source, rows))
        rows, solver = self._sample
        return [DenseEvidence(solver, replace(prior, noise=prior.noise.subset(rows)), starts.space)]

    def levels(self, prior: Prior, space: Space) -> list[Regression]:
        """The likelihood on all rows, after a rough one if there is any."""
        if isinstance(self.solver, DenseSolver):
            return [DenseEvidence(self.solver, prior, space)]
        kinds = (True, False) if self.solver.has_rough else (False,)
        return [VecchiaEvidence(self.solver, prior, space, rough) for rough in kinds]

    def starts(self, prior: Prior, bounds: Any) -> Starts:
        space, samples = Space(prior.parameters(), bounds), self.observations.samples
        return Starts(prior, space, samples, self.sampler, self.signal)

    def search(self, prior: Prior, starts: Starts, effort: Effort) -> Search:
        space = starts.space
        restarts = [effort.rng.uniform(*space.near_start()) for _ in range(effort.restarts)]
        levels = [*self._on_sample(prior, starts), *self.levels(prior, space)]
        return Search(levels, starts, effort.most_steps, restarts, report=effort.report)

    def has_own_scales(self, starts: Starts) -> bool:
        """Whether each target gets a scale. It does not if part of the covariance is fixed."""
        return len(self.factors) > 1 and starts.scales_wholly


@dataclass
class Tuned:
    """The outcome of a search.

    Attributes:
        factors: As in `Problem`.
        complaint: The warning that it deserves, if any.
    """

    prior: Prior
    steps: int
    factors: Array
    complaint: str = ""


def _complaint(end: End, space: Space, most_steps: int, size: int) -> str:
    """The warning that the end of a search deserves, or an empty string if it ended well."""
    slope = end.point.slope
    held = space.holds(end.point.theta, slope)
    if end.steps >= most_steps:
        return f"The likelihood was still rising after {most_steps} steps. Raise max_iter."
    # A bound that follows from the data is where a parameter has ceased to matter.
    pressing = np.abs(slope) > max(_LEAST_PRESSURE, _LEAST_PRESSURE_OF_VALUE * size)
    if stuck := sorted(set(space.names[held & pressing & ~space.is_sized].tolist()) - space.asked):
        return f"{', '.join(stuck)} ended at a default bound. Pass wider bounds."
    if end.has_converged or not end.is_steep(space, size):
        return ""
    if not end.steps:
        return COULD_NOT_MOVE
    if NOISE not in space.free:
        return "The search stopped where rounding hides the likelihood's slope. Raise the noise."
    return ""


def _is_noise(end: End, starts: Starts, targets: Array) -> bool:
    """Whether a fit is no likelier than noise about a constant."""
    variance = targets.var(axis=1).mean()
    if not variance or targets.shape[1] < _LEAST_ROWS_FOR_SIGNAL:
        return False
    # A process of mean zero has to learn that constant, which costs it this much.
    surprise = targets.shape[1] * np.mean(targets.mean(axis=1) ** 2) / variance
    price = len(targets) / 2 * math.log(max(surprise, 1))
    return end.point.value < starts.flat * targets.size + SIGNAL_GAIN - price


def _rebalanced(problem: Problem, prior: Prior, space: Space, end: End, most_steps: int) -> End:
    """Take turns between the targets' scales, which have a closed form, and the parameters."""
    for _ in range(_MOST_BALANCING_ROUNDS):
        whole, theta = problem.levels(prior, space)[-1], end.point.theta
        whole.adapt(theta, if_stale=False)
        misfits = whole.value_and_misfits(theta)[1]
        varying = misfits[misfits > 0]
        if not varying.size:
            break
        if varying.size * (varying.mean() - np.exp(np.log(varying).mean())) / 2 < COMPARING_GAIN:
            break
        problem.balance(misfits)
        climb = Climb(whole := problem.levels(prior, space)[-1], theta, end.steps)
        end = climb.advance(whole.least_gain, most_steps).end or end
    return end


def concluded(problem: Problem, prior: Prior, starts: Starts, end: End, effort: Effort) -> Tuned:
    """Settle the targets' scales at the end of a search, and find any fault with it."""
    if problem.has_own_scales(starts):
        end = _rebalanced(problem, prior, starts.space, end, effort.most_steps)
    space, targets = starts.space, problem.observations.targets
    complaint = _complaint(end, space, effort.most_steps, targets.size)
    # A trend beyond a constant may well be all that there is to find.
    has_tuned_kernel = space.free.keys() != {NOISE} and problem.observations.terms <= 1
    if not complaint and has_tuned_kernel and _is_noise(end, starts, targets):
        complaint = "The fit is no likelier than noise: the kernel finds no pattern in the data."
    tuned = prior.with_values(space.values(end.point.theta))
    return Tuned(tuned, end.steps, problem.factors, complaint)


def balanced_starts(problem: Problem, prior: Prior, bounds: Any) -> Starts:
    """The starts, once the targets that get scales of their own have been brought to one size."""
    starts = problem.starts(prior, bounds)
    if problem.has_own_scales(starts):
        sizes = norms(problem.observations.targets)
        problem.balance((sizes / max(sizes.max(), 1e-300)) ** 2)
        return problem.starts(prior, bounds)
    return starts


def with_least_jitter(prior: Prior, problem: Problem) -> Prior:
    """For a fixed noise under which the likelihood exists at none of the starts."""
    return prior.with_jitter(_JITTER * problem.signal.mean_square)


def tune(problem: Problem, prior: Prior, bounds: Any, effort: Effort) -> Tuned:
    """Find the likeliest parameters of a prior that has some free ones."""
    starts = balanced_starts(problem, prior, bounds)
    end = problem.search(prior, starts, effort).run()
    if end is None and NOISE not in starts.space.free:
        end = problem.search(with_least_jitter(prior, problem), starts, effort).run()
    if end is None:
        return Tuned(prior, 0, problem.factors, COULD_NOT_MOVE)
    return concluded(problem, prior, starts, end, effort)
