"""Objects pickle as the name of their class, a format and plain attributes.

Points and trees are never stored. A loaded model makes them again as it is called.
"""

from typing import Any, SupportsIndex

import numpy as np

from .migrations import FORMAT, PACKAGE, migrate, stored_class


def _restore(name: str) -> Any:
    """An empty object of the class that is stored under this name. Pickles call this."""
    cls = stored_class(name)
    return cls.__new__(cls)


_restore.__module__ = PACKAGE


def aligned(state: dict[str, Any]) -> dict[str, Any]:
    """Unpickled attributes as the core needs them.

    Dask and other users of pickle's buffers make arrays in place, at any offset of a message.
    """

    def mend(value: Any) -> Any:
        is_askew = isinstance(value, np.ndarray) and not value.flags.aligned
        return value.copy(order="K") if is_askew else value

    return {name: mend(value) for name, value in state.items()}


class Stored:
    """Its pickles name no private module, so that modules can move."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        cls = type(self)
        if not cls.__module__.startswith(f"{PACKAGE}."):  # A user's subclass.
            return super().__reduce_ex__(protocol)
        return _restore, (cls.__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = aligned(state)
        migrate(type(self), state, found_format=state.pop("_format"))
        vars(self).update(state)
