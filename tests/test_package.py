import re
from importlib.metadata import distribution

import pytest

import kernelcore as kc
from kernelcore._runtime.config import configuration
from kernelcore._runtime.native import ISA
from support import run_python


def test_matrices_need_numpy_alone():
    code = """
        import sys, kernelcore as kc
        kc.cholesky(kc.gram([[1, 2], [3, 4]])).solve([1, 2])
        kc.mmd_test([[1], [2]], [[3], [5]])
        print(sorted({"scipy", "sklearn", "pandas", "narwhals", "tqdm"} & set(sys.modules)))
    """
    assert run_python(code) == "[]"


def test_show_config(capsys):
    kc.show_config()
    assert f"instruction set: {ISA}" in capsys.readouterr().out


def bundled(name):
    return distribution("kernelcore").read_text(f"licenses/{name}")


def test_the_wheel_names_what_it_bundles_and_carries_their_terms():
    notice = bundled("BUNDLED.txt")
    assert f"Eigen {configuration()['Eigen']}," in notice
    assert re.search(r"pybind11 \d+\.\d+", notice)
    assert "Mozilla" in bundled("eigen/NOTICE")
    assert "Redistributions in binary form" in bundled("pybind11/LICENSE")


def test_the_core_has_the_tested_eigen():
    assert configuration()["Eigen"] == "3.4.1"


def test_unknown_names_are_attribute_errors():
    with pytest.raises(AttributeError, match="no attribute 'Ridge'"):
        _ = kc.Ridge
