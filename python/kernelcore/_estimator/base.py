"""What estimators share: choosing the kernel and validating what they are fitted to."""

from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from inspect import Parameter, signature
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.gaussian_process.kernels import Kernel as ProcessKernel
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input.forms import is_sparse, may_be_frame
from .._input.samples import as_numeric
from .._input.targets import as_weights
from .._runtime.derived import Derives
from .._runtime.types import Samples
from .._runtime.warn import warn
from ..kernels._base import Kernel
from ..kernels._custom import _Pairwise
from ..kernels._names import by_name, parameter_names
from ..kernels._tables import bound_to_frame
from ..kernels._translated import _Translated
from ..matrices._kept import KeepsPoints
from ..matrices._sources import KernelSource, PrecomputedSource, Source, is_precomputed
from .gamma import gamma_by_rule

# A name, a kernel or a function, and its parameters.
Choice: TypeAlias = tuple[Any, dict[str, Any]]

_OF_NAMED_KERNELS = ("gamma", "degree", "coef0")
_OF_COLUMNS = ("n_features_in_", "feature_names_in_")


def _header(X: Any) -> Any:
    """`X` in a form whose columns scikit-learn can read."""
    if not may_be_frame(X):
        return X
    from .._input.frames import header

    return header(X)


def _column_attributes(X: Any, samples: Samples) -> dict[str, Any]:
    """What a fitted estimator says of its columns. It refuses names that scikit-learn refuses."""
    if samples.ndim != 2:
        return {}
    if not may_be_frame(X):
        return {"n_features_in_": samples.shape[1]}
    blank = BaseEstimator()
    validate_data(blank, _header(X), skip_check_array=True)
    return dict(vars(blank))


@lru_cache(64)
def _declared_arguments(cls: type) -> Mapping[str, Parameter]:
    """The constructor's parameters. For a user's subclass, those of the kernelcore base class."""
    ours = next(base for base in cls.__mro__ if base.__module__.startswith("kernelcore."))
    return signature(ours).parameters


class Estimator(Derives, BaseEstimator):
    """The base of all estimators. It accepts sparse samples, and checks columns against the fit.

    scikit-learn's checks take longer than a small prediction does, so they are skipped whenever a
    quick test shows that they would pass.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @staticmethod
    def _check_names(X: Any, samples: Samples) -> None:
        """Refuse what `_record_columns` would refuse, before the work of a fit."""
        _column_attributes(X, samples)

    def _record_columns(self, X: Any, samples: Samples) -> None:
        columns = _column_attributes(X, samples)
        for name in _OF_COLUMNS:
            self.__dict__.pop(name, None)
        self.__dict__.update(columns)
        self._reset_derived()

    def _check_columns(self, X: Any) -> None:
        if not self._matches_without_names(X):
            validate_data(self, _header(X), skip_check_array=True, reset=False)

    def _matches_without_names(self, X: Any) -> bool:
        return (
            (isinstance(X, np.ndarray) or is_sparse(X))
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
        )


class KernelEstimator(KeepsPoints, Estimator):
    """Fitting records the kernel in `_choice`, and drops what was derived before."""

    kernel: Any
    _choice: Choice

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

    @staticmethod
    def _resolve(choice: Choice, X: Any) -> tuple[Source, Samples]:
        """The source of the chosen kernel's matrices, and `X` as its samples."""
        kernel, params = choice
        source: Source
        if is_precomputed(kernel):
            source = PrecomputedSource()
        elif isinstance(kernel, str):
            samples = as_numeric(X, "X")
            return KernelSource(by_name(kernel, samples.shape[1], params)), samples
        else:
            source = KernelSource(
                kernel if isinstance(kernel, Kernel) else _Pairwise(kernel, params)
            )
        return source, source.samples(X, "X")

    def _training_samples(
        self, choice: Choice, X: Any, sample_weight: Any = None
    ) -> tuple[Source, Samples]:
        """As `_resolve`. In `choice`, a rule for gamma and the names of columns are settled."""
        self._warn_of_ignored_arguments(choice[0])
        given = X
        if isinstance(kernel := choice[0], Kernel) and may_be_frame(X):
            vars(kernel).update(vars(bound_to_frame(kernel, X)))
        if has_gamma_rule(choice):
            given = as_numeric(X, "X")
            settle_gamma(choice, given, sample_weight)
        source, samples = self._resolve(choice, given)
        require_rows(samples)
        source.check_training(samples)
        self._check_names(X, samples)
        return source, samples

    def _record(self, choice: Choice, X: Any, samples: Samples) -> None:
        """Call once fitting has succeeded, so that a failed fit leaves the model as it was."""
        self._record_columns(X, samples)
        self._choice = choice

    def _test_samples(self, X: Any) -> tuple[Source, Samples]:
        self._require_fit()
        source, samples = self._resolve(self._choice, X)
        if samples.ndim == 2:
            self._check_columns(X)
        return source, samples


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
