"""The covariance of the targets: that of the function, plus that of the noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._input.validation import as_columns, as_number
from ..._runtime.types import Array
from ...kernels._parameters import Declared, Parameter, Role
from ...matrices._sources import Source

NOISE = "noise"  # Its name among the parameters.
_LARGEST_VARIANCE = 1e300  # A row whose variance would overflow tells nothing, and so does this.


@dataclass(frozen=True)
class Noise:
    """Independent noise, with one variance for all rows or a fixed one for each.

    A row's variance is divided by its weight.
    """

    variance: float | Array
    weights: float | Array = 1.0

    @classmethod
    def validated(cls, noise: Any, n: int, name: str = NOISE) -> "Noise":
        if np.ndim(noise) == 0:
            return cls(as_number(noise, name, 0))
        variances = as_columns(noise, name, n).astype(float)
        if variances.ndim != 1 or variances.min() < 0:
            raise ValueError(f"{name} must be a variance of at least 0, or one for each row.")
        return cls(variances)

    def weighted(self, weights: Array, rows: Array) -> "Noise":
        """For these rows alone, whose weights are positive."""
        variance = self.variance[rows] if isinstance(self.variance, np.ndarray) else self.variance
        return Noise(variance, weights[rows])

    def of_rows(self, n: int) -> Array:
        return np.minimum(self.variance / self.weights, _LARGEST_VARIANCE, out=np.empty(n))

    def declared(self) -> Declared:
        value = np.atleast_1d(self.variance)
        return Declared(Parameter(Role.NOISE), value, frozen=value.size > 1)

    def gradient(self, factors: Array) -> Array:
        """The derivative of the sum of each row's factor times its variance."""
        return (factors / np.maximum(self.weights, 1 / _LARGEST_VARIANCE)).sum(keepdims=True)


@dataclass(frozen=True)
class Prior:
    source: Source
    noise: Noise

    def parameters(self) -> dict[str, Declared]:
        return {**self.source.parameters(), NOISE: self.noise.declared()}

    def with_values(self, values: dict[str, Any]) -> "Prior":
        of_kernel = {name: value for name, value in values.items() if name != NOISE}
        noise = replace(self.noise, variance=values[NOISE]) if NOISE in values else self.noise
        return Prior(self.source.with_values(of_kernel), noise)

    def with_jitter(self, jitter: float) -> "Prior":
        return Prior(self.source, replace(self.noise, variance=self.noise.variance + jitter))
