"""Classification by a support vector machine for each pair of classes."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from ..._estimator.distances import first_equal_rows
from ..._input.blocks import blockwise
from ..._input.forms import is_sparse
from ..._input.samples import cast
from ..._input.targets import as_classes
from ..._input.validation import as_generator, check_choice
from ..._runtime import costs
from ..._runtime.limits import require_memory
from ..._runtime.native import core
from ..._runtime.progress import progress, share_of_digits
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import quiet
from ...engines._protocol import Matrix, rows_of
from ...engines.cpu._programmes import PairProgrammes
from ...kernels._dot import Linear
from ...matrices._dense import finite
from .._centring import Centring, unit_lifts
from .._expansion import Reduction
from ._pairs import by_pair, pair_count, pair_sums
from ._svm import SupportVectorMachine, Training

_ADVICE = "Use fewer classes or fewer rows."
_BYTES_OF_PAIR = 120  # For a pair's classes and outcome in the core, and for its attributes.
_BATCH_ENTRIES = 1 << 20  # A prediction holds about this many kernel values at once.
_LEAST_BATCH = 192  # A batch needs this many rows for its products to run at full speed.
_PART_ENTRIES = 1 << 18  # This many decision values are computed at once, so they stay in cache.
# In a table of counts, this share of the weight lies on samples that occur in several classes.
_LEAST_MIXED_SHARE = 0.5
# scikit-learn's default for `probability`, which copied arguments bring along. It means False.
_UNSET = "deprecated"


def _gives_probabilities(model: "OneAgainstOne") -> bool:
    if not model._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _are_counts(data: Training, labels: Array) -> bool:
    """Whether the rows are a table of counts, with one for each sample and class that occur."""
    if np.ptp(data.weights) == 0:
        return False
    leaders = first_equal_rows(data.in_use())
    if leaders is None:
        return False
    is_mixed = np.bincount(leaders, labels != labels[leaders]) > 0
    return bool(np.average(is_mixed[leaders], weights=data.weights) > _LEAST_MIXED_SHARE)


_Method = TypeVar("_Method")


def _if_calibrated(method: _Method) -> _Method:
    """Pipelines and scorers ask whether a model has the method."""
    return available_if(_gives_probabilities)(method)


class OneAgainstOne(ClassifierMixin, SupportVectorMachine):
    """The base of the classifiers, which fit one machine for each pair of classes.

    As in scikit-learn, a positive decision value favours the first class of a pair, except that
    with only two classes it favours the second. `_coef` is in Fortran order, so that the
    coefficients of each support vector lie together.
    """

    probability: Any

    def _limits(
        self, data: Training, classes: Array, labels: Array, factors: Array
    ) -> tuple[Array, float | None]:
        """Return the bound on each row's coefficients, and nu if the machine has one.

        `factors` holds the weight of each class.
        """
        raise NotImplementedError

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != _UNSET

    def _solve(self, data: Training, K: Matrix, programmes: PairProgrammes) -> "core.PairFits":
        pairs = pair_count(programmes.coef.shape[1] + 1)
        is_shared = pairs > 1 or len(programmes.shuffle) > 0
        K, options = data.prepare(K, is_shared, programmes.labels if pairs > 1 else None)
        with progress(self.verbose, type(self).__name__) as report:

            def show(done: int, gap: float) -> None:
                report((done + max(0, share_of_digits(gap, data.tol))) / pairs, f"gap {gap:.1e}")

            return programmes.solve(K, options, show if self.verbose else None)

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit a machine for each pair of classes.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The class label of each sample. There must be at least two classes.
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        check_choice(self.decision_function_shape, "decision_function_shape", "ovr", "ovo")
        if self.probability != _UNSET:
            check_choice(self.probability, "probability", False, True)
        data = Training(self, X, sample_weight)
        classes, labels, factors = as_classes(y, data.given_weights, self.class_weight)
        n, count, calibrated = len(labels), len(classes), self._wants_probabilities()
        limits, nu = self._limits(data, classes, labels, factors)
        if calibrated and not limits.all():
            raise ValueError("With probability=True, no class_weight may be 0. Drop those rows.")
        shuffle = as_generator(self.random_state).permutation(n) if calibrated else np.empty(0)
        what = f"A machine for each pair of {count:,} classes"
        require_memory(_BYTES_OF_PAIR * pair_count(count) + 8 * n * count, what, _ADVICE)
        coef = np.empty((n, count - 1))
        are_counts = calibrated and _are_counts(data, labels)
        programmes = PairProgrammes(
            labels, limits, data.weights, nu, shuffle.astype(np.intp), are_counts, coef
        )

        centring = data.centring(penalty=1 / limits.mean() if nu is None else None)
        fits = self._solve(data, centring.K, programmes)
        status, intercept = data.judge(fits), fits.intercepts
        if count == 2:
            coef, intercept = -coef, -intercept
        support = np.flatnonzero(coef.any(axis=1))
        support = support[np.argsort(labels[support], kind="stable")]
        counts = np.bincount(labels[support], minlength=count).astype(np.int32)
        reduction = _reduce(centring, coef, labels, support, counts)

        self._keep(data, support, coef[support].T, intercept, reduction)
        self.classes_, self.class_weight_, self.n_support_ = classes, factors, counts
        self.n_iter_, self.fit_status_ = fits.steps, status
        self.probA_ = fits.slopes if calibrated else np.empty(0)
        self.probB_ = fits.offsets if calibrated else np.empty(0)
        return self

    def _feature_weights(self) -> Samples | None:
        if self._weights is not None:
            return super()._feature_weights()
        if self._choice[0] not in ("linear", Linear()):
            return None
        labels = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        centring = Centring(*self._resolve(self._choice, self.support_vectors_))
        return centring.by_weights(by_pair(self._coef.T, labels)).weights

    def _from_pairs(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Compute the pairs' decision values in batches, and join what `finish` makes of each."""
        source, samples = self._test_samples(X)
        n, pairs = samples.shape[0], len(self.intercept_)
        if pairs == 1:
            return finish(self._evaluate(source, samples).T + self.intercept_)
        by_weights = self._weights is not None
        source = source if self._origin is None else source.about(self._origin)
        K = source.cross(
            samples, self._weights if by_weights else self._support(), FLOAT64, self._kept
        )
        coef, offsets, parts = cast(self._coef.T, FLOAT64), self.intercept_ + self._lift, []
        batch = max(_BATCH_ENTRIES // max(K.shape[1], 1), _LEAST_BATCH)
        step = batch if by_weights else max(_PART_ENTRIES // pairs, _LEAST_BATCH // 4)
        # All parts share this, since fresh memory for each would take longer than its sums.
        space = np.empty((0 if by_weights else min(step, n), pairs))
        for start in range(0, max(n, 1), batch):
            block = rows_of(K, np.arange(start, min(start + batch, n)))
            for entries in (block[i : i + step] for i in range(0, max(len(block), 1), step)):
                values = entries if by_weights else pair_sums(entries, coef, self.n_support_, space)
                values += offsets
                part = finish(finite(values))
                parts.append(part.copy() if np.may_share_memory(part, space) else part)
        return np.concatenate(parts)

    def _scores(self, values: Array, zero_for_first: bool = True) -> Array:
        """For each class its votes, and less than a third of one more for their confidence."""
        scores = np.empty((len(values), len(self.classes_)))
        core.count_votes(values, zero_for_first, scores)
        return scores

    def _decisions(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return values[:, 0]
        return values if self.decision_function_shape == "ovo" else self._scores(values)

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Return the decision values of each row of `X`.

        For two classes there is one value for each sample, and a positive value favours the second
        class. For more, the result depends on `decision_function_shape`. ``"ovr"`` gives a column
        for each class, which holds its votes plus a fraction for their confidence. ``"ovo"`` gives
        a column for each pair, in which a positive value favours the first class.
        """
        return self._from_pairs(X, self._decisions)

    def _winners(self, values: Array) -> Array:
        if len(self.classes_) == 2:
            return self.classes_[(values[:, 0] >= 0).astype(int)]
        # In scikit-learn a zero votes for the second class, unless `decision_function` decides.
        return self.classes_[self._scores(values, bool(self.break_ties)).argmax(axis=1)]

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class that wins the most pairs, for each row of `X`.

        A tie goes to the class with the higher decision value.
        """
        return self._from_pairs(X, self._winners)

    def _probabilities(self, values: Array) -> Array:
        if not self.probA_.size:
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        probabilities = np.empty((len(values), len(self.classes_)))
        for_first = cast(-values if len(self.classes_) == 2 else values, FLOAT64)
        core.couple(
            for_first, cast(self.probA_, FLOAT64), cast(self.probB_, FLOAT64), probabilities
        )
        return probabilities

    @_if_calibrated
    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, with a row for each row of `X`.

        This needs ``probability=True``. The columns follow `classes_`. The probabilities are
        calibrated separately, so the most probable class can differ from that of `predict`.
        """
        return self._from_pairs(X, self._probabilities)

    @_if_calibrated
    @quiet
    def predict_log_proba(self, X: Any) -> Array:
        """Return the natural logarithm of ``predict_proba(X)``. This needs ``probability=True``."""
        return np.log(self.predict_proba(X))


def _reduce(
    centring: Centring, coef: Array, labels: Array, support: Array, counts: Array
) -> Reduction:
    """A linear kernel has a weight vector for each pair, unless the support vectors are fewer."""
    if len(counts) == 2:
        return centring.reduce(by_pair(coef, labels))
    size = costs.SPARSE_WEIGHTS_GROWTH if is_sparse(centring.samples) else 1
    if centring.has_weights and size * pair_count(len(counts)) <= len(support):
        return centring.by_weights(by_pair(coef, labels))
    if centring.origin is None:
        return Reduction()
    lifts = unit_lifts(centring.source, centring.samples).take(support, axis=1)
    return Reduction(origin=centring.origin, lift=pair_sums(lifts, coef[support], counts)[0])
