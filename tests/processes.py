"""The parts of a Gaussian process, for tests of the framework behind the estimators."""

from kernelcore.matrices._sources import KernelSource
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp._process import Process
from kernelcore.models.gp.inference._dense import DenseInference
from kernelcore.models.gp.likelihoods._gaussian import Gaussian
from kernelcore.optimise._space import Space


def regression_process(kernel, variance, weights=1.0):
    return Process(KernelSource(kernel), Gaussian(variance, weights))


def dense(X, y, trend=None):
    return DenseInference(Observations.of(X, y, trend=trend))


def evidence_of(inference, process, bounds=None):
    """That of all rows, ready to be evaluated near the process's own parameters."""
    evidence = inference.evidences(process, Space(process.parameters(), bounds))[-1]
    evidence.adapt(evidence.space.start)
    return evidence
