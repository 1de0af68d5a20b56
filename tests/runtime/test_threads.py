"""Thread counts, forks, workers and Python threads."""

import os
import platform
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

import kernelcore as kc
from calls import CALLS, every_call, outcome
from kernelcore._runtime import limits
from kernelcore._runtime.interrupt import interruptible
from kernelcore._runtime.native import core
from kernelcore._runtime.threads import serial_blas
from support import linux_only, normal, regression, run_python


@every_call
@pytest.mark.parametrize("d", [4, 40])
def test_results_are_the_same_bits_at_every_thread_count(call, d):
    X, y = regression(700, d)
    results = []
    for threads in (1, 2, 3, 8):
        # LAPACK's bits follow its own threads, which also spin wherever the cores are shared.
        with threadpool_limits(threads, "openmp"), serial_blas():
            assert core.max_threads() == threads
            results.append(call(2 * X / d**0.5, y).tobytes())
    assert len(set(results)) == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_so_are_classes_whose_pairs_share_the_threads_or_take_turns(kernel):
    (X, y), results = regression(900), set()
    for threads in (1, 2, 3, 16):
        with threadpool_limits(threads, "openmp"):
            model = kc.SVC(kernel=kernel, probability=True, random_state=0)
            results.add(model.fit(X, np.digitize(y, [0, 0.5, 1])).predict_proba(X).tobytes())
    assert len(results) == 1


def test_so_are_the_gradients_of_a_likelihood():
    kernel, results = 2.0 * kc.Matern([1, 2, 3, 4]), set()
    for threads in (1, 2, 3, 8):
        with threadpool_limits(threads, "openmp"):
            results.add(repr(kc.GaussianProcess(kernel).fit(*regression(450)).kernel_))
    assert len(results) == 1


@pytest.mark.parametrize("columns", [None, 5000])
@pytest.mark.parametrize("vectors", [2, 40])
def test_so_are_products_that_divide_their_columns(columns, vectors):
    K, results = kc.KernelOperator(normal(1500, 3), columns and normal(columns, 3)), set()
    for threads in (1, 2, 3, 8):
        with threadpool_limits(threads, "openmp"):
            results.add((K @ normal(K.shape[1], vectors)).tobytes())
    assert len(results) == 1


def large_svc(X, y, **options):
    model = kc.SVC(C=10, gamma=2 / X.shape[1], **options).fit(X, np.sin(40 * y) > 0)
    assert len(model.support_) > 2048  # Twice the largest working set.
    return model.dual_coef_


def iterated_ridge(X, y):
    return kc.KernelRidge(0.01, kernel="rbf", gamma=0.1, solver="cg").fit(X, y).dual_coef_


# At these sizes an SVM takes many working sets, and products divide their depth or change the shape
# of their tasks with the threads.
LARGE_CALLS = {
    "SVC": lambda: large_svc(*regression(5200)),
    "SVC with a cache": lambda: large_svc(*regression(4200, 120), cache_size=20),
    "SVR": lambda: kc.SVR(epsilon=0.01).fit(*regression(3000)).dual_coef_,
    "KernelRidge cg": lambda: iterated_ridge(*regression(4000, 8)),
    "KernelRidgeCV": lambda: kc.KernelRidgeCV().fit(*regression(900)).loo_mse_,
    "KernelRidgeCV folds": lambda: kc.KernelRidgeCV([0.1], cv=3).fit(*regression(900)).loo_mse_,
    "linear ridge": lambda: kc.KernelRidge().fit(*regression(30_000, 20)).dual_coef_,
    "pivoted_cholesky": lambda: kc.pivoted_cholesky(normal(4000, 9), "rbf", 500, random_state=0)[0],
    "cholesky": lambda: kc.cholesky(kc.gram(normal(1700, 5)), shift=1).solve(normal(1700, 2)),
    "symmetric product": lambda: kc.KernelOperator(normal(5000, 3)) @ normal(5000, 20),
}


