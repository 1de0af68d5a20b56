"""Maximises a Gaussian process's likelihood over the logarithms of its parameters."""

import math
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from .._progress import Report, share_of_digits
from .._types import Array
from .._validation import as_number
from ..kernels._base import Kernel
from ..linalg._blas import serial_blas
from ..linalg._likelihood import Likelihood

_FREE = ("length_scale", "period", "alpha", "value", "gamma", "coef0", "noise")
_ON_REQUEST = ("nu",)
_REACH = 1e5
_LEAST_GAIN = 1e-9  # In the likelihood of one value.


def _as_interval(bound: Any, name: str) -> tuple[float, float]:
    if isinstance(bound, str) or np.shape(bound) != (2,):
        raise ValueError(f'bounds[{name!r}] must be "fixed" or a pair (low, high), not {bound!r}.')
    low = as_number(bound[0], f"The lower bound of {name}", 0, strict=True)
    return low, as_number(bound[1], f"The upper bound of {name}", low)


class Space:
    """The free parameters, as one vector of logarithms."""

    def __init__(self, kernel: Kernel, noise: float | Array, bounds: Any) -> None:
        self.kernel, self.noise = kernel, noise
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
            low, high = np.minimum(value, 1) / _REACH, np.maximum(value, 1) * _REACH
            if name in bounds:
                low[:], high[:] = _as_interval(bounds[name], name)
                if not movable:
                    raise ValueError(f"To be bounded, {name} must start at a number above 0.")
            elif not movable or name.rpartition("__")[2] in _ON_REQUEST:
                continue
            self.sizes[name] = value.size
            table.append(np.log(np.c_[np.clip(value, low, high), low, high]))
        self.start, self.low, self.high = np.vstack(table).T

    def at(self, theta: Array) -> tuple[Kernel, float | Array]:
        parts = np.split(np.exp(theta), np.cumsum(list(self.sizes.values()), dtype=int))
        params = {k: v if len(v) > 1 else v.item() for k, v in zip(self.sizes, parts, strict=False)}
        noise = params.pop("noise", self.noise)
        return deepcopy(self.kernel).set_params(**params), noise


@serial_blas()
def _climb(likelihood: Likelihood, space: Space, start: Array, most: int, report: Report) -> Any:
    """SciPy's result, or None if the likelihood does not exist at the start."""
    # For one value, the gradient is of order 1, and so is the first step, which is the gradient.
    size, seen = likelihood.targets.size, list[float]()

    def cost(theta: Array) -> tuple[float, Array]:
        try:
            value = -likelihood.value(*space.at(theta)) / size
            gradient = -likelihood.gradient(space.sizes) / size
        except ValueError:  # Indefinite or overflowing. A high cost makes the line search retreat.
            return (seen[0] + 1 + abs(seen[0]) if seen else math.inf), np.zeros_like(theta)
        if seen and (gain := min(seen) - value) > 0:
            report(share_of_digits(gain, _LEAST_GAIN), f"log likelihood {-value * size:.6g}")
        seen.append(value)
        return value, gradient

    options = {"maxiter": most, "ftol": _LEAST_GAIN, "gtol": 1e-5 / size, "maxcor": 30}
    box = np.c_[space.low, space.high]
    result = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=box, options=options)
    return result if seen else None


def tune(
    likelihood: Likelihood, space: Space, restarts: int, most_steps: int, rng: Any, report: Report
) -> tuple[Kernel, float | Array, int]:
    """The best kernel and noise from the start and from random points near it, and the steps."""
    results, names = [], np.repeat(list(space.sizes), list(space.sizes.values()))
    near = np.clip(space.start + np.log([[0.01], [100.0]]), space.low, space.high)
    for run in range(restarts + 1):

        def show(share: float, note: str, run: int = run) -> None:
            report((run + max(0, share)) / (restarts + 1), note)

        start = rng.uniform(*near) if run else space.start.copy()
        while (result := _climb(likelihood, space, start, most_steps, show)) is None:
            louder = np.minimum(start + 4 * (names == "noise"), space.high)
            if np.array_equal(louder, start):
                break
            start = louder
        results += [result] if result else []
    if not results:
        return *space.at(space.start), 0

    best = min(results, key=lambda result: result.fun)
    pull = -best.jac * likelihood.targets.size
    held = ((best.x <= space.low) & (pull < 0)) | ((best.x >= space.high) & (pull > 0))
    stuck = sorted(set(names[held & (np.abs(pull) > 0.1)].tolist()) - space.asked)
    if best.nit >= most_steps:
        message = f"The likelihood was still rising after {most_steps} steps. Raise max_iter."
    elif stuck:
        message = f"{', '.join(stuck)} ended at a default bound. Scale the data, or pass bounds."
    elif not best.success and np.abs(best.jac[~held]).max(initial=0) > 1e-2:
        message = "The search stopped where rounding hides the likelihood's slope. Bound the noise."
    else:
        message = ""
    if message:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return *space.at(best.x), best.nit
