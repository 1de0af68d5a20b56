"""What the support vector machines share."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._estimator import Choice, as_weights
from .._limits import available_memory
from .._progress import progress, share_of_digits
from .._types import FLOAT64, Array, Points
from .._validation import as_count, as_number, check_choice
from ..kernels._base import Kernel
from ..kernels._custom import CustomKernel
from ..kernels._dot import Linear
from ..kernels._matrix import KernelMatrix
from ..kernels._names import by_name
from ..kernels._points import cast, entries, is_sparse
from ..kernels._special import Precomputed
from ..linalg._qp import Optimum, Programme, solve_programme
from ._centring import Centred
from ._expansion import Expansion


def _scale_gamma(points: Points) -> float:
    values, size = entries(points), float(points.shape[0]) * points.shape[1]
    with np.errstate(over="ignore"):
        mean = values.sum(dtype=float) / size
        spread = (
            values.var(dtype=float) + (values.mean(dtype=float) - mean) ** 2 if values.size else 0
        )
        variance = (values.size * spread + ((size - values.size) * mean) * mean) / size
    if not variance < np.inf or (variance < 1e-300 and values.any() and np.ptp(values)):
        raise ValueError('gamma="scale" needs the variance of X, which is beyond float64. Scale X.')
    return 1 / (points.shape[1] * variance) if variance else 1.0


def as_cost(C: Any) -> float:
    """Infinity, a hard margin, becomes a bound that separable classes never reach."""
    return 1e30 if np.isscalar(C) and np.inf == C else as_number(C, "C", 0, strict=True)


def as_nu(nu: Any) -> float:
    if (value := as_number(nu, "nu", 0, strict=True)) > 1:
        raise ValueError(f"nu must be at most 1, not {nu!r}.")
    return value


class Training:
    """The validated samples of one fit, without those of zero weight."""

    def __init__(self, model: "SupportVectorMachine", X: Any, sample_weight: Any) -> None:
        self.X, self.choice = X, model._choose()
        name, params = self.choice
        rule = params.get("gamma") if isinstance(params.get("gamma"), str) else None
        if rule:
            check_choice(rule, "gamma", "scale", "auto")
            del params["gamma"]
        self.kernel, self.points = model._training_points(self.choice, X)
        self.given_weights = as_weights(sample_weight, self.points.shape[0])
        self.rows = np.flatnonzero(self.given_weights)
        self.weights, used = self.given_weights[self.rows], self.points
        if len(self.rows) < used.shape[0]:
            used = self.kernel._columns(used[self.rows], self.rows)
        if rule:
            params["gamma"] = 1 / used.shape[1] if rule == "auto" else _scale_gamma(used)
            self.kernel = by_name(name, used.shape[1], params)
        self.centred = Centred(used) if isinstance(self.kernel, Linear) else None
        self.K = KernelMatrix.of(
            self.kernel, FLOAT64, self.centred.points if self.centred else cast(used, FLOAT64)
        )


class SupportVectorMachine(Expansion):
    n_iter_: Any

    def _choose(self) -> Choice:
        kernel, params = super()._choose()
        plain_function = callable(kernel) and not isinstance(kernel, Kernel)
        return CustomKernel(kernel) if plain_function else kernel, params

    def _solve(
        self, data: Training, problems: Iterable[tuple[Array, Programme]], count: int = 1
    ) -> list[Optimum]:
        """Solve `count` programmes, each on the given rows of the training matrix."""
        optima: list[Optimum] = []
        tol, K = as_number(self.tol, "tol", 0, strict=True), data.K
        cache = as_number(self.cache_size, "cache_size", 0, strict=True) * 2**20
        cache = min(cache, 0.8 * available_memory())
        most = as_count(self.max_iter, "max_iter", -1)
        check_choice(self.shrinking, "shrinking", False, True)
        # An expensive matrix is worth computing whole if it is small, or many problems share it.
        small = count > 1 or K.shape[0] <= 1024
        if small and K.native.work() > 100 and 8 * K.shape[0] ** 2 <= cache:
            K = K.stored("Lower cache_size.")
        with progress(self.verbose, type(self).__name__) as report:

            def show(gap: float) -> None:
                report((len(optima) + max(0, share_of_digits(gap, tol))) / count, f"gap {gap:.1e}")

            limits = tol, cache, sys.maxsize if most < 0 else most, bool(self.shrinking), show
            for rows, programme in problems:
                optima.append(solve_programme(K.subset(rows), programme, *limits))
        worst = max(optima, key=lambda optimum: optimum.gap)
        if worst.failure:
            warnings.warn(
                f"The solver {worst.failure} at a KKT gap of {worst.gap:.1e}, above tol={tol:g}. "
                "Scale the features, as StandardScaler does, or lower C.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return optima

    def _keep(
        self,
        data: Training,
        optima: list[Optimum],
        support: Array,
        coef: Array,
        intercept: Array,
        weights: Any,
    ) -> None:
        """Record a fit whose support vectors are these of the rows in use."""
        self._record(data.choice, data.X, data.points)
        rows, precomputed = data.rows[support], isinstance(data.kernel, Precomputed)
        self.support_, self.shape_fit_ = rows.astype(np.int32), data.points.shape
        self.support_vectors_ = (
            np.empty((0, 0)) if precomputed else cast(data.points[rows], FLOAT64)
        )
        self._coef, self._weights = coef, weights
        self.dual_coef_ = csr_matrix(coef) if is_sparse(data.points) else coef
        self.intercept_ = intercept - data.centred.along(weights) if data.centred else intercept
        self.fit_status_ = int(any(optimum.failure for optimum in optima))

    def _fit_one(self, data: Training, programme: Programme, total: float = 0) -> None:
        """Fit a model of one programme, whose variables add up to `total`."""
        if data.centred and total:  # The sum over the old origin is a linear term.
            programme.linear = programme.linear + total * data.centred.along(data.centred.points)
        (optimum,) = optima = self._solve(data, [(np.arange(len(data.rows)), programme)])
        support = np.flatnonzero(optimum.coef)
        weights = data.centred and data.centred.weights(optimum.coef[None], total)
        self._keep(
            data,
            optima,
            support,
            optimum.coef[None, support],
            -optimum.levels.mean(keepdims=True),
            weights,
        )
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), optimum.steps

    def _support(self) -> Points:
        return self.support_ if self._choice[0] == "precomputed" else self.support_vectors_

    def _dual_terms(self) -> tuple[Points, Array]:
        return self._support(), self._coef

    @property
    def coef_(self) -> Any:
        """The weight of each feature, under a linear kernel."""
        check_is_fitted(self)
        if self._weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._weights
