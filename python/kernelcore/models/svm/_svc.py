"""Support vector classifiers."""

from typing import Any

import numpy as np

from ..._runtime.types import Array
from ..._runtime.warn import warn
from ._one_against_one import OneAgainstOne
from ._svm import Training, as_cost, as_nu

_ROUNDING = 1e-12  # By this share nu may exceed its limit.


class SVC(OneAgainstOne):
    """Support vector classification, with the arguments and attributes of scikit-learn's class.

    `kernel` may also be any kernel or name of this library, and `verbose` shows a progress bar.
    A tie in the votes always goes to the higher decision value.

    With ``probability=True`` it has `predict_proba`, by LIBSVM's method: a sigmoid for each pair of
    classes, fitted to five-fold cross-validation, whose folds `random_state` draws.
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
        probability: bool = False,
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
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _limits(
        self, data: Training, classes: Array, labels: Array, factors: Array
    ) -> tuple[Array, float | None]:
        return as_cost(self.C) * data.weights * factors[labels], None


class NuSVC(OneAgainstOne):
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
        probability: bool = False,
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
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _limits(
        self, data: Training, classes: Array, labels: Array, factors: Array
    ) -> tuple[Array, float | None]:
        nu, totals = as_nu(self.nu), np.bincount(labels, data.weights)
        # Each class of a pair carries half of nu, so the least equal pair sets the limit.
        lightest, heaviest = totals.argmin(), totals.argmax()
        most = 2 * totals[lightest] / (totals[lightest] + totals[heaviest])
        if nu > most * (1 + _ROUNDING):
            small, large = classes[[lightest, heaviest]].tolist()
            raise ValueError(
                f"The specified nu is infeasible: the classes {small!r} and {large!r}, of sizes "
                f"{totals[lightest]:g} and {totals[heaviest]:g}, allow at most {most:.3g}."
            )
        if np.ptp(factors):
            warn("class_weight has no effect on NuSVC. Use sample_weight.")
        return data.weights, nu
