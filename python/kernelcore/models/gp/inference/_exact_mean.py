"""The exact mean of a process, without the whole matrix: it is a kernel ridge regression."""

import numpy as np

from ...._runtime import costs
from ...._runtime.progress import Report
from ...._runtime.types import FLOAT64
from ....matrices._dense import lengths
from ....matrices._sources import KernelSource
from ....solvers._solve import TOLERANCE, solve, solve_within
from ....solvers._system import RegularisedSystem, Solution
from .._noiseless import is_noiseless
from .._observations import Observations
from .._order import canonical_order
from .._process import Process

_BYTES_OF_ROW = 16_384  # Unless it was asked for, the solve keeps to linear memory.
# The length of the residual over the noise's standard deviation bounds the error of each mean, over
# its own standard deviation. The usual error is far smaller.
_MOST_ERROR = 0.05
_LOOSEST_TOLERANCE = 1e-6


def _system(observations: Observations, process: Process) -> RegularisedSystem:
    source, samples = process.source, observations.samples
    K = source.matrix(samples, FLOAT64)
    noise = process.noise.variances(observations.rows)
    if source.traits.has_white:  # The solver plans with the noise that it is told of.
        diagonal = K.diagonal()
        K = KernelSource(source.kernel._without_noise(), source.origin).matrix(samples, FLOAT64)
        noise += diagonal - K.diagonal()
    # The weights must be finite. Noise below the rounding of the diagonal changes nothing.
    noise = np.maximum(noise, np.finfo(float).eps * np.abs(K.diagonal()) / 4 + 1e-300)
    alpha = float(noise.min())
    return RegularisedSystem(K, alpha, alpha / noise, observations.targets, observations.terms)


def exact_mean(observations: Observations, process: Process, report: Report) -> Solution:
    return solve(_system(observations, process), report=report)


def affordable_mean(
    observations: Observations, process: Process, report: Report, *, is_needed: bool
) -> Solution | None:
    """The exact mean if it is cheap, or if it `is_needed` and within reach."""
    budget = costs.exact_mean_budget(observations.rows, is_needed)
    if not budget or is_noiseless(observations, process):  # Small blocks then keep more digits.
        return None
    order = canonical_order(observations.samples, observations.targets[0])
    system = _system(observations.reordered(order), process.subset(order))
    tol = TOLERANCE
    if observations.rows > costs.DIRECT_SOLVE_ROWS:  # On fewer, further digits take no time.
        enough = _MOST_ERROR * system.alpha**0.5 / lengths(system.targets).max()
        tol = min(max(enough, TOLERANCE), _LOOSEST_TOLERANCE)
    most_bytes = _BYTES_OF_ROW * observations.rows
    solution = solve_within(system, tol, budget, most_bytes, report)
    if solution is not None:
        solution.coef = solution.coef.take(np.argsort(order), axis=1)
    return solution
