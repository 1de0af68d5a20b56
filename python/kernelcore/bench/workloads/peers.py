"""Our drop-in classes, beside their originals."""

from typing import Any

from sklearn import decomposition, gaussian_process, kernel_approximation, kernel_ridge, svm

import kernelcore as kc

_MODULES = decomposition, gaussian_process, kernel_approximation, kernel_ridge, svm


def twins(name: str, **params: Any) -> tuple[Any, Any]:
    """Our model of this name and scikit-learn's, under the same parameters."""
    ours = getattr(kc, name)(**params)
    if name == "RandomFourierFeatures":  # The original has another name, and one kernel only.
        name = "RBFSampler"
        del params["kernel"]
    home = next(module for module in _MODULES if hasattr(module, name))
    return ours, getattr(home, name)(**params)
