"""Kernel ridge regression that chooses its penalty and its kernel."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv

from ..._estimator.base import Choice
from ..._estimator.neighbours import warn_if_isolated
from ..._input.blocks import blockwise
from ..._input.targets import as_targets, as_weights
from ..._input.validation import as_real, check_choice
from ..._runtime.progress import progress
from ..._runtime.types import Array, Samples
from ..._runtime.warn import quiet, warn
from ...kernels._base import Kernel
from ...matrices._sources import Source, is_precomputed
from .._centring import Centring
from .._expansion import Expansion
from ._leave_one_out import Fold, ridge_path

_ALPHAS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def _as_grid(alphas: Any) -> Array:
    grid = np.array(as_real(alphas, "alphas"), float, ndmin=1)
    if grid.ndim > 1 or grid.size == 0 or not np.all((grid >= 0) & np.isfinite(grid)):
        raise ValueError(f"alphas must be a list of finite numbers of at least 0, not {alphas!r}.")
    return grid


def _as_folds(cv: Any, y: Array, rows: Array) -> list[Fold] | None:
    """The splits, among the rows in use."""
    if cv is None:
        return None
    folds, places = [], np.arange(len(y))
    for train, test in check_cv(cv).split(places, y):
        out = np.flatnonzero(~np.isin(rows, places[train]))
        scored = np.isin(rows[out], places[test])
        if len(out) == len(rows) or np.isin(places[test], places[train]).any():
            raise ValueError("Each split of cv needs training rows, and test rows apart from them.")
        if any(len(set(part)) < len(part) for part in (places[train], places[test])):
            raise ValueError("A split of cv repeats a row. Use sample_weight instead.")
        folds += [(out, scored)] if scored.any() else []
    if not folds:
        raise ValueError("cv tests no row of positive weight.")
    return folds


class KernelRidgeCV(MultiOutputMixin, RegressorMixin, Expansion):
    """`KernelRidge` with the alpha and the kernel of least leave-one-out error, computed exactly.

    Each kernel costs one eigendecomposition in float64, and the memory of five n x n matrices.
    More alphas cost almost nothing. It warns if the best one is the largest or the smallest.

    Args:
        alphas: The penalties to try. Several targets share the chosen one.
        kernel: What `KernelRidge` takes, or a list of those to try.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function.
        fit_intercept: Whether to fit a constant, which is not penalised.
        cv: None leaves out one row at a time. For repeated or related rows, which should leave
            together, give a list of (train, test) indices, such as a splitter's ``split``
            yields for groups. A splitter that needs no groups, or a number of folds, will do too.
        verbose: Show a progress bar.

    Attributes:
        alpha_: The chosen penalty.
        kernel_: The chosen kernel, as it was given.
        loo_mse_: The weighted mean squared error for each alpha, in a row for each kernel if those
            were a list. It is infinite where alpha is too small to lift the matrix above rounding.
        dual_coef_: The coefficient of each training sample, shaped like `y`.
        intercept_: The constant, for each target.
        X_fit_: The training samples.
    """

    def __init__(
        self,
        alphas: Any = _ALPHAS,
        kernel: Any = "rbf",
        *,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        cv: Any = None,
        verbose: bool = False,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.verbose = verbose

    def _arguments_for_names(self, kernel: Any) -> tuple[str, ...]:
        """In a list of kernels, an argument may be meant for another."""
        listed = self.kernel if isinstance(self.kernel, list | tuple) else [self.kernel]
        one_kind = all(isinstance(k, Kernel) for k in listed) or len(listed) == 1
        return super()._arguments_for_names(kernel) if one_kind else ()

    def _candidates(self) -> list[Choice]:
        if not isinstance(self.kernel, list | tuple):
            return [self._choose()]
        if not self.kernel or any(map(is_precomputed, self.kernel)):
            raise ValueError('A list as kernel must not be empty, or hold "precomputed".')
        return [copy(self).set_params(kernel=kernel)._choose() for kernel in self.kernel]

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRidgeCV":
        """Fit to one target or a column for each. A row is left out with all of its weight."""
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        alphas, choices = _as_grid(self.alphas), self._candidates()
        resolved = [self._training_samples(choice, X, sample_weight) for choice in choices]
        n = resolved[0][1].shape[0]
        y, weights = as_targets(y, n), as_weights(sample_weight, n)
        rows = np.flatnonzero(weights)
        if len(rows) < 2:
            raise ValueError("X has 1 sample of positive weight, and leaving one out needs 2.")
        data = weights[rows], np.array(y[rows].T, float, order="C", ndmin=2), self.fit_intercept
        folds = _as_folds(self.cv, y, rows)

        def centred(source: Source, samples: Samples) -> Centring:
            used, free = source.training_subset(samples, rows), bool(self.fit_intercept)
            return Centring(source, used, sums_to_zero=free, may_use_weights=False)

        errors, least = np.empty((len(choices), len(alphas))), np.inf
        with progress(self.verbose, "KernelRidgeCV") as report:
            for i, (source, samples) in enumerate(resolved):
                K = centred(source, samples).K
                for j, (errors[i, j], *fit) in enumerate(ridge_path(K, alphas, *data, folds)):
                    if errors[i, j] < least:
                        least, best, alpha, (coef, intercept) = errors[i, j], i, alphas[j], fit
                report((i + 1) / len(choices), f"error {least:.4g}")
        if least == np.inf:
            raise ValueError("No alpha gives a finite error. Try larger alphas, or scale X and y.")
        usable = alphas[np.isfinite(errors[best])]
        if np.ptp(alphas) and least and alpha and alpha in (usable.min(), usable.max()):
            message = f"The best alpha, {alpha:g}, lies at the edge of the grid. Widen alphas."
            warn(message)

        source, samples = resolved[best]
        centring = centred(source, samples)
        warn_if_isolated(source, centring.K)
        reduction, retained = centring.reduce(coef), source.retained(samples, X)
        intercept = intercept - reduction.lift
        self._record(choices[best], X, samples)
        self._adopt(reduction)
        self.alpha_, self.kernel_ = float(alpha), choices[best][0]
        self.loo_mse_ = errors if isinstance(self.kernel, list | tuple) else errors[0]
        self.X_fit_, self.dual_coef_ = retained, np.zeros(y.shape)
        self.dual_coef_[rows] = coef.T if y.ndim == 2 else coef[0]
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each row of `X`."""
        return self._regress(*self._test_samples(X))
