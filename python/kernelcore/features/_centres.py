"""Choosing the centres of a Nyström approximation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.random import sample_without_replacement

from .._estimator.neighbours import warn_if_isolated
from .._estimator.seeds import generator_like_sklearn
from .._input.samples import check_features
from .._input.validation import as_count, check_choice
from .._runtime.types import FLOAT64, Array, Samples
from ..linalg._pivoted import PivotedFactor
from ..matrices._protocol import Matrix
from ..matrices._sources import Source

_POOL = 10  # Pivots are chosen among this many random rows for each centre.
_MOST_ROWS_TO_PERMUTE = 10**7


def _draw(n: int, count: int, rng: Any) -> Array:
    if n > _MOST_ROWS_TO_PERMUTE:
        if isinstance(rng, np.random.Generator):
            return rng.choice(n, min(count, n), replace=False)
        return sample_without_replacement(n, min(count, n), random_state=rng)
    return rng.permutation(n)[:count].copy()  # scikit-learn's draw, which takes O(n) memory.


def choose_centres(
    model: Any,
    source: Source,
    take: Callable[[Array], Samples],
    n: int,
    eligible: Array | None = None,
) -> tuple[Samples, Array | None, Matrix]:
    """The centres that `model` asks for, their rows if they are samples, and their Gram matrix.

    `take` gives the samples at some of the `n` rows, and `eligible` may name the rows to draw from.
    """
    if not isinstance(model.centers, str):
        source.require_kernel('With a precomputed kernel, centers must be "uniform" or "pivoted".')
        centres = source.samples(model.centers, "centers").copy()
        check_features(centres, take(np.zeros(1, int)), ("centers", "X"))
        if centres.shape[0] == 0:
            raise ValueError("centers has 0 samples, and needs at least 1.")
        return centres, None, source.matrix(centres, FLOAT64)

    def matrix(samples: Samples, rows: Array) -> Matrix:
        return source.matrix(source.alone(samples, rows), FLOAT64)

    check_choice(model.centers, "centers", "uniform", "pivoted")
    count = as_count(model.n_components, "n_components")
    rng = generator_like_sklearn(model.random_state)
    size = count * (_POOL if model.centers == "pivoted" else 1)
    rows = _draw(n, size, rng) if eligible is None else eligible[_draw(len(eligible), size, rng)]
    samples = take(rows)
    if model.centers == "pivoted":
        pivots = PivotedFactor(matrix(samples, rows), count, rng).complete().pivots
        pivots = pivots if len(pivots) else np.zeros(1, int)
        samples, rows = samples[pivots], rows[pivots]
    K = matrix(samples, rows)
    if model.centers == "uniform":  # They lie as far from each other as other rows do from them.
        warn_if_isolated(source, K)
    return source.centres(samples, rows), rows, K
