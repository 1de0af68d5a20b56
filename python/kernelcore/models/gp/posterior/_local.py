"""Posteriors in which each new sample is a regression on the known samples around it.

What a regression leaves is the new sample's own part. What it regresses on is uncertain too, and
that part is shared with other new samples: it comes from the latent values of the known samples, or
from the coefficients of a basis. So a mean and a variance depend on no other new sample. Only the
correlations of the own parts do, which come from letting new samples depend on each other.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...._input.blocks import row_slices
from ...._runtime.limits import require_memory
from ...._runtime.native import core
from ...._runtime.types import Array, Samples
from ....matrices._dense import finite
from ....neighbours._joint import join
from ....neighbours._surroundings import Regressed, Surroundings
from ._chains import Chains
from ._gaps import GapCorrection
from ._posterior import KernelSum, standard_normals
from ._remade import RemadePosterior

_LINKS_AT_ONCE = 1 << 19  # In new samples times their nearest neighbours.
_BYTES_OF_LINK = 200  # Likewise, with the neighbours further off and all copies.


class Shared(ABC):
    """The shared part of the uncertainty. Arrays follow the rows of the regressions."""

    surroundings: Surroundings
    gaps: GapCorrection | None = None

    def means(self, regressed: Regressed) -> Array | float:
        """What it adds to the regressions on the posterior's values."""
        return 0.0

    @abstractmethod
    def variances(self, regressed: Regressed) -> Array: ...

    @abstractmethod
    def covariance(self, regressed: Regressed) -> Array: ...

    @abstractmethod
    def add_deviations(self, regressed: Regressed, draws: Array, rng: Any) -> None: ...


@dataclass(eq=False)
class LocalPosterior(RemadePosterior[Shared]):
    count: int  # The neighbours that were asked for.
    nearest: int  # Those that a new sample gets, beside any further off.
    rows: Array  # The centres that stand for the distinct sites, which the next two follow.
    noise: Array  # That which the regressions allow for.
    values: Array  # A row for each site, with each target's residual and then the trend's terms.
    # Of the exact mean, if the fit could afford it: a row for each target, in the units of y.
    exact_coef: Array | None = field(default=None, kw_only=True)

    def forecast(self, known: KernelSum, samples: Samples, *, is_joint: bool) -> "LocalForecast":
        shared, is_exact = self._made(known), known.coef is not None or self.exact_coef is not None
        means = _Means(self, shared, samples, None if is_exact else shared.gaps)
        return LocalForecast(self, shared, samples, means, is_joint=is_joint)

    def step(self) -> int:
        """How many new samples are predicted at a time."""
        return max(1, _LINKS_AT_ONCE // self.nearest)

    def _kernel_mean(self, known: KernelSum, samples: Samples, forecast: Any) -> Array:
        if known.coef is None and self.exact_coef is not None:
            centres, kept = self._centres(known)
            known = replace(known, centres=centres, kept=kept, coef=self.exact_coef)
        if known.coef is not None or forecast is not None:
            return super()._kernel_mean(known, samples, forecast)
        shared = self._made(known)
        means = _Means(self, shared, samples, shared.gaps)
        for regressed in shared.surroundings.regressions(samples, self.noise, self.step()):
            means.add(regressed)
        return means.of_targets_and_terms()[0] * self.scales + known.intercept

    def _deviations(self, forecast: Any, loadings: Array, columns: int, rng: Any) -> Array:
        return self._with_trend(forecast.deviations(columns, rng), loadings, rng)


class _Means:
    """Gathers the means of some new samples, part by part."""

    def __init__(
        self,
        posterior: LocalPosterior,
        shared: Shared,
        samples: Samples,
        gaps: GapCorrection | None,
    ) -> None:
        self._values, self._shared, self._samples, self._gaps = (
            posterior.values,
            shared,
            samples,
            gaps,
        )
        self._means = np.empty((samples.shape[0], self._values.shape[1]))
        self._of_targets, self._of_terms = np.hsplit(self._means, [len(posterior.scales)])
        self._in_gaps = [np.empty(0, np.intp)]

    def add(self, regressed: Regressed) -> None:
        self._means[regressed.rows] = regressed.sums.of(self._values) + self._shared.means(
            regressed
        )
        if self._gaps and regressed.in_gap.any():
            self._in_gaps.append(rows := regressed.rows[regressed.in_gap])
            self._of_targets[rows] -= self._gaps.regressions(regressed)

    def of_targets_and_terms(self) -> tuple[Array, Array]:
        """It is called once, after the last part."""
        rows = np.concatenate(self._in_gaps)
        if self._gaps and rows.size:
            self._of_targets[rows] += self._gaps.sums(self._samples[rows])
        finite(self._means)
        return self._of_targets, self._of_terms


class LocalForecast:
    def __init__(
        self,
        posterior: LocalPosterior,
        shared: Shared,
        samples: Samples,
        means: _Means,
        *,
        is_joint: bool,
    ) -> None:
        self._posterior, self._shared, self._samples = posterior, shared, samples
        count, step = samples.shape[0], posterior.step()
        self.width = count  # The shared part's covariance is a third copy.
        if is_joint:
            size, step = _BYTES_OF_LINK * count * posterior.nearest, max(count, 1)
            require_memory(size, f"Predicting {count:,} rows", "Predict fewer rows at once.")
        self._own, self._of_shared = np.empty((2, count))
        self._last: Regressed | None = None  # If it is joint, that has all the new samples.
        for regressed in shared.surroundings.regressions(samples, posterior.noise, step):
            means.add(regressed)
            self._own[regressed.rows] = regressed.variances
            self._of_shared[regressed.rows] = finite(shared.variances(regressed))
            self._last = regressed
        self.means, self._terms = means.of_targets_and_terms()

    def terms(self) -> Array:
        return self._terms

    def variances(self) -> Array:
        return self._own + self._of_shared

    def _chains(self) -> Chains:
        known, posterior = self._shared.surroundings.known, self._posterior
        return Chains(join(known, self._samples, posterior.count, True), posterior.noise)

    def covariance(self) -> Array:
        covariance = self._chains().covariance(self._own)
        if self._last is None:
            return covariance
        shared, ranks = self._shared.covariance(self._last), np.argsort(self._last.rows)
        mirrored = np.empty_like(shared)
        core.copy(shared.T, mirrored, False)
        # The variances leave out faint ancestors, so they may differ from this diagonal by 1e-4.
        factors = np.sqrt(self._of_shared / np.maximum(2 * shared.diagonal()[ranks], 1e-300))
        for rows in row_slices(covariance):
            own = (shared[ranks[rows]] + mirrored[ranks[rows]])[:, ranks]
            covariance[rows] += own * (factors[rows, None] * factors)
        np.fill_diagonal(covariance, self.variances())
        return covariance

    def deviations(self, columns: int, rng: Any) -> Array:
        count = len(self._own)
        draws = self._chains().deviations(standard_normals(rng, count, columns), self._own)
        if self._last is not None:
            shared = np.zeros((count, columns))
            self._shared.add_deviations(self._last, shared, rng)
            for rows in row_slices(shared):
                draws[self._last.rows[rows]] += shared[rows]
        return draws
