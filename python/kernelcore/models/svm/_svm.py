"""What the support vector machines share."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..._estimator.base import Choice
from ..._input.samples import cast, entries, is_sparse
from ..._input.targets import as_weights
from ..._input.validation import as_count, as_number, check_choice
from ..._runtime import costs
from ..._runtime.native import core
from ..._runtime.progress import progress, share_of_digits
from ..._runtime.types import FLOAT64, Array, Samples
from ...kernels._base import Kernel
from ...kernels._custom import CustomKernel
from ...kernels._dot import Linear
from ...kernels._names import by_name
from ...matrices._sources import KernelSource, is_precomputed
from ...matrices._stored import kept_if_cheaper, room_to_keep
from .._centring import Centred
from .._expansion import Expansion
from ._programme import Optimum, Programme, solve_programme


def _scale_gamma(samples: Samples) -> float:
    values, size = entries(samples), float(samples.shape[0]) * samples.shape[1]
    with np.errstate(over="ignore"):
        mean = values.sum(dtype=float) / size
        spread = (
            values.var(dtype=float) + (values.mean(dtype=float) - mean) ** 2 if values.size else 0
        )
        variance = (values.size * spread + ((size - values.size) * mean) * mean) / size
    if not variance < np.inf or (variance < 1e-300 and values.any() and np.ptp(values)):
        raise ValueError('gamma="scale" needs the variance of X, which is beyond float64. Scale X.')
    return 1 / (samples.shape[1] * variance) if variance else 1.0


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
        self.source, self.samples = model._training_samples(self.choice, X)
        self.given_weights = as_weights(sample_weight, self.samples.shape[0])
        self.rows = np.flatnonzero(self.given_weights)
        self.weights = self.given_weights[self.rows]
        used = self.source.training_subset(self.samples, self.rows)
        if rule:
            params["gamma"] = 1 / used.shape[1] if rule == "auto" else _scale_gamma(used)
            self.source = KernelSource(by_name(name, used.shape[1], params))
        self.centred = Centred(used) if isinstance(self.source.kernel, Linear) else None
        self.K = self.source.matrix(self.centred.samples if self.centred else used, FLOAT64)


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
        most = as_count(self.max_iter, "max_iter", -1)
        check_choice(self.shrinking, "shrinking", False, True)
        # The whole matrix may be kept if it is small or many problems share it. Else some rows may.
        if count > 1 or K.shape[0] <= costs.SVM_WORKING_SET:
            K = kept_if_cheaper(K, costs.WORKING_SETS, cache)
        with progress(self.verbose, type(self).__name__) as report:

            def show(gap: float) -> None:
                report((len(optima) + max(0, share_of_digits(gap, tol))) / count, f"gap {gap:.1e}")

            options = core.QuadraticOptions(
                tolerance=tol,
                cache_bytes=room_to_keep(K, costs.WORKING_SETS, cache),
                most_steps=sys.maxsize if most < 0 else most,
                shrinking=bool(self.shrinking),
                report=show,
            )
            for rows, programme in problems:
                optima.append(solve_programme(K.subset(rows), programme, options))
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
        self._record(data.choice, data.X, data.samples)
        rows = data.rows[support]
        self.support_, self.shape_fit_ = rows.astype(np.int32), data.samples.shape
        # As in scikit-learn, there are none to show for a precomputed kernel.
        shown = not is_precomputed(data.source.kernel)
        self.support_vectors_ = cast(data.samples[rows], FLOAT64) if shown else np.empty((0, 0))
        self._coef, self._weights = coef, weights
        self.dual_coef_ = csr_matrix(coef) if is_sparse(data.samples) else coef
        self.intercept_ = intercept - data.centred.along(weights) if data.centred else intercept
        self.fit_status_ = int(any(optimum.failure for optimum in optima))

    def _fit_one(self, data: Training, programme: Programme, total: float = 0) -> None:
        """Fit a model of one programme, whose variables add up to `total`."""
        if data.centred and total:  # The sum over the old origin is a linear term.
            programme.linear = programme.linear + total * data.centred.along(data.centred.samples)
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

    def _support(self) -> Samples:
        return self.support_ if is_precomputed(self._choice[0]) else self.support_vectors_

    def _dual_terms(self) -> tuple[Samples, Array]:
        return self._support(), self._coef

    @property
    def coef_(self) -> Any:
        """The weight of each feature, under a linear kernel."""
        check_is_fitted(self)
        if self._weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._weights