@pytest.mark.parametrize("call", LARGE_CALLS.values(), ids=LARGE_CALLS)
def test_so_are_calls_that_fill_many_threads(call):
    results = set()
    for threads in (1, 3, 16):
        with threadpool_limits(threads, "openmp"):
            results.add(call().tobytes())
    assert len(results) == 1


def test_a_tally_counts_tasks_for_imagined_threads_and_changes_no_result():
    K, v = kc.KernelOperator(normal(4000, 3)), normal(4000, 1)
    expected = K @ v
    assert core.take_tally().barriers == 0
    core.tally_for_threads(16)
    try:
        assert np.array_equal(K @ v, expected)
    finally:
        core.tally_for_threads(0)
    tally = core.take_tally()
    assert tally.tasks >= 100 * tally.barriers > 0
    assert tally.task_seconds / 16 < tally.path_seconds < tally.task_seconds


def test_so_are_densities_and_tests_that_fill_every_thread():
    X, Y, results = normal(15_000, 2), normal(2100, 9), set()
    for threads in (1, 2, 3, 8):
        with threadpool_limits(threads, "openmp"):
            models = (kc.KernelDensity(bandwidth=0.1, rtol=rtol).fit(X) for rtol in (0, 1e-6))
            tests = (
                kc.mmd_test(Y[:900], Y[900:], n_permutations=30, random_state=0),
                kc.mmd_test(X[:900], X[900:], n_permutations=30, random_state=0),
                kc.hsic_test(Y[:, :4], Y[:, 4:], n_permutations=3, random_state=0),
            )
            densities = [model.score_samples(X) for model in models]
            results.add(np.concatenate([*densities, *map(outcome, tests)]).tobytes())
    assert len(results) == 1


def test_a_limit_in_one_thread_leaves_the_others():
    with ThreadPoolExecutor(1) as pool:
        before = pool.submit(core.max_threads).result()
        with threadpool_limits(before + 1, "openmp"):
            assert core.max_threads() == before + 1
            assert pool.submit(core.max_threads).result() == before


def blas_threads():
    found = ThreadpoolController().select(user_api="blas").info()
    return {library["num_threads"] for library in found}


def test_the_core_keeps_its_threads_while_blas_has_one():
    """It matters where OpenBLAS runs on OpenMP, as in scripts/check-conda."""
    with threadpool_limits(3, "openmp"):
        with serial_blas():
            assert core.max_threads() == 3
            assert blas_threads() <= {1}
        assert core.max_threads() == 3


def test_so_it_does_under_any_blas_that_sets_the_limit_of_openmp():
    with threadpool_limits(3, "openmp"):
        with serial_blas():
            threadpool_limits(1, "openmp")
            assert core.max_threads() == 3
        assert core.max_threads() == 3
        with threadpool_limits(2, "openmp"):
            assert core.max_threads() == 2


@pytest.mark.parametrize("threads", [1, 3])
def test_the_thread_that_runs_lapack_obeys_its_callers_limit(threads):
    with threadpool_limits(threads):
        blas = blas_threads()
        assert interruptible(lambda: (core.max_threads(), blas_threads())) == (threads, blas)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_a_free_threaded_python_stays_so():
    assert run_python("import sys, kernelcore; print(sys._is_gil_enabled())") == "False"


def solve(seed):
    return kc.cholesky(kc.gram(normal(900, 5, seed=seed)), shift=1).solve(np.ones(900))


def digest(name):
    return CALLS[name](*regression(300)).sum() if name else solve(0).sum()


NAMES = ["", *CALLS]


def test_python_threads_and_joblib_workers_agree():
    expected = pytest.approx(list(map(digest, NAMES)), rel=1e-9, abs=1e-9)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(digest, NAMES)) == expected
    assert joblib.Parallel(2)(map(joblib.delayed(digest), NAMES)) == expected


@linux_only
def test_a_fork_after_threaded_work():
    code = """
        import multiprocessing
        from test_threads import NAMES, digest
        expected = list(map(digest, NAMES))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(digest, NAMES) == expected and digest("") == expected[0])
    """
    assert run_python(code, timeout=200, OMP_NUM_THREADS="3", OPENBLAS_NUM_THREADS="1") == "True"


