"""The methods of estimators that take arrays on a GPU.

Such a method gets copies of them on the CPU. So they are validated as any others are, and what a
fit stores is plain arrays. Its matrices ask for the present caller, and work on that one's GPU.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np

from .._input.devices import is_on_gpu
from ..engines._caller import Caller
from ..engines._gpu import call_on

_Method = TypeVar("_Method", bound=Callable[..., Any])

_DATA = ("X", "y", "sample_weight", "offset")


def _of_kind(result: Any, caller: Caller) -> Any:
    if isinstance(result, tuple):
        return tuple(_of_kind(part, caller) for part in result)
    return caller.result(result) if isinstance(result, np.ndarray) else result


def takes_gpu_arrays(method: _Method) -> _Method:
    """If the method's data is on a GPU, so are the arrays that it returns."""

    @wraps(method)
    def call(self: Any, *args: Any, **options: Any) -> Any:
        if not (any(map(is_on_gpu, args)) or any(map(is_on_gpu, options.values()))):
            return method(self, *args, **options)
        bound = signature(method).bind(self, *args, **options)
        data = {name: value for name, value in bound.arguments.items() if name in _DATA}
        if not any(map(is_on_gpu, data.values())):  # Validation names the argument.
            return method(self, *args, **options)
        with call_on(**data) as caller:
            for name, value in data.items():
                if is_on_gpu(value):
                    bound.arguments[name] = caller.on_cpu(value, name)
            return _of_kind(method(*bound.args, **bound.kwargs), caller)

    return cast(_Method, call)
