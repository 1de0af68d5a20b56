import subprocess
import sys

import pytest

from kernelcore._native import ISA, SUPPORTED
from support import TESTS, run_python


@pytest.mark.parametrize("isa", [isa for isa in SUPPORTED if isa != ISA])
def test_the_native_tests_pass_on(isa):
    code = f"""
        import pytest, kernelcore._native
        assert kernelcore._native.core.__name__.endswith({isa!r})
        raise SystemExit(pytest.main(["-q", "-mnative", "-pno:cacheprovider", {str(TESTS)!r}]))
    """
    assert " passed" in run_python(code, timeout=900, KERNELCORE_ISA=isa)


def test_the_widest_set_is_the_default_and_only_it_is_loaded():
    code = "import kernelcore, sys; print(*(m for m in sys.modules if 'kernelcore._core' in m))"
    assert run_python(code, KERNELCORE_ISA=None) == f"kernelcore._core_{SUPPORTED[-1]}"


def test_an_unknown_set_is_refused(monkeypatch):
    monkeypatch.setenv("KERNELCORE_ISA", "mmx")
    done = subprocess.run([sys.executable, "-c", "import kernelcore"], capture_output=True)
    assert b"KERNELCORE_ISA is 'mmx', and this CPU runs baseline" in done.stderr