def test_python_runs_during_a_native_call():
    worker = threading.Thread(target=kc.Laplacian(), args=(normal(4000, 3000),))
    ticks = [time.perf_counter()]
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        ticks.append(time.perf_counter())
    assert np.diff(ticks).max() < (ticks[-1] - ticks[0]) / 2


def threads_started(rows, before="", **environment):
    """By a Gram build in a new process."""
    code = f"""
        import os, numpy as np, kernelcore as kc, threadpoolctl
        {before}
        count = len(os.listdir("/proc/self/task"))
        kc.gram(np.ones(({rows}, 4)))
        print(len(os.listdir("/proc/self/task")) - count)
    """
    return int(run_python(code, **{"OMP_NUM_THREADS": None, **environment}))


@linux_only
def test_thread_limits_are_obeyed():
    assert threads_started(2000, OMP_NUM_THREADS="5") == 4
    assert threads_started(2000, OMP_NUM_THREADS="1") == 0
    assert threads_started(50, OMP_NUM_THREADS="5") == 0
    assert threads_started(2000, "threadpoolctl.threadpool_limits(1)", OMP_NUM_THREADS="5") == 0


@linux_only
def test_so_is_an_affinity_that_narrows_after_the_import():
    if not ThreadpoolController().select(prefix="libgomp").lib_controllers:
        pytest.skip("LLVM's runtime reads the affinity once, as it starts")
    assert threads_started(2000, f"os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])") == 0


@linux_only
@pytest.mark.parametrize("is_readable", [True, False])
def test_a_container_quota_of_one_processor_is_obeyed(is_readable):
    """The quota is read at import, so the made-up files have to be there before that."""
    code = f"""
        import pathlib
        read_text = pathlib.Path.read_text
        def made_up(path, *args, **kwargs):
            if "fs/cgroup" in str(path) and not {is_readable}:
                raise PermissionError
            files = {{"/proc/self/cgroup": "0::/", "/sys/fs/cgroup/cpu.max": "100 100"}}
            return files.get(str(path)) or read_text(path, *args, **kwargs)
        pathlib.Path.read_text = made_up
        import kernelcore as kc
        kc.show_config()
    """
    threads = 1 if is_readable else len(os.sched_getaffinity(0))
    assert f"threads: {threads}\n" in run_python(code, OMP_NUM_THREADS=None)


@linux_only
def test_large_and_small_calls_share_one_team():
    code = """
        import os, numpy as np, kernelcore as kc
        before, seen = set(os.listdir("/proc/self/task")), set()
        for rows in (2000, 200, 2000, 280, 20) * 5:
            kc.gram(np.ones((rows, 4)), np.ones((rows, 4)))
            seen |= set(os.listdir("/proc/self/task"))
        print(len(seen - before))
    """
    assert run_python(code, OMP_NUM_THREADS="8") == "7"


@linux_only
@pytest.mark.timed
def test_the_import_calls_no_openmp_function(tmp_path):
    """glibc can put off binding each function to its first call, and log when it does."""
    code = """
        import os, sys, numpy as np
        sys.setdlopenflags(os.RTLD_LAZY)
        def called():
            with open(f"{os.environ['LD_DEBUG_OUTPUT']}.{os.getpid()}") as log:
                lines = [line.lower() for line in log if "_core_" in line.partition(" to ")[0]]
            return any("`omp_" in line or "`gomp_" in line for line in lines)
        import kernelcore as kc
        at_import = called()
        kc.gram(np.ones((2000, 4)))
        print(at_import, called())
    """
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    log = str(tmp_path / "bindings")
    assert run_python(code, LD_DEBUG="bindings", LD_DEBUG_OUTPUT=log) == "False True"


@pytest.mark.parametrize(
    ("group", "files", "quota"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_a_cpu_quota_is_read(machine, group, files, quota):
    machine({"proc/self/cgroup": group} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()})
    assert limits.cpu_quota() == quota
