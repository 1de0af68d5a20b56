"""Streams, memory and threads: how a call on a real GPU fits into its caller's program."""

import gc
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernelcore as kc
from oracle import assert_exact
from support import assert_close, normal, regression

pytestmark = pytest.mark.gpu


@pytest.fixture
def torch(cp):
    return pytest.importorskip("torch")


def test_tensors_give_tensors(torch):
    X, y = regression(200, 3)
    rows, targets = torch.tensor(X, device="cuda"), torch.tensor(y, device="cuda")
    K, ridge = kc.gram(rows), kc.KernelRidge(kernel="rbf")
    mean, std = kc.GaussianProcess(optimize=False).fit(rows, targets).predict(rows, True)
    pairs = [
        (K, kc.gram(X)),
        (kc.RBF().diag(rows), np.ones(200)),
        (kc.KernelOperator(rows) @ targets, kc.gram(X) @ y),
        (targets @ kc.KernelOperator(rows, rows[:9]), y @ kc.gram(X, X[:9])),
        (kc.cholesky(K, shift=1).L, kc.cholesky(kc.gram(X), shift=1).L),
        (kc.cholesky(K, shift=1).solve(targets), kc.cholesky(kc.gram(X), shift=1).solve(y)),
        (ridge.fit(rows, targets).predict(rows), ridge.fit(X, y).predict(X)),
        *zip(
            (mean, std), kc.GaussianProcess(optimize=False).fit(X, y).predict(X, True), strict=True
        ),
    ]
    for found, expected in pairs:
        assert found.is_cuda
        assert_close(found.cpu().numpy(), expected, 1e-10)
    assert kc.gram(rows[:0], rows).shape == (0, 200)


def test_the_forms_of_tensors(torch):
    X = torch.tensor(np.round(normal(30, 4)), device="cuda")
    expected = kc.gram(X)
    for form in (X.bfloat16(), X.half(), X.int(), X.T.contiguous().T):
        assert torch.equal(kc.gram(form), expected)
    assert torch.equal(kc.gram(X > 0), kc.gram((X > 0).double()))
    out = torch.zeros_like(expected)
    assert kc.gram(X, out=out) is out
    assert torch.equal(out, expected)
    for arguments, options, message in [
        ((X.clone().requires_grad_(),), {}, r"X\.detach\(\)"),
        ((X.to_sparse(),), {}, r"X\.to_dense\(\)"),
        ((X, X.cpu()), {}, "X is on a GPU and Y is not"),
        ((X,), {"out": out.half()}, "dtype float64"),
    ]:
        with pytest.raises(TypeError, match=message):
            kc.gram(*arguments, **options)


def test_a_call_follows_the_work_on_the_callers_stream(cp, torch):
    X = normal(300, 3)
    source = torch.tensor(X, device="cuda")
    kc.gram(source, kernel=kc.RBF())  # Compiling would give the stream time to catch up.
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        rows = torch.zeros_like(source)
        torch.cuda._sleep(10**8)
        rows += source
        assert_exact(kc.gram(rows, kernel=kc.RBF()).cpu().numpy(), kc.RBF(), X)
    with cp.cuda.Stream.from_external(stream):
        rows = cp.zeros(X.shape)
        with torch.cuda.stream(stream):
            torch.cuda._sleep(10**8)
            torch.from_dlpack(rows).add_(source)
        assert_exact(kc.gram(rows, kernel=kc.RBF()).get(), kc.RBF(), X)


def test_a_fit_on_tensors_borrows_from_their_pool_and_gives_all_back(cp, torch):
    rows, targets = (torch.tensor(own, device="cuda") for own in regression(2500, 3))
    pool = cp.get_default_memory_pool()
    gc.collect()
    before = torch.cuda.memory_allocated(), pool.total_bytes()
    gc.disable()
    try:
        kc.KernelRidge(kernel="rbf", solver="cg").fit(rows, targets)
        kc.GaussianProcess().fit(rows, targets)
        assert (torch.cuda.memory_allocated(), pool.total_bytes()) == before
    finally:
        gc.enable()


def test_several_threads_get_the_same_bits(cp):
    X, y = (cp.asarray(own) for own in regression(3000, 3))

    def fit(_):
        with cp.cuda.Stream(non_blocking=True):
            return kc.KernelRidge(kernel="rbf").fit(X, y).predict(X).get()

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(fit, range(8))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.timed
def test_ctrl_c_ends_a_long_product(cp):
    X = cp.asarray(normal(3_000_000, 3))
    K, v = kc.KernelOperator(X), X[:, 0]
    kc.KernelOperator(X[:9]) @ v[:9]
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        start = time.perf_counter()
        with pytest.raises(KeyboardInterrupt):
            K @ v
        assert time.perf_counter() - start < 0.8
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert kc.gram(X[:2])[0, 0] == 1
