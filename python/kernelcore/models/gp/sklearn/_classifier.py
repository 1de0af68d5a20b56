"""scikit-learn's `GaussianProcessClassifier`."""

from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.gaussian_process.kernels import CompoundKernel

from ...._estimator.base import Choice
from ...._input.blocks import blockwise
from ...._input.frames import collected
from ...._input.samples import concatenate
from ...._input.targets import as_classes
from ...._input.validation import as_count, as_real, check_choice
from ...._runtime.limits import require_memory
from ...._runtime.side_by_side import each_dense_problem
from ...._runtime.types import Array, Samples
from ...._runtime.warn import quiet
from ....kernels._base import Kernel
from ....kernels._stationary import RBF
from ....kernels.tables._schema import Schema
from ....kernels.tables._table import _Table
from ....matrices._sources import KernelSource
from ....optimise._space import Space
from ..checks._importances import Importances
from ..checks._summary import Summary
from ..inference._choice import Route, as_neighbours, is_exact
from ..tables._choice import suits_table
from ._adapter import Adapter
from ._binary import _BinaryClassifier
from ._latent import Task, _LatentClassifier
from ._theta_search import Options

_Problem: TypeAlias = _BinaryClassifier | _LatentClassifier


class GaussianProcessClassifier(ClassifierMixin, Adapter):
    """Gaussian process classification, with scikit-learn's arguments, attributes and results.

    For two classes, the probability of the second is ``1 / (1 + exp(-f(x)))``, where f is a
    Gaussian process. The posterior of f is found by Laplace's approximation. More classes are split
    into several such binary problems, or share one softmax.

    All arithmetic is in float64. An exact fit needs two whole n x n matrices to work in, and the
    fitted model stores one for each binary problem.

    Args:
        kernel: One of scikit-learn's kernels, or one of kernelcore's. It is tuned within the same
            bounds as in `GaussianProcessRegressor`, except that an amplitude's bounds do not depend
            on `y`. The default, None, means ``1.0 * RBF(1.0)`` with both parameters fixed, so pass
            a kernel if you want it tuned. ``"auto"`` chooses one that suits raw data, learns how
            common each class is, and moves on from Laplace's approximation to a variational one,
            whose probabilities are better. `X` may then be a table with text, categories, dates and
            missing values. Under ``"multinomial"``, None means ``"auto"``.
        optimizer: How to tune the kernel. The default is the search of `GaussianProcessRegressor`,
            and None keeps the kernel as it is. You can also pass a function, as in that class.
        n_restarts_optimizer: The number of further searches from random points, of which the best
            is kept.
        max_iter_predict: The largest number of Newton steps towards the mode of the posterior.
        warm_start: Has no effect. While the kernel is tuned, the search for each mode always starts
            from an earlier one.
        copy_X_train: Whether to keep a copy of the samples. If False, the model may refer to your
            array, and changing that array then changes its predictions.
        random_state: A seed or a NumPy generator for the restarts. The default, None, uses NumPy's
            global random state.
        multi_class: How to split more than two classes. The default, ``"one_vs_rest"``, fits each
            class against all the others. ``"one_vs_one"`` fits each pair of classes, and gives no
            probabilities. ``"multinomial"`` fits one softmax of a function for each class, under a
            shared kernel. It gives the best probabilities.
        neighbors: As in `GaussianProcess`: a count of neighbours approximates the process in linear
            time and memory, and ``"auto"`` does so on many samples. The default, None, is exact.
        n_jobs: Has no effect. The binary problems are fitted in turn, each on all threads.

    Attributes:
        classes_: The class labels, in sorted order.
        n_classes_: The number of classes.
        log_marginal_likelihood_value_: The log marginal likelihood at `kernel_`, averaged over the
            binary problems.
        base_estimator_: The binary model, which has scikit-learn's attributes `X_train_`,
            `y_train_`, `pi_`, `W_sr_` and `L_`. With more than two classes, it is an object whose
            `estimators_` attribute lists such models. With neighbours, a softmax or
            ``kernel="auto"``, a model lacks the last three.
        neighbors_: The number of neighbours if the fitted model is approximate, and otherwise None.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        random_state: Any = None,
        multi_class: str = "one_vs_rest",
        n_jobs: int | None = None,
        neighbors: int | str | None = None,
    ) -> None:
        self.kernel = kernel
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.max_iter_predict = max_iter_predict
        self.warm_start = warm_start
        self.copy_X_train = copy_X_train
        self.random_state = random_state
        self.multi_class = multi_class
        self.n_jobs = n_jobs
        self.neighbors = neighbors

    def _chooses_kernel(self) -> bool:
        if self.kernel is None:
            return self.multi_class == "multinomial" and self.optimizer is not None
        return isinstance(self.kernel, str) and self.kernel == "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_tables()
        return tags

    def _takes_tables(self) -> bool:
        """Whether the kernel may be the one for tables."""
        return self._chooses_kernel() and isinstance(self.optimizer, str)

    @quiet
    def fit(self, X: Any, y: Any) -> "GaussianProcessClassifier":
        """Fit each binary problem, and tune a separate copy of the kernel for it.

        Args:
            X: The training samples, one in each row.
            y: The class label of each sample.

        Returns:
            The fitted estimator.
        """
        for name in ("warm_start", "copy_X_train"):
            check_choice(getattr(self, name), name, False, True)
        check_choice(self.multi_class, "multi_class", "one_vs_rest", "one_vs_one", "multinomial")
        most_steps = as_count(self.max_iter_predict, "max_iter_predict")
        # scikit-learn restarts its classifier from the exponentials of the thetas that it draws.
        options = Options.of(self, start_of_draw=np.exp)
        task = Task(as_neighbours(self.neighbors), self._chooses_kernel(), options)
        kernel = 1.0 * RBF() if task.chooses_kernel else self.kernel
        takes_tables = self._takes_tables()
        X = collected(X) if takes_tables else X
        if schema := Schema.of_raw(X) if takes_tables else None:
            kernel = _Table.untuned(schema)
        source, samples = self._start(kernel, X, default_bounds="fixed")
        classes, labels, _ = as_classes(y, np.ones(samples.shape[0]), None)
        is_commonest = labels == np.bincount(labels).argmax()
        if (
            takes_tables
            and not schema
            and suits_table(samples, is_commonest, np.arange(len(labels)))
        ):
            kernel = _Table.untuned(Schema.of_numbers(X, samples.shape[1]))
            source = KernelSource(kernel)
        n, count, retained = len(labels), len(classes), self._retained(samples, X)

        def is_like_sklearn(rows: int) -> bool:
            route = Route.of(task.neighbours, source, rows, functions=1)
            return is_exact(route.tuning, rows) and not task.chooses_kernel

        def fitted(problem: tuple[int, ...]) -> _Problem:
            """The last of these classes against the first, or a single one against the rest."""
            own, among = retained, labels
            if len(problem) > 1:
                rows = np.flatnonzero(np.isin(labels, problem))
                own, among = retained[rows], labels[rows]
            is_last, own_options = among == problem[-1], deepcopy(options) if count > 2 else options
            if is_like_sklearn(len(among)):
                return _BinaryClassifier(kernel, most_steps)._fit(source, own, is_last, own_options)
            own_task = replace(task, options=own_options)
            return _LatentClassifier(kernel, most_steps)._fit(source, own, is_last, own_task)

        def all_fitted(problems: list[tuple[int, ...]], rows: int) -> SimpleNamespace:
            if source.is_native and options.is_self_contained and is_like_sklearn(rows):
                return SimpleNamespace(estimators_=each_dense_problem(fitted, problems, rows))
            return SimpleNamespace(estimators_=list(map(fitted, problems)))

        in_pairs = count > 2 and self.multi_class == "one_vs_one"
        base: Any
        if count == 2:
            base = fitted((1,))
            base.classes_ = classes
        elif self.multi_class == "multinomial":
            base = _LatentClassifier(kernel, most_steps)._fit(source, retained, labels, task)
            base.classes_ = classes
        elif in_pairs:
            most_rows = int(np.sort(np.bincount(labels))[-2:].sum())
            base = all_fitted(list(combinations(range(count), 2)), most_rows)
        else:
            if is_exact(Route.of(task.neighbours, source, n, functions=1).conditioning, n):
                what = f"A classifier of {count} classes on {n:,} rows"
                advice = 'Pass neighbors=30, or multi_class="one_vs_one".'
                require_memory(8 * n * n * (count + 1), what, advice)
            base = all_fitted([(label,) for label in range(count)], n)

        self._record_columns(X, samples)
        self.classes_, self.n_classes_, self.base_estimator_ = classes, count, base
        self._in_pairs = in_pairs
        values = [model.log_marginal_likelihood_value_ for model in self._models()]
        self.log_marginal_likelihood_value_ = np.mean(values)
        self.neighbors_ = max((model.neighbors_ or 0) for model in self._models()) or None
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "base_estimator_")

    def _models(self) -> list[_Problem]:
        return getattr(self.base_estimator_, "estimators_", [self.base_estimator_])

    def _fitted_samples(self) -> Samples:
        parts = [model.X_train_ for model in self._models()]
        # The problems of the first class with each of the others hold all the rows.
        return concatenate(parts[: self.n_classes_ - 1]) if self._in_pairs else parts[0]

    @property
    def _choice(self) -> Choice:  # type: ignore[override]
        """The kernel of the first binary problem, which validates samples for all of them."""
        return self._models()[0]._choice

    @property
    def kernel_(self) -> Any:
        """The kernel with its fitted parameters.

        With several binary problems there is one for each. scikit-learn's kernels then
        come as a `CompoundKernel`, and kernelcore's as a list.
        """
        fitted = [model.kernel_ for model in self._models()]
        if len(fitted) == 1:
            return fitted[0]
        return fitted if isinstance(fitted[0], Kernel) else CompoundKernel(fitted)

    @quiet
    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """Return the approximate log marginal likelihood, averaged over the binary problems.

        Args:
            theta: The logarithms of the kernel's free parameters, as in `GaussianProcessRegressor`.
                With more than two classes, pass one vector for all the problems, or the vectors of
                all of them joined end to end. The default, None, means those of `kernel_`.
            eval_gradient: Whether to return the gradient with respect to `theta` too. This needs a
                `theta` other than None, and two classes or a softmax.
            clone_kernel: Whether to leave `kernel_` as it is. If False, it takes on `theta`.

        Returns:
            The log marginal likelihood, or the pair of that and its gradient.
        """
        self._require_fit()
        first, *others = models = self._models()
        if not others:
            return first.log_marginal_likelihood(theta, eval_gradient, clone_kernel)
        if eval_gradient:
            kind = ValueError if theta is None else NotImplementedError
            raise kind("The gradient of the likelihood needs a theta, and just two classes.")
        if theta is None:
            return self.log_marginal_likelihood_value_
        theta, source = as_real(theta, "theta"), self._resolve(self._choice, first.X_train_)[0]
        size = len(Space(source.parameters()).start)
        if theta.shape not in ((size,), (size * len(models),)):
            raise ValueError(
                f"Shape of theta must be either {size} or {size * len(models)}, not {theta.shape}."
            )
        each = zip(models, np.resize(theta, (len(models), size)), strict=True)
        return float(np.mean([m.log_marginal_likelihood(t, False, clone_kernel) for m, t in each]))

    @quiet
    def _importances(self) -> Importances:
        self._require_fit()

        def forecast(samples: Array) -> Array:
            return np.hstack([model.predict_proba(samples) for model in self._models()])

        samples, kernel = self._fitted_samples(), self._choice[0]
        return self._derive("importances", lambda: Importances.of(forecast, samples, kernel))

    @property
    def feature_importances_(self) -> Array:
        """How much each column of `X` matters, as shares that add up to 1.

        A share is the mean square by which the probabilities change when that column is taken from
        another training row. It is worked out on first use, from 500 forecasts for each column.
        """
        return self._importances().shares.copy()

    def summary(self) -> Summary:
        """Return the columns in the order of `feature_importances_`, as a printable `Summary`."""
        lines = self._importances().lines(self._fitted_names(), self._choice[0])
        heading = [
            f"Gaussian process classifier of {self.n_classes_} classes",
            f"log marginal likelihood: {self.log_marginal_likelihood_value_:.2f}",
        ]
        return Summary._of(heading, lines)

    def _second_classes(self, X: Any) -> Array:
        """For each row and problem, the probability of the second of its two classes."""
        samples = self._test_samples(X)[1]
        return np.column_stack([model.predict_proba(samples)[:, 1] for model in self._models()])

    def _votes(self, chances: Array) -> Array:
        """The sum of the probabilities breaks a tie, and is worth less than half a vote."""
        votes, sums = np.zeros((2, len(chances), self.n_classes_))
        for chance, (a, b) in zip(chances.T, combinations(range(self.n_classes_), 2), strict=True):
            votes[:, a] += chance <= 0.5
            votes[:, b] += chance > 0.5
            sums[:, a] -= chance
            sums[:, b] += chance
        return votes + sums / (2 * self.n_classes_)

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row of `X`.

        With ``multi_class="one_vs_one"``, it is the class that wins the most pairs.
        """
        self._require_fit()
        if len(self._models()) == 1:
            return self.base_estimator_.predict(self._test_samples(X)[1])
        chances = self._second_classes(X)
        return self.classes_[(self._votes(chances) if self._in_pairs else chances).argmax(axis=1)]

    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, with a row for each row of `X`.

        The columns follow `classes_`. A model that was fitted to more than two classes with
        ``multi_class="one_vs_one"`` has no probabilities, and raises a ValueError.
        """
        self._require_fit()
        if self._in_pairs:
            raise ValueError(
                "one_vs_one multi-class mode does not support predicting probability estimates. "
                'Fit with multi_class="one_vs_rest".'
            )
        if len(self._models()) == 1:
            return self.base_estimator_.predict_proba(self._test_samples(X)[1])
        chances = self._second_classes(X)
        chances[~chances.any(axis=1)] = 1
        return chances / chances.sum(axis=1, keepdims=True)

    def latent_mean_and_variance(self, X: Any) -> tuple[Array, Array]:
        """Return the posterior means and variances of f at the rows of `X`, as two vectors.

        The latent function f is the log-odds of the second class. A model of more than two classes
        raises a ValueError.
        """
        self._require_fit()
        if self.n_classes_ > 2:
            raise ValueError(
                "The mean and variance of the latent function are only supported for binary "
                f"classification, and there are {self.n_classes_} classes."
            )
        return self.base_estimator_.latent_mean_and_variance(self._test_samples(X)[1])
