"""Kernels that depend on x - y alone."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._types import FLOAT64, Array, DType, Points
from .._validation import as_number, as_real
from ._base import Kernel
from ._bessel import matern_table
from ._gradient import LOG_METRIC, LOG_PARAMETER, METRIC, Contract, feature_rows, slope
from ._plan import Plan, both, formula
from ._points import is_sparse

# Within these, the reciprocal of a length scale is a normal number, and a difference so large that
# it overflows, or so small that it underflows, gives the kernel's limit.
_LONGEST = {4: 1e30, 8: 1e290}


def as_scales(value: Any, name: str) -> float | Array:
    """One positive number, or a vector of them."""
    if type(value) is float or np.isscalar(value) or value is None:
        return as_number(value, name, 0, strict=True)
    scales = as_real(value, name).astype(float)
    if scales.ndim > 1 or scales.size == 0 or not np.all((scales > 0) & np.isfinite(scales)):
        raise ValueError(f"{name} must be a finite number above 0, or one per feature: {value!r}.")
    return scales.item() if scales.size == 1 else scales


def weights(scales: float | Array, name: str, features: int, dtype: DType) -> float | Array:
    """The reciprocals of `scales`, as a plan takes them."""
    longest = _LONGEST[dtype.itemsize]
    if isinstance(scales, float):
        if 1 / longest <= scales <= longest:
            return 1 / scales
    elif len(scales) != features:
        raise ValueError(f"{name} has {len(scales)} entries and X has {features} features.")
    elif 1 / longest <= scales.min() and scales.max() <= longest:
        return (1 / scales).astype(dtype)
    raise ValueError(f"In {dtype}, {name} must lie between {1 / longest:g} and {longest:g}.")


@dataclass(eq=False, repr=False)
class Stationary(Kernel):
    length_scale: Any = 1.0
    _profile: ClassVar[str]
    _power: ClassVar[int] = 2  # Of each difference, in the metric.

    def _check(self) -> float | Array:
        return as_scales(self.length_scale, "length_scale")

    def _formula(self) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
        """The native profile, its parameters and its settings."""
        return self._profile, (), ()

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        scaling = weights(self._check(), "length_scale", X.shape[1], dtype)
        profile, parameters, settings = self._formula()
        return formula(profile, X, Y, scaling, parameters, settings)

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        plan, scales = self._plan(X, X, FLOAT64), self._check()
        if name != "length_scale":
            return contract(slope(plan, LOG_PARAMETER))
        if isinstance(scales, float):
            return -self._power * contract(slope(plan, LOG_METRIC))
        sums = [
            contract(slope(plan, METRIC), rows, 1 / scales[columns], self._power == 2)
            for columns, rows in feature_rows(X)
        ]
        return -self._power * np.concatenate(sums)


class RBF(Stationary):
    """Gaussian kernel, ``exp(-r² / 2)`` with ``r = ‖(x - y) / length_scale‖``.

    Args:
        length_scale: A number, or one per feature.
    """

    _profile = "gaussian"


class Laplacian(Stationary):
    """Laplacian kernel, ``exp(-‖(x - y) / length_scale‖₁)``.

    Args:
        length_scale: A number, or one per feature.
    """

    _profile = "laplacian"
    _power = 1


_MATERN = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52", math.inf: "gaussian"}


@dataclass(eq=False, repr=False)
class Matern(Stationary):
    """Matérn kernel, ``2^(1-nu) s^nu K_nu(s) / Γ(nu)``, ``s = √(2 nu) ‖(x - y) / length_scale‖``.

    Args:
        length_scale: A number, or one per feature.
        nu: Smoothness, above 0. Infinity gives the RBF kernel. That, 0.5, 1.5 and 2.5 have closed
            forms, which are faster than the rest.
    """

    nu: float = 1.5

    def _smoothness(self) -> float:
        infinite = np.isscalar(self.nu) and self.nu == math.inf
        return math.inf if infinite else as_number(self.nu, "nu", 0, strict=True)

    def _check(self) -> float | Array:
        self._smoothness()
        return super()._check()

    def _formula(self) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
        nu = self._smoothness()
        return (_MATERN[nu], (), ()) if nu in _MATERN else ("matern", (), matern_table(nu))

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        if name != "nu":
            return super()._gradient(name, X, contract)
        step = 1e-4  # It shapes a table and not a formula, so this is a central difference.
        ends = (Matern(self.length_scale, self.nu * math.exp(side)) for side in (step, -step))
        return np.subtract(*(contract(end._plan(X, X, FLOAT64)) for end in ends)) / (2 * step)


@dataclass(eq=False, repr=False)
class RationalQuadratic(Stationary):
    """A mixture of RBF kernels, ``(1 + r² / (2 alpha))^-alpha``, ``r = ‖(x - y) / length_scale‖``.

    Args:
        length_scale: A number, or one per feature.
        alpha: Above 0. The larger it is, the nearer the kernel comes to RBF.
    """

    alpha: float = 1.0

    def _check(self) -> float | Array:
        as_number(self.alpha, "alpha", 0, strict=True)
        return super()._check()

    def _formula(self) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
        # Beyond these the kernel is constant or Gaussian to the last digit, and float32 overflows.
        return "rational_quadratic", (min(max(float(self.alpha), 1e-20), 1e20),), ()


@dataclass(eq=False, repr=False)
class Periodic(Stationary):
    """Periodic kernel, ``exp(-2 Σ sin²(π (x_k - y_k) / period) / length_scale²)``.

    It is the RBF kernel on each feature's place on a circle, and so positive semi-definite in any
    dimension.

    Args:
        length_scale: A number, or one per feature.
        period: A number, or one per feature.
    """

    period: Any = 1.0

    def _check(self) -> float | Array:
        as_scales(self.period, "period")
        return super()._check()

    def _circle(self, points: Points, name: str) -> Points:
        """(cos - 1, sin) of each feature's angle, which keeps a zero at zero."""
        period = as_scales(self.period, "period")
        weights(period, "period", points.shape[1], FLOAT64)
        values = points.data if is_sparse(points) else points
        if is_sparse(points) and not isinstance(period, float):
            period = period[points.indices]
        half = np.pi * (np.fmod(values, period, dtype=float) / period)  # The remainder is exact.
        pairs = np.stack([-2 * np.sin(half) ** 2, np.sin(2 * half)], axis=-1).astype(points.dtype)
        shape = points.shape[0], 2 * points.shape[1]
        if not is_sparse(points):
            return pairs.reshape(shape)
        columns = 2 * points.indices.astype(np.intp)[:, None] + [0, 1]
        starts = 2 * points.indptr.astype(np.intp)
        return type(points)((pairs.ravel(), columns.ravel(), starts), shape)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        scaling = weights(self._check(), "length_scale", X.shape[1], dtype)
        paired = scaling if isinstance(scaling, float) else np.repeat(scaling, 2)
        return formula("gaussian", *both(self._circle, X, Y), paired)

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        plan, sums = slope(self._plan(X, X, FLOAT64), METRIC), []
        scales, periods = (np.resize(v, X.shape[1]) for v in (self.length_scale, self.period))
        for columns, rows in feature_rows(X):
            period, offsets = periods[columns, None], rows - rows[:, :1]
            angles = 2 * np.pi * np.fmod(rows, period) / period
            place = np.stack([np.cos(angles), np.sin(angles)])
            if name == "length_scale":
                probes, factors = place, np.full((2, 1), -2.0)
            else:
                # As log period grows the place moves in proportion to `motion`. The metric then
                # moves by a product of differences, which is a difference of two squares.
                span = np.abs(offsets).max(axis=1, keepdims=True) + period
                motion = offsets / span * np.stack([place[1], -place[0]])
                probes = np.concatenate([place + motion, place - motion])
                factors = np.outer([0.5, 0.5, -0.5, -0.5], 2 * np.pi * span / period)
            scaling = np.tile(1 / scales[columns], len(probes))
            squares = contract(plan, probes.reshape(len(scaling), -1), scaling, True)
            sums.append((factors * squares.reshape(len(probes), -1)).sum(axis=0))
        each = np.concatenate(sums)
        return each if np.size(getattr(self, name)) > 1 else each.sum(keepdims=True)
