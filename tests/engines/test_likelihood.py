"""The dense likelihood in one call, against SciPy's density and differences of it."""

from itertools import accumulate, pairwise

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import catalogue, points
from kernelcore.engines._likelihood import ProcessData
from kernelcore.kernels._translated import for_process
from kernelcore.matrices._kept import KeptPoints
from kernelcore.matrices._sources import KernelSource, ScaledSource
from support import assert_close, normal

N = 25
X, TARGET, NOISE = points(N, 5), normal(N), np.linspace(2, 3, N)


class InPython(sk.RBF):
    """A subclass is not translated, and gives its own derivatives."""


KERNELS = {name: own for name, own in catalogue(5).items() if name != "Matern inf"} | {
    "white": 2.0 * kc.RBF() + sk.WhiteKernel(0.3),
    "by gamma": for_process(sk.PairwiseKernel(0.3, metric="rbf")),
    "unused gamma": for_process(sk.PairwiseKernel(0.3, metric="cosine")),
    "in Python": for_process(1.5 * InPython([1.0, 2.0, 3.0, 4.0, 5.0])),
}


def check_likelihood(source, samples):
    declared = source.parameters()
    ends = accumulate((own.value.size for own in declared.values()), initial=0)
    places = {name: slice(*pair) for name, pair in zip(declared, pairwise(ends), strict=True)}
    start = np.concatenate([[], *(own.value for own in declared.values())])
    data = ProcessData(TARGET[None], outputs=1, floor_units=0, space=np.empty((N, N)))
    likelihood = source.dense_likelihood(samples, KeptPoints(), places, data)

    def expected(numbers, log_factor=0):
        values = {name: np.squeeze(numbers[place])[()] for name, place in places.items()}
        K = np.empty((N, N))
        source.with_values(values).matrix(samples, np.dtype(float)).store(K)
        return multivariate_normal(cov=K + np.diag(NOISE * np.exp(log_factor))).logpdf(TARGET)

    # One object serves all steps of a search, so none of them may leave a trace.
    for numbers in (start, 1.1 * start, 0.8 * start):
        assert likelihood.value(numbers, NOISE)[0] == pytest.approx(expected(numbers), 1e-12)
        found = likelihood.derivatives(numbers, NOISE, scored_targets=1)
        assert found.scores.shape == (1, N, len(start) + 1)
        steps = np.diag(1e-5 * np.r_[numbers, 1])
        rises = [
            expected(numbers + step[:-1], step[-1]) - expected(numbers - step[:-1], -step[-1])
            for step in steps
        ]
        assert_close(2 * found.slopes @ steps / 1e-5, np.array(rises) / 1e-5, 1e-5)
    assert all(np.array_equal(source.parameters()[k].value, declared[k].value) for k in declared)


@pytest.mark.parametrize("name", KERNELS)
def test_the_value_and_the_slopes_at_each_step(name):
    check_likelihood(KernelSource(KERNELS[name]), X)


def test_a_precomputed_matrix_has_an_amplitude():
    check_likelihood(ScaledSource(1.3), kc.gram(X))
