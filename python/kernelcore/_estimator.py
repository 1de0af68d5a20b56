"""What estimators share: choosing the kernel and validating what they are fitted to."""

from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.gaussian_process.kernels import Kernel as ProcessKernel
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._stored import Stored
from ._types import Array, DType, Points
from ._validation import as_columns, as_finite, as_real
from .kernels._base import Kernel
from .kernels._custom import CustomKernel
from .kernels._matrix import KernelMatrix
from .kernels._names import by_name, parameter_names
from .kernels._points import as_numeric
from .kernels._special import Precomputed, _Pairwise, check_precomputed

# A name, a kernel or a function, and its parameters.
Choice: TypeAlias = tuple[Any, dict[str, Any]]


def as_weights(sample_weight: Any, n: int) -> Array:
    weights = as_real(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight must have shape ({n},), and its shape is {weights.shape}.")
    weights = as_finite(np.full(n, weights, dtype=float), "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. At least one weight must be above.")
    return weights


def as_targets(y: Any, n: int) -> Array:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    y = as_columns(y, "y", n)
    if y.size == 0:
        raise ValueError(f"y has no targets: its shape is {y.shape}.")
    return y


def as_classes(y: Any, weights: Array, class_weight: Any) -> tuple[Array, Array, Array]:
    """The classes among the rows of positive weight, each such row's class, and their weights."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.shape != weights.shape:
        raise ValueError(f"y must have shape {weights.shape}, and its shape is {y.shape}.")
    if y.dtype.kind == "f":
        as_finite(y, "y")
    check_classification_targets(y)
    y = y[weights > 0]
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y has 1 class, {classes.tolist()[0]!r}, in the rows of positive weight. It needs 2."
        )
    factors = as_finite(compute_class_weight(class_weight, classes=classes, y=y), "class_weight")
    if factors.min() < 0:
        raise ValueError(f"class_weight must not be negative: {class_weight!r}.")
    return classes, labels, factors


def as_alphas(alpha: Any, targets: int) -> Array:
    alphas = as_real(alpha, "alpha").astype(float)
    if alphas.shape not in ((), (1,), (targets,)):
        raise ValueError(
            f"alpha must be a number or one for each of the {targets} targets, "
            f"and its shape is {alphas.shape}."
        )
    if not np.all((alphas >= 0) & np.isfinite(alphas)):
        raise ValueError(f"alpha must be finite and at least 0, not {alpha!r}.")
    return np.broadcast_to(alphas, targets)


class KernelEstimator(Stored, BaseEstimator):
    """Fitting records the kernel in `_choice`."""

    kernel: Any
    _choice: Choice

    def __sklearn_tags__(self) -> Any:
        tags, name = super().__sklearn_tags__(), isinstance(self.kernel, str) and self.kernel
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = name == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_choice")

    def _choose(self) -> Choice:
        """The estimator's parameters as a `_choice`, which later changes to them do not reach."""
        if isinstance(self.kernel, str):
            names = () if self.kernel == "precomputed" else parameter_names(self.kernel)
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
    def _resolve(choice: Choice, X: Any) -> tuple[Kernel, Points]:
        """The chosen kernel, and `X` as its points."""
        kernel, params = choice
        if isinstance(kernel, str) and kernel != "precomputed":
            X = as_numeric(X, "X")
            return by_name(kernel, X.shape[1], params), X
        if not isinstance(kernel, Kernel):
            kernel = _Pairwise(kernel, params) if callable(kernel) else Precomputed()
        return kernel, kernel._points(X, "X")

    def _training_points(self, choice: Choice, X: Any) -> tuple[Kernel, Points]:
        kernel, points = self._resolve(choice, X)
        if points.shape[0] == 0:
            raise ValueError(f"X has 0 samples (shape={points.shape}), and fit needs at least 1.")
        if isinstance(kernel, Precomputed):
            check_precomputed(points)
        return kernel, points

    def _record(self, choice: Choice, X: Any, points: Points) -> None:
        """Call once fitting has succeeded, so that a failed fit leaves the model as it was."""
        self.__dict__.pop("n_features_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        if points.ndim == 2:
            validate_data(self, X, skip_check_array=True)
        self._choice = choice

    def _test_points(self, X: Any) -> tuple[Kernel, Points]:
        check_is_fitted(self)
        kernel, points = self._resolve(self._choice, X)
        if points.ndim == 2:
            validate_data(self, X, skip_check_array=True, reset=False)
        return kernel, points


class KernelTransformer(TransformerMixin, KernelEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def training_matrix(kernel: Kernel, X: Points, rows: Array, dtype: DType) -> KernelMatrix:
    """The Gram matrix of the given rows of `X`, which are in rising order."""
    if len(rows) < X.shape[0]:
        X = kernel._columns(X[rows], rows)
    return KernelMatrix.of(kernel, dtype, X)


def kept(kernel: Kernel, points: Points) -> Points:
    """Training points for a fitted model. A precomputed matrix is never read again."""
    return points if isinstance(kernel, Precomputed) else points.copy()
