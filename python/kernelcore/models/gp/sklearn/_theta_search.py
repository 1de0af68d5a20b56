"""The search as the processes with scikit-learn's interface pose it.

A likelihood has many local optima, and scikit-learn's script has found one of them. So the search
is led by the same steps of L-BFGS-B, and leaves their end only for a clearly likelier one. A
climb by curvature from the same start ends on another hill in about a quarter of cases.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ...._estimator.neighbours import warn_if_isolated
from ...._estimator.seeds import generator_like_sklearn
from ...._input.validation import as_count, check_choice
from ...._runtime.counts import MOST_RESTARTS
from ...._runtime.errors import Infeasible
from ...._runtime.threads import serial_blas
from ...._runtime.types import FLOAT64, Array, Samples
from ...._runtime.warn import quiet, warn
from ....kernels._base import Kernel
from ....kernels._parameters import Role
from ....optimise._climb import COULD_NOT_MOVE, Climb, End
from ....optimise._lbfgs import lbfgs, trouble_of
from ....optimise._objective import Point
from ....optimise._search import Search
from ....optimise._space import Space
from .._process import Process
from ..inference._inference import Evidence, Inference
from ..search._problem import Problem

_MANY_VALUES = 1000  # With fewer, all the leading steps are scikit-learn's.
# The steps that L-BFGS-B remembers. SciPy's default is 10, so the first 10 steps are the same.
_LONG_MEMORY = 50
# Once a step gains less log likelihood than this for each row, the search has chosen its hill.
_GAIN_ON_HILL = 3e-3
_MOST_STEPS = 100  # Of a climb by curvature.
_NEAR_BOUND = 0.01  # Only a theta this close to a bound is passed to scikit-learn's slower check.
_UNMOVED = 1e-3  # A length scale that changes by less than this share may have had no slope.


class ThetaFunction:
    """A likelihood as scikit-learn gives it, which is minus infinity where it does not exist."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @quiet
    def __call__(self, theta: Array, eval_gradient: bool = True) -> Any:
        try:
            if not eval_gradient:
                return np.float64(self._evidence.value(theta))
            point = self._evidence.sloped(theta)
        except Infeasible:
            return (-np.inf, np.zeros_like(theta)) if eval_gradient else -np.inf
        return np.float64(point.value), point.slope

    def cost(self, theta: Array, eval_gradient: bool = True) -> Any:
        """What an optimiser minimises."""
        result = self(np.asarray(theta, float), eval_gradient)
        return (-result[0], -result[1]) if eval_gradient else -result


class Overridden(Evidence):
    """A subclass's own `log_marginal_likelihood`, which may add a prior on the parameters."""

    is_informed = False

    def __init__(self, plain: Evidence, function: Callable[..., Any]) -> None:
        super().__init__(plain.process, plain.space, plain.size)
        self._function, self.least_gain = function, plain.least_gain

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        # A subclass may expect to be asked for the gradient.
        return self.sloped(theta).value, np.array([self.size])

    def sloped(self, theta: Array) -> Point:
        value, slope = self._function(theta, eval_gradient=True)
        if not value > -math.inf:
            raise Infeasible("The likelihood does not exist at these parameters.")
        return Point(theta, float(value), np.asarray(slope, float))

    informed = sloped


@dataclass
class Options:
    """The arguments of a model that concern its search."""

    optimizer: Any
    restarts: int
    random_state: Any
    # From a uniform draw between the bounds of one of scikit-learn's kernels, to a start.
    start_of_draw: Callable[[Array], Array]

    @classmethod
    def of(cls, model: Any, start_of_draw: Callable[[Array], Array] = np.asarray) -> "Options":
        if not callable(model.optimizer):
            check_choice(model.optimizer, "optimizer", "fmin_l_bfgs_b", None)
        restarts = as_count(
            model.n_restarts_optimizer, "n_restarts_optimizer", low=0, high=MOST_RESTARTS
        )
        return cls(model.optimizer, restarts, model.random_state, start_of_draw)

    @property
    def is_self_contained(self) -> bool:
        """Whether a copy's search calls no user's function, and draws from no shared state."""
        return not (callable(self.optimizer) or (self.restarts and self.random_state is None))

    def drawn_starts(self, space: Space, is_ours: bool) -> list[Array]:
        """`is_ours` says whether the kernel is one of kernelcore's."""
        if not self.restarts:
            return []
        rng, shape = generator_like_sklearn(self.random_state), (self.restarts, len(space.start))
        if is_ours:
            return list(rng.uniform(*space.near_start(), shape))
        if not np.isfinite([space.low, space.high]).all():
            raise ValueError("n_restarts_optimizer above 0 requires that all bounds are finite.")
        return list(self.start_of_draw(rng.uniform(space.low, space.high, shape)))


