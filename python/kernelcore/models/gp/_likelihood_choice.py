"""The choice of a likelihood by the evidence, under a kernel that is tuned for each."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._runtime.types import Array, Samples
from ..._runtime.warn import Held, holding_warnings, warn
from ._order import shuffled_order
from .likelihoods._gaussian import Gaussian
from .likelihoods._lognormal import LogNormal
from .likelihoods._student import StudentT

Attributes: TypeAlias = dict[str, Any]
# Fits the named likelihood to the rows under these weights.
Attempt: TypeAlias = Callable[[str, Array], Attributes]

_MOST_ROWS, _MOST_ROWS_OF_TABLE = 5000, 600  # On which the likelihoods are compared.
# What each has to gain over the Gaussian one. By chance, a further parameter gains 0.5.
_PRICES = {Gaussian.name: 0.0, LogNormal.name: 1.0, StudentT.name: 3.0}
# On a table, some rows are always harder than others, and heavy tails gain by that alone. They then
# forecast no better and cover too little. So they have to gain this much more for each row.
_PRICE_OF_TAILS_IN_TABLE = 0.1
# Where more targets are equal, heavy tails gain without limit by taking all others for outliers.
_MOST_EQUAL_SHARE = 0.5


def candidates(y: Array, *, may_take_logarithms: bool, may_use_laplace: bool) -> list[str]:
    """For the targets of positive weight."""
    names = [Gaussian.name]
    if may_take_logarithms and y.min() > 0 and np.ptp(y, axis=0).all():
        names.append(LogNormal.name)
    if may_use_laplace and y.size == len(y):
        commonest = np.unique(y, return_counts=True)[1].max()
        names += [StudentT.name] * bool(commonest <= _MOST_EQUAL_SHARE * len(y))
    return names


def _on_sample(samples: Samples, y: Array, weights: Array, most_rows: int) -> Array:
    """The weights, with zeros outside a random sample of the rows and the two most extreme ones."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most_rows:
        return weights
    first = y.reshape(len(y), -1)[rows, 0]
    some = shuffled_order(samples[rows], first)[:most_rows]
    some = rows[np.r_[some, first.argmin(), first.argmax()]]
    sampled = np.zeros_like(weights)
    sampled[some] = weights[some]
    return sampled


def _likeliest(
    attempt: Attempt, names: list[str], weights: Array, is_table: bool
) -> tuple[Attributes, Held]:
    """The best fit, and the warnings that it has earned."""
    prices, rows = dict(_PRICES), int(np.count_nonzero(weights))
    if is_table:
        prices[StudentT.name] += _PRICE_OF_TAILS_IN_TABLE * rows

    def held_back(name: str) -> tuple[Attributes, Held]:
        with holding_warnings() as held:
            return attempt(name, weights), held

    def worth(found: tuple[Attributes, Held]) -> float:
        fit = found[0]
        of_units = rows * np.log(fit["_posterior"].scales).sum()  # Those of `normalize_y`.
        return float(fit["log_marginal_likelihood_"] - of_units - prices[fit["likelihood_"]])

    return max(map(held_back, names), key=worth)


def fit_likeliest(
    attempt: Attempt,
    names: list[str],
    samples: Samples,
    y: Array,
    weights: Array,
    *,
    is_table: bool,
) -> Attributes:
    """Compare the likelihoods on a sample of the rows, and fit the best to all."""
    if len(names) == 1:
        return attempt(names[0], weights)
    sampled = _on_sample(samples, y, weights, _MOST_ROWS_OF_TABLE if is_table else _MOST_ROWS)
    attributes, warnings = _likeliest(attempt, names, sampled, is_table)
    if sampled is not weights:
        return attempt(attributes["likelihood_"], weights)
    for message, category in warnings:
        warn(message, category)
    return attributes
