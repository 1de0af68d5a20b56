"""The likelihoods as users name them, with their parameters and the values that they allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._input.validation import as_number, check_choice
from ...._runtime.stored import Stored
from ...._runtime.types import Array
from ._binomial import Binomial
from ._counts import NegativeBinomial, Poisson
from ._distribution import Distribution
from ._family import Family
from ._gamma import Gamma
from ._gaussian import Gaussian
from ._likelihood import NOISE, Likelihood
from ._lognormal import LogNormal
from ._student import DEGREES, StudentT

_KINDS: dict[str, type[Distribution]] = {
    kind.name: kind
    for kind in (Gaussian, LogNormal, StudentT, Gamma, Poisson, NegativeBinomial, Binomial)
}
_SHAPE = "shape"  # The usual name of the reciprocal of the noise, for those that have one.
_WITH_SHAPE = Gamma, NegativeBinomial
PARAMETERS = frozenset({NOISE, _SHAPE, DEGREES})  # Those of all the likelihoods.


@dataclass(eq=False)
class NamedLikelihood(Stored):
    """One as a model stores it.

    Attributes:
        values: Those of its parameters beside the noise.
    """

    name: str
    values: dict[str, float]

    @classmethod
    def validated(
        cls, name: Any, noise: Any, params: Any, rows: int
    ) -> tuple["NamedLikelihood", float | Array]:
        """From a model's arguments. It comes with the noise."""
        check_choice(name, "likelihood", *_KINDS, "auto")
        named, noise = cls(name, {}), Gaussian.validated(noise, rows).variance
        if not (params is None or isinstance(params, Mapping)):
            raise TypeError(f"likelihood_params must be a dictionary, not {params!r}.")
        if named.kind is not Gaussian and np.ndim(noise):
            raise ValueError(
                f'A noise for each row needs likelihood="gaussian". With {name!r}, pass '
                "sample_weight."
            )
        for key, value in (params or {}).items():
            if key not in (known := [*named.shown(1.0)]):
                raise ValueError(f"likelihood_params names {key!r}, and {name!r} has {known}.")
            value = as_number(value, f"likelihood_params[{key!r}]", 0, strict=key != NOISE)
            if key in (NOISE, _SHAPE):
                noise = value if key == NOISE else 1 / value
            else:
                named.values[key] = value
        if issubclass(named.kind, Family) and NOISE not in named.kind.tuned:
            return named, 0.0
        if issubclass(named.kind, Family) and noise == 0:
            raise ValueError(f"With likelihood={name!r}, noise must be above 0.")
        return named, noise

    @property
    def kind(self) -> type[Distribution]:
        return _KINDS[self.name]

    @property
    def needs_laplace(self) -> bool:
        return issubclass(self.kind, Family)

    def for_fit(self, noise: float | Array, weights: float | Array = 1.0) -> Gaussian | Family:
        """That of the observations as inference sees them."""
        if issubclass(self.kind, Family):
            return self.kind(float(noise), weights, **self.values)
        return Gaussian(noise, weights)

    def for_forecasts(self, noise: float | Array, weights: float | Array = 1.0) -> Distribution:
        if self.kind is LogNormal:
            return LogNormal(Gaussian(noise, weights))
        return self.for_fit(noise, weights)

    def shown(self, noise: Any) -> dict[str, Any]:
        """Its parameters, under the names that users know."""
        if self.kind in _WITH_SHAPE:
            return {_SHAPE: 1 / noise}
        fitted = self.for_fit(1.0)
        others = self.like(fitted).values
        return {NOISE: noise, **others} if NOISE in fitted.parameters() else others

    def like(self, fitted: Likelihood) -> "NamedLikelihood":
        """With the values of that one's parameters."""
        declared = fitted.parameters().items()
        values = {name: own.value.item() for name, own in declared if name != NOISE}
        return NamedLikelihood(self.name, values)

    def own_bounds(self, bounds: dict[str, Any]) -> dict[str, Any]:
        """With any bounds on the shape as those on the noise."""
        if self.kind not in _WITH_SHAPE or _SHAPE not in bounds:
            return bounds
        bounds = dict(bounds)
        bounds[NOISE] = bound = bounds.pop(_SHAPE)
        if np.shape(bound) == (2,):
            low = as_number(bound[0], "The lower bound of shape", 0, strict=True)
            bounds[NOISE] = 1 / as_number(bound[1], "The upper bound of shape", low), 1 / low
        return bounds

    def check(self, y: Array, weights: Array) -> None:
        """Refuse a target outside the support, unless its row has no weight."""
        columns = y if y.ndim == 2 else y[:, None]
        is_outside = self.kind.is_outside(columns) & (weights > 0)[:, None]
        if is_outside.any():
            row, column = np.argwhere(is_outside)[0]
            raise ValueError(
                f"y is {columns[row, column].item()!r} at row {row}. With "
                f"likelihood={self.name!r}, each target must be {self.kind.support}."
            )
