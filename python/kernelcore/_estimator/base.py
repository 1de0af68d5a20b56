"""What estimators with a kernel share: choosing it, and validating what they are fitted to."""

from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from inspect import Parameter, signature
from typing import Any, ClassVar, TypeAlias

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.gaussian_process.kernels import Kernel as ProcessKernel

from .._input.forms import is_plain_numbers, may_be_frame
from .._input.names import check_by_position, is_reordering, plain_names
from .._input.samples import as_narrow_or_numeric, as_numeric, is_narrow
from .._input.targets import as_weights
from .._runtime.types import Array, Samples
from .._runtime.warn import warn
from ..kernels._base import Kernel, has_part
from ..kernels._coregional import Coregional
from ..kernels._custom import _Pairwise
from ..kernels._learning import with_labels
from ..kernels._names import by_name, parameter_names, require_definite
from ..kernels._translated import _Translated
from ..kernels.tables._labels import Reference, reference_for
from ..kernels.tables._reading import bound_to_frame, read_first, read_more, read_table
from ..matrices._kept import KeepsPoints
from ..matrices._sources import KernelSource, PrecomputedSource, Source, is_precomputed
from .columns import Estimator, column_attributes
from .gamma import gamma_by_rule

# A name, a kernel or a function, and its parameters.
Choice: TypeAlias = tuple[Any, dict[str, Any]]

_OF_NAMED_KERNELS = ("gamma", "degree", "coef0")
# The attributes in which the estimators keep the samples that they compare new ones with.
_OF_SAMPLES = ("X_fit_", "X_train_", "support_vectors_", "centers_", "components_")


@lru_cache(64)
def _declared_arguments(cls: type) -> Mapping[str, Parameter]:
    """The constructor's parameters. For a user's subclass, those of the kernelcore base class."""
    ours = next(base for base in cls.__mro__ if base.__module__.startswith("kernelcore."))
    return signature(ours).parameters


class KernelEstimator(KeepsPoints, Estimator):
    """Fitting records the kernel in `_choice`, and drops what was derived before."""

    kernel: Any
    _choice: Choice
    _takes_narrow: ClassVar[bool] = False  # Whether it works on bytes and bools as they are.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_choice")

    def _choose(self) -> Choice:
        """The estimator's parameters as a `_choice`, which later changes to them do not reach."""
        if is_precomputed(self.kernel):
            return self.kernel, {}
        if isinstance(self.kernel, str):
            require_definite(self.kernel)
            names = parameter_names(self.kernel)
            if self.kernel == "matern":  # No model has arguments of its own for this one.
                return self.kernel, self._kernel_params()
            return self.kernel, {k: v for k in names if (v := getattr(self, k, None)) is not None}
        if isinstance(self.kernel, Kernel | ProcessKernel):
            return self._own_copy(self.kernel), {}
        if not callable(self.kernel) or isinstance(self.kernel, type):
            raise TypeError(
                f"kernel must be a name, a kernel such as RBF() or a function, not {self.kernel!r}."
            )
        return self.kernel, self._kernel_params()

    def _own_copy(self, kernel: Any) -> Kernel:
        """Copy the kernel without its white noise, as scikit-learn does outside its processes."""
        ours = kernel if isinstance(kernel, Kernel) else _Translated(kernel)
        ours._runs_python()  # It refuses a kernel that is nested too deeply.
        return deepcopy(ours)._without_noise()

    def _kernel_params(self) -> dict[str, Any]:
        return deepcopy(dict(getattr(self, "kernel_params", None) or {}))

    def _arguments_for_names(self, kernel: Any) -> tuple[str, ...]:
        """The arguments that are ignored because the kernel is this object or function."""
        takes_params = not isinstance(kernel, Kernel)
        return _OF_NAMED_KERNELS if takes_params else (*_OF_NAMED_KERNELS, "kernel_params")

    def _warn_of_ignored_arguments(self, kernel: Any) -> None:
        if isinstance(kernel, str):  # A grid may give every name the same arguments.
            return
        declared = _declared_arguments(type(self))  # type: ignore[arg-type]
        ignored = [
            f"{name}={value!r}"
            for name in self._arguments_for_names(kernel)
            if name in declared
            and (value := getattr(self, name)) not in (None, {}, declared[name].default)
        ]
        if ignored:
            warn(
                f"{' and '.join(ignored)} will be ignored, since the kernel is {kernel!r}. Set the "
                'kernel\'s own parameters, or choose it by a name such as kernel="rbf".'
            )

    @classmethod
    def _numbers(cls, X: Any) -> Samples:
        return (as_narrow_or_numeric if cls._takes_narrow else as_numeric)(X, "X")

    @classmethod
    def _resolve(cls, choice: Choice, X: Any) -> tuple[Source, Samples]:
        """The source of the chosen kernel's matrices, and `X` as its samples."""
        kernel, params = choice
        source: Source
        if is_precomputed(kernel):
            source = PrecomputedSource()
        elif isinstance(kernel, str):
            samples = cls._numbers(X)
            return KernelSource(by_name(kernel, samples.shape[1], params)), samples
        elif is_narrow(X) and isinstance(kernel, Kernel) and kernel._takes_narrow():
            return KernelSource(kernel), cls._numbers(X)
        else:
            source = KernelSource(
                kernel if isinstance(kernel, Kernel) else _Pairwise(kernel, params)
            )
        return source, source.samples(X, "X")

    def _training_samples(
        self, choice: Choice, X: Any, sample_weight: Any = None
    ) -> tuple[Source, Samples]:
        """As `_resolve`. In `choice`, a rule for gamma, the names and the labels are settled."""
        self._warn_of_ignored_arguments(choice[0])
        given = X
        kernel = choice[0]
        if isinstance(kernel, Kernel):
            _settle_names(kernel, X)
        if has_gamma_rule(choice):
            given = self._numbers(X)
            settle_gamma(choice, given, sample_weight)
        if isinstance(kernel, Kernel) and not is_plain_numbers(X) and kernel._reads_tables():
            knowing, samples = read_first(kernel, X, "X")
            become(kernel, knowing)
            source: Source = KernelSource(kernel)
        else:
            source, samples = self._resolve(choice, given)
        require_rows(samples)
        if isinstance(kernel, Kernel) and kernel._reads_tables() and has_part(kernel, Coregional):
            become(kernel, with_labels(kernel, X, samples))
            source = KernelSource(kernel)
        source.require_device()
        source.check_training(samples)
        column_attributes(X, samples)  # Names that it refuses must not cost a whole fit.
        return source, samples

    def _record(self, choice: Choice, X: Any, samples: Samples) -> None:
        """Call once fitting has succeeded, so that a failed fit leaves the model as it was."""
        self._record_columns(X, samples)
        kernel = choice[0]
        is_new = isinstance(kernel, Kernel) and kernel._fitted_columns is None
        if is_new and may_be_frame(X) and not kernel._uses_names():  # The fit has chosen it.
            _settle_names(kernel, X)
        self._choice = choice

    def _fitted_samples(self) -> Samples:
        """Those that new samples are compared with, or None if the model keeps none."""
        kept = (getattr(self, name) for name in _OF_SAMPLES if hasattr(self, name))
        return next(kept, None)

    def _find_labels(self) -> Reference | None:
        """None unless the kernel reads labels."""
        kernel = self._choice[0]
        reads_tables = isinstance(kernel, Kernel) and kernel._reads_tables()
        samples = self._fitted_samples() if reads_tables else None
        return None if samples is None else reference_for(kernel, samples, "the training data")

    def _test_samples(self, X: Any, *, will_join: bool = False) -> tuple[Source, Samples]:
        """If they `will_join` the training samples, the kernel comes to know their labels too."""
        self._require_fit()
        choice = self._choice
        kernel = choice[0]
        reference = None if isinstance(kernel, str) else self._derive("labels", self._find_labels)
        source: Source
        if reference is None:
            source, samples = self._resolve(choice, X)
        elif will_join:
            knowing, samples = read_more(kernel, X, "X", reference)
            become(kernel, knowing)
            source = KernelSource(kernel)
        else:
            source, samples = KernelSource(kernel), read_table(kernel, X, "X", reference).samples
        source.require_device()
        if samples.ndim == 2:
            self._check_columns(X)
        return source, samples


