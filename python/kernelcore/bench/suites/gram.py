"""RBF Gram matrices against NumPy."""

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap
from ..workloads.peers import numpy_rbf
from ..workloads.synthetic import normal

# By the dtype, and then by the number of features.
_TARGETS: dict[str, dict[int, float]] = {
    "float64": {3: 5, 16: 4, 64: 2.2, 256: 1.15, 784: 1},
    "float32": {16: 3, 784: 1},
}
# The vector operations of an exponential, each of which takes the place of a multiply-add.
_PROFILE_OPERATIONS = 16


def _largest_error(X: Array, Y: Array, gamma: float) -> float:
    """Against direct differences in extended precision, on a grid that includes the corners."""
    i, j = (np.linspace(0, len(points) - 1, 60).astype(int) for points in (X, Y))
    differences = X[i, None].astype(np.longdouble) - Y[j]
    exact = np.exp(-gamma * (differences**2).sum(axis=2))
    return largest_gap(kc.gram(X, Y, gamma=gamma)[np.ix_(i, j)], exact)


def _case(bench: Bench, X: Array, Y: Array, target: float, fill: float | None = None) -> Result:
    n, d = X.shape
    gamma = 1 / (2 * d)
    shape = f"{n} symmetric" if X is Y else f"{n} x {len(Y)}"
    entries = n * n / 2 if X is Y else n * len(Y)
    operations = entries * (d + _PROFILE_OPERATIONS)
    return bench.compare(
        f"RBF {X.dtype} {shape} d={d}",
        (lambda: kc.gram(X, Y, gamma=gamma), lambda: numpy_rbf(X, Y, gamma)),
        peer="NumPy",
        target=target,
        error=_largest_error(X, Y, gamma),
        floor_seconds=fill + bench.arithmetic_floor(operations, X.dtype) if fill else None,
    )


def run(bench: Bench) -> Rows:
    n = bench.rows(8000)
    for dtype, targets in _TARGETS.items():
        fill = bench.memory_floor((n, n + 3), dtype)
        for d, target in targets.items():
            X, Y = normal(n, d, dtype), normal(n + 3, d, dtype, seed=1)
            yield _case(bench, X, Y, target, fill)
            yield _case(bench, X, X, target, fill)
    for n in (10, 100, 1000):
        yield _case(bench, normal(n, 16), normal(n, 16, seed=1), target=1)
