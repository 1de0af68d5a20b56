"""The likelihood of a series as a search asks for it, which no public call does alone."""

from ..kernels._base import Kernel
from ..matrices._sources import KernelSource
from ..models.gp._observations import Observations
from ..models.gp._process import Process
from ..models.gp.inference._series import SeriesInference
from ..models.gp.likelihoods._gaussian import Gaussian
from ..optimise._space import Space
from ._harness import Array
from ._measure import Call


def series_likelihood(kernel: Kernel, noise: float, X: Array, y: Array) -> list[Call]:
    """One call for its value, and one for that with its gradient."""
    process = Process(KernelSource(kernel), Gaussian(noise))
    space = Space(process.parameters())
    (evidence,) = SeriesInference(Observations.of(X, y), process.source).evidences(process, space)
    return [lambda: evidence.value(space.start), lambda: evidence.informed(space.start)]
