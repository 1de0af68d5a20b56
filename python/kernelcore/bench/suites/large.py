"""Products, iterative fits and approximations, at sizes where the whole matrix is a burden."""

from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap
from ..workloads import Split
from ..workloads.peers import twins
from ..workloads.synthetic import normal
from ..workloads.tables import diamonds, digits, flights

_TRAINING_FLIGHTS = 300_000
_MOST_PEER_ROWS = 20_000  # scikit-learn needs several copies of the whole matrix.


def _product(bench: Bench, d: int, target: float) -> Result:
    n = bench.rows(8000)
    X, Y, v = normal(n, d), normal(n, d, seed=1), normal(n, 1)
    work = f"K @ v {n} x {n} d={d}"

    def ours() -> Array:
        return kc.KernelOperator(X, Y, gamma=1 / (2 * d)) @ v

    if not find_spec("pykeops"):
        return Result(work, bench.race(ours)[0], note="pykeops is not installed")
    with redirect_stdout(None):  # It reports on its compilation.
        from pykeops.numpy import Genred

        variables = [f"x=Vi({d})", f"y=Vj({d})", "v=Vj(1)", "g=Pm(1)"]
        reduction = Genred("Exp(-g * SqDist(x, y)) * v", variables, "Sum", axis=1)
        theirs = partial(reduction, X, Y, v, np.array([1 / (2 * d)]), backend="CPU")
        error = largest_gap(ours(), theirs())
    return bench.compare(work, (ours, theirs), peer="KeOps", target=target, error=error)


def _exact(bench: Bench, table: Any, rows: int, gamma: float, alpha: float) -> Result:
    data = table(bench.rows(rows), bench.real)
    ours, theirs = twins("KernelRidge", alpha=alpha * len(data.y) / rows, kernel="rbf", gamma=gamma)
    if rows > _MOST_PEER_ROWS:
        row = bench.alone(f"KernelRidge {data}", ours.fit, data.X, data.y)
    else:
        row = bench.compare_fits(f"KernelRidge {data}", (ours, theirs), data.X, data.y, target=18)
        row.error = largest_gap(*(model.predict(data.test_X[-2000:]) for model in (ours, theirs)))
    return replace(row, note=f"{ours.solver_}; {row.note}; residual {ours.residual_:.0e}")


def _hard(bench: Bench, data: Split, kernel: kc.Kernel, alpha: float, remark: str = "") -> Result:
    """A spectrum on which the choice of a solver should lose little against the direct one."""
    auto = kc.KernelRidge(alpha, kernel=kernel)
    direct = kc.KernelRidge(alpha, kernel=kernel, solver="cholesky")
    row = bench.compare(f"auto {data}{remark}", (auto.fit, direct.fit), data.X, data.y)
    error = largest_gap(*(model.predict(data.test_X[-500:]) for model in (auto, direct)))
    return replace(row, peer="our Cholesky", target=1, error=error, note=auto.solver_)


def _nystroem(bench: Bench) -> Result:
    n, m = min(bench.rows(_TRAINING_FLIGHTS), _TRAINING_FLIGHTS), bench.rows(2000)
    data = flights(_TRAINING_FLIGHTS, bench.real)
    # The same seed draws the same centres.
    ours = kc.NystroemRidge(0.3, n_components=m, gamma=1 / 8, fit_intercept=False, random_state=0)
    features = Nystroem(gamma=1 / 8, n_components=m, random_state=0)
    theirs = make_pipeline(features, Ridge(0.3, fit_intercept=False))
    work = f"NystroemRidge {n} x {m} {data.label}"
    row = bench.compare_fits(work, (ours, theirs), data.X[:n], data.y[:n], target=5)
    predictions = [model.predict(data.test_X) for model in (ours, theirs)]
    errors = " and ".join(f"{np.mean((p - data.test_y) ** 2):.4f}" for p in predictions)
    return replace(row, error=largest_gap(*predictions), note=f"{row.note}; test errors {errors}")


def run(bench: Bench) -> Rows:
    yield _product(bench, d=3, target=12)
    yield _product(bench, d=16, target=8)
    n = bench.rows(8000)
    X, v = normal(n, 3), normal(n, 1)
    (seconds,) = bench.race(lambda: kc.KernelOperator(X, gamma=1 / 6) @ v)
    yield Result(f"K @ v {n} symmetric d=3", seconds)
    yield _exact(bench, diamonds, rows=15_000, gamma=1 / 18, alpha=1.5e-3)
    yield _exact(bench, diamonds, rows=50_000, gamma=1 / 18, alpha=5e-3)
    yield _exact(bench, flights, rows=100_000, gamma=1 / 8, alpha=0.1)
    yield _hard(bench, digits(bench.rows(5000), bench.real), kc.RBF(7.0), alpha=1e-2)
    data = diamonds(bench.rows(8000), bench.real)
    yield _hard(bench, data, kc.RBF(0.1), alpha=1e-3, remark=", tiny scale")
    yield _hard(bench, data, kc.Matern(3.0, nu=0.5), alpha=1e-3, remark=", Matern 1/2")
    yield _hard(bench, data, kc.RBF(3.0), alpha=1e-8, remark=", tiny alpha")
    yield _nystroem(bench)
