"""The covariance of the targets: that of the function, plus that of the noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._input.validation import as_columns, as_number
from ..._runtime.types import Array
from ...kernels._parameters import Declared, Parameter, Role
from ...matrices._sources import Source

NOISE = "noise"  # Its name among the parameters.


@dataclass(frozen=True)
class Noise:
    """Independent noise, with one variance for all rows or a fixed one for each."""

    variance: float | Array

    @classmethod
    def validated(cls, noise: Any, n: int) -> "Noise":
        if np.ndim(noise) == 0:
            return cls(as_number(noise, NOISE, 0))
        variances = as_columns(noise, NOISE, n).astype(float)
        if variances.ndim != 1 or variances.min() < 0:
            raise ValueError("noise must be a variance of at least 0, or one for each row.")
        return cls(variances)

    def declared(self) -> Declared:
        value = np.atleast_1d(self.variance)
        return Declared(Parameter(Role.NOISE), value, frozen=value.size > 1)

    def gradient(self, weights: Array) -> Array:
        """The derivative of the sum of each row's weight times its variance."""
        return weights.sum(keepdims=True)


@dataclass(frozen=True)
class Prior:
    source: Source
    noise: Noise

    def parameters(self) -> dict[str, Declared]:
        return {**self.source.parameters(), NOISE: self.noise.declared()}

    def with_values(self, values: dict[str, Any]) -> "Prior":
        of_kernel = {name: value for name, value in values.items() if name != NOISE}
        noise = Noise(values[NOISE]) if NOISE in values else self.noise
        return Prior(self.source.with_values(of_kernel), noise)

    def with_jitter(self, jitter: float) -> "Prior":
        return Prior(self.source, Noise(self.noise.variance + jitter))
