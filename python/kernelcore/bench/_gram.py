"""RBF Gram matrices against NumPy."""

from collections.abc import Iterator

import numpy as np

from .._runtime.types import Array
from ..matrices._gram import gram
from ._data import normal
from ._measure import Options, Result, arithmetic_floor, fill_fresh, race

_TARGETS: dict[str, dict[int, float]] = {
    "float64": {3: 5, 16: 4, 64: 2.2, 256: 1.15, 784: 1},
    "float32": {16: 3, 784: 1},
}
# The vector operations of an exponential, each of which takes the place of a multiply-add.
_PROFILE_OPERATIONS = 16


def numpy_rbf(X: Array, Y: Array, gamma: float) -> Array:
    """Careful NumPy: one BLAS call (``syrk`` if `X` is `Y`), and then no temporary matrix."""
    values = X @ Y.T
    values *= 2 * gamma
    values -= gamma * np.einsum("ij,ij->i", X, X)[:, None]
    values -= gamma * np.einsum("ij,ij->i", Y, Y)
    np.minimum(values, 0, out=values)
    return np.exp(values, out=values)


def _largest_error(X: Array, Y: Array, gamma: float) -> float:
    """Against direct differences in extended precision, on a grid that includes the corners."""
    i, j = (np.linspace(0, len(points) - 1, 60).astype(int) for points in (X, Y))
    differences = X[i, None].astype(np.longdouble) - Y[j]
    exact = np.exp(-gamma * (differences**2).sum(axis=2))
    return float(np.abs(gram(X, Y, gamma=gamma)[np.ix_(i, j)] - exact).max())


def _case(options: Options, X: Array, Y: Array, target: float, fill: float | None) -> Result:
    (n, d), m = X.shape, len(Y)
    gamma = 1 / (2 * d)
    ours, theirs = race(
        options.rounds, lambda: gram(X, Y, gamma=gamma), lambda: numpy_rbf(X, Y, gamma)
    )
    shape, share = (f"{n} symmetric", 0.5) if X is Y else (f"{n} x {m}", 1)
    floor = fill and fill + arithmetic_floor(share * n * m * (d + _PROFILE_OPERATIONS), X.dtype)
    error = _largest_error(X, Y, gamma)
    return Result(f"RBF {X.dtype} {shape} d={d}", ours, "NumPy", theirs, target, error, floor)


def _large(options: Options, dtype: str) -> Iterator[Result]:
    n, m = options.rows(8000), options.rows(8000) + 3
    (fill,) = race(2 * options.rounds, lambda: fill_fresh(n, m, np.dtype(dtype)))
    for d, target in _TARGETS[dtype].items():
        X, Y = normal(n, d, dtype), normal(m, d, dtype, seed=1)
        yield _case(options, X, Y, target, fill)
        yield _case(options, X, X, target, fill)


def run(options: Options) -> Iterator[Result]:
    for dtype in _TARGETS:
        yield from _large(options, dtype)
    for n in (10, 100, 1000):
        yield _case(options, normal(n, 16), normal(n, 16, seed=1), 1, None)
