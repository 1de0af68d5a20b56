"""Maximises a Gaussian process's likelihood over the coordinates of its parameters."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ..._runtime.lapack import serial_blas
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ..._runtime.warn import warn
from ...kernels._parameters import Role
from ._objective import objective
from ._prior import Prior
from ._search_space import End, Space
from ._solver import Solver

# L-BFGS stops when a step gains less log likelihood than this for each observed value.
_LEAST_GAIN = 1e-9
_LEAST_SLOPE = 1e-5  # It also stops when no slope of the whole log likelihood exceeds this.
_REMEMBERED_STEPS = 30
_CLEAR_GAIN = 2  # A fit to pure noise gains less than this much log likelihood by chance.
_ON_BOUND = 1e-9  # A coordinate that is this close to a bound has reached it.
# A bound holds a parameter back if the slope of the log likelihood there exceeds both of these.
_LEAST_PRESSURE = 0.1
_LEAST_PRESSURE_OF_VALUE = 1e-4  # For each observed value.
# A search that gives up at a steeper slope than this, for each observed value, is far from its top.
_STEEP_SLOPE_OF_VALUE = 0.01
# If a fixed noise is too small for a search to begin, it gains this share of the targets' mean
# square.
_JITTER = 1e-10

# Maximises the likelihood from a start, in at most a given number of steps.
Climb: TypeAlias = Callable[[Solver, Space, Array, int, Report], End | None]


@serial_blas()
def climb_by_lbfgs(
    solver: Solver, space: Space, start: Array, most: int, report: Report
) -> End | None:
    """Maximise the likelihood by L-BFGS-B. Return None if it does not exist at the start."""
    size, likelihood = solver.targets.size, objective(solver, space)

    def evaluate(theta: Array) -> tuple[float, Array] | None:
        try:
            value, gradient = likelihood(theta)
            return -value / size, gradient / -size
        except ValueError:  # Indefinite, or overflowing.
            return None

    if (first := evaluate(start)) is None:
        return None
    # SciPy's first step is the gradient itself. In this unit it changes no coordinate by over 1.
    unit, least = max(1, np.abs(first[1]).max()) ** -0.5, first[0]

    def cost(moves: Array) -> tuple[float, Array]:
        nonlocal least
        refusal = first[0] + 1 + abs(first[0]), 0 * moves  # The line search retreats from this.
        value, gradient = (evaluate(start + unit * moves) or refusal) if moves.any() else first
        if value < least:
            report(
                share_of_digits(least - value, _LEAST_GAIN), f"log likelihood {-value * size:.6g}"
            )
            least = value
        return value, unit * gradient

    options = {
        "maxiter": most,
        "ftol": _LEAST_GAIN,
        "gtol": _LEAST_SLOPE * unit / size,
        "maxcor": _REMEMBERED_STEPS,
    }
    box = np.c_[space.low - start, space.high - start] / unit
    end = minimize(cost, 0 * start, jac=True, method="L-BFGS-B", bounds=box, options=options)
    return End(start + unit * end.x, -size * end.fun, -size * end.jac / unit, end.nit, end.success)


def _value_at(solver: Solver, space: Space, theta: Array) -> float:
    try:
        solver.adapt(prior := space.at(theta), math.inf, rough=True)
        return solver.condition(prior)
    except ValueError:
        return -math.inf


def _complaint(end: End, space: Space, most_steps: int, size: int) -> str:
    """The warning that the end of a search deserves, or an empty string if it ended well."""
    held = np.abs(np.where(end.slope < 0, space.low, space.high) - end.theta) < _ON_BOUND
    if end.steps >= most_steps:
        return f"The likelihood was still rising after {most_steps} steps. Raise max_iter."
    pressing = np.abs(end.slope) > max(_LEAST_PRESSURE, _LEAST_PRESSURE_OF_VALUE * size)
    if stuck := sorted(set(space.names[held & pressing].tolist()) - space.asked):
        return f"{', '.join(stuck)} ended at a default bound. Scale the data, or pass bounds."
    if not end.converged and np.abs(end.slope[~held]).max(initial=0) > _STEEP_SLOPE_OF_VALUE * size:
        return "The search stopped where rounding hides the likelihood's slope. Raise the noise."
    return ""


def _plateau(targets: Array) -> tuple[float, float]:
    """Return the log likelihood that a useful fit must beat, and an allowance below it.

    The first is just above the log likelihood of pure noise around the targets' known mean. A
    process of mean zero has to learn that mean, which costs it the allowance. So a true optimum may
    lie below the first value by that much.
    """
    if not (variance := targets.var(axis=1).mean()):
        return -math.inf, 0
    known = -targets.size / 2 * (1 + math.log(2 * math.pi * variance))
    surprise = targets.shape[1] * np.mean(targets.mean(axis=1) ** 2) / variance
    return known + _CLEAR_GAIN, len(targets) / 2 * math.log(max(surprise, 1))


def tune(
    solver: Solver,
    space: Space,
    restarts: int,
    most_steps: int,
    rng: Any,
    report: Report,
    climb: Climb = climb_by_lbfgs,
) -> tuple[Prior, int]:
    """Search from the start and from random points near it.

    Return the prior of highest likelihood, and the number of steps of the search that found it.
    """
    targets, ends = solver.targets, list[End]()
    searched = space  # It gains jitter if a fixed noise is too small to begin with.

    def search(start: Array, run: int) -> None:
        nonlocal searched

        def show(share: float, note: str) -> None:
            report((run + max(0, share)) / (restarts + 1), note)

        # Where the matrix is not positive definite, start with more noise.
        noise = space.have(Role.NOISE)
        while (end := climb(solver, searched, start, most_steps, show)) is None:
            louder = space.louder(start)
            if not np.array_equal(louder, start):
                start = louder
            elif not noise.any() and searched is space:
                searched = space.with_jitter(_JITTER * space.power)
            else:
                return
        ends.append(end)

    for run in range(restarts + 1):
        search(rng.uniform(*space.near_start()) if run else space.start, run)
    # A start of the wrong scale ends on a plateau, no likelier than a constant plus noise.
    plateau, price_of_constant = _plateau(targets)
    scalable = space.have(Role.LENGTH).any() or space.have(Role.AMPLITUDE).any()
    for starts in space.scaled_starts() if scalable else ():
        if all(end.value < plateau for end in ends):
            search(max(starts, key=partial(_value_at, solver, searched)), restarts)
    if not ends:
        return space.at(space.start), 0

    best = max(ends, key=lambda end: end.value)
    message = _complaint(best, space, most_steps, targets.size)
    if not message and scalable and best.value < plateau - price_of_constant:
        message = "The fit is no likelier than noise. Scale the data, or try another kernel."
    if message:
        warn(message, ConvergenceWarning)
    return space.at(best.theta), best.steps
