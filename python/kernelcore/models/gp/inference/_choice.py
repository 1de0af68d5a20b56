"""Which inference suits a process."""

from .._observations import Observations
from .._process import Process
from ..likelihoods._gaussian import Gaussian
from ._dense import DenseInference
from ._dense_latent import DenseLatent
from ._inference import Inference
from ._laplace import Laplace
from ._vecchia import VecchiaInference

_MOST_NEWTON_STEPS = 100


def is_exact(neighbours: int | None, rows: int) -> bool:
    """If each row has all its predecessors as neighbours, the process is the dense one."""
    return neighbours is None or neighbours >= rows - 1


def inference_for(
    observations: Observations, process: Process, neighbours: int | None = None
) -> Inference:
    if not isinstance(process.likelihood, Gaussian):
        if neighbours is not None or len(observations.values) > 1:
            raise ValueError("Laplace's approximation takes one target, no trend and no neighbors.")
        return Laplace(observations, DenseLatent, _MOST_NEWTON_STEPS)
    if neighbours is None or is_exact(neighbours, observations.rows):
        return DenseInference(observations, neighbours=neighbours)
    return VecchiaInference(observations, neighbours, process.source)
