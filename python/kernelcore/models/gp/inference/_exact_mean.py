"""The exact mean of a process, without the whole matrix: it is a kernel ridge regression."""

import numpy as np

from ...._runtime.progress import Report
from ...._runtime.types import FLOAT64
from ....matrices._sources import KernelSource
from ....solvers._solve import solve
from ....solvers._system import RegularisedSystem, Solution
from .._observations import Observations
from .._process import Process


def exact_mean(observations: Observations, process: Process, report: Report) -> Solution:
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
    system = RegularisedSystem(K, alpha, alpha / noise, observations.targets, observations.terms)
    return solve(system, report=report)
