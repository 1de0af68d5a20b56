"""The covariance of the targets: that of the function, plus that of the noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._input.validation import as_columns, as_number
from ..._runtime.types import Array
from ...kernels._parameters import Declared, Parameter, Role
from ...kernels._scaled import AMPLITUDE, with_amplitudes
from ...matrices._sources import KernelSource, ScaledSource, Source
from ...optimise._space import is_fixed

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

    def subset(self, rows: Array) -> "Noise":
        variance, weights = (
            own[rows] if isinstance(own, np.ndarray) else own
            for own in (self.variance, self.weights)
        )
        return Noise(variance, weights)

    def of_rows(self, n: int) -> Array:
        return np.minimum(self.variance / self.weights, _LARGEST_VARIANCE, out=np.empty(n))

    def declared(self) -> Declared:
        value = np.atleast_1d(self.variance)
        return Declared(Parameter(Role.NOISE), value, frozen=value.size > 1)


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


def with_tuned_amplitudes(source: Source, bounds: dict[str, Any]) -> tuple[Source, dict[str, Any]]:
    """Give an amplitude to each term that has none, unless the user has fixed `AMPLITUDE`.

    It returns the bounds that remain.
    """
    if is_fixed(bounds, AMPLITUDE) and AMPLITUDE not in source.parameters():
        return source, {name: bound for name, bound in bounds.items() if name != AMPLITUDE}
    if isinstance(source, KernelSource):
        return KernelSource(with_amplitudes(source.kernel)), bounds
    return ScaledSource(), bounds
