"""Our drop-in classes, beside their originals, and a Gram matrix in NumPy."""

from typing import Any

import numpy as np
from sklearn import decomposition, gaussian_process, kernel_approximation, kernel_ridge, svm

import kernelcore as kc

from .._harness import Array

_MODULES = decomposition, gaussian_process, kernel_approximation, kernel_ridge, svm


def twins(name: str, **params: Any) -> tuple[Any, Any]:
    """Our model of this name and scikit-learn's, under the same parameters."""
    ours = getattr(kc, name)(**params)
    if name == "RandomFourierFeatures":  # The original has another name, and one kernel only.
        name = "RBFSampler"
        del params["kernel"]
    home = next(module for module in _MODULES if hasattr(module, name))
    return ours, getattr(home, name)(**params)


def numpy_rbf(X: Array, Y: Array, gamma: float) -> Array:
    """Careful NumPy: one BLAS call (``syrk`` if `X` is `Y`), and then no temporary matrix."""
    values = X @ Y.T
    values *= 2 * gamma
    values -= gamma * np.einsum("ij,ij->i", X, X)[:, None]
    values -= gamma * np.einsum("ij,ij->i", Y, Y)
    np.minimum(values, 0, out=values)
    return np.exp(values, out=values)
