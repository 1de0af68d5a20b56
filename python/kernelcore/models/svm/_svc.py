"""Support vector classifiers."""

import warnings
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin

from ..._input.blocks import blockwise
from ..._input.samples import concatenate
from ..._input.targets import as_classes
from ..._input.validation import check_choice
from ..._runtime.types import FLOAT64, Array
from ...matrices._dense import finite
from ._programme import Optimum, Programme, filled
from ._svm import SupportVectorMachine, Training, as_cost, as_nu


@lru_cache(8)
def _pair_signs(classes: int) -> Any:
    """A sparse row for each class: 1 in the pairs where it is the first, and -1 where second."""
    members = np.concatenate(np.triu_indices(classes, 1))
    pairs = len(members) // 2
    return csr_array((np.repeat([1.0, -1.0], pairs), (members, np.tile(np.arange(pairs), 2))))


class _OneAgainstOne(ClassifierMixin, SupportVectorMachine):
    """A programme for each pair of classes.

    As in scikit-learn, a positive value favours the first of a pair, unless it is the only pair.
    """

    def _programme(self, signs: Array, weights: Array, class_weights: Array) -> Programme:
        raise NotImplementedError

    def _margin(self, optimum: Optimum) -> float:
        return 1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit to any number of classes."""
        check_choice(self.decision_function_shape, "decision_function_shape", "ovr", "ovo")
        data = Training(self, X, sample_weight)
        classes, labels, factors = as_classes(y, data.given_weights, self.class_weight)
        count, members = len(classes), [np.flatnonzero(labels == c) for c in range(len(classes))]
        pairs = list(combinations(range(count), 2))

        def problem(i: int, j: int) -> tuple[Array, Programme]:
            rows = np.sort(np.r_[members[i], members[j]])
            signs = np.where(labels[rows] == (j if count == 2 else i), 1.0, -1.0)
            return rows, self._programme(signs, data.weights[rows], factors[labels[rows]])

        optima = self._solve(data, (problem(*pair) for pair in pairs), len(pairs))
        # A sample's coefficient against class c is in row c, or c - 1 if its own class is lower.
        coef, intercept, weights = np.zeros((count - 1, len(labels))), np.zeros(len(pairs)), []
        for k, ((i, j), optimum) in enumerate(zip(pairs, optima, strict=True)):
            rows, margin = np.sort(np.r_[members[i], members[j]]), self._margin(optimum)
            coef[np.where(labels[rows] == i, j - 1, i), rows] = optimum.coef / margin
            intercept[k] = -optimum.levels.mean() / margin
            if data.centred:
                weights.append(
                    data.centred.weights(
                        np.bincount(rows, optimum.coef / margin, len(labels))[None]
                    )
                )
        support = np.concatenate([rows[coef[:, rows].any(axis=0)] for rows in members])
        self._keep(
            data,
            optima,
            support,
            coef[:, support],
            intercept,
            concatenate(weights) if weights else None,
        )
        self.classes_, self.class_weight_ = classes, factors
        self.n_support_ = np.bincount(labels[support], minlength=count).astype(np.int32)
        self.n_iter_ = np.array([optimum.steps for optimum in optima])
        return self

    def _pair_values(self, X: Any) -> Array:
        source, samples = self._test_samples(X)
        count = len(self.classes_)
        if count == 2 or self._weights is not None:
            return self._evaluate(source, samples).T + self.intercept_
        # A support vector takes part only in its own class's pairs.
        first, second = np.triu_indices(count, 1)
        values, ends = np.tile(self.intercept_, (samples.shape[0], 1)), np.cumsum(self.n_support_)
        parts = list(map(slice, (ends - self.n_support_).tolist(), ends.tolist()))
        matrices = source.crosses(samples, self._support(), FLOAT64, self._kept, parts)
        with np.errstate(over="ignore", invalid="ignore"):
            for c, (part, K) in enumerate(zip(parts, matrices, strict=True)):
                values[:, (first == c) | (second == c)] += K.multiply(self._coef[:, part]).T
        return finite(values)

    def _scores(self, values: Array) -> Array:
        """For each class its votes, and less than a third of one more for their confidence."""
        count = len(self.classes_)
        signs = _pair_signs(count)
        # Class c is the second of c pairs, and has their votes unless the first wins.
        votes = (signs @ (values.T >= 0)).T + np.arange(count)
        confidence = (signs @ values.T).T
        return votes + confidence / (3 * (np.abs(confidence) + 1))

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """For two classes one value, positive for the second. Else one for each class or pair."""
        values = self._pair_values(X)
        if len(self.classes_) == 2:
            return values[:, 0]
        return values if self.decision_function_shape == "ovo" else self._scores(values)

    @blockwise
    def predict(self, X: Any) -> Array:
        """The class with the most votes. A tie goes to the higher decision value."""
        values = self._pair_values(X)
        if len(self.classes_) == 2:
            return self.classes_[(values[:, 0] > 0).astype(int)]
        return self.classes_[self._scores(values).argmax(axis=1)]


class SVC(_OneAgainstOne):
    """Support vector classification, with the arguments and attributes of scikit-learn's class.

    `kernel` may also be any kernel or name of this library, and `verbose` shows a progress bar.
    Ties are always broken, so `break_ties` and `random_state` have no effect. For probabilities,
    wrap it in ``CalibratedClassifierCV``.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _programme(self, signs: Array, weights: Array, class_weights: Array) -> Programme:
        C = as_cost(self.C)
        return Programme(signs * C * weights * class_weights, linear=-signs)


class NuSVC(_OneAgainstOne):
    """As `SVC`, with `nu` in place of C.

    At most that share of the samples are margin errors, and at least that share support vectors.
    As in scikit-learn, `class_weight` has no effect here. Use sample weights.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _programme(self, signs: Array, weights: Array, class_weights: Array) -> Programme:
        if np.ptp(class_weights):
            warnings.warn("class_weight has no effect on NuSVC. Use sample_weight.", stacklevel=2)
        half, start = as_nu(self.nu) * weights.sum() / 2, np.empty(len(signs))
        for side in (signs > 0, signs < 0):
            if half > weights[side].sum() * (1 + 1e-12):
                most = 2 * weights[side].sum() / weights.sum()
                raise ValueError(f"The specified nu is infeasible: these classes allow {most:.3g}.")
            start[side] = filled(half, weights[side])
        return Programme(signs * weights, start=signs * start, groups=signs < 0)

    def _margin(self, optimum: Optimum) -> float:
        margin = (optimum.levels[0] - optimum.levels[1]) / 2
        if not abs(margin) > 1e-290:
            raise ValueError("The classes overlap too much to leave a margin at this nu. Raise it.")
        return abs(margin)
