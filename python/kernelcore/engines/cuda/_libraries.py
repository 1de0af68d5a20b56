"""The libraries whose arrays a call may be given: CuPy and PyTorch.

A call works on its caller's stream and takes its memory from its caller's pool. So it needs no
event to follow the caller's work, and holds no memory back from the caller once it has ended. It
waits for the stream before it returns, so that what it keeps is ready for any other stream.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np

from ..._input.devices import is_torch_tensor, require_same_gpu
from ..._input.validation import as_real
from ..._runtime.types import Array, DType, GpuArray
from .._caller import Caller
from ._memory import download, wait


def _device_of(value: Any) -> int:
    return int(value.device.index if is_torch_tensor(value) else value.device.id)


class _Library(ABC):
    def __init__(self, device: int) -> None:
        self.device = device

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType) -> Any: ...

    def _stream_and_memory(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def lending(self) -> Iterator[None]:
        with cupy.cuda.Device(self.device), self._stream_and_memory():
            try:
                yield
            finally:
                wait()

    def view(self, value: Any, name: str) -> GpuArray:
        require_same_gpu(_device_of(value), self.device, name, "the first array")
        if is_torch_tensor(value):
            value = cupy.from_dlpack(_exportable(value, name))
        as_real(np.empty(0, value.dtype), name)
        return value

    def on_cpu(self, value: Any, name: str) -> Array:
        return download(self.view(value, name))

    def result(self, values: Array) -> Any:
        result = self.empty(values.shape, values.dtype)
        if values.size:
            self.view(result, "The result").set(np.ascontiguousarray(values))
        return result


def _exportable(tensor: Any, name: str) -> Any:
    import torch

    if tensor.requires_grad:
        raise TypeError(
            f"{name} requires a gradient, and none flows through kernelcore. Pass {name}.detach()."
        )
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} is sparse, and a GPU takes dense data. Use {name}.to_dense().")
    is_foreign_to_numpy = tensor.is_floating_point() and tensor.itemsize < 4
    return tensor.double() if is_foreign_to_numpy else tensor.resolve_conj().resolve_neg()


class _CuPy(_Library):
    def release_cache(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()

    def cached_bytes(self) -> int:
        return int(cupy.get_default_memory_pool().free_bytes())

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Any:
        return cupy.empty(shape, dtype)


class _Torch(_Library):
    @contextmanager
    def _stream_and_memory(self) -> Iterator[None]:
        import torch

        def allocate(size: int) -> Any:
            owner = self.empty((size,), np.dtype(np.uint8))
            memory = cupy.cuda.UnownedMemory(owner.data_ptr(), size, owner, self.device)
            return cupy.cuda.MemoryPointer(memory, 0)

        # PyTorch's own streams have this protocol only in recent releases. 0 is its version.
        address = torch.cuda.current_stream(self.device).cuda_stream
        stream = cupy.cuda.Stream.from_external(
            SimpleNamespace(__cuda_stream__=lambda: (0, address))
        )
        try:
            with torch.cuda.device(self.device), stream, cupy.cuda.using_allocator(allocate):
                yield
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None

    def release_cache(self) -> None:
        import torch

        torch.cuda.empty_cache()

    def cached_bytes(self) -> int:
        import torch

        reserved = torch.cuda.memory_reserved(self.device)
        return int(reserved - torch.cuda.memory_allocated(self.device))

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Any:
        import torch

        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=f"cuda:{self.device}")


def caller_of(value: Any) -> Caller:
    """Of an array on a GPU."""
    return (_Torch if is_torch_tensor(value) else _CuPy)(_device_of(value))
