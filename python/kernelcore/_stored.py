"""What keeps pickles loadable in later releases."""

from typing import Any

# Raise this when stored attributes change, and convert older states in `__setstate__`.
FORMAT = 1


class Stored:
    """Pickles under its public name, with a format version, so that private modules can move."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("kernelcore."):
            cls.__module__ = "kernelcore"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {found}, and this kernelcore "
                f"reads formats up to {FORMAT}. Upgrade kernelcore."
            )
        vars(self).update(state)
