"""Choosing the centres of a Nyström approximation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.random import sample_without_replacement

from .._estimator.base import become
from .._estimator.neighbours import warn_if_alike, warn_if_isolated
from .._estimator.seeds import generator_like_sklearn
from .._input.forms import is_plain_numbers
from .._input.names import plain_names, with_columns_of
from .._input.samples import check_features
from .._input.validation import as_count, check_choice
from .._runtime.types import FLOAT64, Array, Samples
from ..engines._protocol import Matrix
from ..kernels._base import Kernel
from ..kernels.tables._labels import reference_for
from ..kernels.tables._reading import read_more
from ..linalg._pivoted import PivotedFactor
from ..matrices._sources import Source

_POOL = 10  # Pivots are chosen among this many random rows for each centre.
_MOST_ROWS_TO_PERMUTE = 10**7


def _draw(n: int, count: int, rng: Any) -> Array:
    if n > _MOST_ROWS_TO_PERMUTE:
        if isinstance(rng, np.random.Generator):
            return rng.choice(n, min(count, n), replace=False)
        return sample_without_replacement(n, min(count, n), random_state=rng)
    return rng.permutation(n)[:count].copy()  # scikit-learn's draw, which takes O(n) memory.


def _given_centres(kernel: Kernel, centers: Any, X: Any, samples: Samples) -> Samples:
    """The user's centres, with the columns and the labels of the training samples."""
    if not kernel._uses_names():
        centers = with_columns_of(plain_names(X), centers, ("centers", "X"), may_be_unrelated=False)
    is_alike = is_plain_numbers(centers) and centers.dtype == getattr(X, "dtype", None)
    reference = None if is_alike else reference_for(kernel, samples, "X")
    if reference is None:
        return kernel._samples(centers, "centers")
    knowing, centres = read_more(kernel, centers, "centers", reference)
    become(kernel, knowing)
    return centres


class Candidates:
    """The rows among which the centres that `model` asks for will be chosen.

    They are drawn before the kernel is known, so that a caller can fetch them along with others.

    Attributes:
        rows: The only rows that `choose` reads.
    """

    def __init__(self, model: Any, X: Any, samples: Samples, eligible: Array | None = None) -> None:
        """`samples` are the rows of the user's `X`, and `eligible` may name those to draw from."""
        self._centers, self._X, self._samples = model.centers, X, samples
        if not isinstance(model.centers, str):
            self.rows = np.zeros(1, int)  # The given centres must have its features.
            return
        check_choice(model.centers, "centers", "uniform", "pivoted")
        self._count = as_count(model.n_components, "n_components")
        self._rng = generator_like_sklearn(model.random_state)
        size = self._count * (_POOL if model.centers == "pivoted" else 1)
        if eligible is None:
            self.rows = _draw(samples.shape[0], size, self._rng)
        else:
            self.rows = eligible[_draw(len(eligible), size, self._rng)]

    def choose(
        self, source: Source, take: Callable[[Array], Samples], penalty: float | None = None
    ) -> tuple[Samples, Array | None, Matrix]:
        """The centres, their rows if they are samples, and their Gram matrix.

        `take` gives the samples at some rows. `penalty` is the model's alpha, if it has one, over
        the total weight of the rows.
        """
        if not isinstance(self._centers, str):
            refusal = 'With a precomputed kernel, centers must be "uniform" or "pivoted".'
            kernel = source.require_kernel(refusal)
            centres = _given_centres(kernel, self._centers, self._X, self._samples).copy()
            check_features(centres, take(self.rows), ("centers", "X"))
            if centres.shape[0] == 0:
                raise ValueError("centers has 0 samples, and needs at least 1.")
            return centres, None, source.matrix(centres, FLOAT64)

        rows = self.rows
        samples = take(rows)
        K = source.matrix(source.alone(samples, rows), FLOAT64)
        warn_if_alike(source, K, samples, None if penalty is None else penalty * len(rows))
        if self._centers == "uniform":  # They lie as far apart as other rows do from them.
            warn_if_isolated(source, K)
        else:
            pivots = PivotedFactor(K, self._count, self._rng).complete().pivots
            pivots = pivots if len(pivots) else np.zeros(1, int)
            samples, rows = samples[pivots], rows[pivots]
            K = source.matrix(source.alone(samples, rows), FLOAT64)
        return source.centres(samples, rows), rows, K
