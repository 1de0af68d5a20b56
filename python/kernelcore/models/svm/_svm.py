"""What the support vector machines share."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.base import Choice, TrainingSet
from ..._estimator.neighbours import warn_of_width
from ..._input.forms import is_sparse
from ..._input.samples import as_floats, cast, is_narrow, protected
from ..._input.validation import as_count, as_number, check_choice
from ..._runtime import costs
from ..._runtime.limits import available_memory
from ..._runtime.native import core
from ..._runtime.progress import progress, share_of_digits
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import warn
from ...engines._protocol import Matrix
from ...engines.cpu._programmes import QuadraticProgramme
from ...kernels._base import Kernel
from ...kernels._custom import CustomKernel
from ...matrices._keeping import keep, room_to_keep, worth_keeping
from ...matrices._sources import is_precomputed
from .._centring import Centring
from .._expansion import Expansion, Reduction

_HARD_MARGIN_COST = 1e30  # It stands for an infinite C. Separable classes never reach it.
_VECTORS = "support_vectors_"
_FAILURES = {core.Ending.out_of_steps: "reached max_iter", core.Ending.stalled: "stalled"}


def as_cost(C: Any) -> float:
    """Infinity, a hard margin, becomes a bound that separable classes never reach."""
    return (
        _HARD_MARGIN_COST if np.isscalar(C) and np.inf == C else as_number(C, "C", 0, strict=True)
    )


def as_nu(nu: Any) -> float:
    if (value := as_number(nu, "nu", 0, strict=True)) > 1:
        raise ValueError(f"nu must be at most 1, not {nu!r}.")
    return value


def filled(total: float, limits: Array) -> Array:
    """Values that add up to `total`, each at its limit until that is reached."""
    before = np.concatenate([[0], np.cumsum(limits)[:-1]])
    return np.clip(total - before, 0, limits)


def _shown_sparse(values: Any) -> Any:
    """In the sparse type that scikit-learn is set to give."""
    return (csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix)(values)


class Training(TrainingSet):
    """It adds the validated settings of the solver."""

    def __init__(self, model: "SupportVectorMachine", X: Any, sample_weight: Any) -> None:
        self.tol = as_number(model.tol, "tol", 0, strict=True)
        self._cache_bytes = as_number(model.cache_size, "cache_size", 0, strict=True) * 2**20
        self._most_steps = as_count(model.max_iter, "max_iter", -1)
        check_choice(model.shrinking, "shrinking", False, True)
        self._shrinking = bool(model.shrinking)
        super().__init__(model, model._choose(), X, sample_weight)

    def centring(self, penalty: float | None, sums_to_zero: bool = True) -> Centring:
        """The kernel's work starts here, once every argument has been checked.

        `penalty` is the alpha of a ridge regression that is about as stiff, or None without a C.
        """
        used = self.in_use()
        centring = Centring(self.source, used, sums_to_zero=sums_to_zero)
        warn_of_width(self.source, centring.K, used, penalty)
        return centring

    def prepare(
        self, K: Matrix, shared: bool = False, labels: Array | None = None
    ) -> tuple[Matrix, "core.QuadraticOptions"]:
        """The matrix to solve with, and the solver's options.

        The whole matrix may be stored if it is small, or `shared` by several problems. Otherwise
        the solver may cache some of its rows, if they cost more to compute than to read.
        A stored matrix has the rows of each of the `labels` together, so that the block of a pair
        of classes is read from few cache lines.
        """
        may_keep = shared or K.shape[0] <= costs.SVM_WORKING_SET
        if may_keep and worth_keeping(K, costs.WORKING_SETS, self._cache_bytes):
            if labels is None or K.shape[0] <= costs.SVM_WORKING_SET:
                K = keep(K)
            else:
                order = np.argsort(labels, kind="stable")
                K = keep(K.subset(order)).subset(np.argsort(order))
        return K, core.QuadraticOptions(
            tolerance=self.tol,
            cache_bytes=room_to_keep(K, costs.WORKING_SETS, self._cache_bytes),
            spare_bytes=lambda: available_memory() / costs.KEEPING_ROOM,
            most_steps=sys.maxsize if self._most_steps < 0 else self._most_steps,
            shrinking=self._shrinking,
        )

    def judge(self, result: "core.Outcome | core.PairFits") -> int:
        """Warn of a result that falls short, and give its `fit_status_`."""
        if result.ending == core.Ending.no_margin:
            warn(
                "At this nu the margin is too narrow to be made out, so the boundary is poorly "
                "determined. Raise nu or scale the features. A far lower tol searches for longer.",
                ConvergenceWarning,
            )
        if failure := _FAILURES.get(result.ending):
            warn(
                f"The solver {failure} at a KKT gap of {result.gap:.1e}, short of its goal. "
                "Scale the features, as StandardScaler does, or lower C.",
                ConvergenceWarning,
            )
        return int(bool(failure))


class SupportVectorMachine(Expansion):
    n_iter_: Any
    _takes_narrow = True

    def _choose(self) -> Choice:
        kernel, params = super()._choose()
        plain_function = callable(kernel) and not isinstance(kernel, Kernel)
        return CustomKernel(kernel) if plain_function else kernel, params

    def _keep(
        self, data: Training, support: Array, coef: Array, intercept: Array, reduction: Reduction
    ) -> None:
        """Record a fit. `support` indexes the support vectors among the rows of positive weight."""
        rows, sparse = data.rows[support], is_sparse(data.samples)
        # As in scikit-learn, there are none to show for a precomputed kernel.
        shown = not is_precomputed(data.source.kernel)
        vectors = cast(data.samples[rows], FLOAT64) if shown else np.empty((0, 0))
        self._record(data.choice, data.X, data.samples)
        self._adopt(reduction)
        self.support_, self.shape_fit_ = rows.astype(np.int32), data.samples.shape
        self.support_vectors_ = _shown_sparse(vectors) if sparse and shown else vectors
        self._coef, self.dual_coef_ = coef, _shown_sparse(coef) if sparse else coef
        self.intercept_ = intercept - reduction.lift

    def _fit_one(self, data: Training, centring: Centring, programme: QuadraticProgramme) -> None:
        """Fit a model of one programme."""
        K, options = data.prepare(centring.K)
        with progress(self.verbose, type(self).__name__) as report:

            def show(gap: float) -> None:
                report(share_of_digits(gap, data.tol), f"gap {gap:.1e}")

            outcome = programme.solve(K, options, show if self.verbose else None)
        status = data.judge(outcome)
        coef = outcome.values.reshape(-1, len(data.rows)).sum(axis=0, keepdims=True)
        level = np.mean(outcome.levels[: np.max(programme.groups) + 1], keepdims=True)
        support = np.flatnonzero(coef)
        self._keep(data, support, coef[:, support], -level, centring.reduce(coef))
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), outcome.steps
        self.fit_status_ = status

    @property
    def support_vectors_(self) -> Samples:
        """The support vectors in float64, or an empty array if the kernel is precomputed.

        Those of bytes or bools are kept as such, and this is then a read-only copy of them.
        """
        self._require_fit()
        kept = vars(self)[_VECTORS]
        if not is_narrow(kept):
            return kept
        return self._derive(_VECTORS, lambda: protected(as_floats(kept)))

    @support_vectors_.setter
    def support_vectors_(self, vectors: Samples) -> None:
        self.__dict__[_VECTORS] = vectors
        self._reset_derived()

    def _support(self) -> Samples:
        return self.support_ if is_precomputed(self._choice[0]) else vars(self)[_VECTORS]

    def _dual_terms(self) -> tuple[Samples, Array]:
        return self._support(), self._coef

    def _feature_weights(self) -> Samples | None:
        """A copy of the features' coefficients, or None if the kernel is not linear."""
        return None if self._weights is None else self._weights.copy()

    @property
    def coef_(self) -> Any:
        """The coefficient of each feature, which exists only if the kernel is linear.

        It is read-only. A classifier has a row for each pair of classes, and other models have a
        single row.
        """
        self._require_fit()
        if (weights := self._feature_weights()) is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        if is_sparse(weights):
            weights = _shown_sparse(weights)
        (weights.data if is_sparse(weights) else weights).flags.writeable = False
        return weights
