"""An order of the rows that follows from their values, so that the given order has no say."""

import numpy as np

from ..._estimator.distances import without_unused_columns
from ..._input.forms import as_dense, is_sparse
from ..._input.samples import is_numeric
from ..._runtime.types import Array, Samples

_SEED = 4_127_509


def canonical_order(samples: Samples, ties: Array | None = None) -> Array:
    """By a fixed mixture of the float64 columns, each in units of its range. Objects stay put.

    Equal samples follow their numbers in `ties`.
    """
    if not is_numeric(samples):
        return np.arange(samples.shape[0])
    if is_sparse(samples):
        samples = without_unused_columns(samples)
        lows, highs = (as_dense(own).ravel() for own in (samples.min(axis=0), samples.max(axis=0)))
    else:
        lows, highs = samples.min(axis=0), samples.max(axis=0)
    halves = highs / 2 - lows / 2
    varies = halves > np.finfo(float).tiny
    mixture = np.zeros(len(halves))
    mixture[varies] = np.random.default_rng(_SEED).uniform(0.5, 1, varies.sum()) / halves[varies]
    keys = samples @ mixture if is_sparse(samples) else np.einsum("ij,j->i", samples, mixture)
    order = np.argsort(keys)
    if np.diff(keys[order]).all():
        return order
    return np.lexsort((keys,) if ties is None else (ties, keys))


def shuffled_order(samples: Samples, ties: Array) -> Array:
    """As `canonical_order`, such that any first rows are a random sample."""
    order = canonical_order(samples, ties)
    return order[np.random.default_rng(0).permutation(len(order))]
