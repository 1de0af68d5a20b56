import pytest

from kernelcore._runtime import limits

pytest.register_assert_rewrite("oracle", "support")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Writes files of a made-up /proc and /sys, which the library then reads."""
    monkeypatch.setattr(limits, "ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write
