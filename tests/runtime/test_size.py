"""Results that do not fit, and results that only just do."""

import os

import numpy as np
import psutil
import pytest
from sklearn.base import clone

import kernelcore as kc
from calls import output
from kernelcore._runtime.limits import available_memory
from oracle import assert_exact
from support import (
    MEASURES_RESIDENT_MEMORY,
    assert_close,
    linux_only,
    normal,
    peak_bytes,
    regression,
    run_python,
)

GB = 10**9


def test_a_result_beyond_memory_is_refused_with_its_size():
    X = np.zeros((2_000_000, 1))
    message = r"2,000,000 x 2,000,000 float64 Gram matrix needs 32,000 GB and .* GB is available\. "
    with pytest.raises(MemoryError, match=message + ".*memmap"):
        kc.gram(X)
    with pytest.raises(MemoryError, match=message):
        kc.KernelRidge(solver="cholesky").fit(X, X)
    for model in (
        kc.KernelRidgeCV(),
        kc.GaussianProcess(neighbors=None),
        kc.KernelPCA(kernel="rbf"),
    ):
        with pytest.raises(
            MemoryError, match=r"2,000,000 x 2,000,000.* GB.*(subset|n_components|neighbors)"
        ):
            model.fit(X, X)
    with pytest.raises(MemoryError, match="overwrite=True"):
        kc.cholesky(np.broadcast_to(1.0, (2_000_000, 2_000_000)))


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/a/b", {"a/memory.max": 2 * GB, "a/memory.current": GB, "a/b/memory.max": "max"}),
        ("0::/", {"memory.max": GB, "memory.current": GB, "memory.stat": f"inactive_file {GB}"}),
        ("0::/", {"memory.max": 9 * GB, "memory.high": 2 * GB, "memory.current": GB}),
        ("0::/", {"memory.max": GB, "memory.high": "max", "memory.current": 0}),
        ("4:memory:/x", {"memory/memory.limit_in_bytes": GB, "memory/memory.usage_in_bytes": 0}),
    ],
)
def test_a_container_limit_counts(machine, free_memory, group, files):
    machine({"proc/self/cgroup": group})
    free_memory(64 * GB)
    machine({f"sys/fs/cgroup/{name}": str(value) for name, value in files.items()})
    with pytest.raises(MemoryError, match=r"needs 3\.2 GB and 1 GB is available"):
        kc.gram(np.zeros((20_000, 1)))


def test_no_free_memory_is_not_infinity(free_memory):
    free_memory(0)
    with pytest.raises(MemoryError, match="and 0 GB is available"):
        kc.gram(np.zeros((2100, 1)))


MATRIX_FREE = [
    kc.KernelRidge(kernel="rbf"),
    kc.KernelPCA(2, kernel="rbf", random_state=0),
    kc.KernelLogisticRegression(),
    kc.SVC(),
]


@pytest.mark.parametrize("model", MATRIX_FREE, ids=repr)
@pytest.mark.parametrize("free", [0, 20_000_000])
def test_a_model_that_can_do_without_the_matrix_does_so(model, free, machine, free_memory):
    """The machine has none of Linux's files, like a Mac. The matrix would take 72 MB."""
    X, y = regression(3000, 60)
    expected = output(clone(model).fit(X, y > 0), X[:50])
    free_memory(free)
    model = clone(model)
    assert peak_bytes(lambda: model.fit(X, y > 0)) < 40e6
    assert_close(output(model, X[:50]), expected, 1e-4)


@linux_only
def test_a_cap_on_addresses_counts_without_proc(machine, monkeypatch, tmp_path):
    import resource

    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    assert available_memory() == os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    monkeypatch.setattr(resource, "getrlimit", lambda _: (GB, resource.RLIM_INFINITY))
    assert available_memory() == GB


@linux_only
@pytest.mark.timed
def test_every_dense_call_is_refused_under_a_real_cap():
    code = """
        import resource, numpy as np, kernelcore as kc
        X, y = np.random.default_rng(0).normal(size=(40_000, 2)), np.ones(40_000)
        process = kc.GaussianProcess(optimize=False).fit(X[:9], y[:9])
        resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, -1))
        for call in (
            lambda: kc.gram(X),
            lambda: kc.check_psd("rbf", X),
            lambda: kc.cholesky(np.broadcast_to(1.0, (40_000, 40_000))),
            lambda: kc.pivoted_cholesky(X, "rbf", 40_000),
            lambda: kc.RKHSFunction(kc.RBF(), X, y).project(X),
            lambda: kc.KernelRidge(solver="cholesky").fit(X, y),
            lambda: kc.KernelRidgeCV().fit(X, y),
            lambda: kc.KernelPCA(kernel="rbf").fit(X),
            lambda: kc.GaussianProcess(neighbors=None).fit(X, y),
            lambda: process.predict(X, return_cov=True),
            lambda: process.sample_y(X),
            lambda: kc.Nystroem(n_components=40_000).fit(X),
            lambda: kc.NystroemRidge(n_components=40_000).fit(X, y),
            lambda: kc.RandomFourierFeatures("rbf", 40_000).fit_transform(X),
            lambda: kc.TaylorFeatures(kc.RBF(), 300).fit_transform(X),
        ):
            try:
                call()
            except MemoryError as error:
                print(error)
    """
    lines = run_python(code, timeout=60, OMP_NUM_THREADS="2").splitlines()
    assert [" GB is available. " in line for line in lines] == [True] * 15, lines


def test_ridge_fits_in_one_matrix_and_predicts_in_none():
    X, y = regression(2000)
    model = kc.KernelRidge(kernel="rbf", solver="cholesky", fit_intercept=True)
    assert peak_bytes(lambda: model.fit(X, y)) < 1.05 * 8 * 2000**2
    assert peak_bytes(lambda: model.predict(X)) < 0.02 * 8 * 2000**2


@pytest.mark.slow
@pytest.mark.parametrize("symmetric", [False, True])
def test_more_than_two_to_the_31_entries(symmetric):
    X = normal(46_400, 3, dtype=np.float32)
    K = kc.RBF()(X, None if symmetric else X.copy())
    assert_exact(K[-2:], kc.RBF(), X[-2:], X)
    assert_exact(K[:, -2:], kc.RBF(), X, X[-2:])


@pytest.mark.slow
def test_a_factor_of_more_than_two_to_the_31_entries():
    X, y = regression(46_400, dtype=np.float32)
    model = kc.KernelRidge(kernel=kc.RBF(0.5), solver="cholesky").fit(X, y)
    assert np.abs(model.predict(X[-5:]) + model.dual_coef_[-5:] - y[-5:]).max() < 1e-3


@pytest.mark.skipif(not MEASURES_RESIDENT_MEMORY, reason="needs glibc's own allocator")
def test_the_measure_of_memory_sees_the_cores_buffers():
    """The core packs a copy of Y, and frees it before it returns a far smaller result."""
    X, Y = normal(200, 1000), normal(4000, 1000)
    assert 0.8 * Y.nbytes < peak_bytes(lambda: kc.gram(X, Y, kernel="linear")) < 1.5 * Y.nbytes
