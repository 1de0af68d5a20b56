import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from kernelcore._runtime.native import ISA, SUPPORTED
from support import TESTS, run_python


def repeat(isa):
    code = f"""
        import pytest, kernelcore._runtime.native
        assert kernelcore._runtime.native.core.__name__.endswith({isa!r})
        raise SystemExit(pytest.main(["-q", "-mnative", "-pno:cacheprovider", {str(TESTS)!r}]))
    """
    sharing = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    return run_python(code, timeout=3600, KERNELCORE_ISA=isa, **sharing)


def test_the_native_tests_pass_on_the_other_sets():
    with ThreadPoolExecutor() as pool:
        assert all(" passed" in out for out in pool.map(repeat, set(SUPPORTED) - {ISA}))


def test_the_widest_set_is_the_default_and_only_it_is_loaded():
    code = "import kernelcore, sys; print(*(m for m in sys.modules if 'kernelcore._core' in m))"
    # A core has a submodule for each dtype.
    loaded = {name.split(".")[1] for name in run_python(code, KERNELCORE_ISA=None).split()}
    assert loaded == {f"_core_{SUPPORTED[-1]}"}


def test_an_unknown_set_is_refused(monkeypatch):
    monkeypatch.setenv("KERNELCORE_ISA", "mmx")
    done = subprocess.run([sys.executable, "-c", "import kernelcore"], capture_output=True)
    assert b"KERNELCORE_ISA is 'mmx', and this CPU runs baseline" in done.stderr
