"""Which parameters of a Gaussian process move, and how far."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from .._types import Array
from .._validation import as_number
from ..kernels._base import Kernel

_FREE = ("length_scale", "period", "alpha", "value", "gamma", "coef0", "noise")
_ON_REQUEST = ("nu",)
_REACH = 1e5


def _as_interval(bound: Any, name: str) -> tuple[float, float]:
    if isinstance(bound, str) or np.shape(bound) != (2,):
        raise ValueError(f'bounds[{name!r}] must be "fixed" or a pair (low, high), not {bound!r}.')
    low = as_number(bound[0], f"The lower bound of {name}", 0, strict=True)
    return low, as_number(bound[1], f"The upper bound of {name}", low)


class Space:
    """The free parameters, as one vector of logarithms."""

    def __init__(
        self, kernel: Kernel, noise: float | Array, bounds: Any, span: float = 1, power: float = 1
    ) -> None:
        """Default bounds cover the samples' `span` and the targets' mean square, `power`."""
        self.kernel, self.noise, self.span, self.power = kernel, noise, span, power
        typical = {"length_scale": span, "value": power, "noise": power}
        if not isinstance(bounds := {} if bounds is None else bounds, Mapping):
            raise TypeError(f"bounds must be a dictionary by parameter name, not {bounds!r}.")
        values = {
            name: np.array(value, float, ndmin=1)
            for name, value in {**kernel.get_params(), "noise": noise}.items()
            if name.rpartition("__")[2] in _FREE + _ON_REQUEST
        }
        if unknown := [name for name in bounds if name not in values]:
            raise ValueError(f"bounds names {unknown[0]!r}. The names are: {', '.join(values)}.")
        self.sizes: dict[str, int] = {}
        self.asked, table = set(bounds), [np.empty((0, 3))]
        for name, value in values.items():
            if isinstance(bounds.get(name), str) and bounds[name] == "fixed":
                continue
            movable = np.all((value > 0) & np.isfinite(value)) and (
                name != "noise" or value.size == 1
            )
            least, most = sorted([1, typical.get(name.rpartition("__")[2], 1)])
            low, high = np.minimum(value, least) / _REACH, np.maximum(value, most) * _REACH
            if name in bounds:
                low[:], high[:] = _as_interval(bounds[name], name)
                if not movable:
                    raise ValueError(f"To be bounded, {name} must start at a number above 0.")
            elif not movable or name.rpartition("__")[2] in _ON_REQUEST:
                continue
            self.sizes[name] = value.size
            table.append(np.log(np.c_[np.clip(value, low, high), low, high]))
        self.start, self.low, self.high = np.vstack(table).T
        self.names = np.array([name for name, size in self.sizes.items() for _ in range(size)])

    def are(self, kind: str) -> Array:
        return np.array([name.rpartition("__")[2] == kind for name in self.names])

    def scaled_starts(self) -> Array:
        """Rows with the amplitude of the targets, and length scales around the samples' span."""
        start = self.start.copy()
        for kind, goal in (("value", 1), ("noise", 0.1)):
            if (chosen := self.are(kind)).any():
                start[chosen] += math.log(goal * self.power) - start[chosen].max()
        lengths = self.are("length_scale")
        shifts = (
            np.log(self.span * np.geomspace(1e-3, 1, 7)) - start[lengths].mean()
            if lengths.any()
            else [0]
        )
        return np.clip(start + np.outer(shifts, lengths), self.low, self.high)

    def at(self, theta: Array) -> tuple[Kernel, float | Array]:
        parts = np.split(np.exp(theta), np.cumsum(list(self.sizes.values()), dtype=int))
        params = {k: v if len(v) > 1 else v.item() for k, v in zip(self.sizes, parts, strict=False)}
        noise = params.pop("noise", self.noise)
        return deepcopy(self.kernel).set_params(**params), noise
