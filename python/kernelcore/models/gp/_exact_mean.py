"""The exact mean under a prior, without the whole matrix: it is a kernel ridge regression."""

import numpy as np

from ..._runtime.progress import Report
from ..._runtime.types import FLOAT64, Array
from ...matrices._sources import KernelSource
from ...solvers._solve import solve
from ...solvers._system import RegularisedSystem
from ._observations import Observations
from ._prior import Prior


def exact_mean(observations: Observations, prior: Prior, report: Report) -> tuple[Array, Array]:
    """The dual coefficients, with a row for each target, and the trend."""
    K, values = prior.source.matrix(observations.samples, FLOAT64), observations.values
    noise = prior.noise.of_rows(K.shape[0])
    if prior.source.traits.has_white:  # The solver plans with the noise that it is told of.
        smooth = KernelSource(prior.source.kernel._without_noise(), prior.source.origin)
        K, diagonal = smooth.matrix(observations.samples, FLOAT64), K.diagonal()
        noise += diagonal - K.diagonal()
    # The weights must be finite. Noise below the rounding of the diagonal changes nothing.
    least = np.finfo(float).eps * np.abs(K.diagonal()) / 4 + 1e-300
    noise = np.maximum(noise, least)
    alpha = float(noise.min())
    outputs = len(observations.targets)
    system = RegularisedSystem(K, alpha, alpha / noise, values[:outputs], values[outputs:])
    solution = solve(system, report=report)
    return solution.coef, solution.trend
