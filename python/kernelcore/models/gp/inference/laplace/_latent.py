"""What Laplace's approximation asks of the Gaussian inference beneath it.

That has a prior of covariance K on the latent values u at the rows, and factors ``K⁻¹ + W`` for
positive precisions W. No inference has K⁻¹ itself. So each vector carries its duals, a linear image
from which ``uᵀ K⁻¹ v`` is a dot product.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ....._runtime.types import Array, Samples
from .....matrices._sources import Source
from ...posterior._posterior import Posterior
from ...prior._fitted_trend import FittedTrend
from .._dense import least_dense_gain

# From derivatives by the name of their parameter, to those in the coordinates of a search.
ToCoordinates: TypeAlias = Callable[[dict[str, Array]], Array]


class Vectors(NamedTuple):
    """One in each row, or a single one."""

    values: Array
    duals: Array


class Gradient(NamedTuple):
    slope: Array
    information: Array | None


class Suiting(NamedTuple):
    """What an approximate prior has to know of the observations."""

    precisions: Array  # About the largest that each row will have.
    unit: float  # As in `Likelihood`.


@dataclass(frozen=True)
class Conditioned:
    """What a posterior is made from."""

    mean: Vectors  # A single one.
    of_terms: Vectors  # The posterior means, were each of the trend's terms observed.
    terms: Array
    shared_fields: tuple[Array, FittedTrend | None, Samples]  # Those of every posterior.


class Factor(ABC):
    """For one latent function, under the K that its prior has last loaded."""

    precisions: Array

    @abstractmethod
    def absorb(self, precisions: Array) -> None:
        """Take these as W."""

    @abstractmethod
    def log_determinant(self) -> float:
        """Of ``I + W K``."""

    def step(self, forces: Array, duals: Array) -> Vectors:
        """``(K⁻¹ + W)⁻¹ (forces - K⁻¹ u)``, for the u of these duals, or near it if inexact.

        Where the duals are not ``K⁻¹ u`` itself, a factor needs a step of its own.
        """
        step = self.regress(((forces - duals) / self.precisions)[None], tolerance=0)
        return Vectors(step.values[0], step.duals[0])

    @abstractmethod
    def regress(self, observed: Array, tolerance: float) -> Vectors:
        """``(K⁻¹ + W)⁻¹ W`` times each row, whose misfit is the least to within that share."""

    @abstractmethod
    def variances(self) -> Array:
        """The diagonal of ``(K⁻¹ + W)⁻¹``."""

    def leverages(self) -> Array:
        """Those times the precisions. Only `step` and `gradient` may follow."""
        return self.variances() * self.precisions

    @abstractmethod
    def gradient(
        self, mode: Vectors, shift: Vectors, to_coordinates: ToCoordinates, *, informs: bool
    ) -> Gradient:
        """Of ``-(uᵀ K⁻¹ (u + 2 t) + log det(I + W K)) / 2``, for a fixed mode u and shift t.

        It follows `leverages`.
        """

    @abstractmethod
    def posterior(self, conditioned: Conditioned) -> Posterior: ...


class Prior(ABC):
    """It holds the samples, and serves one kernel after another.

    Attributes:
        is_dense: As in `Inference`.
        is_exact: Whether a step of its factors is.
        reuses_factors: Whether a few more steps are cheaper than a new factor.
        is_short: As in `Fit`, once it has been refined.
    """

    is_dense = False
    is_exact = True
    reuses_factors = False
    is_short = False
    rows: int

    @property
    def least_gain(self) -> float:
        return least_dense_gain(self.rows)

    def adapt(self, source: Source, suiting: Callable[[], Suiting], tolerance: float) -> int:
        """As `Objective.adapt`. Distances may be distorted by the logarithm `tolerance`."""
        return 0

    def refine(self, source: Source, suiting: Callable[[], Suiting]) -> None:  # noqa: B027
        """Adapt as closely as forecasts need."""

    @abstractmethod
    def load(self, source: Source, names: Collection[str] | None, attempt: int) -> None:
        """Take K from this source. With `names`, it is ready for derivatives in those.

        If a factor raises `Breakdown`, the next attempt may mend that.
        """

    @abstractmethod
    def new_factor(self) -> Factor: ...

    def zeros(self, count: int) -> Vectors:
        return Vectors(np.zeros((count, self.rows)), np.zeros((count, self.rows)))

    def paired(self, vectors: Vectors) -> Array:
        """What the duals of u are multiplied by, to give ``uᵀ K⁻¹`` times the vectors."""
        return vectors.values

    def is_worth_informing(self, source: Source, names: Collection[str]) -> bool:
        return True
