"""What every inference gives: the evidence as a function of the parameters, and a posterior.

The evidence is the log marginal likelihood of the observations, or an approximation of it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...._runtime.types import Array, Samples
from ....matrices._dense import finite
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ....optimise._objective import Objective
from ....optimise._space import Space
from ....solvers._polynomial import Estimate
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import Likelihood, Signal
from ..posterior._posterior import KernelSum, Posterior

MOST_INFORMED_COORDINATES = 200  # With more, the information's eigenvectors take too long.


def information_of_runs(runs: Array) -> Array:
    """From the slopes of runs of rows. Those are nearly uncorrelated, so their scatter gives it."""
    # Adjacent runs share the effect of the parameters' errors, which their differences cancel.
    differences = np.diff(runs, axis=0)
    scatter = finite(differences.T @ differences / 2)
    shrinkage = min(1, runs.shape[1] / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
    information = (1 - shrinkage) * scatter
    np.fill_diagonal(information, scatter.diagonal())
    return information


class Evidence(Objective):
    """As a search sees it. The free parameters of `process` are those of `space`."""

    def __init__(self, process: Process, space: Space, size: float) -> None:
        self.process, self.space, self.size = process, space, size

    def at(self, theta: Array) -> Process:
        return self.process.with_values(self.space.values(theta))

    @abstractmethod
    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        """The value, and the sum of each target's squared standardised errors.

        Where such errors mean nothing, the one sum is `size`, which asks for no other scale.
        """

    def value(self, theta: Array) -> float:
        return self.value_and_misfits(theta)[0]

    def value_and_misfit(self, theta: Array) -> tuple[float, float]:
        value, misfits = self.value_and_misfits(theta)
        return value, float(misfits.sum()) / self.size


@dataclass
class Fit:
    """A process that has been conditioned on some observations."""

    process: Process
    evidence: float
    posterior: Posterior
    coef: Array | None  # Of the mean, if that is a sum of kernels: a row for each scaled target.
    is_short: bool = False  # Whether an approximate mean may be visibly off the exact one.
    # The posteriors of any further latent functions. `coef` then has a row for each function.
    of_other_functions: list[Posterior] = field(default_factory=list)
    # Under another likelihood, a Gaussian problem whose exact mean would improve on this one.
    as_regression: tuple[Observations, Process] | None = None

    def mean_and_std(self, observations: Observations, samples: Samples) -> tuple[Array, Array]:
        """Of f at new samples, given the observations that it was conditioned on."""
        coef = None if self.coef is None else self.coef * observations.scales[:, None]
        known = KernelSum(
            self.process.source, observations.samples, KeptPoints(), coef, observations.means
        )
        return self.posterior.mean_and_std(known, samples)


class Inverse(NamedTuple):
    """What leaving out one row at a time needs of the inverse of the rows' covariance C."""

    diagonal: Array
    solved: Array  # C⁻¹ times each row of the observations' values.
    estimate: Estimate  # Of their trend.


class Inference(ABC):
    """It holds the observations and the memory to work in, and serves one process after another.

    Where a process has no evidence, as when its matrix is not definite, it raises `Infeasible`.
    """

    observations: Observations
    is_dense: bool  # Whether its time grows with the cube of the rows. Otherwise it is linear.

    @abstractmethod
    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        """The evidence of all rows, after a rough one that is quicker, if there is any."""

    @abstractmethod
    def condition(self, process: Process) -> Fit:
        """The posterior may lie in the inference's memory, which must then not be used again."""

    @abstractmethod
    def on_rows(self, source: Source, rows: Array) -> "Inference":
        """A dense one for a small sample of the rows, on which a search can try many starts.

        For a part of one of the `part_sizes`, it is one of its own kind.
        """

    def part_sizes(self) -> list[int]:
        """Those of the parts of the rows that a search should climb on before it takes all."""
        return []

    def signal(self, likelihood: Likelihood) -> Signal:
        return likelihood.signal(self.observations.targets)

    def restated(self, observations: Observations) -> "Inference":
        """For the same rows in other units. It takes the place of this one."""
        self.observations = observations
        return self
