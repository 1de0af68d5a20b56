"""Puts the files of `source/` together into programs, and launches those.

NVRTC compiles a program when it is first launched, and CuPy keeps the result on disk. A program
depends on the shape of a formula and on its dtype, but not on the values of its parameters.
"""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..._runtime.types import DType

THREADS = 128  # In a block.
BAND = 16  # The rows that a thread takes in a pass over an array.
OPTIONS = ("--std=c++17", "--fmad=false", "--prec-sqrt=false")  # CuPy adds --ftz=true.

C_TYPES = {4: "float", 8: "double"}  # By their bytes.
_OF_FORMULAS = ("numbers", "profiles", "tiles", "metrics", "nodes")


class Tile(NamedTuple):
    """The shape of the entries that a thread computes at once, as in `tiles.cuh`."""

    own: int
    run: int


@cache
def _text(name: str) -> str:
    return (files(__package__) / "source" / f"{name}.cuh").read_text("utf-8")


def _preamble(types: dict[str, DType], constants: dict[str, int]) -> list[str]:
    return [
        "using Index = long long;",
        *(f"using {name} = {C_TYPES[dtype.itemsize]};" for name, dtype in types.items()),
        *(f"constexpr int {name} = {number};" for name, number in constants.items()),
    ]


def _module(parts: list[str]) -> Any:
    return cupy.RawModule(code="\n".join(parts), options=OPTIONS)


@cache
def _array_module(source: DType, target: DType) -> Any:
    preamble = _preamble({"From": source, "To": target}, {"kThreads": THREADS, "kBand": BAND})
    return _module([*preamble, _text("arrays")])


@cache
def array_pass(name: str, source: DType, target: DType) -> Any:
    """A function of `arrays.cuh`."""
    return _array_module(source, target).get_function(name)


@lru_cache(256)
def formula_pass(name: str, formula: str, dtype: DType, tile: Tile, **counts: int) -> Any:
    """The function in the file of this name, under the code that declares `Formula`.

    Each count becomes a constant, as `leaves` becomes `kLeaves`.
    """
    constants = {
        "kThreads": THREADS,
        "kOwn": tile.own,
        "kRun": tile.run,
        **{f"k{noun.title()}": count for noun, count in counts.items()},
    }
    library = map(_text, _OF_FORMULAS)
    parts = [*_preamble({"T": dtype}, constants), *library, formula, _text(name)]
    return _module(parts).get_function(name)


def by_value(data: bytes) -> Any:
    """An argument that is a struct. CuPy passes an array of one entry so."""
    return np.frombuffer(data, f"V{len(data)}")


def launch(function: Any, threads: int, *arguments: Any) -> None:
    """On at least so many threads. Whole numbers and bools arrive as `Index`, and None as null."""
    if threads:
        words = tuple(np.int64(own) if isinstance(own, int) else own for own in arguments)
        function((-(-threads // THREADS),), (THREADS,), words)
