"""Points as they lie in practice, most of them within about a unit cube."""

import numpy as np


def _clusters(rng, n, d):
    centres, sizes = rng.random((30, d)), 10 ** rng.uniform(-5, -1, (30, 1))
    which = rng.integers(30, size=n)
    return centres[which] + sizes[which] * rng.normal(size=(n, d))


def _surface(rng, n, d):
    directions = rng.normal(size=(n, d))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) / 2


def _outlier(rng, n, d, distance):
    X = rng.random((n, d))
    X[7] = distance
    return X


LAYOUTS = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "normal": lambda rng, n, d: rng.normal(size=(n, d)) / 4,
    "clusters": _clusters,
    "line": lambda rng, n, d: rng.random((n, 1)) * np.linspace(1, -0.4, d),
    "surface": _surface,
    "repeats": lambda rng, n, d: rng.random((50, d))[rng.integers(50, size=n)],
    "one place": lambda rng, n, d: np.full((n, d), 0.3),
    "lattice": lambda rng, n, d: rng.integers(64, size=(n, d)) / 64,
    "outlier": lambda rng, n, d: _outlier(rng, n, d, 1e12),
    "remote outlier": lambda rng, n, d: _outlier(rng, n, d, -1e200),
    "timestamps": lambda rng, n, d: 1.7e9 + rng.random((n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) / 10,
    "many scales": lambda rng, n, d: 10 ** (-12 * rng.random((n, d))),
}


def lay_out(name, n, d, seed=0):
    return LAYOUTS[name](np.random.default_rng([seed, n, d]), n, d)
