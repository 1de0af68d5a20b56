"""Bytes against the same work in floats, and bits against NumPy."""

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap

_PIXELS, _BITS = 784, 2048
_SHARE_OF_ONES = 0.05
_CHECKED_ROWS = 100
# The targets with the best instructions, by their names, and with any others.
_BYTE_TARGETS, _OTHER_BYTE_TARGET = {"VNNI": 5.0}, 1.8
_BIT_TARGETS, _OTHER_BIT_TARGET = {"vector popcount": 12.0}, 4.0


def _numpy_tanimoto(X: Array, Y: Array) -> Array:
    """Careful NumPy on float32 rows of zeros and ones, with one temporary matrix."""
    shared = X @ Y.T
    either = X.sum(axis=1)[:, None] + Y.sum(axis=1)
    either -= shared
    return np.divide(shared, either, out=shared)


def _bytes(bench: Bench, n: int) -> Result:
    rng, instructions = np.random.default_rng(0), bench.byte_instructions
    X, Y = (rng.integers(256, size=(rows, _PIXELS), dtype=np.uint8) for rows in (n, n + 3))
    x, y = X + 0.5, Y + 0.5  # The same distances, between numbers that are not whole.
    kernel = kc.RBF(3000.0)
    return bench.compare(
        f"RBF uint8 {n} x {n + 3} d={_PIXELS}",
        (lambda: kernel(X, Y), lambda: kernel(x, y)),
        peer="our float64",
        target=_BYTE_TARGETS.get(instructions, _OTHER_BYTE_TARGET),
        error=largest_gap(kernel(X[-_CHECKED_ROWS:], Y), kernel(x[-_CHECKED_ROWS:], y)),
        note=instructions,
    )


def _bits(bench: Bench, n: int) -> Result:
    rng, instructions = np.random.default_rng(0), bench.bit_instructions
    X, Y = (rng.random((rows, _BITS), np.float32) < _SHARE_OF_ONES for rows in (n, n + 3))
    x, y = X.astype(np.float32), Y.astype(np.float32)
    kernel, exact = kc.Tanimoto(), _numpy_tanimoto(X[-_CHECKED_ROWS:] + 0.0, Y + 0.0)
    return bench.compare(
        f"Tanimoto bool {n} x {n + 3} d={_BITS}",
        (lambda: kernel(X, Y), lambda: _numpy_tanimoto(x, y)),
        peer="NumPy float32",
        target=_BIT_TARGETS.get(instructions, _OTHER_BIT_TARGET),
        error=largest_gap(kernel(X[-_CHECKED_ROWS:], Y), exact),
        note=instructions,
    )


def run(bench: Bench) -> Rows:
    n = bench.rows(8000)
    yield _bytes(bench, n)
    yield _bits(bench, n)
