"""Posteriors that store little, and make what their forecasts need from it."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ...._input.samples import is_numeric
from ...._runtime.types import FLOAT64, Samples
from ....matrices._kept import fingerprint, fitted_points
from ....matrices._sources import Source
from ._posterior import KernelSum, Posterior

_Made = TypeVar("_Made")


@dataclass(eq=False)
class RemadePosterior(Posterior, Generic[_Made]):
    """It makes that again once it has been loaded, or if a user edits the kernel or the samples."""

    @abstractmethod
    def _make(self, source: Source, centres: Samples) -> _Made:
        """From float64 centres."""

    def _slot(self, source: Source, centres: Samples) -> tuple[dict[str, Any], Any]:
        """Where it is kept, and a key that changes with anything that it is made from."""
        key = source.kernel._description(), fingerprint(centres) if is_numeric(centres) else None
        return self._derive("made", dict), key

    def keep(self, source: Source, centres: Samples, made: _Made) -> None:
        """Take over what a fit has made already."""
        if source.kernel._runs_python():
            return
        slot, key = self._slot(source, centres)
        slot["entry"] = key, made

    def _made(self, known: KernelSum) -> _Made:
        centres = fitted_points(self._centres(known)[0], FLOAT64).samples
        if known.source.kernel._runs_python():  # No checksum shows that a function has changed.
            return self._make(known.source, centres)
        slot, key = self._slot(known.source, centres)
        entry: tuple[Any, _Made] | None = slot.get("entry")
        if entry is None or entry[0] != key:
            entry = slot["entry"] = key, self._make(known.source, centres)
        return entry[1]
