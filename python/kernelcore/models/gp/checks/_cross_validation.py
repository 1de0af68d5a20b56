"""The result of a cross-validation: its forecasts, its scores and its plot."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ...._runtime.plotting import add_legend, pyplot
from ...._runtime.stored import Stored
from ...._runtime.types import Array
from ...._runtime.warn import quiet
from ....kernels._base import brief
from ..likelihoods._distribution import Distribution
from ..likelihoods._gaussian import Gaussian

COVERAGE = 0.95
# Without a closed form, all rows together get so many draws, and each gets a number within limits.
_DRAWS_IN_ALL, _FEWEST_DRAWS, _MOST_DRAWS = 2_000_000, 20, 4000
_MOST_DOTS = 5000
_SHOWN_Z, _BARS, _LEGEND_COLUMNS = 4.0, 24, 3
_INSETS = (0.1, 0.67, 0.28, 0.26), (0.69, 0.09, 0.28, 0.26)  # In the corners that the dots leave.


class Scored(NamedTuple):
    """The forecasts of some observations of one target. Its fields begin a `CrossValidation`."""

    observed: Array
    mean: Array
    std: Array
    lower: Array
    upper: Array
    levels: Array  # The probability of an observation below the true one. Ties are drawn at random.
    losses: Array  # The continuous ranked probability score of each.

    @classmethod
    def of(
        cls,
        distribution: Distribution,
        observed: Array,
        latent: tuple[Array, Array],
        tamed: tuple[Array, Array],
    ) -> "Scored":
        """Given the moments of f, and those from which the moments of its mean should follow."""
        mean = distribution.mean(*tamed)
        std = np.sqrt(distribution.variance_of_mean(*tamed) + distribution.scatter(*tamed))
        lower, upper = (
            distribution.quantiles((1 + side * COVERAGE) / 2, *latent) for side in (-1, 1)
        )
        if isinstance(distribution, Gaussian):
            errors = observed - mean
            z = errors / np.maximum(std, np.finfo(float).tiny)
            levels, densities = ndtr(z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
            losses = errors * (2 * levels - 1) + std * (2 * densities - 1 / math.sqrt(math.pi))
        else:
            levels, losses = _from_draws(distribution, observed, *tamed)
        return cls(observed, mean, std, lower, upper, levels, losses)


def _from_draws(
    distribution: Distribution, observed: Array, means: Array, variances: Array
) -> tuple[Array, Array]:
    """Estimates of the levels and the losses, which are unbiased."""
    rng = np.random.default_rng(0)
    count = min(max(_DRAWS_IN_ALL // len(observed), _FEWEST_DRAWS), _MOST_DRAWS)
    draws, roots = np.empty((count, len(observed))), np.sqrt(variances)
    for row in draws:
        row[:] = distribution.draws(means + roots * rng.standard_normal(len(means)), rng)
    draws -= observed
    draws.sort(axis=0)
    ties = (draws == 0).sum(axis=0)
    levels = ((draws < 0).sum(axis=0) + rng.random(len(observed)) * (ties + 1)) / (count + 1)
    half_gaps = np.einsum("i,ij->j", 2.0 * np.arange(count) - count + 1, draws) / (
        count * (count - 1)
    )
    return levels, np.abs(draws).mean(axis=0) - half_gaps


@dataclass(eq=False, repr=False)
class CrossValidation(Stored):
    """Forecasts of training rows from the other rows. `GaussianProcess.cross_validate` makes one.

    Each array is shaped like `y`, and is NaN at rows of weight zero. If `y` had columns, each score
    has an entry for each.

    Attributes:
        observed: The targets.
        mean: The mean of each observation's forecast.
        std: Its standard deviation, with the noise.
        lower: The lower limit of its central 95% interval.
        upper: The upper limit.
        outputs: For a model with `outputs`, a dictionary with the result of each variable's rows.
    """

    observed: Array
    mean: Array
    std: Array
    lower: Array
    upper: Array
    _levels: Array
    _losses: Array
    outputs: dict[Any, "CrossValidation"] = field(default_factory=dict)

    def _of_rows(self, rows: Any) -> "CrossValidation":
        return CrossValidation(*(getattr(self, own.name)[rows] for own in fields(self)[:-1]))

    def _averaged(self, values: Array) -> Any:
        average = np.mean(values, axis=0, where=~np.isnan(self.observed))
        return average if average.ndim else float(average)

    @property
    @quiet
    def z(self) -> Array:
        """The standardised errors, ``(observed - mean) / std``. Their spread should be about 1."""
        return (self.observed - self.mean) / self.std

    @property
    @quiet
    def rmse(self) -> Any:
        """The root of the mean squared error."""
        return self._averaged((self.observed - self.mean) ** 2) ** 0.5

    @property
    def coverage(self) -> Any:
        """The share of the observations that lie in their 95% intervals."""
        return self._averaged((self.lower <= self.observed) & (self.observed <= self.upper))

    @property
    def crps(self) -> Any:
        """The mean continuous ranked probability score, in the units of y. Lower is better.

        It rewards forecasts that are both sharp and honest. Unless the likelihood is Gaussian, it
        comes from seeded draws.
        """
        return self._averaged(self._losses)

    def __repr__(self) -> str:
        if self.outputs:
            return f"CrossValidation({self.outputs})"
        scores = (f"{own}={brief(getattr(self, own))}" for own in ("rmse", "crps", "coverage"))
        return f"CrossValidation({', '.join(scores)})"

    def _parts(self) -> dict[str, "CrossValidation"]:
        """One for each variable, without the rows that were not scored."""
        parts = {str(label): part for label, part in self.outputs.items()} or {"": self}
        if self.observed.ndim == 2:
            parts = {
                f"target {own}": self._of_rows(np.s_[:, own])
                for own in range(self.observed.shape[1])
            }
        return {name: part._of_rows(~np.isnan(part.observed)) for name, part in parts.items()}

    @quiet
    def plot(self, ax: Any = None) -> Any:
        """Draw predicted against observed, the standardised errors, and the intervals' coverage.

        Several variables are each shown about their own mean, in their own standard deviations. At
        most 5,000 rows of each are drawn as dots.

        Args:
            ax: Three Matplotlib axes, or a single one, which gets the last two plots as insets. The
                default, None, makes a figure of three.

        Returns:
            What was passed as `ax`, or else the first axes of the new figure.
        """
        if ax is None:
            panels = pyplot().subplots(1, 3, figsize=(11, 3.6), layout="constrained")[1]
        elif hasattr(ax, "inset_axes"):
            panels = [ax, *map(ax.inset_axes, _INSETS)]
        elif len(panels := np.ravel(ax)) != 3:
            raise ValueError(f"ax must be one Matplotlib axes or three, and has {len(panels)}.")
        _draw(self._parts(), *panels)
        if hasattr(ax, "inset_axes"):
            for inset in panels[1:]:
                inset.set_title(inset.get_xlabel(), fontsize="x-small", pad=2)
                inset.set(xlabel="", ylabel="")
                inset.tick_params(labelsize="x-small")
        return panels[0] if ax is None else ax


def _draw(
    parts: dict[str, CrossValidation], of_means: Any, of_errors: Any, of_coverage: Any
) -> None:
    nominal, z = np.linspace(0, 1, 101), np.linspace(-_SHOWN_Z, _SHOWN_Z, _BARS + 1)
    ideal = {"color": "0.4", "linewidth": 1, "linestyle": "--"}
    dots, are_several = [], len(parts) > 1
    for part in parts.values():
        origin, unit = (part.observed.mean(), part.observed.std() or 1) if are_several else (0, 1)
        rows = np.random.default_rng(0).permutation(len(part.mean))[:_MOST_DOTS]
        places = ((own[rows] - origin) / unit for own in (part.observed, part.mean))
        dots.append(of_means.scatter(*places, s=10, alpha=0.6, linewidths=0))
        colour = dots[-1].get_facecolor()[0][:3]
        errors = np.clip(np.nan_to_num(part.z), -_SHOWN_Z, _SHOWN_Z)
        of_errors.hist(errors, z, density=True, color=colour, alpha=0.6)
        needed = np.sort(np.abs(2 * part._levels - 1))
        of_coverage.plot(
            nominal, np.searchsorted(needed, nominal, "right") / len(needed), color=colour
        )

    ends = np.array(of_means.dataLim.get_points())
    of_means.plot(*[[ends.min(), ends.max()]] * 2, **ideal)
    suffix = ", standardised" if are_several else ""
    of_means.set(xlabel=f"observed{suffix}", ylabel=f"predicted{suffix}")
    if are_several:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": _LEGEND_COLUMNS}
        add_legend(of_means, dots, list(parts), frameon=False, **above)
    z = np.linspace(-_SHOWN_Z, _SHOWN_Z, len(nominal))
    of_errors.plot(z, np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi), **ideal)
    of_errors.set(xlabel="standardised error", ylabel="density")
    of_coverage.plot([0, 1], [0, 1], **ideal)
    of_coverage.set(xlabel="promised coverage", ylabel="true coverage")
