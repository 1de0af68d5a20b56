"""Timing, memory and the machine's floors."""

import ctypes
import math
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import DType
from ._spread import Seconds, Spread, Stopwatch

PAUSE = 0.15  # Idle OpenBLAS and OpenMP threads spin for about this long, and would slow a rival.
WINDOW = 0.4  # A turn repeats a short call for this long.


@dataclass
class Result:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None  # The least speed-up that the project accepts.
    error: float | None = None
    floor_seconds: float | None = None
    note: str = ""
    allowance: float = 0  # Seconds that do not count against the target.

    @property
    def speed_up(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds

    @property
    def spread(self) -> Spread | None:
        """How the work would spread over more cores, unless its time is derived from others."""
        return self.seconds.spread if isinstance(self.seconds, Seconds) else None

    @property
    def is_met(self) -> bool:
        return (self.target or 0) * (self.seconds - self.allowance) <= (self.peer_seconds or 0)


@dataclass
class Options:
    scale: float  # Multiplies the number of rows of each large problem.
    rounds: int
    real: bool
    cases: int | None = None  # How many a sweep draws. None means all.
    data: Path | None = None  # The folder of the data sets with published results.

    def rows(self, usual: int) -> int:
        return max(40, round(usual * self.scale))


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def timed(call: Callable[[], Any], pause: float = PAUSE) -> tuple[float, Any]:
    """The seconds of one call, and its result."""
    time.sleep(pause)
    watch = Stopwatch()
    result = call()
    return watch.read(), result


def fastest(call: Callable[[], Any], window: float = WINDOW, pause: float = PAUSE) -> float:
    """Short calls are repeated in batches of about 20 ms. Freeing a large result is not timed."""
    best, count = timed(call, pause)[0], 1
    deadline = time.perf_counter() + window - best
    while time.perf_counter() + best < deadline:
        count = math.ceil(0.02 / best)
        watch = Stopwatch()
        for _ in range(count):
            result = None
            result = call()
        best = min(best, watch.read(calls=count))
        del result
    return best


def race(rounds: int, *calls: Callable[[], Any]) -> list[float]:
    """The best time of each call. They take turns, so that a noisy spell meets them all."""
    turns = [[fastest(call) for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def timed_with_memory(call: Callable[[], Any]) -> tuple[float, Any, float]:
    """As `timed`, with the bytes by which resident memory peaks. They are NaN outside Linux."""
    if sys.platform != "linux":
        return *timed(call), math.nan
    # Memory that glibc kept from earlier work would be reused without showing.
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _resident("VmRSS")
    return *timed(call), _resident("VmHWM") - before


_rates: dict[DType, float] = {}


def arithmetic_floor(multiply_adds: float, dtype: DType) -> float:
    """The seconds that these take at the rate of registers alone, on all threads."""
    if dtype not in _rates:
        single, count = dtype.itemsize == 4, 2e9 * core.max_threads()
        runs = [timed(lambda: core.spin_multiply_adds(count, single)) for _ in range(4)]
        _rates[dtype] = max(done / seconds for seconds, done in runs)
    return multiply_adds / _rates[dtype]


def fill_fresh(rows: int, cols: int, dtype: DType) -> Any:
    """Allocate a matrix and write it once: the floor for anything that returns one."""
    out = np.empty((rows, cols), dtype)
    core.fill(out)
    return out
