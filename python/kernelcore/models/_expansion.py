"""Models whose fit is a weighted sum of kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._estimator.base import KernelEstimator, TrainingSet
from .._estimator.targets import MultiRegressor
from .._input.blocks import blockwise
from .._input.samples import common_type
from .._runtime.types import FLOAT64, Array, Samples
from ..engines._protocol import all_entries
from ..matrices._approximation import predict
from ..matrices._dense import finite
from ..matrices._sources import Source, is_precomputed
from ..rkhs import RKHSFunction


@dataclass
class Reduction:
    """How a fit under linear terms is evaluated, as `_centring.py` explains."""

    # Under the linear kernel: the primal coefficients of the features, in a row for each output.
    weights: Samples = None
    origin: Samples = None  # Otherwise: the sample about which dot products are taken, if any.
    lift: Array | float = 0.0  # How much the move of the origin has added to each intercept.


class Expansion(KernelEstimator):
    # The parts of a `Reduction`.
    _weights: Samples = None
    _origin: Samples = None
    _lift: Array | float = 0.0

    def _adopt(self, reduction: Reduction) -> None:
        self._weights, self._origin = reduction.weights, reduction.origin
        self._lift = 0.0 if reduction.origin is None else reduction.lift

    def _record_fit(self, data: TrainingSet, reduction: Reduction) -> None:
        """For a model whose centres are all of its training samples."""
        retained = data.source.retained(data.samples, data.X)
        self._record(data.choice, data.X, data.samples)
        self._adopt(reduction)
        self.X_fit_ = retained

    def _dual_terms(self) -> tuple[Samples, Array]:
        """The centres, and a row of their coefficients for each output."""
        return self.X_fit_, np.atleast_2d(self.dual_coef_.T)

    def _evaluate(self, source: Source, samples: Samples) -> Array:
        """A row of values for each output, without the intercept."""
        if self._weights is not None:
            matrix = source.cross(samples, self._weights, FLOAT64, self._kept)
            return all_entries(matrix, "Pass fewer rows at once.").T
        centres, coef = self._dual_terms()
        if self._origin is None:
            matrix = source.cross(samples, centres, common_type(samples, coef), self._kept)
            return finite(predict(matrix, coef))
        matrix = source.about(self._origin).cross(samples, centres, FLOAT64, self._kept)
        return finite(predict(matrix, coef) + np.reshape(self._lift, (-1, 1)))

    def _regress(self, source: Source, samples: Samples) -> Array:
        values = self._evaluate(source, samples)
        values = (values[0] if self.dual_coef_.ndim == 1 else values.T) + self.intercept_
        if self._origin is None:
            return values
        return values.astype(common_type(samples, self.dual_coef_), copy=False)

    @property
    def function_(self) -> RKHSFunction:
        """The fitted function as an `RKHSFunction`, without its intercept.

        It exists only if the model has a single output and its kernel is not precomputed.
        """
        self._require_fit()
        centres, coef = self._dual_terms()
        if self._weights is not None:
            centres, coef = self._weights, np.ones((self._weights.shape[0], 1))
        if len(coef) != 1 or is_precomputed(self._choice[0]):
            raise AttributeError(
                "function_ needs one output, and a kernel that is not precomputed."
            )
        source, centres = self._resolve(self._choice, centres)
        kernel, names = source.kernel, self._fitted_names()
        if names != kernel._fitted_columns and names and not kernel._uses_names():
            kernel = kernel._fitted_to(names)
        return RKHSFunction(kernel, centres, coef[0])


class Regression(MultiRegressor, Expansion):
    @blockwise
    def predict(self, X: Any) -> Array:
        """Predict the targets of new samples.

        Args:
            X: The new samples, one in each row. With ``kernel="precomputed"``, pass their kernel
                values against the training samples instead.

        Returns:
            A prediction for each sample, with a column for each target if `y` had columns. If `X`
                is a Dask array, the result is a lazy Dask array.
        """
        return self._regress(*self._test_samples(X))
