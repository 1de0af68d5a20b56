"""What an inference asks of an approximation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from ....._input.samples import is_numeric
from ....._runtime.types import FLOAT64, Array, Samples
from .....engines._groups import Groups
from .....engines.cpu._vecchia import Whitened
from .....matrices._computed import neighbour_index
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._index import NeighbourIndex
from .....solvers._polynomial import Estimate
from ...posterior._local import LocalPosterior
from ...prior._fitted_trend import FittedTrend
from .._repeats import sites_of


@dataclass(frozen=True)
class Wanted:
    """The derivatives of the log likelihood of the targets, less their trend."""

    names: list[str]
    targets: int  # So many of the values' columns come before the trend's terms.
    trend: Callable[[Array], Estimate]  # From the standardised errors of all columns.
    noise_groups: Groups | None = None  # Of the sites.


@dataclass(frozen=True)
class Conditioned:
    """What a posterior is made from, beside the approximation's last values."""

    estimate: Estimate
    rows: Array  # The observation that stands for each site.
    samples: Samples  # Of all observations.
    shared_fields: tuple[Array, FittedTrend | None, Samples]  # Those of every posterior.

    def less_trend(self, columns: Array) -> Array:
        """Any linear image of the values, with the trend taken from its targets."""
        columns = columns.copy()
        columns[:, : len(self.estimate.coef)] = self.estimate.residuals(columns.T).T
        return columns


def index_of(source: Source, sites: Samples, kept: KeptPoints | None = None) -> NeighbourIndex:
    index = neighbour_index(source.matrix(sites, FLOAT64, kept))
    assert index is not None
    return index


def columns_read(source: Source, sites: Samples) -> float:
    """By the kernel. It is infinite for objects."""
    return sites_of(source.kernel, sites[:1]).shape[1] if is_numeric(sites) else math.inf


class Approximation(ABC):
    """It is made under one process, and holds near that.

    Attributes:
        lags: Whether its slopes are those of the values as they are given, and ignore the trend.
    """

    lags = False

    @abstractmethod
    def whiten(
        self, source: Source, noise: Array, values: Array, wanted: Wanted | None = None
    ) -> Whitened:
        """`values` has a row for each site. The errors may have any number of rows."""


class Predicting(Approximation):
    """One that also gives a posterior.

    Attributes:
        is_short: Whether the mean of that may be more than a tenth of its spread from the exact.
    """

    is_short = False

    @abstractmethod
    def posterior(self, source: Source, conditioned: Conditioned) -> LocalPosterior:
        """For the values that it has last whitened, without slopes."""

    @abstractmethod
    def inverse(self, source: Source, noise: Array, values: Array) -> tuple[Array, Array]:
        """The diagonal of the sites' C⁻¹, and C⁻¹ times the values that it has last whitened."""
