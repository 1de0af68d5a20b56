"""Seeded random shapes, strides, dtypes, scales and kernels, against the oracle."""

import numpy as np
import pytest

import kernelcore as kc
from catalogue import catalogue, points
from oracle import assert_exact
from support import assert_close

pytestmark = [pytest.mark.native, pytest.mark.parametrize("seed", range(40))]


def random_kernel(rng, depth):
    if depth == 0:
        return rng.choice(list(catalogue(5).values()))
    left, right = (random_kernel(rng, rng.integers(depth)) for _ in range(2))
    return [left + right, left * right, 0.3 * left, left.on(rng.permutation(5))][rng.integers(4)]


def random_layout(rng, A):
    steps = rng.choice([1, 1, -1, 2], 2)
    view = np.zeros(A.shape * abs(steps), A.dtype, rng.choice(["C", "F"]))[:: steps[0], :: steps[1]]
    view[...] = A
    return view


def test_composites(seed):
    rng = np.random.default_rng(seed)
    kernel, dtype = random_kernel(rng, 6), rng.choice(["f4", "f8"])
    A, B = (random_layout(rng, points(rng.integers(1, 150), 5, seed + i, dtype)) for i in (0, 1))
    assert_exact(kernel(A, B), kernel, A, B)
    assert_close(kernel.diag(A), kernel(A).diagonal(), 100 * np.finfo(dtype).eps)


def test_distances_at_any_scale_offset_and_depth(seed):
    """Clusters and near copies, in sizes on both sides of where the expansion takes over."""
    rng = np.random.default_rng(seed)
    d, n = rng.choice([1, 3, 11, 12, 17, 24, 25, 130]), rng.choice([40, 130, 1100, 1300])
    scale, dtype = 10 ** rng.uniform(-12, 12), rng.choice(["f4", "f8"])
    X = rng.normal(size=(n, d)) + 10 ** rng.uniform(-1, 4) * rng.normal(size=d)
    X[: rng.choice([0, 2, n // 2])] += 10 ** rng.uniform(0, 4)
    X[-9:] = X[:9] + 10 ** rng.uniform(-9, 0, (9, 1)) * rng.normal(size=(9, d))
    A, B = (random_layout(rng, part) for part in np.split((scale * X).astype(dtype), [n // 2 - 3]))
    scales = scale * d**0.5 * rng.uniform(0.2, 2, rng.choice([1, d]))
    kind = [kc.RBF, kc.Laplacian, kc.RationalQuadratic, lambda s: kc.Matern(s, 0.5)][seed % 4]
    kernel = kind(scales)
    assert_exact(kernel(A, B)[:12], kernel, A[:12], B)
    assert_exact(kernel(K := np.r_[A, B])[-12:], kernel, K[-12:], K)


def test_solves(seed):
    rng = np.random.default_rng(seed)
    n, scale, dtype = rng.integers(1, 500), 10 ** rng.uniform(-12, 12), rng.choice(["f4", "f8"])
    A = (scale * (kc.gram(rng.normal(size=(n, 4))) + np.eye(n))).astype(dtype)
    B = rng.normal(size=(n, rng.integers(1, 40))).astype(dtype)
    solution = kc.cholesky(random_layout(rng, A)).solve(random_layout(rng, B))
    assert_close(A.astype(float) @ solution, B, 200 * np.finfo(dtype).eps)
