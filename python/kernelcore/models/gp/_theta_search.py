"""The search of the processes with scikit-learn's interface: its optimisers and its restarts.

A likelihood has many local optima, and scikit-learn's script has found one of them. So the default
search takes the same steps of L-BFGS-B. Only on many rows, and once those steps have chosen their
hill, does it climb the rest in a quicker way.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.seeds import generator_like_sklearn
from ..._input.validation import as_count, check_choice
from ..._runtime.lapack import serial_blas
from ..._runtime.types import Array
from ..._runtime.warn import warn
from ...kernels._translated import _Translated
from ._ascent import Ascent
from ._likelihood import Likelihood
from ._search_space import Space

_MANY_ROWS = 1000  # With fewer rows, the whole search is scikit-learn's.
# The steps that L-BFGS-B remembers. SciPy's default is 10, so the first 10 steps are the same.
_LONG_MEMORY = 50
# Once a step gains less log likelihood than this for each row, the search has chosen its hill.
_GAIN_ON_HILL = 3e-3
_LEAST_GAIN, _MOST_ASCENT_STEPS = 1e-3, 100


@dataclass
class Search:
    optimizer: Any
    restarts: int
    random_state: Any
    # From a uniform draw between the bounds of one of scikit-learn's kernels, to a start.
    start_of_draw: Callable[[Array], Array]

    @classmethod
    def of(cls, model: Any, start_of_draw: Callable[[Array], Array] = np.asarray) -> "Search":
        if not callable(model.optimizer):
            check_choice(model.optimizer, "optimizer", "fmin_l_bfgs_b", None)
        restarts = as_count(model.n_restarts_optimizer, "n_restarts_optimizer", 0)
        return cls(model.optimizer, restarts, model.random_state, start_of_draw)

    def _restarts(self, space: Space) -> list[Array]:
        if not self.restarts:
            return []
        rng, shape = generator_like_sklearn(self.random_state), (self.restarts, len(space.start))
        if not isinstance(space.prior.source.kernel, _Translated):
            return list(rng.uniform(*space.near_start(), shape))
        if not np.isfinite([space.low, space.high]).all():
            raise ValueError("n_restarts_optimizer above 0 requires that all bounds are finite.")
        return list(self.start_of_draw(rng.uniform(space.low, space.high, shape)))

    def run(self, likelihood: Likelihood) -> Array:
        """The best `theta`."""
        space = likelihood.space
        starts, bounds = [space.start.copy(), *self._restarts(space)], np.c_[space.low, space.high]
        with serial_blas() if space.prior.source.is_native else nullcontext():
            if callable(self.optimizer):
                ends = [self.optimizer(likelihood.cost, start, bounds=bounds) for start in starts]
            else:
                ends = [_minimise(likelihood, start, bounds) for start in starts]
        return np.asarray(min(ends, key=lambda end: end[1])[0], float)


def lbfgs(cost: Any, start: Array, bounds: Array, least_gain: float = 0, **options: Any) -> Any:
    """SciPy's result. It ends early at a step that gains less than `least_gain`."""
    last_cost = math.inf

    def stop_when_slow(intermediate_result: Any) -> None:
        nonlocal last_cost
        if last_cost - intermediate_result.fun < least_gain:
            raise StopIteration
        last_cost = intermediate_result.fun

    return minimize(
        cost,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=np.asarray(bounds).tolist(),
        callback=stop_when_slow if least_gain else None,
        options=options,
    )


def _minimise(likelihood: Likelihood, start: Array, bounds: Array) -> tuple[Array, float]:
    if likelihood.rows < _MANY_ROWS:
        return outcome(lbfgs(likelihood.cost, start, bounds))
    if likelihood.is_worth_informing():
        least_gain = _GAIN_ON_HILL * likelihood.rows
        start = lbfgs(likelihood.cost, start, bounds, least_gain, maxcor=_LONG_MEMORY).x
        if point := likelihood.informed(start):
            ascent = Ascent(likelihood.informed, likelihood.space, _MOST_ASCENT_STEPS)
            point, converged = ascent.climb(point, _LEAST_GAIN)
            if converged:
                return point.theta, -point.value
            start = point.theta
    return outcome(lbfgs(likelihood.cost, start, bounds, maxcor=_LONG_MEMORY))


def outcome(end: Any) -> tuple[Array, float]:
    """The theta and the cost in SciPy's result, with a warning if it has not converged."""
    if end.status:
        warn(
            f"lbfgs failed to converge after {end.nit} steps: {end.message} Scale the data, or "
            "give the model more noise.",
            ConvergenceWarning,
        )
    return end.x, end.fun
