"""The likelihood of a process with scikit-learn's interface, as a function of `theta`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._runtime import costs
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...matrices._dense import finite, inner
from ...matrices._protocol import Matrix
from ._ascent import Point
from ._prior import Prior
from ._search_space import Space

_DIFFERENCE_STEP = 1e-5  # In strides of a coordinate. The information need not be exact.
_INFORMING_TARGETS = 4  # The information is estimated from at most this many targets.


class Likelihood(ABC):
    """A subclass solves for the coefficients a of a mean, under a covariance C of the data."""

    space: Space
    rows: int
    _has_existed = False

    @abstractmethod
    def matrix(self, prior: Prior) -> Matrix:
        """The kernel matrix of the training samples under this prior, without the noise."""

    @abstractmethod
    def condition(self, prior: Prior) -> float: ...

    @abstractmethod
    def differentiate(
        self, theta: Array, meanwhile: Callable[[], None] | None = None
    ) -> tuple[float, Array]:
        """The value and the gradient. Within `meanwhile`, `coef` and `whitened` are valid."""

    @abstractmethod
    def coef(self) -> Array:
        """A row for each target."""

    @abstractmethod
    def whitened(self, rows: Array) -> Array:
        """Rows whose inner products are those of these under C⁻¹. It may overwrite them."""

    @quiet
    def __call__(self, theta: Array, eval_gradient: bool = True) -> Any:
        """Minus infinity where the matrix is not positive definite, or a step makes it overflow."""
        try:
            result: Any = (
                self.differentiate(theta) if eval_gradient else self.condition(self.space.at(theta))
            )
        except ValueError as error:
            if not (self._has_existed or isinstance(error, np.linalg.LinAlgError)):
                raise
            return (-np.inf, np.zeros_like(theta)) if eval_gradient else -np.inf
        self._has_existed = True
        return (np.float64(result[0]), result[1]) if eval_gradient else np.float64(result)

    def cost(self, theta: Array, eval_gradient: bool = True) -> Any:
        """What an optimiser minimises."""
        result = self(np.asarray(theta, float), eval_gradient)
        return (-result[0], -result[1]) if eval_gradient else -result

    def is_worth_informing(self) -> bool:
        """Whether estimating the curvature is cheap enough, compared with one factorisation."""
        if not self.space.prior.source.is_native:
            return False
        products = (1 + len(self.space.start)) * self.matrix(self.space.prior).product_cost(1)
        return products < costs.INFORMATION_WORTH * self.rows**3 / 2

    def _information(self, theta: Array) -> Array:
        """``½ (∂ᵢK a)ᵀ C⁻¹ (∂ⱼK a)``, about the mean of the observed and the expected one.

        Unlike either of those, it needs no product of two matrices.
        """
        coef, steps = self.coef()[:_INFORMING_TARGETS], _DIFFERENCE_STEP * self.space.strides(theta)
        here, *moved = (
            self.matrix(self.space.at(point)).multiply(coef)
            for point in (theta, *(theta + np.diag(steps)))
        )
        changes = (np.array(moved) - here) / steps[:, None, None]
        rows = self.whitened(changes.reshape(-1, self.rows)).reshape(len(theta), -1)
        return finite(inner(rows, rows) * (len(self.coef()) / len(coef) / 2))

    def informed(self, theta: Array) -> Point | None:
        """The likelihood with its slope and estimated curvature, or None if it does not exist."""
        found: list[Array] = []
        try:
            value, slope = self.differentiate(theta, lambda: found.append(self._information(theta)))
        except ValueError:  # Indefinite, or overflowing.
            return None
        return Point.of(theta, value, slope, found[0])
