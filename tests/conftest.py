import shutil
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace

import psutil
import pytest

from kernelcore._runtime import costs, limits

pytest.register_assert_rewrite("oracle", "support")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Writes files of a made-up /proc and /sys, which the library then reads."""
    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr(limits, "HAS_GROUPS", True)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.fixture
def free_memory(monkeypatch):
    """Makes the system report so many bytes as available."""

    def report(count):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=count))

    return report


@pytest.fixture
def eager(monkeypatch):
    """Plans a tree for matrices that are too small to repay it, so that tests can be quick."""
    monkeypatch.setattr(costs, "tree_is_worth_trying", lambda *_, **__: True)
    monkeypatch.setattr(costs, "HIERARCHY_LEAST_SIDE", 1)
    monkeypatch.setattr(costs, "HIERARCHY_PATIENCE", 3)


@cache
def _real_cupy():
    """CuPy if it has a GPU to work on, or else None."""
    if not find_spec("cupy"):
        return None
    import cupy

    with suppress(cupy.cuda.runtime.CUDARuntimeError):
        if cupy.cuda.is_available():
            return cupy
    return None


@pytest.fixture
def cp(request, monkeypatch):
    """CuPy on a GPU. Without one it is simulated, unless the test is marked as needing one."""
    if real := _real_cupy():
        return real
    if request.node.get_closest_marker("gpu"):
        pytest.skip("needs a GPU")
    if sys.platform != "linux" or not shutil.which("c++"):
        pytest.skip("needs a GPU, or Linux and a compiler to simulate one")
    import simulated_gpu

    monkeypatch.setitem(sys.modules, "cupy", simulated_gpu.cupy)
    return simulated_gpu.cupy


@pytest.fixture
def gpu_memory(cp, monkeypatch):
    """Makes the GPU report so many bytes as available."""
    from kernelcore.engines.cuda import _libraries, _memory

    def report(count):
        total = count + _memory.RESERVE
        monkeypatch.setattr(cp.cuda.runtime, "memGetInfo", lambda: (total, total))
        monkeypatch.setattr(_libraries._CuPy, "cached_bytes", lambda _: 0)

    return report


@pytest.fixture
def small_gpu_steps(cp, monkeypatch):
    """Makes small matrices take several launches and several blocks, as large ones do."""
    from kernelcore.engines.cuda import _passes, _triangles

    monkeypatch.setattr(_triangles, "_BLOCK", 48)
    monkeypatch.setattr(_passes, "WORK_BETWEEN_WAITS", 1)
    monkeypatch.setattr(_passes, "_BLOCK_ROWS", 400)
    monkeypatch.setattr(_passes, "_BLOCK_COLUMNS", 104)
