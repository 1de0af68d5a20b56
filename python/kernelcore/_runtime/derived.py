"""Values that an object makes from its state and keeps between calls."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .stored import Stored

_Value = TypeVar("_Value")


class _Derived(dict[Hashable, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # Even where a subclass stores all of its attributes.


class Derives(Stored):
    """Keeps derived values, which are no part of its stored state.

    `cached_property` will not do: before Python 3.12 it holds a lock, which a fork would copy.
    """

    _derived: _Derived | None = None

    def _derive(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """Made on first use, since a subclass may restore its state in a way of its own."""
        derived = self._reset_derived() if self._derived is None else self._derived
        value: _Value = derived[key] if key in derived else derived.setdefault(key, make())
        return value

    def _reset_derived(self) -> _Derived:
        self._derived = derived = _Derived()
        return derived

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_derived", None)
        return state
