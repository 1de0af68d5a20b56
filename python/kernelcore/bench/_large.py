"""Products, iterative fits and approximations, at sizes where the whole matrix is a burden."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec

import numpy as np
import sklearn.kernel_approximation
import sklearn.kernel_ridge
from sklearn.linear_model import Ridge

from .._runtime.types import Array
from ..kernels._base import Kernel
from ..kernels._stationary import RBF, Matern
from ..matrices._operator import KernelOperator
from ..models.ridge._nystroem_ridge import NystroemRidge
from ..models.ridge._ridge import KernelRidge
from ._data import digits, normal, table
from ._measure import Options, Result, race, timed, timed_with_memory


def _product(options: Options, d: int, target: float) -> Result:
    n = options.rows(8000)
    X, Y, v = normal(n, d), normal(n, d, seed=1), normal(n, 1)
    work = f"K @ v {n} x {n} d={d}"

    def ours() -> Array:
        return KernelOperator(X, Y, gamma=1 / (2 * d)) @ v

    if not find_spec("pykeops"):
        return Result(work, race(options.rounds, ours)[0], note="pykeops is not installed")
    with redirect_stdout(None):  # It reports on its compilation.
        from pykeops.numpy import Genred

        formula, names = (
            "Exp(-g * SqDist(x, y)) * v",
            [f"x=Vi({d})", f"y=Vj({d})", "v=Vj(1)", "g=Pm(1)"],
        )
        reduction = Genred(formula, names, "Sum", axis=1)
        theirs = partial(reduction, X, Y, v, np.array([1 / (2 * d)]), backend="CPU")
        error = np.abs(theirs() - ours()).max()
    seconds, peer_seconds = race(options.rounds, ours, theirs)
    return Result(work, seconds, "KeOps", peer_seconds, target, error)


def _symmetric_product(options: Options) -> Result:
    X, v = normal(options.rows(8000), 3), normal(options.rows(8000), 1)
    (seconds,) = race(options.rounds, lambda: KernelOperator(X, gamma=1 / 6) @ v)
    return Result(f"K @ v {len(X)} symmetric d=3", seconds)


def _exact(options: Options, name: str, rows: int, gamma: float, alpha: float) -> Result:
    label, X, y = table(name, options.real)
    n = min(options.rows(rows), len(X))
    params = {"alpha": alpha * n / rows, "kernel": "rbf", "gamma": gamma}
    ours = KernelRidge(**params)  # type: ignore[arg-type]
    seconds, _, memory = timed_with_memory(lambda: ours.fit(X[:n], y[:n]))
    note = f"{ours.solver_}; adds {memory / 1e9:.2f} GB; residual {ours.residual_:.0e}"
    work = f"KernelRidge {n} {label}"
    if rows > 20_000:
        return Result(work, seconds, note=note)
    theirs = sklearn.kernel_ridge.KernelRidge(**params)
    peer_seconds, _ = timed(lambda: theirs.fit(X[:n], y[:n]))
    error = np.abs(ours.predict(X[-2000:]) - theirs.predict(X[-2000:])).max()
    return Result(work, seconds, "scikit-learn", peer_seconds, 18, error, note=note)


def _hard(options: Options, label: str, X: Array, y: Array, kernel: Kernel, alpha: float) -> Result:
    n = options.rows(min(8000, len(X)))
    auto, direct = (KernelRidge(alpha, kernel=kernel, solver=name) for name in ("auto", "cholesky"))
    ours, theirs = race(options.rounds, *(partial(m.fit, X[:n], y[:n]) for m in (auto, direct)))
    error = np.abs(auto.predict(X[-500:]) - direct.predict(X[-500:])).max()
    return Result(
        f"auto {n} {label}", ours, "our Cholesky", theirs, 1 / 1.3, error, note=auto.solver_
    )


def _nystroem(options: Options) -> Result:
    label, X, y = table("flights", options.real)
    n, m = min(options.rows(300_000), 300_000), options.rows(2000)
    features = sklearn.kernel_approximation.Nystroem(gamma=1 / 8, n_components=m, random_state=0)
    # The same seed draws the same centres.
    ours = NystroemRidge(0.3, n_components=m, gamma=1 / 8, fit_intercept=False, random_state=0)
    seconds, _, memory = timed_with_memory(lambda: ours.fit(X[:n], y[:n]))
    peer_seconds, ridge, peer_memory = timed_with_memory(
        lambda: Ridge(0.3, fit_intercept=False).fit(features.fit_transform(X[:n]), y[:n])
    )
    a, b = ours.predict(X[300_000:]), ridge.predict(features.transform(X[300_000:]))
    errors = " and ".join(f"{np.mean((values - y[300_000:]) ** 2):.4f}" for values in (a, b))
    note = f"adds {memory / 1e9:.2f} GB; peer {peer_memory / 1e9:.1f}; test errors {errors}"
    work, error = f"NystroemRidge {n} x {m} {label}", np.abs(a - b).max()
    return Result(work, seconds, "scikit-learn", peer_seconds, 5, error, note=note)


def run(options: Options) -> Iterator[Result]:
    yield _product(options, 3, 12)
    yield _product(options, 16, 8)
    yield _symmetric_product(options)
    yield _exact(options, "diamonds", 15_000, 1 / 18, 1.5e-3)
    yield _exact(options, "diamonds", 50_000, 1 / 18, 5e-3)
    yield _exact(options, "flights", 100_000, 1 / 8, 0.1)
    yield _hard(options, *digits(options.real), RBF(7.0), 1e-2)
    label, X, y = table("diamonds", options.real)
    yield _hard(options, f"{label}, tiny scale", X, y, RBF(0.1), 1e-3)
    yield _hard(options, f"{label}, Matern 1/2", X, y, Matern(3.0, 0.5), 1e-3)
    yield _hard(options, f"{label}, tiny alpha", X, y, RBF(3.0), 1e-8)
    yield _nystroem(options)
