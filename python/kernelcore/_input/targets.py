"""Validates what a model is fitted to, beside its samples: targets, classes and weights."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._runtime.counts import MOST_CLASSES
from .._runtime.types import Array
from .devices import refuse_gpu
from .validation import as_columns, as_finite, as_real


def as_weights(sample_weight: Any, n: int, may_all_be_zero: bool = False) -> Array:
    weights = as_real(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight must have shape ({n},), and its shape is {weights.shape}.")
    weights = as_finite(np.full(n, weights, dtype=float), "sample_weight")
    if weights.min(initial=0) < 0:
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative at row {row}. Weights must be at least 0.")
    if not (may_all_be_zero or weights.any()):
        raise ValueError("sample_weight is zero for every row. At least one must be positive.")
    return weights


def as_offsets(offset: Any, n: int) -> Array:
    offsets = as_real(0 if offset is None else offset, "offset")
    if offsets.shape not in ((), (n,), (n, 1)):
        raise ValueError(f"offset must have shape ({n},), and its shape is {offsets.shape}.")
    return as_finite(np.full(n, offsets.ravel(), dtype=float), "offset")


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
    refuse_gpu(y, "y")
    # scikit-learn's checks take longer than a small fit, and have nothing to say of these.
    plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"
    y = y if plain else column_or_1d(y, warn=True)
    if y.shape != weights.shape:
        raise ValueError(f"y must have shape {weights.shape}, and its shape is {y.shape}.")
    if y.dtype.kind == "f":
        as_finite(y, "y")
    if not plain:
        check_classification_targets(y)
    y = y[weights > 0]
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y has 1 class, {classes.tolist()[0]!r}, in the rows of positive weight. It needs 2."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. If its values are "
            "quantities, fit a regression."
        )
    if plain and 2 * len(classes) > len(y):  # It may warn that these look like numbers to predict.
        check_classification_targets(y)
    if class_weight is None:
        return classes, labels, np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(labels, weights[weights > 0])
        return classes, labels, totals.mean() / totals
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
