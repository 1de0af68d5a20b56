"""Tunes a given kernel, and says what is wrong with the end of a search."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._runtime.progress import silent
from ...._runtime.types import Array
from ....kernels._parameters import Role
from ....optimise._climb import COULD_NOT_MOVE, Climb, End
from ....optimise._search import COMPARING_GAIN, SIGNAL_GAIN
from ....optimise._space import Space, as_bounds
from .._process import Process
from ..likelihoods._likelihood import NOISE, Signal
from ._problem import Effort, Problem
from ._starts import Starts

# A bound holds a parameter back if the slope of the log likelihood there exceeds both of these.
_LEAST_PRESSURE = 0.1
_LEAST_PRESSURE_OF_VALUE = 1e-4  # For each observed value.
_MOST_BALANCING_ROUNDS = 5
_LEAST_ROWS_FOR_SIGNAL = 5  # Fewer rows are never much likelier than noise.


@dataclass
class Tuned:
    """The outcome of a search.

    Attributes:
        factors: As in `Problem`.
        complaint: The warning that it deserves, if any.
    """

    process: Process
    steps: int
    factors: Array
    complaint: str = ""


def _complaint(end: End, process: Process, space: Space, most_steps: int, size: int) -> str:
    """The warning that the end of a search deserves, or an empty string if it ended well."""
    slope = end.point.slope
    held = space.holds(end.point.theta, slope)
    if end.steps >= most_steps:
        return f"The likelihood was still rising after {most_steps} steps. Raise max_iter."
    # A bound that follows from the data is where a parameter has ceased to matter.
    pressing = np.abs(slope) > max(_LEAST_PRESSURE, _LEAST_PRESSURE_OF_VALUE * size)
    names = set(space.names[held & pressing & ~space.is_sized].tolist())
    stuck = sorted(names - space.asked - process.likelihood.parameters().keys())
    if stuck:
        return f"{', '.join(stuck)} ended at a default bound. Pass wider bounds."
    if end.has_converged or not end.is_steep(space, size):
        return ""
    if not end.steps:
        return COULD_NOT_MOVE
    if NOISE not in space.free and process.is_gaussian:
        return "The search stopped where rounding hides the likelihood's slope. Raise the noise."
    return ""


def _is_noise(end: End, starts: Starts, signal: Signal, size: int) -> bool:
    """Whether a fit is no likelier than noise about a constant."""
    targets = signal.values
    variance = targets.var(axis=1).mean()
    if not variance or targets.shape[1] < _LEAST_ROWS_FOR_SIGNAL:
        return False
    # A process of mean zero has to learn that constant, which costs it this much.
    surprise = targets.shape[1] * np.mean(targets.mean(axis=1) ** 2) / variance
    price = len(targets) / 2 * math.log(max(surprise, 1))
    return end.point.value < starts.flat * size + SIGNAL_GAIN - price


def _rebalanced(problem: Problem, process: Process, space: Space, end: End, most_steps: int) -> End:
    """Take turns between the targets' scales, which have a closed form, and the parameters."""
    for _ in range(_MOST_BALANCING_ROUNDS):
        theta = end.point.theta
        whole = problem.inference.evidences(process, space)[-1]
        whole.adapt(theta, if_stale=False)
        misfits = whole.value_and_misfits(theta)[1]
        varying = misfits[misfits > 0]
        if not varying.size:
            break
        if varying.size * (varying.mean() - np.exp(np.log(varying).mean())) / 2 < COMPARING_GAIN:
            break
        problem.balance(misfits)
        whole = problem.inference.evidences(process, space)[-1]
        end = Climb(whole, theta, end.steps).advance(whole.least_gain, most_steps).end or end
    return end


def concluded(
    problem: Problem, process: Process, starts: Starts, end: End, effort: Effort
) -> Tuned:
    """Settle the targets' scales at the end of a search, and find any fault with it."""
    if problem.has_own_scales(starts):
        end = _rebalanced(problem, process, starts.space, end, effort.most_steps)
    space, size = starts.space, problem.observations.size
    complaint = _complaint(end, process, space, effort.most_steps, size)
    # A trend beyond a constant may well be all that there is to find.
    has_tuned_kernel = space.free.keys() != {NOISE} and len(problem.observations.terms) <= 1
    if not complaint and has_tuned_kernel and _is_noise(end, starts, problem.signal, size):
        complaint = "The fit is no likelier than noise: the kernel finds no pattern in the data."
    tuned = process.with_values(space.values(end.point.theta))
    return Tuned(tuned, end.steps, problem.factors, complaint)


def at_given_periods(problem: Problem, process: Process, bounds: Any, effort: Effort) -> Process:
    """A start whose other parameters suit the periods that the user gave.

    In a long series, the slow variation draws any free period to itself before the rest of the
    kernel can take that over. A given period would then never get a fair try.
    """
    free = Space(process.parameters(), bounds).free
    held = {name: "fixed" for name, own in free.items() if own.parameter.role is Role.PERIOD}
    if not 0 < len(held) < len(free):
        return process
    starts = problem.balanced_starts(
        process, Space(process.parameters(), {**as_bounds(bounds), **held})
    )
    climb = problem.search(process, starts, replace(effort, restarts=0, report=silent)).best_climb()
    if climb is None or climb.end is None:
        return process
    return process.with_values(starts.space.values(climb.end.point.theta))


def tune(problem: Problem, process: Process, space: Space, effort: Effort) -> Tuned:
    """Find the likeliest values of the space's parameters, of which there are some."""
    starts = problem.balanced_starts(process, space)
    end = problem.search(process, starts, effort).run()
    if end is None and NOISE not in starts.space.free:
        end = problem.search(problem.with_least_jitter(process), starts, effort).run()
    if end is None:
        return Tuned(process, 0, problem.factors, COULD_NOT_MOVE)
    return concluded(problem, process, starts, end, effort)
