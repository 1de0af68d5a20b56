"""The likelihood that `GaussianProcessRegressor` maximises."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._runtime.types import Array
from ...matrices._protocol import Matrix
from ...matrices._sources import Source
from ._dense import DenseSolver
from ._likelihood import Likelihood
from ._objective import Objective, objective
from ._observations import Observations
from ._prior import NOISE, Noise, Prior
from ._search_space import Space


class Regression(Likelihood):
    def __init__(self, source: Source, observations: Observations, alpha: Any) -> None:
        alpha, self.rows = np.ravel(alpha)[0] if np.size(alpha) == 1 else alpha, observations.rows
        prior = Prior(source, Noise.validated(alpha, self.rows, "alpha"))
        self.space = Space(prior, {NOISE: "fixed"}, *observations.sizes(source.stretch))
        # Scripts rely on any positive pivot being accepted.
        self.solver = DenseSolver(observations, refuses_rounding=False)
        self._objective: Objective | None = None  # Only a gradient needs it.

    def condition(self, prior: Prior) -> float:
        return self.solver.condition(prior)

    def matrix(self, prior: Prior) -> Matrix:
        return self.solver.matrix(prior)

    def differentiate(
        self, theta: Array, meanwhile: Callable[[], None] | None = None
    ) -> tuple[float, Array]:
        if meanwhile is None:
            self._objective = self._objective or objective(self.solver, self.space)
            return self._objective(theta)
        value, derivatives = self.solver.differentiate(
            self.space.at(theta), self.space.free, meanwhile
        )
        return value, self.space.gradient(theta, derivatives)

    def coef(self) -> Array:
        return self.solver.solution.coef

    def whitened(self, rows: Array) -> Array:
        return self.solver.factor().forward(rows)


class OverriddenRegression(Regression):
    """The search sees a subclass's own `log_marginal_likelihood`, which may add a prior."""

    function: Callable[..., Any]

    def __call__(self, theta: Array, eval_gradient: bool = True) -> Any:
        return self.function(theta, eval_gradient=eval_gradient, clone_kernel=False)

    def is_worth_informing(self) -> bool:
        return False
