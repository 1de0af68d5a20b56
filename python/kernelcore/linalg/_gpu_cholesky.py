"""Cholesky factors on a GPU. Importing this imports CuPy."""

from typing import Any, SupportsIndex

import numpy as np

from .._input.devices import refuse_host, require_same_gpu
from .._input.validation import refuse_non_finite
from .._runtime.types import FLOAT32, Array, DType, GpuArray
from .._runtime.warn import quiet
from ..engines._caller import call_by
from ..engines._gpu import call_on
from ..engines.cuda import _arrays, _triangles
from ..engines.cuda._calls import as_result, as_rows
from ..engines.cuda._memory import allocate_result, caller, download, upload
from ._cholesky import COPY_ADVICE, Cholesky, refuse_pivot, rounding_floors


class GpuFactor:
    """The factor of a lower triangle plus diag(shift), in its place. It serves within one call."""

    def __init__(self, lower: GpuArray, shift: float | Array, *, refuses_rounding: bool) -> None:
        """If it `refuses_rounding`, a pivot that may be rounding error counts as zero."""
        floors = np.zeros(len(lower))
        if refuses_rounding:
            floors = rounding_floors(_arrays.diagonal_of(lower), shift)
        _arrays.add_to_diagonal(lower, shift)
        refuse_pivot(_triangles.factor(lower, floors), lower.dtype)
        self.lower = lower

    def solve_in_place(self, rows: GpuArray) -> None:
        _triangles.solve(self.lower, rows)

    def solve_rows(self, rows: Array) -> Array:
        """Of rows on the CPU."""
        solved = upload(rows, self.lower.dtype)
        self.solve_in_place(solved)
        return download(solved)

    def on_cpu(self) -> Cholesky:
        return Cholesky(download(self.lower))


class GpuCholesky(Cholesky):
    """What `cholesky` gives for a matrix on a GPU. It is stored as the same factor on the CPU."""

    def __init__(self, lower: Any, factor: GpuFactor) -> None:
        """`lower` is the factor's memory, as an array of the caller's kind."""
        self._lower, self._on_gpu, self._maker = lower, factor, caller()

    @classmethod
    def of(cls, A: Any, shift: float, dtype: DType, *, is_in_place: bool) -> "GpuCholesky":
        """Of the user's square matrix."""
        n = len(A)
        kept = A if is_in_place else allocate_result(n, n, dtype, "Cholesky factor", COPY_ADVICE)
        lower = caller().view(kept, "A")
        if not is_in_place:
            _arrays.copy(_arrays.as_floats(caller().view(A, "A")), lower)
        if not _arrays.is_finite_below(lower):
            refuse_non_finite(np.tril(download(lower)), "A")
        factor = GpuFactor(lower, shift, refuses_rounding=dtype == FLOAT32)
        _arrays.zero_upper(lower)
        return cls(kept, factor)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        with call_by(self._maker):
            return self._on_gpu.on_cpu().__reduce_ex__(protocol)

    @property
    def L(self) -> Any:
        return self._lower

    @quiet
    def solve(self, B: Any) -> Any:
        refuse_host(B, "B", "The factor")
        lower = self._on_gpu.lower
        with call_on(B=B) as present:
            require_same_gpu(present.device, self._maker.device, "B", "the factor")
            rows = as_rows(B, "B", len(lower), lower.dtype)
            self._on_gpu.solve_in_place(rows)
            solution, is_finite = as_result(rows, is_vector=B.ndim == 1)
        if not is_finite:
            raise np.linalg.LinAlgError(f"The solution overflows {lower.dtype}. Scale B down.")
        return solution

    def logdet(self) -> float:
        with call_by(self._maker):
            return _triangles.log_determinant(self._on_gpu.lower)
