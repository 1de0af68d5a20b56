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

    For two classes with labels y of -1 and 1, it finds the boundary with the widest margin by
    minimising ``‖f‖² / 2 + C Σ max(0, 1 - y_i (f(x_i) + b))``. With more classes, it fits one such
    machine for each pair, and they vote.

    Args:
        C: The cost of a margin error. A larger value fits the training data more closely, and
            infinity gives a hard margin.
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function that
            maps two sets of samples to their kernel matrix, or ``"precomputed"`` if `X` holds
            kernel values instead of samples.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, ``"scale"``, means 1 / (n_features * X.var()). It may also be a
            number, or ``"auto"`` for 1 / n_features.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        shrinking: Whether the solver may set aside samples whose coefficients seem settled. This
            affects the speed, and changes the result only within `tol`.
        probability: Whether to fit the probabilities of `predict_proba`, which makes the fit
            slower. As in LIBSVM, a sigmoid is fitted for each pair of classes, by five-fold
            cross-validation.
        tol: The solver stops when the optimality (KKT) conditions hold to within this tolerance.
        cache_size: The most memory to use for stored kernel values, in megabytes. Values are stored
            only if that is faster than computing them again.
        class_weight: A dictionary from each class to a factor on its `C`, or ``"balanced"`` for
            factors that are inversely proportional to the classes' total weights. The default,
            None, gives every class a factor of 1.
        verbose: Whether to show a progress bar during `fit`.
        max_iter: The largest number of the solver's steps. The default, -1, sets no limit.
        decision_function_shape: What `decision_function` returns for more than two classes. The
            default, ``"ovr"``, gives a column for each class, and ``"ovo"`` one for each pair.
        break_ties: Has almost no effect, because a tie in the votes always goes to the class with
            the higher decision value. It only decides the vote of a pair whose value is exactly
            zero, which goes to the first class if True and otherwise to the second.
        random_state: A seed or a NumPy generator for the folds of ``probability=True``. With the
            default, None, they differ from fit to fit. Nothing else is random.

    Attributes:
        classes_: The class labels, in sorted order.
        support_: The indices of the support vectors among the training samples.
        support_vectors_: The support vectors. It is empty if the kernel is precomputed.
        n_support_: The number of support vectors in each class.
        dual_coef_: The coefficients of the support vectors, in scikit-learn's layout of n_classes -
            1 rows.
        intercept_: The intercept of each pair of classes.
        class_weight_: The factor that `class_weight` gives each class.
        probA_: The slope of each pair's sigmoid. It is empty unless `probability` is set.
        probB_: The offset of each pair's sigmoid. It is empty unless `probability` is set.
        n_iter_: The number of steps that the solver took for each pair of classes.
        fit_status_: 0 if the solver converged, and 1 if it stalled or reached `max_iter`.
        shape_fit_: The shape of the training samples.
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
    """Support vector classification in which `nu`, a share of the samples, takes the place of C.

    It fits the same kind of model as `SVC`, and has the arguments and attributes of scikit-learn's
    class.

    Args:
        nu: A number in (0, 1]. At most this share of the samples are margin errors, and at least
            this share are support vectors. Classes of unequal sizes limit how large it can be.
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function that
            maps two sets of samples to their kernel matrix, or ``"precomputed"`` if `X` holds
            kernel values instead of samples.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, ``"scale"``, means 1 / (n_features * X.var()). It may also be a
            number, or ``"auto"`` for 1 / n_features.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        shrinking: Whether the solver may set aside samples whose coefficients seem settled. This
            affects the speed, and changes the result only within `tol`.
        probability: Whether to fit the probabilities of `predict_proba`, which makes the fit
            slower. As in LIBSVM, a sigmoid is fitted for each pair of classes, by five-fold
            cross-validation.
        tol: The solver stops when the optimality (KKT) conditions hold to within this tolerance. If
            the margin is below 1, it is reduced in proportion.
        cache_size: The most memory to use for stored kernel values, in megabytes. Values are stored
            only if that is faster than computing them again.
        class_weight: Has no effect on the fit, as in scikit-learn, and unequal weights cause a
            warning. Pass `sample_weight` to `fit` instead.
        verbose: Whether to show a progress bar during `fit`.
        max_iter: The largest number of the solver's steps. The default, -1, sets no limit.
        decision_function_shape: What `decision_function` returns for more than two classes. The
            default, ``"ovr"``, gives a column for each class, and ``"ovo"`` one for each pair.
        break_ties: Has almost no effect, because a tie in the votes always goes to the class with
            the higher decision value. It only decides the vote of a pair whose value is exactly
            zero, which goes to the first class if True and otherwise to the second.
        random_state: A seed or a NumPy generator for the folds of ``probability=True``. With the
            default, None, they differ from fit to fit. Nothing else is random.

    Attributes:
        classes_: The class labels, in sorted order.
        support_: The indices of the support vectors among the training samples.
        support_vectors_: The support vectors. It is empty if the kernel is precomputed.
        n_support_: The number of support vectors in each class.
        dual_coef_: The coefficients of the support vectors, in scikit-learn's layout of n_classes -
            1 rows.
        intercept_: The intercept of each pair of classes.
        class_weight_: The factor that `class_weight` gives each class.
        probA_: The slope of each pair's sigmoid. It is empty unless `probability` is set.
        probB_: The offset of each pair's sigmoid. It is empty unless `probability` is set.
        n_iter_: The number of steps that the solver took for each pair of classes.
        fit_status_: 0 if the solver converged, and 1 if it stalled or reached `max_iter`.
        shape_fit_: The shape of the training samples.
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
