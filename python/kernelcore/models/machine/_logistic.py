"""Kernel logistic regression."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from ..._estimator.base import TrainingSet
from ..._input.blocks import blockwise
from ..._input.targets import as_classes
from ..._input.validation import as_number
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._class_hessian import Multinomial
from ._losses import as_penalty, named_loss
from ._machine import Minimiser


class KernelLogisticRegression(ClassifierMixin, Minimiser):
    """Logistic regression with a kernel, which classifies and gives probabilities.

    It minimises ``C Σ log-loss + ‖f‖² / 2``, where ``f(x) = Σ a_i k(x_i, x)``. For two classes, f
    plus the intercept is the log-odds of the second. For more, there is one f for each class, and
    the probabilities are their softmax. It uses the solver of `KernelMachine`.

    Args:
        C: The weight of the loss against the penalty. A larger value fits the training data more
            closely.
        kernel: Any kernel that `KernelRidge` takes. It must be positive semi-definite.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, None, follows the median distance d between distinct rows of
            `X`, so it suits any unit. It is 2 / d² for ``"rbf"``, and 1 / d in the kernel's own
            distance for ``"laplacian"`` and ``"chi2"``. For other kernels it is 1 / n_features.
            You can also pass a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()).
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none. Without a
            ``length_scale``, ``"matern"`` takes half the median distance between distinct rows.
        fit_intercept: Whether to add an intercept to f. It is not penalised.
        class_weight: A dictionary from each class to a factor on its loss, or ``"balanced"`` to
            give every class the same total weight. The default, None, gives each a factor of 1.
        tol: The relative error in f at which the fit stops, as in `KernelMachine`.
        max_iter: The largest number of steps. Each takes one product with the kernel matrix.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        classes_: The class labels, in sorted order.
        dual_coef_: The coefficient a_i of each training sample. With more than two classes, there
            is a column for each class.
        intercept_: The intercept. With more than two classes, there is one for each class.
        X_fit_: The training samples.
        n_iter_: The number of gradients that were computed.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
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
        """Fit the model to two or more classes.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The class label of each sample.
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        choice, C = self._choose(), as_number(self.C, "C", 0, strict=True)
        data = TrainingSet(self, choice, X, sample_weight)
        classes, labels, factors = as_classes(y, data.given_weights, self.class_weight)
        if self.class_weight == "balanced":  # Unlike an SVM, by weight and not by count.
            factors = data.given_weights.sum() / (len(classes) * np.bincount(labels, data.weights))
        data.weights = weights = data.weights * factors[labels]
        binary = len(classes) == 2
        loss = named_loss("logistic", labels, weights) if binary else Multinomial(labels, weights)
        outputs = 1 if binary else len(classes)
        coef, intercept = self._minimise(data, loss, as_penalty(0.5 / C), outputs)
        self.classes_, self.dual_coef_ = classes, coef[0] if binary else coef.T
        self.intercept_ = intercept[0] if binary else intercept - intercept.mean()
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the scores of each row of `X`, from which the probabilities follow.

        For two classes there is one score for each sample, the log-odds of the second class. For
        more, there is a column for each class.
        """
        return self._regress(*self._test_samples(X))

    @blockwise
    def predict_log_proba(self, X: Any) -> Array:
        """Return the natural logarithm of ``predict_proba(X)``, computed without underflow."""
        scores = self._regress(*self._test_samples(X))
        return log_softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)

    @quiet
    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, with a row for each row of `X` and a column for each class."""
        return np.exp(self.predict_log_proba(X))

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row of `X`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
