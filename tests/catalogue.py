"""One of every kernel, and some composites."""

import numpy as np
import pytest

import kernelcore as kc
from support import normal


def squares(X):
    return X * X / 2


def shared_mass(X, Y):
    X, Y = (A.toarray() if hasattr(A, "toarray") else A for A in (X, Y))
    return np.minimum(X[:, None], Y).sum(-1)


def catalogue(d):
    """Kernels whose values on `points(n, d)` are neither all 0 nor all 1."""
    scale, scales = 0.6 * d**0.5, np.linspace(0.4, 1.1, d) * d**0.5
    rbf, matern = kc.RBF(scale), kc.Matern(scale, 2.5)
    return {
        "RBF": rbf,
        "RBF per feature": kc.RBF(scales),
        "Matern 1/2": kc.Matern(scale, 0.5),
        "Matern 3/2": kc.Matern(scales),
        "Matern 5/2": matern,
        "Matern 0.8": kc.Matern(scales, 0.8),
        "Matern 4": kc.Matern(scale, 4),
        "Matern inf": kc.Matern(scale, np.inf),
        "Laplacian": kc.Laplacian(0.5 * d),
        "Laplacian per feature": kc.Laplacian(scales**2),
        "RationalQuadratic": kc.RationalQuadratic(scales, 0.7),
        "Periodic": kc.Periodic(2 * scale, 1.3),
        "Periodic per feature": kc.Periodic(2 * scales, np.linspace(0.7, 3, d)),
        "Linear": kc.Linear(),
        "Polynomial": kc.Polynomial(3, 0.7 / d, 0.4),
        "Sigmoid": kc.Sigmoid(0.4 / d, 0.1),
        "Cosine": kc.Cosine(),
        "Tanimoto": kc.Tanimoto(),
        "Chi2": kc.Chi2(2 / d),
        "Constant": kc.Constant(1.7),
        "FeatureMapKernel": kc.FeatureMapKernel(squares),
        "CustomKernel": kc.CustomKernel(shared_mass),
        "sum of products": 2.0 * rbf * matern + kc.Linear(),
        "product of sums": (rbf + 0.5) * (kc.Cosine() + kc.Tanimoto() * matern),
        "columns": kc.RBF([1, 2]).on([3, 0]) * (matern + kc.Periodic().on(-1)).on(slice(1, 4)),
        "rotated": (kc.Matern([1, 2]) + kc.Linear().on(0)).rotated(0.4).on([1, 3]),
        "on a sphere": kc.Matern(0.02).on_sphere(1.5).on([2, 0]),
        "power": (0.5 * rbf + kc.Polynomial(1, 0.3 / d, 0.1)) ** 3,
        "categories": kc.Categorical().on([0, 2]) * matern + kc.Categorical(),
        "custom in a sum": 0.1 * kc.CustomKernel(shared_mass).on([1, 2]) + rbf,
    }


def points(n, d, seed=0, dtype=float):
    return np.abs(normal(n, d, seed=seed, dtype=dtype))


every_kernel = pytest.mark.parametrize("name", catalogue(5))


def gpu_catalogue():
    """Those that a GPU takes, for five features."""
    kernels = catalogue(5)
    names = "RBF", "RBF per feature", "Matern 1/2", "Matern 3/2", "Matern 5/2", "Linear", "Constant"
    return {name: kernels[name] for name in (*names, "sum of products", "rotated", "on a sphere")}
