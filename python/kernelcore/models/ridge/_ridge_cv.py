"""Kernel ridge regression that chooses its penalty and its kernel."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from ..._estimator.base import Choice, TrainingSet
from ..._estimator.neighbours import warn_of_width
from ..._estimator.targets import records_targets
from ..._estimator.width import WidthFromSamples
from ..._input.targets import as_targets
from ..._input.validation import as_real, check_choice
from ..._runtime.progress import progress
from ..._runtime.types import Array
from ..._runtime.warn import quiet, warn
from ...kernels._base import Kernel
from ...matrices._sources import is_precomputed
from ...solvers._leave_one_out import Fold, ridge_path
from ...solvers._polynomial import intercept_terms
from .._centring import Centring
from .._copies import Copies
from .._expansion import Regression

_ALPHAS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
# Errors within this share of each other may differ only by rounding, at the smallest of those.
_SAME_ERROR = 1e-6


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


def _warn_at_edge(alpha: float, alphas: Array, errors: Array) -> None:
    """Warn if an alpha beyond the grid may be better than the chosen one."""
    if alpha == 0 or errors.min() == 0 or np.ptp(alphas) == 0:
        return
    if np.ptp(errors) <= _SAME_ERROR * errors.min():  # As when all rows are the same.
        return
    usable = alphas[np.isfinite(errors)]
    if alpha in (usable.min(), usable.max()):
        warn(f"The best alpha, {alpha:g}, lies at the edge of the grid. Widen alphas.")


class KernelRidgeCV(Regression, WidthFromSamples):
    """Kernel ridge regression that chooses its penalty and its kernel by cross-validation.

    It computes the exact leave-one-out error of `KernelRidge` for every alpha and every kernel, and
    keeps the fit with the lowest error. It warns if the best alpha is the largest or the smallest
    that it could use, because a better one may lie outside the grid.

    Each kernel costs one decomposition in float64, which needs the memory of two or three n x n
    matrices. An indefinite kernel or a very long grid needs five. With leave-one-out, each alpha
    adds little to the time. With `cv`, each alpha also costs a linear solve for every fold, so the
    time grows with the number of alphas.

    Args:
        alphas: The penalties to try. The default is 17 values from 1e-6 to 100, two in each decade.
            If there are several targets, one alpha is chosen for all of them.
        kernel: Any kernel that `KernelRidge` takes, or a list of kernels to try. A list cannot
            include ``"precomputed"``.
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
        fit_intercept: Whether to fit an intercept, which is not penalised.
        cv: How to split the samples. The default, None, leaves out one sample at a time, along
            with any copies of it that have its target too. You can also pass a number of folds, a
            scikit-learn splitter that needs no groups, or a list of (train, test) indices. Related
            samples should be left out together, so for those pass the list that a group splitter's
            ``split`` method yields.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        alpha_: The chosen penalty.
        kernel_: The chosen kernel, in the form in which it was given.
        loo_mse_: The weighted mean squared error on the left-out samples, for each alpha. If
            `kernel` is a list, there is a row for each kernel. The error is infinite for an alpha
            so small that the system is singular to rounding error.
        dual_coef_: The coefficient of each training sample. It has the shape of `y`.
        intercept_: The intercept of each target.
        X_fit_: The training samples.
    """

    _takes_narrow = True

    def __init__(
        self,
        alphas: Any = _ALPHAS,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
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
    @records_targets
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRidgeCV":
        """Choose the penalty and the kernel, and fit the model with them to all the samples.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets).
            sample_weight: A non-negative weight for each sample. A sample is left out with all of
                its weight. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        alphas, choices = _as_grid(self.alphas), self._candidates()
        candidates = [TrainingSet(self, choice, X, sample_weight) for choice in choices]
        first = candidates[0]
        y, used = as_targets(y, first.size), first.rows
        if len(used) < 2:
            raise ValueError("X has 1 sample of positive weight, and leaving one out needs 2.")
        copies = Copies.none(len(used))
        if self.cv is None:
            copies = Copies.among(first.in_use(), y.reshape(first.size, -1)[used])
            copies = Copies.none(len(used)) if copies.are_levels() else copies
        rows, totals = used[copies.firsts], np.bincount(copies.sets, first.weights)
        targets = np.array(y[rows].T, float, order="C", ndmin=2)
        terms = intercept_terms(len(rows), self.fit_intercept)
        folds = _as_folds(self.cv, y, rows)

        def centred(data: TrainingSet) -> Centring:
            distinct = data.source.training_subset(data.samples, rows)
            free = bool(self.fit_intercept)
            return Centring(data.source, distinct, sums_to_zero=free, may_use_weights=False)

        errors, least = np.empty((len(choices), len(alphas))), np.inf
        with progress(self.verbose, "KernelRidgeCV") as report:
            for i, data in enumerate(candidates):
                path = ridge_path(centred(data).K, alphas, totals, targets, terms, folds)
                for j, (error, *fit) in enumerate(path):
                    errors[i, j] = error
                    if error < least:
                        least, best, alpha = error, i, alphas[j]
                        coef, trend = fit
                report((i + 1) / len(choices), f"error {least:.4g}")
        if least == np.inf:
            raise ValueError("No alpha gives a finite error. Try larger alphas, or scale X and y.")
        _warn_at_edge(alpha, alphas, errors[best])

        data = candidates[best]
        centring = centred(data)
        warn_of_width(data.source, centring.K, centring.samples, penalty=alpha / totals.mean())
        reduction = centring.reduce(coef)
        intercept = trend.sum(axis=1) - reduction.lift
        shared = coef[:, copies.sets] * (data.weights / totals[copies.sets])
        self._record_fit(data, reduction)
        self.alpha_, self.kernel_ = float(alpha), data.choice[0]
        self.loo_mse_ = errors if isinstance(self.kernel, list | tuple) else errors[0]
        self.dual_coef_ = np.ascontiguousarray(data.for_all_rows(shared).T).reshape(y.shape)
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        return self
