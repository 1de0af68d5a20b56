"""How timed work would spread over more cores, from the tally in ``cpp/runtime/tally.h``.

All that runs outside the core's parallel regions counts as serial: Python, NumPy and LAPACK too.
"""

import operator
import time
from dataclasses import astuple, dataclass

from .._runtime.native import core


@dataclass(frozen=True)
class Spread:
    """The figures of one call. Times are in seconds."""

    work: float  # On one core.
    path: float  # On the cores that the tally imagines, with the serial time.
    serial: float
    tasks: float
    barriers: float

    @property
    def bound(self) -> float:
        """On the speed-up over one core."""
        return self.work / self.path


class Seconds(float):
    """A measured time, which knows how its work would spread."""

    spread: Spread

    def __add__(self, other: float) -> float:
        """Two measured steps in a row still know theirs."""
        if not isinstance(other, Seconds):
            return float(self) + other
        total = Seconds(float(self) + float(other))
        total.spread = Spread(*map(operator.add, astuple(self.spread), astuple(other.spread)))
        return total


class Stopwatch:
    """It starts when it is made."""

    def __init__(self) -> None:
        core.take_tally()
        self._start = time.perf_counter()

    def read(self, calls: int = 1) -> Seconds:
        """The mean time of this many calls."""
        elapsed, tally = time.perf_counter() - self._start, core.take_tally()
        serial = elapsed - tally.elapsed_seconds
        seconds = Seconds(elapsed / calls)
        seconds.spread = Spread(
            work=(serial + tally.task_seconds) / calls,
            path=(serial + tally.path_seconds) / calls,
            serial=serial / calls,
            tasks=tally.tasks / calls,
            barriers=tally.barriers / calls,
        )
        return seconds
