"""The exact mean of a process, without the whole matrix: it is a kernel ridge regression."""

import numpy as np

from ...._runtime import costs
from ...._runtime.progress import Report
from ...._runtime.types import FLOAT64, Array
from ....engines.cpu._labels import standardised
from ....engines.cpu._points import as_points
from ....matrices._computed import formula_matrix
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


def _system(observations: Observations, process: Process) -> tuple[RegularisedSystem, Array]:
    """It comes with the units by which it has divided the rows, so that all count in a residual."""
    source, samples = process.source, observations.samples
    noise = process.noise.variances(observations.rows)
    if source.traits.has_white:  # The solver plans with the noise that it is told of.
        diagonal = source.matrix(samples, FLOAT64).diagonal()
        source = KernelSource(source.kernel._without_noise(), source.origin)
        noise += diagonal - source.matrix(samples, FLOAT64).diagonal()
    points = as_points(samples, FLOAT64)
    formula, units = standardised(source.formula, points, noise)
    K, noise = formula_matrix(formula, points, points), noise / units**2
    # The weights must be finite. Noise below the rounding of the diagonal changes nothing.
    noise = np.maximum(noise, np.finfo(float).eps * np.abs(K.diagonal()) / 4 + 1e-300)
    alpha = float(noise.min())
    targets, terms = observations.targets / units, observations.terms / units
    return RegularisedSystem(K, alpha, alpha / noise, targets, terms), units


def exact_mean(observations: Observations, process: Process, report: Report) -> Solution:
    system, units = _system(observations, process)
    solution = solve(system, report=report)
    solution.coef /= units
    return solution


def affordable_mean(
    observations: Observations, process: Process, report: Report, *, is_needed: bool
) -> Solution | None:
    """The exact mean if it is cheap, or if it `is_needed` and within reach."""
    budget = costs.exact_mean_budget(observations.rows, is_needed)
    if not budget or is_noiseless(observations, process):  # Small blocks then keep more digits.
        return None
    order = canonical_order(observations.samples, observations.targets[0])
    system, units = _system(observations.reordered(order), process.subset(order))
    tol = TOLERANCE
    if observations.rows > costs.DIRECT_SOLVE_ROWS:  # On fewer, further digits take no time.
        enough = _MOST_ERROR * system.alpha**0.5 / lengths(system.targets).max()
        tol = min(max(enough, TOLERANCE), _LOOSEST_TOLERANCE)
    most_bytes = _BYTES_OF_ROW * observations.rows
    solution = solve_within(system, tol, budget, most_bytes, report)
    if solution is not None:
        solution.coef = (solution.coef / units).take(np.argsort(order), axis=1)
    return solution
