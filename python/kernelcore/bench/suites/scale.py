"""Each streaming call at ten times the usual rows: its time and its memory."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kernelcore as kc

from .._harness import Bench, Rows
from ..workloads.synthetic import regression


def run(bench: Bench) -> Rows:
    n, m = bench.rows(80_000), bench.rows(2000)
    tall, target = regression(bench.rows(3_000_000), features=8)
    X, y = tall[:n], target[:n]
    yield bench.alone(f"K @ v {n} symmetric", lambda: kc.KernelOperator(X) @ y)
    factor = partial(kc.pivoted_cholesky, X, "rbf", m, random_state=0)
    yield bench.alone(f"pivoted_cholesky {n} x {m}", factor)
    ridge = kc.KernelRidge(alpha=0.1, kernel="rbf")
    yield bench.alone(f"KernelRidge fit {n}", ridge.fit, X, y)
    yield bench.alone(f"KernelRidge predict {n}", ridge.predict, tall[-n:])
    yield bench.alone(f"SVC fit {n}", kc.SVC(C=10).fit, X, y > 0)
    logistic = kc.KernelLogisticRegression(gamma="auto")
    yield bench.alone(f"KernelLogisticRegression {n}", logistic.fit, X, y > 0)
    yield bench.alone(f"KernelPCA {n}", kc.KernelPCA(n_components=10, kernel="rbf").fit, X)
    model = kc.NystroemRidge(0.3, n_components=m, gamma="auto", fit_intercept=False, random_state=0)
    yield bench.alone(f"NystroemRidge fit {len(tall)} x {m}", model.fit, tall, target)
    yield bench.alone(f"NystroemRidge predict {len(tall)}", model.predict, tall)
    with TemporaryDirectory() as folder:

        def to_disk() -> None:
            out = np.memmap(Path(folder, "K"), float, "w+", shape=(n, n // 10))
            kc.gram(X, X[: n // 10], out=out)

        yield bench.alone(f"gram {n} x {n // 10} to a memmap", to_disk)
