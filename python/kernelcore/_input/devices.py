"""Tells arrays on a GPU from the rest, without importing their libraries."""

from typing import Any

import numpy as np

from .forms import is_instance


def is_torch_tensor(value: Any) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_on_gpu(value: Any) -> bool:
    """Whether it is a CuPy array, or a tensor of PyTorch's on a CUDA device."""
    if type(value) is np.ndarray or value is None:  # Every small call asks.
        return False
    return is_instance(value, "cupy", "ndarray") or (is_torch_tensor(value) and value.is_cuda)


def _how_to_copy(value: Any, name: str) -> str:
    """The code that copies an array on a GPU to the CPU."""
    return f"{name}.cpu().numpy()" if is_torch_tensor(value) else f"{name}.get()"


def refuse_gpu(value: Any, name: str) -> None:
    if is_on_gpu(value):
        raise TypeError(
            f"{name} is on a GPU, and this call needs it on the CPU: pass "
            f"{_how_to_copy(value, name)}. Only gram, KernelOperator, cholesky, KernelRidge and "
            "GaussianProcess take their data on a GPU."
        )


def refuse_host(value: Any, name: str, other: str) -> None:
    """`other` names what is on a GPU."""
    if not is_on_gpu(value):
        raise TypeError(
            f"{other} is on a GPU and {name} is not. Put both on one device, as "
            f"cupy.asarray({name}) or {name}.cuda() does."
        )


def refuse_gpu_beside(value: Any, name: str, other: str) -> None:
    """`other` names what is on the CPU."""
    if is_on_gpu(value):
        raise TypeError(
            f"{name} is on a GPU and {other} is not. Put both on one device, as "
            f"{_how_to_copy(value, name)} does."
        )


def require_same_gpu(device: int, wanted: int, name: str, other: str) -> None:
    if device != wanted:
        raise ValueError(
            f"{name} is on GPU {device} and {other} is on GPU {wanted}. Put both on one device."
        )