class TrainingSet:
    """The validated samples and weights of one fit.

    Attributes:
        size: The number of rows that were given.
        rows: Those in use, which are the ones of positive weight.
        weights: One for each row in use.
    """

    def __init__(self, model: KernelEstimator, choice: Choice, X: Any, sample_weight: Any) -> None:
        self.choice, self.X = choice, X
        self.source, self.samples = model._training_samples(choice, X, sample_weight)
        self.size = self.samples.shape[0]
        self.given_weights = as_weights(sample_weight, self.size)
        if sample_weight is None:
            self.rows, self.weights = np.arange(self.size), self.given_weights
        else:
            self.rows = np.flatnonzero(self.given_weights)
            self.weights = self.given_weights[self.rows]

    def in_use(self) -> Samples:
        return self.source.training_subset(self.samples, self.rows)

    def for_all_rows(self, coef: Array) -> Array:
        """Coefficients with a column for each row in use, and with zeros for the other rows."""
        if len(self.rows) == self.size:
            return coef
        whole = np.zeros((len(coef), self.size), coef.dtype)
        whole[:, self.rows] = coef
        return whole


def become(kernel: Kernel, twin: Kernel) -> None:
    """Change a model's own kernel in place, since its choice and its sources all refer to it."""
    vars(kernel).update(vars(twin))


def _settle_names(kernel: Kernel, X: Any) -> None:
    """Leave the names of the training data's columns in the model's own kernel."""
    given, fitted = plain_names(X), kernel._fitted_names()
    if is_reordering(given, fitted):  # Its length scales would go to the wrong columns.
        check_by_position(given, fitted, ("X", "The fitted kernel"), may_be_unrelated=True)
    if given and kernel._uses_names():
        become(kernel, bound_to_frame(kernel._fitted_to(None) if fitted else kernel, X))
    elif given or fitted:
        become(kernel, kernel._fitted_to(given))


def require_rows(samples: Samples) -> None:
    if samples.shape[0] == 0:
        raise ValueError(f"X has 0 samples (shape={samples.shape}), and fit needs at least 1.")


def has_gamma_rule(choice: Choice) -> bool:
    kernel, params = choice
    return isinstance(kernel, str) and isinstance(params.get("gamma"), str)


def settle_gamma(choice: Choice, samples: Samples, sample_weight: Any) -> None:
    """Put the number for the rows of positive weight in place of the rule."""
    require_rows(samples)
    if sample_weight is not None:
        weights = as_weights(sample_weight, samples.shape[0])
        samples = samples if weights.all() else samples[np.flatnonzero(weights)]
    _, params = choice
    params["gamma"] = gamma_by_rule(params["gamma"], samples)


class KernelTransformer(TransformerMixin, KernelEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
