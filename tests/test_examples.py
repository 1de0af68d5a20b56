"""The examples draw, and the manual's code runs."""

import re
import runpy

import matplotlib.pyplot as plt
import pytest

from support import TESTS

ROOT = TESTS.parent
PAGES = [
    path
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in path.read_text("utf-8")
]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(path, monkeypatch):
    shown = []
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    runpy.run_path(path, run_name="__main__")
    (figure,) = shown
    figure.canvas.draw()
    assert all(axes.has_data() for axes in figure.axes)
    plt.close("all")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_code_samples(path, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)
    assert blocks
    if any("import cupy" in block for block in blocks):
        request.getfixturevalue("cp")
    exec("\n".join(blocks), {})
