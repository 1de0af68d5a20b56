"""The CPU time and memory that this process may use, the limits of Linux's containers included.

Linux kills a process that touches more memory than it may, long after the allocation succeeded, and
other systems page until they crawl. So large arrays are checked before they are made.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from .types import Array, DType

ROOT = Path("/")
HAS_GROUPS = sys.platform == "linux"
UNCHECKED_BYTES = 1 << 25  # Filling less than this is too quick to pay for reading the limits.

# For each limit of a control group: its file, that of the usage, and the part of the usage in
# memory.stat which can be reclaimed. Past memory.high a process is all but stopped. The last limit
# is that of version 1, which does not tell reclaimable slab from the rest.
_CACHES = ("active_file", "inactive_file", "slab_reclaimable")
_MEMORY_FILES = (
    ("memory.max", "memory.current", _CACHES),
    ("memory.high", "memory.current", _CACHES),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def _words(path: Path) -> list[str]:
    """A file that is missing or unreadable sets no limit."""
    try:
        return path.read_text(errors="surrogateescape").split()
    except OSError:
        return []


def _fields(path: Path, *names: str) -> int:
    """The sum of the numbers that follow these names."""
    words = _words(path)
    return sum(int(words[words.index(name) + 1]) for name in names if name in words)


def _groups(controller: str) -> Iterator[Path]:
    """The control groups of this process and their parents, in both versions' hierarchies."""
    if not HAS_GROUPS:
        return
    for line in _words(ROOT / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":/")
        if not controllers or controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                yield ROOT / "sys/fs/cgroup" / controllers / level


def processors() -> int:
    """The number of processors that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cpu_quota() -> int | None:
    quotas = []
    for group in _groups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = [word for name in files for word in _words(group / name)]
        if words and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _granted_by_user() -> float | None:
    if not (text := os.environ.get("KERNELCORE_MEMORY_GB")):
        return None
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 10**9
    raise ValueError(f"KERNELCORE_MEMORY_GB must be a number above 0, or inf, not {text!r}.")


def _room_in_system() -> int:
    import psutil

    try:
        return psutil.virtual_memory().available
    except OSError:  # A Linux without /proc tells only how much memory it has in all.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _room_in_address_space() -> float:
    """Under ``ulimit -v``, which only Linux enforces."""
    if sys.platform != "linux":
        return math.inf
    import resource

    cap, _ = resource.getrlimit(resource.RLIMIT_AS)
    if cap == resource.RLIM_INFINITY:
        return math.inf
    return cap - 1024 * _fields(ROOT / "proc/self/status", "VmSize:")


def _rooms_in_groups() -> Iterator[int]:
    for group in _groups("memory"):
        for limit, usage, caches in _MEMORY_FILES:
            words = _words(group / limit)
            if words and words[0].isdigit() and (used := _words(group / usage)):
                yield int(words[0]) - int(used[0]) + _fields(group / "memory.stat", *caches)


def available_memory() -> float:
    """The memory that this process can still use, in bytes. Reclaimable caches count as free."""
    if granted := _granted_by_user():
        return granted
    return max(0, min(_room_in_system(), _room_in_address_space(), *_rooms_in_groups()))


def in_gigabytes(count: float) -> str:
    return f"{float(f'{count / 10**9:.3g}'):,.12g} GB"


def require_memory(count: float, what: str, advice: str) -> None:
    if count > UNCHECKED_BYTES and count > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {in_gigabytes(count)} and {in_gigabytes(available)} is available. "
            + advice
        )


def room_for(wanted: float) -> float:
    """The available memory, or infinity if `wanted` bytes are too few to pay for finding out."""
    return available_memory() if wanted > UNCHECKED_BYTES else math.inf


def allocate(rows: int, cols: int, dtype: DType, noun: str, advice: str) -> Array:
    """An uninitialised matrix, or a MemoryError that calls it `noun` and gives `advice`."""
    if (count := rows * cols * dtype.itemsize) > UNCHECKED_BYTES:
        require_memory(count, f"A {rows:,} x {cols:,} {dtype} {noun}", advice)
    return np.empty((rows, cols), dtype)
