"""One call's time and memory, and how its work would spread over more cores.

The spread comes from the tally in ``cpp/runtime/tally.h``. All that runs outside the core's
parallel regions counts as serial: Python, NumPy and LAPACK too.
"""

import ctypes
import math
import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import psutil

from .._runtime.native import core

Call: TypeAlias = Callable[[], Any]

_SECONDS_BETWEEN_SAMPLES = 0.01


class Spread(NamedTuple):
    work: float  # The seconds on one core.
    path: float  # The seconds on the cores that the tally imagines, with the serial ones.
    serial: float
    tasks: float
    barriers: float


class Seconds(float):
    """A measured time, which knows how its work would spread."""

    spread: Spread

    def __add__(self, other: float) -> float:
        """Two measured steps in a row still know theirs."""
        if not isinstance(other, Seconds):
            return float(self) + other
        total = Seconds(float(self) + float(other))
        total.spread = Spread(*np.add(self.spread, other.spread))
        return total


class Timing(NamedTuple):
    seconds: float
    value: Any  # What the call returned.
    memory: float = math.nan  # The bytes by which resident memory peaked, if they were measured.

    @property
    def memory_note(self) -> str:
        return f"adds {self.memory / 1e9:.2f} GB"


def timed(call: Call, repeats: int = 1) -> Timing:
    """The mean of this many calls. Freeing the last result is not timed."""
    core.take_tally()
    start = time.perf_counter()
    for _ in range(repeats):
        value = None  # Two large results need not fit in memory together.
        value = call()
    elapsed = time.perf_counter() - start
    tally = core.take_tally()
    serial = elapsed - tally.elapsed_seconds
    work, path = serial + tally.task_seconds, serial + tally.path_seconds
    seconds = Seconds(elapsed / repeats)
    seconds.spread = Spread(*np.divide((work, path, serial, tally.tasks, tally.barriers), repeats))
    return Timing(seconds, value)


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _timed_with_sampled_memory(call: Call) -> Timing:
    """Only Linux can reset its record of the peak. Samples may miss a very brief one."""
    process, is_done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def sample() -> None:
        while not is_done.wait(_SECONDS_BETWEEN_SAMPLES):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        timing = timed(call)
    finally:
        is_done.set()
    return timing._replace(memory=max(*sizes, process.memory_info().rss) - sizes[0])


def timed_with_memory(call: Call) -> Timing:
    if sys.platform != "linux":
        return _timed_with_sampled_memory(call)
    # Memory that glibc kept from earlier work would be reused without showing.
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _resident("VmRSS")
    return timed(call)._replace(memory=_resident("VmHWM") - before)
