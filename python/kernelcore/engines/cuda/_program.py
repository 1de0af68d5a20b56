"""A lowered matrix as one pass sees it: its compiled function, and the arguments of a launch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.types import GpuArray
from ._compiler import C_TYPES, THREADS, Tile, by_value, formula_pass
from ._lowering import Lowered
from ._points import Panel, padded
from ._wide import Products

_WORDS_OF_LEAF = 10
# A launch aims at so many blocks, which fill the largest GPUs several times over. It does not
# depend on the GPU, so neither does the order of any sum.
_BLOCKS = 8192


class Grid(NamedTuple):
    """The blocks of one launch, as `Range` in `source/tiles.cuh` describes them."""

    own: range
    passing: range  # Its step is the span of a block.
    groups: int

    @classmethod
    def of(cls, own: range, passing: range, tile: Tile, least_span: int, most_span: int) -> "Grid":
        groups = -(-len(own) // (THREADS * tile.own))
        span = min(max(len(passing) * groups // _BLOCKS, least_span), most_span)
        return cls(own, passing[:: padded(span)], groups)

    @property
    def stretches(self) -> int:
        return len(self.passing)

    @property
    def threads(self) -> int:
        return self.groups * self.stretches * THREADS

    @property
    def range(self) -> Any:
        own, passing = self.own, self.passing
        words = own.start, own.stop, passing.start, passing.stop, passing.step
        return by_value(np.array(words, np.int64).tobytes())


class Dots(NamedTuple):
    """Where the dot product of the first two points would lie, if its block went back so far."""

    address: int = 0
    stride: int = 0


def _address(array: GpuArray | None) -> int:
    return 0 if array is None else int(array.data.ptr)


def _side(panel: Panel, norms: GpuArray | None) -> tuple[int, int, int]:
    return _address(panel.values), panel.values.shape[1], _address(norms)


class Program:
    """The `products` are those of the leaves whose metrics come from cuBLAS, by their numbers."""

    def __init__(self, lowered: Lowered, products: Mapping[int, Products]) -> None:
        self._lowered, self._products = lowered, products
        numbers, lines = list(lowered.numbers), []
        for index, leaf in enumerate(lowered.leaves):
            metric, own = leaf.summed, products.get(index)
            if own and own.norms:
                metric = f"Expanded<{metric}, {C_TYPES[own.rows.itemsize]}, {len(numbers)}>"
                numbers.append(own.share)
            elif own:
                metric = f"Multiplied<{metric}>"
            lines.append(f"using Metric{index} = {metric};")
        self._code = "\n".join([*lines, f"using Formula = {lowered.type};"])
        # C++ has no empty arrays, and the struct ends on a whole word.
        self._numbers = np.zeros(len(numbers) // 2 * 2 + 2, lowered.dtype)
        with np.errstate(all="ignore"):  # A number that overflows makes the entries do so.
            self._numbers[: len(numbers)] = numbers
        self._leaves = max(len(lowered.leaves), 1)

    def function(self, name: str, tile: Tile, **counts: int) -> Any:
        counts |= {"leaves": self._leaves, "numbers": len(self._numbers)}
        return formula_pass(name, self._code, self._lowered.dtype, tile, **counts)

    def arguments(self, *, owns_rows: bool, dots: Mapping[int, Dots] | None = None) -> Any:
        """The struct `Arguments` of `source/tiles.cuh`."""
        words = np.zeros((self._leaves, _WORDS_OF_LEAF), np.int64)
        for index, leaf in enumerate(self._lowered.leaves):
            products = self._products.get(index)
            norms = (products and products.norms) or (None, None)
            rows, columns = _side(leaf.rows, norms[0]), _side(leaf.columns, norms[1])
            words[index] = (
                *(rows + columns if owns_rows else columns + rows),
                leaf.features,
                _address(leaf.scales_on_gpu),
                *(dots or {}).get(index, Dots()),
            )
        return by_value(words.tobytes() + self._numbers.tobytes())
