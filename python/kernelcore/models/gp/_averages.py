"""The standard deviations of averages over groups of new samples."""

from collections.abc import Callable

import numpy as np

from ..._input.groups import in_batches, rows_by_group
from ..._runtime.types import Array

_ROWS_AT_ONCE = 256


def deviations_of_averages(
    numbers: Array, targets: int, variances_of_sums: Callable[[Array, Array], Array]
) -> Array:
    """A row for each group, given the group of each sample.

    The function takes some samples' rows and a row of weights on those for each sum, and gives a
    column of variances for each target.
    """
    variances = [np.empty((0, targets))]
    for batch in in_batches(rows_by_group(numbers), _ROWS_AT_ONCE):
        sizes = np.array([len(rows) for rows in batch])
        weights = np.repeat(np.diag(1 / sizes), sizes, axis=1)
        variances.append(variances_of_sums(np.concatenate(batch), weights))
    return np.sqrt(np.maximum(np.vstack(variances), 0))
