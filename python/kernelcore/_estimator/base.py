"""What estimators share: choosing the kernel and validating what they are fitted to."""

from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.gaussian_process.kernels import Kernel as ProcessKernel
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input.samples import as_numeric, is_sparse
from .._runtime.types import Samples
from ..kernels._base import Kernel
from ..kernels._custom import CustomKernel, _Pairwise
from ..kernels._names import by_name, parameter_names
from ..matrices._kept import KeepsPoints
from ..matrices._sources import KernelSource, PrecomputedSource, Source, is_precomputed

# A name, a kernel or a function, and its parameters.
Choice: TypeAlias = tuple[Any, dict[str, Any]]


class KernelEstimator(KeepsPoints, BaseEstimator):
    """Fitting records the kernel in `_choice`, and drops what was derived before."""

    kernel: Any
    _choice: Choice

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_choice")

    def _choose(self) -> Choice:
        """The estimator's parameters as a `_choice`, which later changes to them do not reach."""
        if is_precomputed(self.kernel):
            return self.kernel, {}
        if isinstance(self.kernel, str):
            names = parameter_names(self.kernel)
            return self.kernel, {k: v for k in names if (v := getattr(self, k, None)) is not None}
        if isinstance(self.kernel, Kernel):
            return deepcopy(self.kernel), {}
        if isinstance(self.kernel, ProcessKernel):
            return CustomKernel(deepcopy(self.kernel)), {}
        if not callable(self.kernel) or isinstance(self.kernel, type):
            raise TypeError(
                f"kernel must be a name, a kernel such as RBF() or a function, not {self.kernel!r}."
            )
        return self.kernel, deepcopy(dict(getattr(self, "kernel_params", None) or {}))

    @staticmethod
    def _resolve(choice: Choice, X: Any) -> tuple[Source, Samples]:
        """The source of the chosen kernel's matrices, and `X` as its samples."""
        kernel, params = choice
        source: Source
        if is_precomputed(kernel):
            source = PrecomputedSource()
        elif isinstance(kernel, str):
            samples = as_numeric(X, "X")
            return KernelSource(by_name(kernel, samples.shape[1], params)), samples
        else:
            source = KernelSource(
                kernel if isinstance(kernel, Kernel) else _Pairwise(kernel, params)
            )
        return source, source.samples(X, "X")

    def _training_samples(self, choice: Choice, X: Any) -> tuple[Source, Samples]:
        source, samples = self._resolve(choice, X)
        if samples.shape[0] == 0:
            raise ValueError(f"X has 0 samples (shape={samples.shape}), and fit needs at least 1.")
        source.check_training(samples)
        return source, samples

    def _record(self, choice: Choice, X: Any, samples: Samples) -> None:
        """Call once fitting has succeeded, so that a failed fit leaves the model as it was."""
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        if samples.ndim == 2:
            validate_data(self, X, skip_check_array=True)
        self._choice = choice
        self._reset_derived()

    def _test_samples(self, X: Any) -> tuple[Source, Samples]:
        # Each of scikit-learn's checks takes longer than a small prediction. They are called
        # wherever they could have something to say.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        source, samples = self._resolve(self._choice, X)
        if samples.ndim == 2 and not self._matches_without_names(X):
            validate_data(self, X, skip_check_array=True, reset=False)
        return source, samples

    def _matches_without_names(self, X: Any) -> bool:
        return (
            (isinstance(X, np.ndarray) or is_sparse(X))
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
        )


class KernelTransformer(TransformerMixin, KernelEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
