"""The main job on an installed kernelcore, against scikit-learn in the same process."""

import argparse
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("isa", nargs="?", help="the instruction set that must have been chosen")
parser.add_argument("--torch", action="store_true", help="start PyTorch's threads first")
arguments = parser.parse_args()


def work_in_torch() -> None:
    """It has an OpenMP runtime of its own."""
    if arguments.torch:
        import torch

        torch.set_num_threads(2)
        assert torch.zeros(1 << 20).exp().sum() == 1 << 20


work_in_torch()

import kernelcore as kc
from kernelcore._runtime.native import ISA, SUPPORTED

# The core's threads start before scikit-learn's import has told runtimes to bear with each other.
assert kc.gram(np.zeros((2000, 3))).min() == 1

from sklearn import cluster, kernel_ridge, svm

package = Path(kc.__file__).parent
assert not package.is_relative_to(Path(__file__).resolve().parents[1]), "This is the checkout."
assert all((package / name).exists() for name in ("py.typed", "_core.pyi"))
assert (arguments.isa or SUPPORTED[-1]) == ISA, ISA

X = np.random.default_rng(0).normal(size=(600, 30))
y = np.sin(X[:, 0])
for ours, theirs, params in (
    (kc.KernelRidge, kernel_ridge.KernelRidge, {"kernel": "rbf", "alpha": 0.01}),
    (kc.SVR, svm.SVR, {"tol": 1e-8}),
):
    cluster.KMeans(2, random_state=0).fit(X)  # Runs on scikit-learn's own OpenMP runtime.
    work_in_torch()
    a, b = (make(**params).fit(X[:500], y[:500]).predict(X[500:]) for make in (ours, theirs))
    assert np.abs(a - b).max() < (1e-6 if "tol" in params else 1e-10)
assert np.abs(kc.gram(X.astype(np.float32)) - kc.gram(X)).max() < 1e-5
print(f"Passed on {ISA}, from {package}")
