"""The calls whose arrays never leave the GPU: Gram matrices, their diagonals and their products."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import cupy
import numpy as np

from ..._input.devices import is_torch_tensor
from ..._input.output import check_output_shape
from ..._input.validation import (
    check_columns_shape,
    check_matrix_shape,
    float_type,
    refuse_non_finite,
)
from ..._runtime.errors import Infeasible
from ..._runtime.types import Array, DType, GpuArray
from ...formula._tree import Formula
from .._gpu import Chosen
from ._arrays import Flag, as_floats, copy
from ._lowering import lower
from ._memory import allocate, allocate_result, caller, download
from ._passes import Passes
from ._points import GpuPoints

# Given samples with no rows that stand for X and for Y, it checks a call as on the CPU.
Choose: TypeAlias = Callable[[Array, Array | None], Chosen]


class Pair(NamedTuple):
    """A formula on two sets of points, which are one object if their matrix is symmetric."""

    formula: Formula
    X: GpuPoints
    Y: GpuPoints

    @classmethod
    def of(cls, X: Any, Y: Any, choose: Choose) -> "Pair":
        """Of the arrays that the user has passed. `Y` may be None."""
        is_symmetric = Y is None or Y is X
        rows = _samples(X, "X")
        columns = rows if is_symmetric else _samples(Y, "Y")
        stand_in = _stand_in(rows)
        other = None if Y is None else stand_in if Y is X else _stand_in(columns)
        formula, dtype = choose(stand_in, other)
        flag = Flag()  # One for both, since reading it waits for the GPU.
        points = GpuPoints(rows, dtype, flag)
        pair = cls(formula, points, points if is_symmetric else GpuPoints(columns, dtype, flag))
        if flag.is_raised:
            refuse_non_finite(pair.X.samples, "X")
            refuse_non_finite(pair.Y.samples, "Y")
        return pair

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.Y.shape[0]

    def passes(self, dtype: DType) -> Passes | None:
        """None if the matrix is empty, since no map takes samples without rows."""
        if not all(self.shape):
            return None
        X, Y = self.X, self.Y
        if dtype != X.dtype:
            X = GpuPoints(X.stored, dtype)
            Y = X if self.Y is self.X else GpuPoints(Y.stored, dtype)
        return Passes(lower(self.formula, X, Y))


def _samples(value: Any, name: str) -> GpuArray:
    samples = caller().view(value, name)
    check_matrix_shape(samples.shape, name)
    return samples


def _stand_in(samples: GpuArray) -> Array:
    return np.empty((0, samples.shape[1]), float_type(samples.dtype))


def _checked_output(out: Any, pair: Pair, **inputs: Any) -> GpuArray:
    entries, dtype = caller().view(out, "out"), pair.X.dtype
    check_output_shape(entries.shape, *pair.shape)
    is_converted = is_torch_tensor(out) and out.itemsize != entries.itemsize
    if entries.dtype != dtype or is_converted:
        raise TypeError(f"out must have dtype {dtype} for this input, and it has {out.dtype}.")
    if not entries.flags.c_contiguous:
        raise ValueError("out must be C-contiguous.")
    for name, value in inputs.items():
        if value is not None and cupy.may_share_memory(entries, caller().view(value, name)):
            raise ValueError(
                f"out overlaps {name}, which it would overwrite. Pass a separate array."
            )
    return entries


def evaluate(X: Any, Y: Any, choose: Choose, out: Any = None) -> Any:
    """Every entry, in a new array of the caller's kind or in the user's `out`."""
    pair = Pair.of(X, Y, choose)
    if out is None:
        out = allocate_result(*pair.shape, pair.X.dtype, "Gram matrix", "Use KernelOperator.")
        entries = caller().view(out, "out")
    else:
        entries = _checked_output(out, pair, X=X, Y=Y)
    if passes := pair.passes(pair.X.dtype):
        passes.store(entries)
    return out


def evaluate_diagonal(X: Any, choose: Choose) -> Any:
    pair = Pair.of(X, None, choose)
    out = caller().empty(pair.shape[:1], pair.X.dtype)
    if passes := pair.passes(pair.X.dtype):
        copy(passes.diagonal()[None], caller().view(out, "out")[None])
    return out


def as_rows(value: Any, name: str, length: int, dtype: DType | None = None) -> GpuArray:
    """The user's vector of this length, or matrix of such columns, as new rows of finite floats."""
    given = caller().view(value, name)
    check_columns_shape(given.shape, name, length)
    source, flag = as_floats(given[None] if given.ndim == 1 else given.T), Flag()
    advice = "Pass fewer columns at once."
    rows = allocate(len(source), length, dtype or source.dtype, f"copy of {name}", advice)
    copy(source, rows, flag=flag)
    if flag.is_raised:
        refuse_non_finite(download(given), name)
    return rows


def as_result(rows: GpuArray, *, is_vector: bool) -> tuple[Any, bool]:
    """The rows as columns in an array of the caller's kind, and whether they are finite."""
    (count, length), flag = rows.shape, Flag()
    result = allocate_result(length, count, rows.dtype, "result", "Pass fewer columns at once.")
    copy(rows.T, caller().view(result, "out"), flag=flag)
    return result[:, 0] if is_vector else result, not flag.is_raised


def multiply(pair: Pair, V: Any, passes_in: Callable[[DType], Passes | None]) -> Any:
    """``K @ V``, in float32 if both are float32 and else in float64."""
    vectors = as_rows(V, "V", pair.shape[1])
    dtype = float_type(pair.X.dtype, vectors.dtype)
    if (passes := passes_in(dtype)) and len(vectors):
        rows = passes.multiply(vectors)
    else:
        rows = cupy.zeros((len(vectors), pair.shape[0]), dtype)
    product, is_finite = as_result(rows, is_vector=V.ndim == 1)
    if not is_finite:
        raise Infeasible(f"The result overflows {dtype}. Scale the features and the target.")
    return product
