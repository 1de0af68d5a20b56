"""A trend whose coefficients have been estimated, and what their errors add to a forecast."""

from dataclasses import dataclass

from ...._input.samples import cast
from ...._runtime.stored import Stored
from ...._runtime.types import FLOAT64, Array, Samples
from ....linalg._bordered import BorderedFactor
from ....matrices._dense import inner
from ._by_output import AnyDesign


@dataclass(eq=False)
class FittedTrend(Stored):
    """A design of at least one term, with the estimate of its coefficients."""

    design: AnyDesign
    coef: Array  # A row for each target, at unit scale.
    factor: Array  # The Cholesky factor of the inverse of their covariance.

    def at(self, samples: Samples) -> Array:
        """A column for each target."""
        return inner(self.design.columns(cast(samples, FLOAT64)), cast(self.coef, FLOAT64))

    def loadings(self, samples: Samples, explained: Array) -> Array:
        """Rows whose inner products are the covariance that the estimate adds at the samples.

        `explained` has the forecasts of the terms there, from the training samples.
        """
        unexplained = self.design.columns(cast(samples, FLOAT64))
        unexplained -= explained
        return BorderedFactor(self.factor).forward(unexplained)

    def multipliers(self, loadings: Array) -> Array:
        """The coefficients' covariance times what is unexplained, in the place of its loadings."""
        return BorderedFactor(self.factor).backward(loadings)
