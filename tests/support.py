"""Data and child processes for the tests."""

import ctypes
import os
import platform
import re
import subprocess
import sys
import textwrap
import tracemalloc
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

TESTS = Path(__file__).parent

both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# AddressSanitizer holds freed memory back, so under it the resident size says nothing of the code.
MEASURES_RESIDENT_MEMORY = platform.libc_ver()[0] == "glibc" and not hasattr(
    ctypes.CDLL(None), "__asan_init"
)
# For what does not grow with the data: the threads' stacks and tiles.
UNTRACED_ALLOWANCE = 4e6
PR_SET_THP_DISABLE = 41  # From linux/prctl.h.

ORACLE_ULPS = 2  # A function of the C library, on an argument that may have been rounded.

# Around each edge of a vector, a register tile, a strip and a cache tile.
EDGES = [*range(1, 11), *(e + i for e in (12, 16, 24, 32, 64, 192, 384) for i in (-1, 0, 1))]


def normal(*shape, seed=0, dtype=float):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def whole_numbers(n, d, kind, seed=0):
    """Any values of `kind`, which is uint8, int8 or bool."""
    values = np.random.default_rng([seed, n, d]).integers(256, size=(n, d), dtype=np.uint8)
    return values < 100 if kind is bool else values.view(kind)


def regression(n, d=4, seed=0, dtype=float):
    X = normal(n, d, seed=seed)
    y = np.sin(X[:, 0]) + X[:, -1] ** 2 / 2 + 0.1 * normal(n, seed=seed + 1)
    return X.astype(dtype), y.astype(dtype)


def assert_close(actual, expected, tolerance):
    """Equal shapes, and entries within `tolerance` of the largest expected one."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    error, scale = np.abs(actual - expected).max(initial=0), np.abs(expected).max(initial=0)
    assert error <= tolerance * scale


def ulps(actual, expected):
    """The error, less that of the oracle where its long double is only a double."""
    errors = np.abs(actual - expected) / np.spacing(np.abs(expected).astype(actual.dtype))
    return errors - ORACLE_ULPS if expected.itemsize == actual.itemsize else errors


def _process_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


@contextmanager
def _small_pages():
    """Turns huge pages off, which round each buffer up by as much as 2 MB at either end.

    NumPy asks for them, and its request stays on the heap after its array has gone. So their cost
    would depend on the tests that ran before.
    """

    def disable(flag):
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (flag, 0, 0, 0)))

    disable(True)
    try:
        yield
    finally:
        disable(False)


@_small_pages()
def resident_growth(call):
    """How far the call raises the process's resident memory, apart from files that it maps."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed pages that stayed resident would hide their reuse.
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the high-water mark to the present size.
    resident, files = _process_bytes("VmRSS"), _process_bytes("RssFile")
    call()
    # Linux may drop a file's pages at any time. Those still count in the high-water mark.
    newly_mapped = max(0, _process_bytes("RssFile") - files)
    return _process_bytes("VmHWM") - resident - newly_mapped


def peak_bytes(call):
    """The most memory that the call holds at once, on two threads.

    tracemalloc counts what Python and NumPy allocate, to the byte. The core's buffers show only in
    the resident size, which counts too once it is beyond `UNTRACED_ALLOWANCE`.
    """
    with threadpool_limits(2):
        tracemalloc.start()
        try:
            if MEASURES_RESIDENT_MEMORY:
                resident = resident_growth(call) - tracemalloc.get_tracemalloc_memory()
            else:
                call()
                resident = 0
            return max(tracemalloc.get_traced_memory()[1], resident - UNTRACED_ALLOWANCE)
        finally:
            tracemalloc.stop()


def run_python(code, timeout=300, **environment):
    """The output of `code` in a new interpreter, which can import the tests' modules."""
    folders = [entry for entry in sys.path if Path(entry).is_relative_to(TESTS)]
    path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    settings = {**os.environ, "PYTHONPATH": path, **environment}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={name: value for name, value in settings.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def in_new_process(test):
    """For a tight bound on `peak_bytes`, which must not depend on the tests that ran before.

    In a heap that they have left full of holes, each buffer of a call lands in another hole, and
    stays resident after it is freed.
    """

    @wraps(test)
    def run():
        run_python(f"from {test.__module__} import {test.__name__} as test; test.__wrapped__()")

    return run


def differences(function, point, step=1e-4):
    """The gradient along the last axis of `point`, to fourth order. That axis comes last."""
    point = np.asarray(point, float)

    def slope(move):
        near, far = (function(point + k * move) - function(point - k * move) for k in (1, 2))
        return (8 * near - far) / (12 * step)

    return np.moveaxis(np.array([slope(move) for move in step * np.eye(point.shape[-1])]), 0, -1)
