"""The base of all estimators, which checks the columns of new samples against those of the fit."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input.forms import is_sparse
from .._input.frames import names_of
from .._input.names import Names, check_by_position, plain_names
from .._runtime.derived import Derives
from .._runtime.types import Samples
from .._runtime.warn import warn

_OF_COLUMNS = ("n_features_in_", "feature_names_in_", "_other_names")
_MOST_NAMES_LISTED = 5


def _feature_names(names: Names) -> Names:
    """The names if scikit-learn would keep them, which it does only if all are strings."""
    kinds = set(map(type, names or ()))
    if str in kinds and len(kinds) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, and those "
            f"of X are of the types {sorted(kind.__name__ for kind in kinds)}. Convert them, as in "
            "X.columns = X.columns.astype(str)."
        )
    return names if str in kinds else None


def column_attributes(X: Any, samples: Samples) -> dict[str, Any]:
    """What a fitted estimator says of its columns. It refuses names that scikit-learn refuses."""
    if samples.ndim != 2:
        return {}
    names = names_of(X)
    if not names:
        return {"n_features_in_": samples.shape[1]}
    if _feature_names(names) is None:
        return {"n_features_in_": len(names), "_other_names": plain_names(X)}
    return {"n_features_in_": len(names), "feature_names_in_": np.array(names, object)}


def _listed(heading: str, names: set[str]) -> str:
    lines = sorted(names)
    if len(lines) > _MOST_NAMES_LISTED:
        lines[_MOST_NAMES_LISTED:] = ["..."]
    return "".join([f"{heading}:\n", *(f"- {line}\n" for line in lines)]) if names else ""


def _unlike_features(given: tuple[str, ...], fitted: tuple[str, ...]) -> ValueError:
    """In scikit-learn's words, which its estimator checks look for."""
    unseen = _listed("Feature names unseen at fit time", set(given) - set(fitted))
    missing = _listed("Feature names seen at fit time, yet now missing", set(fitted) - set(given))
    cause = unseen + missing or "Feature names must be in the same order as they were in fit.\n"
    return ValueError(f"The feature names should match those that were passed during fit.\n{cause}")


class Estimator(Derives, BaseEstimator):
    """The base of all estimators. It accepts sparse samples, and checks columns against the fit.

    scikit-learn's checks take longer than a small prediction does, so they are skipped whenever a
    quick test shows that they would pass. The names of a frame are checked here, since the
    libraries whose names scikit-learn sees depend on its version. Each subclass defines
    `__sklearn_is_fitted__`.
    """

    _other_names: Names = None  # Those of the fitted columns, if they are not strings.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _record_columns(self, X: Any, samples: Samples) -> None:
        columns = column_attributes(X, samples)
        for name in _OF_COLUMNS:
            self.__dict__.pop(name, None)
        self.__dict__.update(columns)
        self._reset_derived()

    def _fitted_names(self) -> Names:
        if hasattr(self, "feature_names_in_"):
            return tuple(np.asarray(self.feature_names_in_).tolist())
        return self._other_names

    def _check_columns(self, X: Any) -> None:
        if self._matches_without_names(X):
            return
        names = names_of(X)
        if not names:
            validate_data(self, X, skip_check_array=True, reset=False)
            return
        self._check_frame(X, names)
        count = getattr(self, "n_features_in_", len(names))
        if len(names) != count:
            raise ValueError(
                f"X has {len(names)} features, but {type(self).__name__} is expecting {count} "
                "features as input."
            )

    def _check_frame(self, X: Any, names: tuple[Any, ...]) -> None:
        given, fitted, model = _feature_names(names), self._fitted_names(), type(self).__name__
        has_feature_names = hasattr(self, "feature_names_in_")
        if given and fitted and has_feature_names:
            if given != fitted:
                raise _unlike_features(given, fitted)
            return
        if fitted:
            check_by_position(plain_names(X), fitted, ("X", "The fit"), may_be_unrelated=True)
        if has_feature_names:
            warn(f"X does not have valid feature names, but {model} was fitted with feature names")
        elif given:
            warn(f"X has feature names, but {model} was fitted without feature names")

    def _matches_without_names(self, X: Any) -> bool:
        return (
            (isinstance(X, np.ndarray) or is_sparse(X))
            and not hasattr(self, "feature_names_in_")
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
        )
