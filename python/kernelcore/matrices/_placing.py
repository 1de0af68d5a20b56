"""Moves a model's matrix to the GPU, within a call that was given arrays there."""

from ..engines._caller import present_caller
from ..engines._protocol import Matrix
from ._computed import ComputedMatrix, has_factor


def on_gpu(K: Matrix) -> Matrix:
    """The same matrix on the present caller's GPU. It must have some entries."""
    from ..engines.cuda._matrix import matrix_on_gpu

    assert isinstance(K, ComputedMatrix)
    twin = matrix_on_gpu(K.formula, K.X, K.Y, K.dtype)
    twin.on_cpu = K
    return twin


def placed(K: Matrix) -> Matrix:
    """For a solve or a product. The factors of a linear kernel beat any pass over all pairs."""
    if present_caller() is None or not isinstance(K, ComputedMatrix):
        return K
    is_thin = has_factor(K) and (K.rank < K.shape[0] or not K.symmetric)
    return K if is_thin else on_gpu(K)
