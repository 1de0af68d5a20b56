"""What keeps pickles loadable in later releases."""

from importlib import import_module
from typing import Any, SupportsIndex

import numpy as np

# Raise this when stored attributes change, and convert older states in `__setstate__`.
FORMAT = 8

_PACKAGE = "kernelcore"


def _restore(name: str) -> Any:
    """An empty object of the class that the package has under this name. Pickles call this."""
    cls = getattr(import_module(_PACKAGE), name)
    return cls.__new__(cls)


_restore.__module__ = _PACKAGE


def aligned(state: dict[str, Any]) -> dict[str, Any]:
    """Unpickled attributes as the core needs them.

    Dask and other users of pickle's buffers make arrays in place, at any offset of a message.
    """

    def mend(value: Any) -> Any:
        is_askew = isinstance(value, np.ndarray) and not value.flags.aligned
        return value.copy(order="K") if is_askew else value

    return {name: mend(value) for name, value in state.items()}


class Stored:
    """Pickles under its public name, with a format version, so that private modules can move."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        cls = type(self)
        if not cls.__module__.startswith(f"{_PACKAGE}."):  # A user's subclass.
            return super().__reduce_ex__(protocol)
        return _restore, (cls.__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = aligned(state)
        if (found := state.pop("_format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {found}, and this kernelcore "
                f"reads formats up to {FORMAT}. Upgrade kernelcore."
            )
        vars(self).update(state)
