"""Each streaming call at ten times the usual rows: its time, its memory and its serial share."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._runtime.native import core
from ..linalg._pivoted import pivoted_cholesky
from ..matrices._gram import gram
from ..matrices._operator import KernelOperator
from ..models.machine._logistic import KernelLogisticRegression
from ..models.pca._pca import KernelPCA
from ..models.ridge._nystroem_ridge import NystroemRidge
from ..models.ridge._ridge import KernelRidge
from ..models.svm._svc import SVC
from ._data import synthetic
from ._measure import Options, Result, timed_with_memory


def _case(work: str, call: Callable[[], Any]) -> Result:
    start, threads = time.process_time(), core.max_threads()
    seconds, _, memory = timed_with_memory(call)
    busy, note = time.process_time() - start, f"adds {memory / 1e9:.2f} GB"
    # If idle threads sleep, the CPU time that is missing is that of the serial steps.
    if threads > 1 and os.environ.get("OMP_WAIT_POLICY", "").lower() == "passive":
        note += f"; {max(0, threads * seconds - busy) / (threads - 1) / busy:.1%} serial"
    return Result(work, seconds, note=note)


def run(options: Options) -> Iterator[Result]:
    n, m, (tall, target) = (
        options.rows(80_000),
        options.rows(2000),
        synthetic(options.rows(3_000_000), 8),
    )
    X, y = tall[:n], target[:n]
    yield _case(f"K @ v {n} symmetric", lambda: KernelOperator(X) @ y)
    yield _case(
        f"pivoted_cholesky {n} x {m}", lambda: pivoted_cholesky(X, "rbf", m, random_state=0)
    )
    ridge = KernelRidge(0.1, kernel="rbf")
    yield _case(f"KernelRidge fit {n}", lambda: ridge.fit(X, y))
    yield _case(f"KernelRidge predict {n}", lambda: ridge.predict(tall[-n:]))
    yield _case(f"SVC fit {n}", lambda: SVC(C=10).fit(X, y > 0))
    logistic = KernelLogisticRegression(gamma="auto")
    yield _case(f"KernelLogisticRegression {n}", lambda: logistic.fit(X, y > 0))
    yield _case(f"KernelPCA {n}", lambda: KernelPCA(10, kernel="rbf").fit(X))
    model = NystroemRidge(0.3, n_components=m, gamma="auto", fit_intercept=False, random_state=0)
    yield _case(f"NystroemRidge fit {len(tall)} x {m}", lambda: model.fit(tall, target))
    yield _case(f"NystroemRidge predict {len(tall)}", lambda: model.predict(tall))
    with TemporaryDirectory() as folder:

        def to_disk() -> None:
            out = np.memmap(Path(folder, "K"), float, "w+", shape=(n, n // 10))
            gram(X, X[: n // 10], out=out)

        yield _case(f"gram {n} x {n // 10} to a memmap", to_disk)
