"""What a `KernelOperator` is on a GPU. Importing it imports CuPy."""

from copy import deepcopy
from typing import Any

from .._input.devices import refuse_host, require_same_gpu
from .._runtime.types import Array, DType
from ..engines._caller import Caller, call_by
from ..engines._gpu import Chosen, call_on
from ..engines.cuda._calls import Pair, multiply
from ..engines.cuda._memory import caller
from ..engines.cuda._passes import Passes
from ..kernels._base import Kernel
from ..kernels._names import select_for_gpu


class GpuOperator:
    def __init__(self, kernel: Kernel, pair: Pair, maker: Caller) -> None:
        self.kernel, self.pair, self._maker = kernel, pair, maker
        self.is_symmetric = pair.X is pair.Y
        self._passes: dict[DType, Passes | None] = {}

    @classmethod
    def of(cls, X: Any, Y: Any, kernel: Any, params: dict[str, Any]) -> "GpuOperator":
        """Of the user's arguments."""

        def choose(X: Array, Y: Array | None) -> Chosen:
            nonlocal kernel
            kernel = deepcopy(select_for_gpu(X, Y, kernel, params))
            return kernel._for_gpu(X, Y)

        pair = Pair.of(X, Y, choose)
        operator = cls(kernel, pair, caller())
        operator._passes_in(pair.X.dtype)  # Any error comes now.
        return operator

    def _passes_in(self, dtype: DType) -> Passes | None:
        if dtype not in self._passes:
            self._passes[dtype] = self.pair.passes(dtype)
        return self._passes[dtype]

    def transposed(self) -> "GpuOperator":
        formula, X, Y = self.pair
        return GpuOperator(self.kernel, Pair(formula, Y, X), self._maker)

    def samples(self) -> tuple[Array, Array | None]:
        """On the CPU. A symmetric matrix has none for its columns."""
        with call_by(self._maker):
            return self.pair.X.samples, None if self.is_symmetric else self.pair.Y.samples

    def multiply(self, V: Any) -> Any:
        refuse_host(V, "V", "The operator")
        with call_on(V=V) as present:
            require_same_gpu(present.device, self._maker.device, "V", "the operator")
            return multiply(self.pair, V, self._passes_in)
