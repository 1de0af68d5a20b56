"""The main job on an installed kernelcore, against scikit-learn in the same process.

An argument names the instruction set that must have been chosen.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn import cluster, kernel_ridge, svm

import kernelcore as kc
from kernelcore._runtime.native import ISA, SUPPORTED

package = Path(kc.__file__).parent
assert not package.is_relative_to(Path(__file__).resolve().parents[1]), "This is the checkout."
assert all((package / name).exists() for name in ("py.typed", "_core.pyi"))
assert (sys.argv[1:] or SUPPORTED)[-1] == ISA, ISA

X = np.random.default_rng(0).normal(size=(600, 30))
y = np.sin(X[:, 0])
for ours, theirs, params in (
    (kc.KernelRidge, kernel_ridge.KernelRidge, {"kernel": "rbf", "alpha": 0.01}),
    (kc.SVR, svm.SVR, {"tol": 1e-8}),
):
    cluster.KMeans(2, random_state=0).fit(X)  # Runs on scikit-learn's own OpenMP runtime.
    a, b = (make(**params).fit(X[:500], y[:500]).predict(X[500:]) for make in (ours, theirs))
    assert np.abs(a - b).max() < (1e-6 if "tol" in params else 1e-10)
assert np.abs(kc.gram(X.astype(np.float32)) - kc.gram(X)).max() < 1e-5
print(f"Passed on {ISA}, from {package}")