def _bounds(space: Space) -> Array:
    return np.column_stack([space.low, space.high])


def _by_optimizer(optimizer: Any, evidence: Evidence, start: Array) -> End:
    theta, cost = optimizer(
        ThetaFunction(evidence).cost, start.copy(), bounds=_bounds(evidence.space)
    )
    return End(Point(np.asarray(theta, float), -cost, np.zeros(len(start))))


def _like_scikit_learn(evidence: Evidence, rows: int, start: Array) -> End:
    """On many rows, once its steps have chosen their hill, it climbs the rest in a quicker way."""
    minimise = partial(lbfgs, ThetaFunction(evidence).cost, bounds=_bounds(evidence.space))
    if rows >= _MANY_VALUES:
        minimise = partial(minimise, maxcor=_LONG_MEMORY)
    if rows >= _MANY_VALUES and evidence.is_informed:
        start = minimise(start, proceed=lambda _, __, fall: fall >= _GAIN_ON_HILL * rows).x
        end = Climb(evidence, start).advance(evidence.least_gain, _MOST_STEPS).end
        if end and end.has_converged:
            return end
        start = end.point.theta if end else start
    found = minimise(start)
    return End(Point(found.x, -found.fun, -found.jac), found.nit, trouble=trouble_of(found))


def _warn_of(end: End, process: Process, space: Space, samples: Samples) -> None:
    """Warn if the search did not converge, or did not move."""
    moves = np.abs(end.point.theta - space.start)
    if end.trouble:
        stuck = f" {COULD_NOT_MOVE}" if not moves.any() else ""
        warn(end.trouble + stuck, ConvergenceWarning)
    elif not moves.any() and end.is_steep(space, samples.shape[0]):
        warn(COULD_NOT_MOVE, ConvergenceWarning)  # SciPy takes an infeasible step for convergence.
    elif (lengths := space.have(Role.LENGTH)).any() and np.all(moves[lengths] < _UNMOVED):
        warn_if_isolated(process.source, process.source.matrix(samples, FLOAT64))


def tuned_process(
    given: Any,
    inference: Inference,
    process: Process,
    space: Space,
    options: Options,
    overridden: Callable[..., Any] | None = None,
) -> Process:
    """Search from the `given` kernel, and return the best process, whose kernel is a fresh copy.

    `overridden` is a subclass's own `log_marginal_likelihood`, if it has one.
    """
    samples, is_ours = inference.observations.samples, isinstance(given, Kernel)
    problem = Problem(inference, process)
    starts = problem.starts(process, space)
    space = starts.space
    with serial_blas() if process.source.is_native else nullcontext():
        levels: Sequence[Evidence]
        if overridden is not None:
            levels = [Overridden(inference.evidences(process, space)[-1], overridden)]
        elif callable(options.optimizer):
            levels = inference.evidences(process, space)
        else:
            levels = problem.levels(process, starts)
        evidence = levels[-1]
        evidence.adapt(space.start)
        end: End | None
        restarts = options.drawn_starts(space, is_ours)
        if callable(options.optimizer):  # A user's function is called from one thread only.
            run = partial(_by_optimizer, options.optimizer, evidence)
            end = max(map(run, [space.start, *restarts]), key=lambda end: end.point.value)
        else:
            lead = partial(_like_scikit_learn, evidence, samples.shape[0])
            end = Search(levels, starts, _MOST_STEPS, restarts, lead).run()
    assert end is not None
    theta = end.point.theta
    tuned = evidence.at(theta)
    if not callable(options.optimizer):
        _warn_of(end, tuned, space, samples)
    if not is_ours and np.minimum(theta - space.low, space.high - theta).min() < _NEAR_BOUND:
        # Scripts filter these warnings by their text.
        tuned.source.kernel.function._check_bounds_params()
    return tuned
