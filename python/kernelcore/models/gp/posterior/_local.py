"""Posteriors in which each new sample is a regression on the known samples around it.

What a regression leaves is the new sample's own part. What it regresses on is uncertain too, and
that part is shared with other new samples: it comes from the latent values of the known samples, or
from the coefficients of a basis. So a mean and a variance depend on no other new sample.

Near samples may have different neighbours, so such regressions would make draws rough. The
correlations therefore come from a chain in which new samples depend on each other too.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...._runtime.types import Array, Samples
from ....matrices._dense import finite
from ....neighbours._surroundings import Regressed, Reliance, Surroundings
from ._chains import Chain, Chains
from ._gaps import GapCorrection
from ._posterior import KernelSum
from ._remade import RemadePosterior

_LINKS_AT_ONCE = 1 << 19  # In new samples times their nearest neighbours.


class Shared(ABC):
    """The shared part of the uncertainty. Arrays follow the rows of the regressions."""

    surroundings: Surroundings
    gaps: GapCorrection | None = None

    def means(self, reliance: Reliance) -> Array | float:
        """What it adds to the regressions on the posterior's values."""
        return 0.0

    @abstractmethod
    def variances(self, reliance: Reliance) -> Array: ...

    @abstractmethod
    def chained_variances(self, chain: Chain, reliance: Reliance) -> Array:
        """Once the chain has handed on its own reliance."""

    @abstractmethod
    def covariance(self, reliance: Reliance) -> Array: ...

    @abstractmethod
    def add_deviations(self, reliance: Reliance, draws: Array, rng: Any) -> None: ...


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
        return LocalForecast(self, shared, samples, means)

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


class _Means:
    """Gathers the means of some new samples, part by part."""

    def __init__(
        self,
        posterior: LocalPosterior,
        shared: Shared,
        samples: Samples,
        gaps: GapCorrection | None,
    ) -> None:
        self._values, self._shared = posterior.values, shared
        self._samples, self._gaps = samples, gaps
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
    width = 0

    def __init__(
        self, posterior: LocalPosterior, shared: Shared, samples: Samples, means: _Means
    ) -> None:
        self._posterior, self._shared, self._samples = posterior, shared, samples
        self._variances = np.empty(samples.shape[0])
        for part in shared.surroundings.regressions(samples, posterior.noise, posterior.step()):
            means.add(part)
            self._variances[part.rows] = finite(part.variances + shared.variances(part))
        self.means, self._terms = means.of_targets_and_terms()

    def terms(self) -> Array:
        return self._terms

    def variances(self) -> Array:
        return self._variances

    def _chains(self) -> Chains:
        joint = self._shared.surroundings.joined(self._samples, self._posterior.count)
        return Chains(joint, self._posterior.noise)

    def covariance(self) -> Array:
        if not self._variances.size:
            return np.empty((0, 0))
        chains = self._chains()
        chain = chains.correlated()[0]
        return chains.covariance(chain, self._variances, self._shared.covariance(chain.reliance()))

    def variances_of_sums(self, weights: Array) -> Array:
        chains = self._chains()
        chain, variances = chains.correlated()
        reliance = chain.reliance()
        variances += self._shared.chained_variances(chain, reliance)
        shares = chain.shares_in(chains.chained(weights, variances, self._variances))
        own = np.einsum("ij,ij,j->i", shares, shares, chain.own)
        return own + self._shared.covariance(reliance.summed(shares)).diagonal()

    def deviations(self, columns: int, rng: Any) -> Array:
        if not self._variances.size:
            return np.empty((0, columns))
        chains = self._chains()
        chain, variances = chains.correlated()
        parts, reliance = chain.own_deviations(columns, rng), chain.reliance()
        self._shared.add_deviations(reliance, parts, rng)
        variances += self._shared.chained_variances(chain, reliance)
        return chains.deviations(chain, parts, variances, self._variances)
