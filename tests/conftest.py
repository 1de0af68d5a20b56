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
