"""The passes over the entries of a lowered matrix, with all of their arrays on the GPU.

No pass uses atomic additions, so each gives the same bits at every run.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cupy

from ..._runtime.errors import Infeasible
from ..._runtime.types import FLOAT64, GpuArray
from ._arrays import Flag, add_up, copy, mirror_lower, strides_of
from ._blas import multiply_add
from ._compiler import THREADS, Tile, launch
from ._lowering import Lowered
from ._memory import WORK_BETWEEN_WAITS, Pace, allocate
from ._points import LONGEST_RUN, padded
from ._program import Dots, Grid, Program
from ._wide import Products, products_for

# A block of entries or of dot products that lies in memory between two steps is at most so large.
_BLOCK_ROWS, _BLOCK_COLUMNS = 4096, 16_384
# A thread stores between these many rows. In a sum it takes between the second two figures.
_STORED_SPANS, _SUMMED_SPANS = (LONGEST_RUN, 64), (64, 1 << 30)
_LEAST_MIRRORED_WORK = 100  # Cheaper entries are computed twice, which takes less time than a copy.
_MOST_FUSED_VECTORS = 8  # More are multiplied by cuBLAS, with blocks of stored entries.
_FEW_LEAVES, _MANY_LEAVES = 2, 8  # Further leaves get smaller tiles, which are quicker to compile.
_ADVICE = "Free some of the GPU's memory."


def _pieces(count: int, step: int) -> Iterator[range]:
    return (range(first, min(first + step, count)) for first in range(0, count, step))


def _slice(span: range) -> slice:
    return slice(span.start, span.stop)


def _origin(block: GpuArray, rows: range, columns: range) -> tuple[int, int]:
    """Where entry (0, 0) would lie, if `block` holds these rows and columns. Then its stride."""
    stride = strides_of(block)[0]
    return block.data.ptr - (rows.start * stride + columns.start) * block.itemsize, stride


class Passes:
    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered

    @cached_property
    def _products(self) -> dict[int, Products]:
        found = (products_for(leaf, self.lowered.dtype) for leaf in self.lowered.leaves)
        return {index: products for index, products in enumerate(found) if products}

    @cached_property
    def _program(self) -> Program:
        return Program(self.lowered, self._products)

    def _tile(self, vectors: int = 1) -> Tile:
        leaves = self.lowered.leaves
        if len(leaves) > _FEW_LEAVES:
            return Tile(own=2 if len(leaves) <= _MANY_LEAVES else 1, run=2)
        has_spare_registers = self.lowered.dtype.itemsize == 4 and vectors <= 2
        return Tile(own=4 if vectors <= 2 else 2, run=LONGEST_RUN if has_spare_registers else 4)

    def _rows_of_launch(self, work: float) -> int:
        """So many rows take about the time between two waits, if an entry takes this work."""
        group = THREADS * self._tile().own
        return group * max(1, int(WORK_BETWEEN_WAITS / (work * self.lowered.shape[1] * group)))

    def _blocks(self, *, is_lower: bool) -> Iterator[tuple[range, range]]:
        """The rows and columns of each, in no more memory for many wide leaves than for one."""
        (n, m), pace = self.lowered.shape, Pace()
        for rows in _pieces(n, padded(_BLOCK_ROWS // max(1, len(self._products)))):
            for columns in _pieces(rows.stop if is_lower else m, _BLOCK_COLUMNS):
                pace.before(len(rows) * len(columns) * self.lowered.work)
                yield rows, columns

    def _store_block(
        self, rows: range, columns: range, out: GpuArray, flag: Flag, *, is_lower: bool = False
    ) -> None:
        blocks, dots = [], {}
        for index, products in self._products.items():
            whole_runs = slice(rows.start, rows.start + padded(len(rows)))
            shape = padded(len(rows)), len(columns)
            blocks.append(allocate(*shape, products.rows.dtype, "block", _ADVICE))
            products.store(whole_runs, _slice(columns), blocks[-1])
            dots[index] = Dots(*_origin(blocks[-1], rows, columns))
        tile = self._tile()
        grid = Grid.of(columns, rows, tile, *_STORED_SPANS)
        launch(
            self._program.function("store", tile),
            grid.threads,
            *(self._program.arguments(owns_rows=False, dots=dots), grid.range),
            *(*_origin(out, rows, columns), is_lower, flag.word),
        )

    def _require_finite(self, flag: Flag) -> None:
        if flag.is_raised:
            raise Infeasible(
                f"The kernel is not finite on this input: it overflows {self.lowered.dtype}, or "
                "takes a fractional power of a negative number. Scale the features, or change the "
                "kernel's parameters."
            )

    def store(self, out: GpuArray, *, mirror: bool = True) -> None:
        """Write every entry. Without `mirror`, a symmetric matrix's upper triangle is undefined."""
        lowered, flag, pace = self.lowered, Flag(), Pace()
        # Two products of cuBLAS's need not round alike, so only a copy is sure to be symmetric.
        is_dear = lowered.work >= _LEAST_MIRRORED_WORK or bool(self._products)
        is_lower = lowered.symmetric and (is_dear or not mirror)
        if self._products:
            for rows, columns in self._blocks(is_lower=is_lower):
                block = out[_slice(rows), _slice(columns)]
                self._store_block(rows, columns, block, flag, is_lower=is_lower)
        else:
            n, m = lowered.shape
            for rows in _pieces(n, self._rows_of_launch(lowered.work)):
                pace.before(len(rows) * m * lowered.work)
                self._store_block(rows, range(m), out[_slice(rows)], flag, is_lower=is_lower)
        if is_lower and mirror:
            mirror_lower(out)
        self._require_finite(flag)

    def diagonal(self) -> GpuArray:
        n, flag, program = self.lowered.shape[0], Flag(), Program(self.lowered, {})
        out, function = cupy.empty(n, self.lowered.dtype), program.function("diagonal", Tile(1, 1))
        launch(function, n, program.arguments(owns_rows=True), n, out, flag.word)
        self._require_finite(flag)
        return out

    def _sum_rows(
        self, function: Any, tile: Tile, sums: int, out: GpuArray, *arguments: Any
    ) -> None:
        """Run a pass with so many `sums` for each row. `out` gets the first of them, as rows."""
        (n, m), work, pace = self.lowered.shape, self.lowered.work + sums, Pace()
        least_span, most_span = _SUMMED_SPANS
        for rows in _pieces(n, self._rows_of_launch(work)):
            pace.before(len(rows) * m * work)
            grid = Grid.of(rows, range(m), tile, least_span * sums, most_span)
            parts = allocate(grid.stretches, sums * len(rows), FLOAT64, "block of sums", _ADVICE)
            launch(function, grid.threads, arguments[0], grid.range, *arguments[1:], parts)
            add_up(parts, out[:, _slice(rows)])

    def _multiply_blocks(self, vectors: GpuArray, out: GpuArray) -> None:
        flag = Flag()
        for rows, columns in self._blocks(is_lower=False):
            block = allocate(len(rows), len(columns), out.dtype, "block", _ADVICE)
            self._store_block(rows, columns, block, flag)
            parts = vectors[:, _slice(columns)], block.T, out[:, _slice(rows)]
            multiply_add(1, *parts, adds=columns.start > 0)
        self._require_finite(flag)

    def multiply(self, vectors: GpuArray) -> GpuArray:
        """K v for each row v of `vectors`, as rows. Callers check that they are finite."""
        (n, m), count, dtype = self.lowered.shape, len(vectors), self.lowered.dtype
        is_fused = count <= _MOST_FUSED_VECTORS and not self._products
        # Counts that share a power of two share a program.
        height = 1 << (count - 1).bit_length() if is_fused else count
        advice = "Multiply fewer columns at once."
        rows = allocate(height, padded(m), dtype, "copy of the vectors", advice)
        copy(vectors, rows[:count])
        out = allocate(count, n, dtype, "product", advice)
        if is_fused:  # The sums of any further rows are not read.
            tile = self._tile(height)
            function = self._program.function("multiply", tile, vectors=height)
            arguments = self._program.arguments(owns_rows=True), rows, rows.shape[1]
            self._sum_rows(function, tile, height, out, *arguments)
        else:
            self._multiply_blocks(rows, out)
        return out

    def differentiate(self, weights: GpuArray, slots: int) -> GpuArray:
        """For each slot and row i, the derivative of ``Σ_j weights[i, j] K[i, j]``.

        The weights are a symmetric matrix, or a vector that serves for each row.
        """
        strides = (1, strides_of(weights)[0]) if weights.ndim == 2 else (0, 1)
        program, tile = Program(self.lowered, {}), Tile(own=1, run=2)
        out = allocate(slots, self.lowered.shape[0], FLOAT64, "gradient", _ADVICE)
        function = program.function("differentiate", tile, slots=slots)
        self._sum_rows(
            function, tile, slots, out, program.arguments(owns_rows=True), weights, *strides
        )
        return out
