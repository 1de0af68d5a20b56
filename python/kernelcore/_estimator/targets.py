"""Regressors of several targets, which pair the columns of a later `y` with those of the fit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from sklearn.base import MultiOutputMixin, RegressorMixin

from .._input.names import Names, plain_names, with_columns_of

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def records_targets(fit: _Fit) -> _Fit:
    """Make a `fit` keep the names of the columns of `y`, once it has succeeded."""

    @wraps(fit)
    def recording(self: Any, X: Any, y: Any, *args: Any, **options: Any) -> Any:
        fitted = fit(self, X, y, *args, **options)
        self._target_names = plain_names(y)
        return fitted

    return cast(_Fit, recording)


class MultiRegressor(MultiOutputMixin, RegressorMixin):
    """Its `fit` must have the decorator `records_targets`."""

    _target_names: Names = None

    def _in_fitted_order(self, y: Any) -> Any:
        return with_columns_of(self._target_names, y, ("y", "The y of the fit"))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R², as a mean over the targets.

        Args:
            X: The samples, one in each row.
            y: Their true targets. The columns of a frame are matched by name with those of the fit.
            sample_weight: A weight for each sample. The default, None, gives each a weight of 1.
        """
        return super().score(X, self._in_fitted_order(y), sample_weight)
