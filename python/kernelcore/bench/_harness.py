"""What a suite is given, which is a `Bench`, and what it yields, which are `Result` objects."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array as Array
from .._runtime.types import DType
from ._measure import Call, Timing, timed, timed_with_memory

SKLEARN = "scikit-learn"
FEWEST_ROWS = 40  # No scale makes a problem smaller.
_MOST_GROWTH = 13  # Of a time that should be linear, under ten times the rows.
_BATCH_SECONDS = 0.02  # Short calls are timed in batches of about this length.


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
    def is_met(self) -> bool:
        return (self.target or 0) * (self.seconds - self.allowance) <= (self.peer_seconds or 0)


Rows: TypeAlias = Iterator[Result]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def largest_gap(ours: Any, theirs: Any) -> float:
    return float(np.abs(ours - theirs).max())


def growth_note(small_seconds: float, large: Timing, most_bytes: float) -> str:
    """Whether ten times the rows took about ten times as long, and kept within the memory."""
    growth = large.seconds / small_seconds
    is_met = growth <= _MOST_GROWTH and large.memory <= most_bytes
    return f"{growth:.1f} times as long, {large.memory_note}: {verdict(is_met)}"


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@cache
def _peak_rate(dtype: DType) -> float:
    """Multiply-adds in a second, in registers alone and on all threads."""
    spin = partial(core.spin_multiply_adds, 2e9 * core.max_threads(), dtype == np.float32)
    return max(run.value / run.seconds for run in (timed(spin) for _ in range(4)))


@dataclass
class Bench:
    """The settings of a run, and the ways to measure under them."""

    scale: float  # Multiplies the number of rows of each large problem.
    rounds: int  # The turns that each call takes in a race.
    window: float  # The seconds for which a turn repeats a short call.
    pause: float  # The seconds for which the threads of the last call are left to fall asleep.
    real: bool  # Whether to use public data sets, and not their synthetic stand-ins.
    cases: int | None  # How many a sweep draws. None means all.
    data: Path | None  # The folder of the data sets with published results.
    threads: int = field(default_factory=core.max_threads)
    byte_instructions: str = field(default_factory=core.byte_instructions)
    bit_instructions: str = field(default_factory=core.bit_instructions)

    def rows(self, usual: int) -> int:
        return max(FEWEST_ROWS, round(usual * self.scale))

    def once(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Timing:
        """The time, the value and the memory of one call of the function."""
        time.sleep(self.pause)
        return timed_with_memory(partial(function, *args, **kwargs))

    def _turn(self, call: Call) -> float:
        """The best time of a call that is repeated throughout the window."""
        time.sleep(self.pause)
        deadline = time.perf_counter() + self.window
        best = timed(call).seconds
        while time.perf_counter() + best < deadline:
            best = min(best, timed(call, repeats=math.ceil(_BATCH_SECONDS / best)).seconds)
        return best

    def race(self, *calls: Call, patience: int = 1) -> list[float]:
        """The best time of each call. They take turns, so that a noisy spell meets them all.

        `patience` multiplies the number of rounds, for where a small difference matters.
        """
        rounds = [[self._turn(call) for call in calls] for _ in range(patience * self.rounds)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def compare(self, work: str, functions: Iterable[Any], *args: Any, **fields: Any) -> Result:
        """The row of a race between our function and the peer's, both given `args`."""
        seconds, peer_seconds = self.race(*(partial(function, *args) for function in functions))
        return Result(work, seconds, fields.pop("peer", SKLEARN), peer_seconds, **fields)

    def compare_fits(self, work: str, models: Iterable[Any], *data: Any, **fields: Any) -> Result:
        """The same for two fits that are too long to repeat. The note gives their memory."""
        own, peer = (self.once(model.fit, *data) for model in models)
        note = f"{own.memory_note}, peer {peer.memory / 1e9:.2f}"
        name = fields.pop("peer", SKLEARN)
        return Result(work, own.seconds, name, peer.seconds, note=note, **fields)

    def alone(self, work: str, function: Callable[..., Any], *args: Any) -> Result:
        """The row of a long call that has no peer. The note gives its memory."""
        own = self.once(function, *args)
        return Result(work, own.seconds, note=own.memory_note)

    def arithmetic_floor(self, multiply_adds: float, dtype: DType) -> float:
        """The seconds that these take at the processor's peak rate."""
        time.sleep(self.pause)
        return multiply_adds / _peak_rate(dtype)

    def memory_floor(self, shape: tuple[int, int], dtype: str) -> float:
        """The seconds that it takes to allocate a matrix and write it once."""

        def fill() -> Array:
            out = np.empty(shape, dtype)
            core.fill(out)
            return out  # So that freeing it is not timed.

        return self.race(fill, patience=2)[0]
