"""What the spread of a forecast needs of a solver."""

from typing import Protocol

from ..._runtime.types import Array

PREDICT_ADVICE = "Predict fewer rows at once, or ask for return_std."


class Forecast(Protocol):
    """The spread of f at some new samples, for a target of unit scale and a known trend."""

    @property
    def width(self) -> int:
        """The numbers that `covariance` needs for each sample, beside two copies of its result."""

    def variances(self) -> Array: ...

    def covariance(self) -> Array: ...
