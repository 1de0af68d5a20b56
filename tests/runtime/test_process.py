"""The library leaves its process as it found it, and works in whatever state that is in."""

from pathlib import Path

import numpy as np
import pytest
from numpy.linalg import _umath_linalg
from sklearn.base import clone

import kernelcore as kc
from calls import CALLS, MODELS, every_call, fit, output
from catalogue import catalogue, points
from support import linux_only, normal, regression, run_python

X, y = regression(40)


def test_fits_in_a_pool_leave_blas_its_threads():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, threadpoolctl, kernelcore as kc
        X, make = np.random.default_rng(0).normal(size=(600, 3)), kc.KernelPCA
        before = threadpoolctl.threadpool_info()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda k: make(k, kernel="rbf").fit(X), range(1, 9)))
            print(threadpoolctl.threadpool_info() == before)
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="2") == "True"


def test_eigendecompositions_after_the_script_has_ended():
    code = """
        import atexit, threading, numpy as np, kernelcore as kc
        def check():
            print(bool(kc.check_psd("rbf", np.arange(600.0)[:, None])))
        def later():
            threading.main_thread().join()
            check()
        threading.Thread(target=later).start()
        atexit.register(check)
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="1").split() == ["True", "True"]


@linux_only
@pytest.mark.timed
def test_ctrl_c_in_a_child_forked_from_a_thread():
    code = """
        import os, signal, threading, time, numpy as np, kernelcore as kc
        K = kc.KernelOperator(np.random.default_rng(0).normal(size=(200_000, 8)))
        def fork():
            if child := os.fork():
                return os.waitpid(child, 0)
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            start = time.perf_counter()
            try:
                K @ np.ones(200_000)
            except KeyboardInterrupt:
                print(time.perf_counter() - start - 0.2, flush=True)
            os._exit(0)
        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """
    assert float(run_python(code)) < 0.5


@every_call
@pytest.mark.filterwarnings("ignore:The kernel sees no neighbours")
@pytest.mark.filterwarnings("ignore:The kernel is so wide")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_call_raises_a_floating_point_error(call, dtype):
    for scale, unit in ((25, 1), (1, 1e-30), (1e-25, 1)):
        samples, targets = (scale * X).astype(dtype), np.where(y > 0.5, y, unit * y).astype(dtype)
        if call is CALLS["NuSVC"] and scale < 1:  # Samples that all but coincide leave no margin.
            with np.errstate(all="raise"), pytest.raises(ValueError, match="leave a margin"):
                call(samples, targets)
            continue
        expected = call(samples, targets)
        with np.errstate(all="raise"):
            assert np.array_equal(call(samples, targets), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nor_does_a_kernel_or_a_prediction_far_from_the_data(dtype):
    far = (X[:1] + np.linspace(0, 90, 200)[:, None]).astype(dtype)
    samples, tiny = points(20, 4).astype(dtype), np.finfo(dtype).tiny
    small = (1e3 * tiny * samples).astype(dtype)
    kernels = [*catalogue(4).values(), kc.Matern(nu=0.77)]
    models = [fit(model, X.astype(dtype), y.astype(dtype)) for model in MODELS.values()]
    process = kc.GaussianProcess(normalize_y=True).fit(X, 1e-3 * y)
    with np.errstate(all="raise"):
        results = [kernel(samples, 40 * samples) for kernel in kernels]
        results += [kernel(small) for kernel in (kc.Periodic(), kc.Cosine(), kc.RBF())]
        results += [output(model, far) for model in models]
        results += [*process.predict(far, return_cov=True), process.sample_y(far)]
        results += [(1e-200 * process.function_ / 1e200)(far)]
        results += [kc.KernelLogisticRegression(1e3, "linear").fit(X, y > 0).predict_proba(9 * far)]
        results += [kc.TaylorFeatures(kc.RBF(), 2).fit_transform(far)]
    assert all(np.isfinite(result).all() for result in results)


RANDOM = {name: model for name, model in MODELS.items() if "random_state" in model.get_params()}


@pytest.mark.parametrize("model", RANDOM.values(), ids=RANDOM)
def test_every_random_state_takes_a_generator(model):
    def result():
        return output(fit(clone(model).set_params(random_state=np.random.default_rng(3)), X, y), X)

    assert np.array_equal(result(), result())


def nested(levels):
    kernel = kc.RBF()
    for level in range(levels):
        kernel = 0.5 * kernel if level % 2 else kernel + kc.RBF()
    return kernel


def test_a_hundred_levels_work_and_thousands_are_refused():
    expected = kc.KernelRidge(kernel=kc.RBF()).fit(X, y).predict(X)
    assert np.allclose(clone(kc.KernelRidge(kernel=nested(100))).fit(X, y).predict(X), expected)
    kernel = nested(3000)
    for call in (kernel, kernel.diag, kc.KernelPCA(kernel=kernel).fit):
        with pytest.raises(ValueError, match="nested too deeply"):
            call(X)
    for function in (kc.gram, kc.KernelOperator):
        with pytest.raises(ValueError, match="at least 100 levels"):
            function(X, kernel=kernel)


@pytest.mark.parametrize("make", [kc.SVR, kc.KernelMachine, kc.GaussianProcess, kc.KernelPCA])
def test_a_count_beyond_a_machine_word(make):
    expected = output(make().fit(X, y), X)
    assert np.array_equal(output(make(max_iter=2**63 - 1).fit(X, y), X), expected)
    with pytest.raises(ValueError, match="max_iter must be at most 9,223,372,036,854,775,807"):
        make(max_iter=10**30).fit(X, y)


def test_reclaimable_slab_is_free(machine):
    stat = "slab_reclaimable 70000000\nslab_unreclaimable 5000000\nactive_file 10000000"
    files = {"memory.max": "100000000", "memory.current": "99000000", "memory.stat": stat}
    machine({"proc/self/cgroup": "0::/"} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()})
    with pytest.raises(MemoryError, match=r"0\.081 GB is available"):
        kc.gram(np.zeros((4000, 1)))


def test_the_user_may_say_how_much_memory_there_is(free_memory, monkeypatch):
    free_memory(1_000)
    samples = np.zeros((2500, 1))
    for enough in ("0.06", "inf"):
        monkeypatch.setenv("KERNELCORE_MEMORY_GB", enough)
        assert kc.gram(samples).min() == 1
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", "0.04")
    with pytest.raises(MemoryError, match=r"needs 0\.05 GB and 0\.04 GB is available"):
        kc.gram(samples)
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", "4G")
    with pytest.raises(ValueError, match="KERNELCORE_MEMORY_GB must be a number"):
        kc.gram(samples)


def test_an_unreadable_control_group_sets_no_limit(machine, free_memory, monkeypatch):
    machine({"proc/self/cgroup": "0::/a"})
    free_memory(81_900_000)

    def guarded(method):
        def call(path, *args, **kwargs):
            if "fs/cgroup" in path.as_posix():
                raise PermissionError
            return method(path, *args, **kwargs)

        return call

    for name in ("stat", "open"):
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    with pytest.raises(MemoryError, match=r"0\.0819 GB is available"):
        kc.gram(np.zeros((4000, 1)))


def test_a_build_without_one_of_the_instruction_sets():
    from kernelcore._runtime.native import SUPPORTED

    if len(SUPPORTED) < 2:
        pytest.skip("needs two builds")
    code = f"""
        import sys
        sys.modules["kernelcore._core_{SUPPORTED[-1]}"] = None
        import kernelcore as kc
        kc.show_config()
        assert kc.gram([[1.0]]).item() == 1
    """
    assert f"instruction set: {SUPPORTED[-2]}\n" in run_python(code, KERNELCORE_ISA=None)


def test_an_eigendecomposition_beyond_32_bit_lapack(monkeypatch):
    monkeypatch.setenv("KERNELCORE_MEMORY_GB", "inf")
    monkeypatch.setattr(_umath_linalg, "_ilp64", False)  # As in the NumPy that conda builds.
    with pytest.raises(ValueError, match="32-bit integers and takes at most 32,766 rows"):
        kc.check_psd("rbf", normal(32_767, 1))
