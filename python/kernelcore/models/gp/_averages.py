"""The averages of a fitted `GaussianProcess` over groups of new samples."""

from typing import Any

import numpy as np

from ..._estimator.devices import takes_gpu_arrays
from ..._input.groups import as_group_numbers, in_batches, rows_by_group
from ..._input.targets import as_offsets
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._forecasts import NO_VARIANCE, Forecasts, Query
from .posterior._posterior import of_covariance

_ROWS_AT_ONCE = 256
_MOST_JOINT_ROWS = 2048  # Of an average under a link, whose whole covariance is then worked out.


class Averages(Forecasts):
    def _variances_of_sums(
        self, query: Query, offsets: Array, rows: Array, weights: Array
    ) -> Array:
        """Of the means at some rows, with a row for each row of weights and a column by target."""
        known, samples, posterior = query[0], query[1][rows], self._posterior
        if not self._has_link:
            return np.outer(
                posterior.variances_of_sums(known, samples, weights), posterior.scales**2
            )
        is_joint = len(rows) <= _MOST_JOINT_ROWS
        spread = self._mean_and_spread(
            (known, samples), offsets[rows], is_joint=is_joint, include_noise=False
        )[1]
        if is_joint:
            by_target = np.ascontiguousarray(np.moveaxis(spread, -1, 0))
            return np.column_stack([of_covariance(weights, own) for own in by_target])
        # The means are taken to be as correlated as f, which errs a little on the safe side.
        latent = posterior.mean_and_std(known, samples)[1]
        slopes = (
            np.divide(spread, latent, np.zeros_like(spread), where=latent > 0) * posterior.scales
        )
        return np.column_stack(
            [posterior.variances_of_sums(known, samples, weights * own) for own in slopes.T]
        )

    @takes_gpu_arrays
    @quiet
    def predict_average(
        self, X: Any, groups: Any = None, return_std: bool = False, *, offset: Any = None
    ) -> Any:
        """Predict the average over each group of new samples, which is block kriging.

        Cover each block or region with evenly spread samples. The standard deviation allows for
        their correlation, so it does not shrink as more of them cover the same region.

        Args:
            X: The new samples, one in each row.
            groups: A label for each sample, or a row of labels such as ``X // 1000``. The default,
                None, puts all samples into one group.
            return_std: Whether to return the standard deviations of the averages too.
            offset: What is added to f at each new sample. The default, None, adds nothing.

        Returns:
            The average of `predict` in each group, or the pair (averages, standard deviations).
                They follow the sorted labels, or the order of any categories. If `y` had columns,
                each has a last axis for those.
        """
        query = self._query(X)
        means = self._eager_mean(query, offset)
        numbers = as_group_numbers(np.zeros(len(means)) if groups is None else groups, len(means))
        sums = np.column_stack([np.bincount(numbers, column) for column in means.T])
        averages = self._shaped(sums / np.bincount(numbers)[:, None])
        if not return_std:
            return averages
        query[0].source.require_kernel(NO_VARIANCE)
        offsets, variances = as_offsets(offset, len(means)), [np.empty((0, means.shape[1]))]
        for batch in in_batches(rows_by_group(numbers), _ROWS_AT_ONCE):
            sizes = np.array([len(rows) for rows in batch])
            rows, weights = np.concatenate(batch), np.repeat(np.diag(1 / sizes), sizes, axis=1)
            variances.append(self._variances_of_sums(query, offsets, rows, weights))
        return averages, self._shaped(np.sqrt(np.maximum(np.vstack(variances), 0)))
