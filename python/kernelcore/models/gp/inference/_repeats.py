"""Rows that share a site, merged into one before neighbours are chosen.

A site is a sample as the kernel sees it. Otherwise the copies of one could be all the neighbours of
another. Nothing is lost: their weighted mean tells all that they tell of the function, and their
scatter belongs to the noise and the trend alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._estimator.distances import first_equal_rows
from ...._estimator.ties import merge_ties
from ...._input.samples import is_numeric, only_columns
from ...._runtime.errors import NotDefinite
from ...._runtime.types import Array, Samples
from ....engines._groups import Groups
from ....kernels._base import Kernel, has_part
from ....kernels._columns import _On
from ....kernels.tables._reading import Uses
from ....matrices._sources import Source
from .._order import canonical_order
from ..prior._globe import Globe

# Beyond these, a longitude that has been turned by 360 may differ.
_DECIMALS_OF_LONGITUDE = 10


def sites_of(kernel: Any, samples: Samples) -> Samples:
    """The columns that a kernel reads, with one longitude for each place."""
    if not (isinstance(kernel, Kernel) and is_numeric(samples)):
        return samples
    for globe in Globe.all_of(kernel, samples):
        samples = globe.canonical(samples, decimals=_DECIMALS_OF_LONGITUDE)
    if has_part(kernel, _On):
        read = np.flatnonzero(np.any(Uses.of(kernel, samples.shape[1]), axis=0))
        samples = only_columns(samples, read) if read.size else samples
    return samples


@dataclass
class Merged:
    """Observations of distinct samples, and what their likelihood lacks."""

    noise: Array
    values: Array  # A row for each sample.
    scatter: Array  # For each row that was merged: its values less the mean, over its noise's root.
    log_determinant: float


class Repeats:
    """Which rows of some samples are equal.

    Attributes:
        firsts: The first row of each distinct sample, in rising order until it is reordered.
        sites: For each row, the place of its sample among those.
    """

    def __init__(self, samples: Samples, merges: bool = True) -> None:
        n = samples.shape[0]
        self.firsts, self._repeated = np.arange(n), np.empty(0, np.intp)
        self._groups, self.sites = self._repeated, self.firsts
        if not merges or (leaders := first_equal_rows(samples)) is None:
            return
        self.firsts, groups, counts = np.unique(leaders, return_inverse=True, return_counts=True)
        self.sites = groups
        # The rows of the samples that have several, sample by sample.
        repeated = np.flatnonzero(counts[groups] > 1)
        self._repeated = repeated[np.argsort(groups[repeated], kind="stable")]
        self._groups = np.flatnonzero(counts > 1)
        self._counts = counts[self._groups]

    @classmethod
    def of_sites(cls, source: Source, samples: Samples) -> "Repeats":
        """Of the rows that the source cannot tell apart, in an order that follows their values."""
        if source.traits.has_white:  # It tells a sample from its copies.
            repeats = cls(samples, merges=False)
        else:
            repeats = cls(merge_ties(sites_of(source.kernel, samples), clusters=False))
        repeats._reorder(canonical_order(source.training_subset(samples, repeats.firsts)))
        return repeats

    def _reorder(self, order: Array) -> None:
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        self.firsts, self.sites = self.firsts[order], places[self.sites]
        self._groups = places[self._groups]

    def merge(self, noise: Array, values: Array) -> Merged:
        """`values` has a row for each original row. It is a LinAlgError if a copy has no noise."""
        if not self._repeated.size:
            return Merged(noise[self.firsts], values.take(self.firsts, axis=0), values[:0], 0)
        own, copies = noise[self._repeated], values[self._repeated]
        if not own.min() > 1e-300:
            raise NotDefinite("Repeated samples without noise make the matrix singular.")
        starts = np.cumsum(self._counts) - self._counts
        variances = 1 / np.add.reduceat(1 / own, starts)
        shares = variances.repeat(self._counts) / own
        means = np.add.reduceat(shares[:, None] * copies, starts)
        noise, values = noise[self.firsts], values[self.firsts]
        noise[self._groups], values[self._groups] = variances, means
        scatter = (copies - means.repeat(self._counts, axis=0)) / np.sqrt(own)[:, None]
        log_determinant = float(np.log(own).sum() - np.log(variances).sum())
        return Merged(noise, values, scatter, log_determinant)

    def noise_slopes(self, squares: Array, draws: float, groups: Groups | None) -> Array | float:
        """Of the scatter's log likelihood, in the logarithm of each group's noise.

        `squares` has that of each row of the scatter, summed over so many `draws`.
        """
        if groups is None:
            return float(squares.sum() - draws * (len(self._repeated) - len(self._groups))) / 2
        of_rows, of_sites = groups.taken(self._repeated), groups.taken(self.firsts[self._groups])
        return (of_rows.sums(squares) - draws * (of_rows.counts() - of_sites.counts())) / 2

    def unmerged(
        self, noise: Array, values: Array, diagonal: Array, solved: Array
    ) -> tuple[Array, Array]:
        """The diagonal of the rows' C⁻¹ and its product with their values, from those of sites."""
        diagonal, solved = diagonal[self.sites], solved[self.sites]
        if (rows := self._repeated).size:
            merged, sites, own = self.merge(noise, values), self.sites[rows], noise[rows]
            shares = merged.noise[sites] / own
            diagonal[rows] = (1 - shares) / own + shares**2 * diagonal[rows]
            scatter = merged.scatter / np.sqrt(own)[:, None]
            solved[rows] = scatter + shares[:, None] * solved[rows]
        return diagonal, solved
