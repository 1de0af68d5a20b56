"""Moves a model's matrix to the GPU, within a call that was given arrays there."""

from ..engines._caller import present_caller
from ..engines._protocol import Matrix
from ._computed import ComputedMatrix


def placed(K: Matrix) -> Matrix:
    """The same matrix on the device of the present call. One without entries stays as it is."""
    if present_caller() is None or not isinstance(K, ComputedMatrix):
        return K
    from ..engines.cuda._matrix import matrix_on_gpu

    twin = matrix_on_gpu(K.formula, K.X, K.Y, K.dtype)
    twin.on_cpu = K
    return twin
