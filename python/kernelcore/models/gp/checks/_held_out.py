"""Forecasts of f at each training row from the others, with the trend estimated again.

Let Q be C⁻¹ less what the trend takes, and let ``a = Q y``. Leaving out the rows G misses them by
``Q_GG⁻¹ a_G``, and ``Q_GG⁻¹`` is the covariance of those misses. A dense factor gives any
block of Q, and the other inferences give its diagonal. Under Laplace's approximation all this
holds for the Gaussian problem at the mode. What has no such form is fitted again.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._input.groups import in_batches, rows_by_group
from ...._runtime.errors import NotDefinite
from ...._runtime.limits import allocate, require_memory
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array
from ...._runtime.warn import holding_warnings
from ....linalg._bordered import BorderedFactor
from ....linalg._cholesky import factor_in_place
from ....matrices._dense import inner, row_dots
from ....matrices._sources import KernelSource
from ....solvers._polynomial import Estimate, eliminate
from .._fitting import fit_process
from .._observations import Observations
from .._process import Process
from .._settings import Settings
from ..inference._choice import final_inference
from ..inference._series import SeriesInference
from ..inference._vecchia import VecchiaInference
from ..inference.laplace._inference import Laplace
from ..posterior._dense import DensePosterior
from ..posterior._posterior import Posterior
from ._folds import folds_of

_ROWS_AT_ONCE = 512
# Each group gets a fit of its own up to this many, or while those have so many rows in all.
_MOST_FITS, _MOST_FITTED_ROWS = 32, 400_000
_NO_SAY = 1e-10  # The other rows have less than this share in a combination of the trend's terms.
_ADVICE = "Use smaller groups."


class HeldOut(NamedTuple):
    """Of f less any offsets, in the units of y, with a column for each target."""

    means: Array
    variances: Array


class _Misses(NamedTuple):
    """Of the observations, at unit scale."""

    errors: Array  # A row for each target.
    variances: Array


def _loadings(solved: Array, estimate: Estimate) -> Array:
    """Rows whose inner products are what the trend takes from C⁻¹."""
    of_terms = np.array(solved[len(estimate.coef) :].T, order="C")
    return BorderedFactor(estimate.factor()).forward(of_terms) if of_terms.size else of_terms


def _of_single_rows(diagonal: Array, solved: Array, estimate: Estimate) -> _Misses:
    loadings = _loadings(solved, estimate)
    variances = 1 / np.maximum(diagonal - row_dots(loadings, loadings), _NO_SAY * diagonal)
    return _Misses(estimate.residuals(solved) * variances, variances)


def _rows_of_root(factor: BorderedFactor, rows: Array) -> Array:
    """Their inner products are those entries of C⁻¹. They lack the zeros that all begin with."""
    first = min(int(rows.min()), len(factor.base) - 1)
    units = allocate(len(rows), len(factor) - first, FLOAT64, "part of the inverse", _ADVICE)
    units.fill(0)
    units[np.arange(len(rows)), rows - first] = 1
    border = None if factor.border is None else factor.border[:, first:]
    return BorderedFactor(factor.base[first:, first:], border).forward(units)


def _from_factor(
    factor: BorderedFactor, observations: Observations, groups: list[Array] | None
) -> _Misses:
    solved, n = factor.backward(factor.forward(observations.values.copy())), observations.rows
    coef, estimate = eliminate(solved, observations.terms)
    if groups is None:
        parts = np.array_split(np.arange(n), -(-n // _ROWS_AT_ONCE))
        roots = (_rows_of_root(factor, rows) for rows in parts)
        return _of_single_rows(np.hstack([row_dots(own, own) for own in roots]), solved, estimate)

    loadings, misses = _loadings(solved, estimate), _Misses(np.empty(coef.shape), np.empty(n))
    for batch in in_batches(sorted(groups, key=lambda rows: rows[0]), _ROWS_AT_ONCE):
        roots_of_batch = _rows_of_root(factor, np.concatenate(batch))
        ends = np.cumsum([len(rows) for rows in batch])[:-1]
        for rows, own in zip(batch, np.split(roots_of_batch, ends), strict=True):
            require_memory(8 * len(rows) ** 2, f"Leaving out {len(rows):,} rows", _ADVICE)
            block = inner(own, own)
            if loadings.size:
                core.multiply_add(-1, loadings[rows], loadings[rows], block, True)
            misses.errors[:, rows] = factor_in_place(block, shift=0)._solve_rows(coef[:, rows])
            core.invert(block)
            misses.variances[rows] = block.diagonal()
    return misses


def lone_row(terms: Array, numbers: Array) -> int | None:
    """A row of a group without which the orthonormal terms of the trend have no estimate."""
    leverages = np.bincount(numbers, np.einsum("ij,ij->j", terms, terms))
    for group in np.flatnonzero(leverages > 1 - _NO_SAY**0.5):
        others = terms[:, numbers != group]
        if np.linalg.eigvalsh(others @ others.T)[0] < _NO_SAY:
            return int(np.argmax(numbers == group))
    return None


@dataclass
class Validation:
    """Of a process that was conditioned under these settings, and has this posterior."""

    observations: Observations
    process: Process
    settings: Settings
    posterior: Posterior

    def _refitted(self, folds: list[Array]) -> HeldOut:
        observations, source = self.observations, self.process.source
        found = HeldOut(*np.empty((2, observations.rows, len(observations.means))))
        for fold in folds:
            rows = np.delete(np.arange(observations.rows), fold)
            others = observations.for_forecasts(source, rows)
            with holding_warnings():  # The fit itself has said all that there is to say.
                fit, _ = fit_process(others, self.process.subset(rows), self.settings)
            means, deviations = fit.mean_and_std(others, observations.samples[fold])
            found.means[fold], found.variances[fold] = means, deviations**2
        return found

    def _in_closed_form(self, groups: list[Array] | None) -> HeldOut:
        """Only a dense inference has one for groups."""
        observations, process, settings = self.observations, self.process, self.settings
        neighbours, posterior = settings.route.conditioning, self.posterior
        if not process.is_gaussian:
            laplace = final_inference(observations, process, neighbours, settings.laplace)
            assert isinstance(laplace, Laplace)
            observations, process = laplace.linearised(process)
            del laplace  # Its memory serves the next.
        if self.process.is_gaussian and isinstance(posterior, DensePosterior):
            misses = _from_factor(posterior.whole_factor, observations, groups)
        else:
            inference = final_inference(observations, process, neighbours)
            if isinstance(inference, SeriesInference | VecchiaInference):
                misses = _of_single_rows(*inference.inverse(process))
            else:
                dense = inference.condition(process).posterior
                assert isinstance(dense, DensePosterior)
                misses = _from_factor(dense.whole_factor, observations, groups)

        trend = np.einsum("tk,kn->tn", observations.start, self.observations.terms)
        means = (observations.targets - misses.errors + trend).T * observations.scales
        variances = np.maximum(misses.variances - process.noise.variances(observations.rows), 0)
        return HeldOut(means + observations.means, np.outer(variances, observations.scales**2))

    def held_out(self, numbers: Array | None) -> HeldOut:
        """Given the number of each row's group, unless each is left out alone."""
        rows, source = self.observations.rows, self.process.source
        if numbers is None or numbers.max() == rows - 1:
            if (
                self.process.is_gaussian
                or rows > _MOST_FITS
                or not isinstance(source, KernelSource)
            ):
                return self._in_closed_form(None)
            numbers = np.arange(rows)
        groups = rows_by_group(numbers)
        if not isinstance(source, KernelSource):
            return self._in_closed_form(groups)
        is_gaussian = self.process.is_gaussian
        if isinstance(self.posterior, DensePosterior) and (is_gaussian or len(groups) > _MOST_FITS):
            with suppress(NotDefinite):  # Next to no noise may leave a block without its digits.
                return self._in_closed_form(groups)
        most = max(_MOST_FITS, _MOST_FITTED_ROWS // rows)
        if len(groups) > most:
            groups = rows_by_group(
                folds_of(source, self.observations.samples, numbers, most)[numbers]
            )
        return self._refitted(groups)
