"""The width that a named kernel takes from the training samples, if it is given none.

It follows the median distance between distinct samples, in the kernel's own metric. So it scales
with the units of X, and is all but deaf to an offset, to repeated rows and to a few outliers.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._input.samples import as_floats, cast
from .._input.targets import as_weights
from .._runtime.types import FLOAT64, Array, Samples
from ..formula._values import LONGEST
from ..kernels._base import Kernel
from ..kernels._chi2 import Chi2, _AdditiveChi2
from ..kernels._names import by_name, parameter_names
from ..kernels._stationary import Laplacian
from ..matrices._sources import Source, is_precomputed
from .base import Choice, KernelEstimator
from .distances import distinct_rows, euclidean_distances, without_strays

# The median distance among this many rows is within a few per cent of that among all.
ROWS_FOR_WIDTH = 400
_LARGEST_SETTING = LONGEST[FLOAT64.itemsize]


def _pair_values(kernel: Kernel, samples: Samples) -> Array:
    return kernel(samples)[np.tri(samples.shape[0], k=-1, dtype=bool)]


def _length_scale(samples: Samples) -> float:
    """Half the median distance, at which the Gaussian and Matérn kernels have fallen to 0.14."""
    return np.median(euclidean_distances(samples), overwrite_input=True) / 2


def _rbf_gamma(samples: Samples) -> float:
    """About 1 / n_features for standardised samples."""
    return 0.5 / _length_scale(samples) ** 2


def _laplacian_gamma(samples: Samples) -> float:
    """One over the median Manhattan distance, which the logarithm of the kernel gives."""
    # That distance is at most twice this, so the typical kernel value does not underflow.
    reach = _length_scale(samples) * math.sqrt(samples.shape[1])
    if not _is_usable(reach):
        return math.inf
    distances = -reach * np.log(_pair_values(Laplacian(reach), samples))
    return 1 / np.median(distances)


def _chi2_gamma(samples: Samples) -> float:
    """One over the median chi-squared distance."""
    return -1 / np.median(_pair_values(_AdditiveChi2(), samples))


def _is_usable(setting: float) -> bool:
    return 1 / _LARGEST_SETTING <= setting <= _LARGEST_SETTING


class _Rule(NamedTuple):
    parameter: str  # The one that sets the kernel's width.
    value: Callable[[Samples], float]  # Of two or more distinct float64 samples.


_RULES = {
    "rbf": _Rule("gamma", _rbf_gamma),
    "laplacian": _Rule("gamma", _laplacian_gamma),
    "chi2": _Rule("gamma", _chi2_gamma),
    "matern": _Rule("length_scale", _length_scale),
}


def lacks_width(choice: Choice) -> bool:
    kernel, params = choice
    return isinstance(kernel, str) and kernel in _RULES and _RULES[kernel].parameter not in params


def settle_width(choice: Choice, samples: Samples, eligible: Array | None = None) -> None:
    """Put the width of the samples, or of the `eligible` ones, in a choice that lacks one.

    Samples that are all the same have no width, and leave the choice as it is.
    """
    rows = distinct_rows(samples, ROWS_FOR_WIDTH, eligible)
    if len(rows) < 2:
        return
    name, params = choice
    rule = _RULES[name]
    value = float(rule.value(without_strays(cast(as_floats(samples[rows]), FLOAT64))))
    if not _is_usable(value):
        raise ValueError(
            f"The distances between the rows of X call for a {rule.parameter} that is beyond the "
            "range of float64. Scale X."
        )
    params[rule.parameter] = value


class WidthFromSamples(KernelEstimator):
    """An estimator whose named kernel takes its width from the samples, unless it is given one."""

    def _training_samples(
        self, choice: Choice, X: Any, sample_weight: Any = None
    ) -> tuple[Source, Samples]:
        source, samples = super()._training_samples(choice, X, sample_weight)
        if not lacks_width(choice):
            return source, samples
        eligible = np.flatnonzero(as_weights(sample_weight, samples.shape[0]))
        settle_width(choice, samples, eligible)
        return self._resolve(choice, samples)

    def _named_kernel(self) -> Kernel | None:
        """The fitted kernel, if it was chosen by name."""
        self._require_fit()
        name, params = self._choice
        if not isinstance(name, str) or is_precomputed(name):
            return None
        return by_name(name, self.n_features_in_, params)

    @property
    def gamma_(self) -> float | None:
        """The gamma that the fit used. It is None unless the kernel is a name that takes one."""
        kernel = self._named_kernel()
        name, params = self._choice
        if kernel is None or "gamma" not in parameter_names(name):
            return None
        default = kernel.gamma if isinstance(kernel, Chi2) else 1 / self.n_features_in_
        return float(params.get("gamma", default))

    @property
    def length_scale_(self) -> float | Array | None:
        """The length scale that the fit used, as the kernel's class defines it.

        It is None unless the kernel is ``"rbf"``, ``"laplacian"`` or ``"matern"``.
        """
        return getattr(self._named_kernel(), "length_scale", None)
