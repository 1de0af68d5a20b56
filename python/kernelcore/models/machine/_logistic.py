"""Kernel logistic regression."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from ..._input.blocks import blockwise
from ..._input.targets import as_classes, as_weights
from ..._input.validation import as_number
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._class_hessian import Multinomial
from ._losses import as_penalty, named_loss
from ._machine import Minimiser


class KernelLogisticRegression(ClassifierMixin, Minimiser):
    """Minimises ``C Σ log-loss + ‖f‖² / 2``: binary, or multinomial with an f for each class.

    Args:
        C: The weight of the loss.
        kernel: A positive semi-definite kernel, a name, ``"precomputed"``, or a function.
        class_weight: A dictionary from class to weight, or ``"balanced"``.

    The other arguments are those of `KernelMachine`, except that the intercept is on by default.

    Attributes:
        classes_: The labels.
        dual_coef_: A coefficient for each training sample, in a column for each of many classes.
        intercept_: The constant, for each of many classes.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: Any = "rbf",
        *,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-9,
        max_iter: int = 1000,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelLogisticRegression":
        """Fit to any number of classes."""
        choice, C = self._choose(), as_number(self.C, "C", 0, strict=True)
        source, samples = self._training_samples(choice, X, sample_weight)
        weights = as_weights(sample_weight, samples.shape[0])
        classes, labels, factors = as_classes(y, weights, self.class_weight)
        rows, binary = np.flatnonzero(weights), len(classes) == 2
        if self.class_weight == "balanced":  # Unlike an SVM, by weight and not by count.
            factors = weights.sum() / (len(classes) * np.bincount(labels, weights[rows]))
        weights = weights[rows] * factors[labels]
        loss = named_loss("logistic", labels, weights) if binary else Multinomial(labels, weights)
        coef, intercept = self._minimise(
            (choice, X, source, samples),
            rows,
            loss,
            as_penalty(0.5 / C),
            1 if binary else len(classes),
        )
        self.classes_, self.dual_coef_ = classes, coef[0] if binary else coef.T
        self.intercept_ = intercept[0] if binary else intercept - intercept.mean()
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or a score for each of many."""
        return self._regress(*self._test_samples(X))

    @blockwise
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of each class's probability."""
        scores = self._regress(*self._test_samples(X))
        return log_softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)

    @quiet
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return np.exp(self.predict_log_proba(X))

    @blockwise
    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
