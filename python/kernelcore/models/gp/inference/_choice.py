"""Which inference suits a process."""

from .._observations import Observations
from .._process import Process
from ..likelihoods._gaussian import Gaussian
from ._dense import DenseInference
from ._dense_latent import DenseLatent
from ._inference import Inference
from ._laplace import Laplace
from ._vecchia import VecchiaInference


def inference_for(
    observations: Observations,
    process: Process,
    neighbours: int | None = None,
    most_newton_steps: int = 100,
) -> Inference:
    """If each row has all its predecessors as neighbours, the process is the dense one."""
    if not isinstance(process.likelihood, Gaussian):
        if neighbours is not None or len(observations.values) > 1:
            raise ValueError("Laplace's approximation takes one target, no trend and no neighbors.")
        return Laplace(observations, DenseLatent, most_newton_steps)
    if neighbours is None or neighbours >= observations.rows - 1:
        return DenseInference(observations, neighbours=neighbours)
    return VecchiaInference(observations, neighbours, process.source)
