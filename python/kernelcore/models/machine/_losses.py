"""Losses and penalties as the descent takes them: each returns its value and its gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._input.samples import protected
from ..._input.validation import as_number, as_real, check_choice
from ..._runtime.types import Array
from ._descent import Loss, Penalty


def _squared(f: Array, y: Array, delta: float) -> tuple[Array, Array]:
    return (f - y) ** 2, 2 * (f - y)


def _huber(f: Array, y: Array, delta: float) -> tuple[Array, Array]:
    clipped = np.clip(f - y, -delta, delta)
    return clipped * (2 * (f - y) - clipped), 2 * clipped


def _logistic(f: Array, y: Array, delta: float) -> tuple[Array, Array]:
    # One exponential serves both, which is quicker than `logaddexp` and `expit`.
    margins = y * f
    odds = np.exp(-np.abs(margins))  # Of the less likely class.
    errors = np.maximum(odds, margins < 0) / (1 + odds)
    return np.log1p(odds) - np.minimum(margins, 0), -y * errors


def _squared_hinge(f: Array, y: Array, delta: float) -> tuple[Array, Array]:
    shortfall = np.maximum(1 - y * f, 0)
    return shortfall**2, -2 * y * shortfall


_TERMS = {
    "squared": _squared,
    "huber": _huber,
    "logistic": _logistic,
    "squared_hinge": _squared_hinge,
}


def named_loss(name: Any, y: Array, weights: Array, delta: float = 1) -> Loss:
    check_choice(name, "loss", *_TERMS)
    targets = np.array(np.atleast_2d(y.T), float, order="C")
    if name in ("logistic", "squared_hinge"):
        if not (np.isin(targets, (-1, 1)).all() or np.isin(targets, (0, 1)).all()):
            raise ValueError(f"With loss={name!r}, y must be -1 and 1, or 0 and 1.")
        targets = np.where(targets > 0, 1.0, -1.0)
        if not np.ptp(targets):
            raise ValueError(f"y has 1 class in the rows of positive weight, and {name!r} needs 2.")

    def loss(f: Array) -> tuple[float, Array]:
        values, slopes = _TERMS[name](f, targets, delta)
        return float((values * weights).sum()), slopes * weights

    return loss


def _checked(result: Any, call: str, shape: tuple[int, ...]) -> tuple[float, Array]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"{call} must return a pair, (value, gradient).")
    value, gradient = (as_real(part, f"The result of {call}").astype(float) for part in result)
    if value.shape != () or gradient.shape != shape:
        raise ValueError(
            f"{call} must return one number and a gradient of shape {shape}. "
            f"It returned shapes {value.shape} and {gradient.shape}."
        )
    # An infinite value only says that a trial step was too long.
    if value != np.inf and not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise ValueError(f"{call} returned NaN or an infinite gradient.")
    return float(value), gradient


def user_loss(function: Callable[..., Any], y: Array) -> Loss:
    def loss(f: Array) -> tuple[float, Array]:
        values = f.T.reshape(y.shape).copy()
        value, gradient = _checked(function(values, protected(y)), "loss(f, y)", y.shape)
        return value, np.ascontiguousarray(np.atleast_2d(gradient.T))

    return loss


def as_penalty(penalty: Any) -> Penalty:
    if not callable(penalty):
        rate = as_number(penalty, "penalty", 0)
        return lambda square: (rate * square, rate)

    def checked(square: float) -> tuple[float, float]:
        value, rate = _checked(penalty(square), "penalty(t)", ())
        if rate < 0:
            raise ValueError(
                f"penalty(t) must not decrease, and its slope at {square:g} is {rate:g}."
            )
        return value, float(rate)

    return checked
