"""The way into the CUDA engine, which is imported only once a call has an array on a GPU."""

from contextlib import AbstractContextManager
from importlib.util import find_spec
from numbers import Real
from typing import Any, NamedTuple

from .._input.devices import is_on_gpu, refuse_host
from .._runtime.types import DType
from ..formula._tree import Formula
from ._caller import Caller, call_by


class Chosen(NamedTuple):
    """What a call on a GPU computes."""

    formula: Formula
    dtype: DType


def call_on(**arguments: Any) -> AbstractContextManager[Caller]:
    """For the data of a public call, of which some is on a GPU. The first array sets the kind."""
    arrays = {k: v for k, v in arguments.items() if not (v is None or isinstance(v, Real))}
    first = next(name for name, value in arrays.items() if is_on_gpu(value))
    for name, value in arrays.items():
        refuse_host(value, name, first)
    if not find_spec("cupy"):
        raise ImportError("Arrays on a GPU need CuPy. Install kernelcore with its [cuda] extra.")
    from .cuda._libraries import caller_of

    return call_by(caller_of(arrays[first]))
