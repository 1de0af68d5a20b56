"""Poses the search for the likeliest parameters, under any inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ...._runtime.progress import Report, silent
from ...._runtime.types import Array
from ....matrices._dense import norms
from ....optimise._search import Search
from ....optimise._space import Space
from .._observations import Observations
from .._process import Process
from ..inference._inference import Evidence, Inference
from ._sample import Sampler, sample_size
from ._starts import Starts

# If a fixed noise is too small for a search to begin, it gains this share of the targets' mean
# square.
_JITTER = 1e-10


@dataclass(frozen=True)
class Effort:
    """How far a search goes."""

    most_steps: int
    restarts: int = 0
    rng: Any = None
    report: Report = silent


def balancing_factors(squares: Array) -> Array:
    """Divisors of the targets that make these sums of squares equal. Their product is 1."""
    logs = np.log(squares[squares > 0]) / 2
    factors = np.ones(len(squares))
    factors[squares > 0] = np.exp(logs - logs.sum() / max(len(logs), 1))
    return factors


class Problem:
    """An inference, under which one kernel after another can be tuned.

    Attributes:
        factors: What each target has been divided by, so that all can share one process.
    """

    def __init__(self, inference: Inference, process: Process) -> None:
        """The processes have to share this one's weights, and the columns that it reads."""
        self._likelihood = process.likelihood
        self.sampler = Sampler(process.source, inference.observations.samples)
        self.factors = np.ones(len(inference.observations.targets))
        self._adopt(inference)

    def _adopt(self, inference: Inference) -> None:
        self.inference, self.observations = inference, inference.observations
        self.sampler.samples = self.observations.samples
        self.signal = inference.signal(self._likelihood)
        self._parts: list[tuple[Array, Inference]] = []

    def restate(self, observations: Observations) -> None:
        """Go on with the same rows in other units."""
        self._adopt(self.inference.restated(observations))

    def balance(self, squares: Array) -> None:
        """Scale the targets to make these sums of squares equal, and keep their geometric mean."""
        factors = balancing_factors(squares)
        self.factors = self.factors * factors
        self.restate(self.observations.rescaled(factors))

    def has_own_scales(self, starts: Starts) -> bool:
        """Whether each target gets a scale. It does not if part of the covariance is fixed."""
        return len(self.factors) > 1 and starts.scales_wholly

    def starts(self, process: Process, space: Space) -> Starts:
        return Starts(process, space, self.observations.samples, self.sampler, self.signal)

    def balanced_starts(self, process: Process, space: Space) -> Starts:
        """The starts, once the targets that get scales of their own are of one size."""
        starts = self.starts(process, space)
        if not self.has_own_scales(starts):
            return starts
        sizes = norms(self.observations.targets)
        self.balance((sizes / max(sizes.max(), 1e-300)) ** 2)
        return self.starts(process, space)

    def with_least_jitter(self, process: Process) -> Process:
        """For a fixed noise under which the evidence exists at none of the starts."""
        return process.with_jitter(_JITTER * self.signal.mean_square)

    def levels(self, process: Process, starts: Starts) -> Sequence[Evidence]:
        """The evidence of more and more rows, beginning with a sample if that saves time."""
        whole = self.inference.evidences(process, starts.space)
        size = sample_size(self.observations.rows, self.inference.is_dense)
        if size is None:
            return whole
        if not self._parts:
            typical, rare = starts.typical_source(process), self.signal.rare
            for own_size in (size, *self.inference.part_sizes()):
                rows = self.sampler.sample(typical, own_size, rare.rows if rare else None)
                self._parts.append((rows, self.inference.on_rows(process.source, rows)))
        of_parts = (
            part.evidences(process.subset(rows), starts.space) for rows, part in self._parts
        )
        return [*chain.from_iterable(of_parts), *whole]

    def search(self, process: Process, starts: Starts, effort: Effort) -> Search:
        restarts = [effort.rng.uniform(*starts.space.near_start()) for _ in range(effort.restarts)]
        levels = self.levels(process, starts)
        return Search(levels, starts, effort.most_steps, restarts, report=effort.report)
