"""The cases of a seeded sweep of the drop-in classes over ordinary shapes."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .._harness import Array
from .peers import twins
from .synthetic import blobs, text

TEXT = "text"
ROWS = (100, 2000, 10_000)
_FEATURES: tuple[int | str, ...] = (5, 100, 2000, TEXT)
# The numbers of classes, targets or components that each model is tried with.
_OUTPUTS = {
    "SVC": (2, 10, 100),
    "NuSVC": (2, 10, 100),
    "SVR": (1,),
    "NuSVR": (1,),
    "OneClassSVM": (1,),
    "KernelRidge": (1, 100),
    "KernelPCA": (2, 50),
    "Nystroem": (100,),
    "RandomFourierFeatures": (100,),
}
_SEPARATION = 3  # The root mean square distance of a class's centre from the origin.


@dataclass(frozen=True)
class Case:
    model: str
    rows: int
    features: int | str
    kernel: str
    outputs: int
    dtype: str

    def __str__(self) -> str:
        shape = f"{self.rows}x{self.features}x{self.outputs}"
        name = self.model.replace("RandomFourierFeatures", "Fourier")
        return f"{name} {self.kernel} {shape} {self.dtype}"

    @property
    def is_svm(self) -> bool:
        return "SV" in self.model

    @property
    def is_skipped(self) -> bool:
        """It has no meaning, or takes the peer minutes."""
        if self.model == "RandomFourierFeatures":
            return self.kernel == "linear"
        if self.model.endswith("SVR") and self.kernel == "linear":
            nearly_singular = self.model == "NuSVR" and self.rows == self.features == 2000
            if nearly_singular or (self.rows == 10_000 and self.features != 5):
                return True
        if self.rows < 10_000:
            return False
        if self.model == "KernelPCA":
            return self.outputs >= 10  # The peer then decomposes the whole matrix.
        return self.is_svm and self.features in (2000, TEXT)

    def data(self, rows: int) -> tuple[Any, Array]:
        classes = self.outputs if self.model.endswith("SVC") else 10
        if isinstance(self.features, str):
            X, labels = text(rows, classes)
        else:
            X, labels = blobs(rows, self.features, classes, _SEPARATION / self.features**0.5)
        if self.model.endswith("SVC"):
            return X.astype(self.dtype), labels
        rng = np.random.default_rng(0)
        signal = X @ rng.normal(size=(X.shape[1], self.outputs))
        y = np.tanh(signal / signal.std()) + 0.1 * rng.normal(size=signal.shape)
        return X.astype(self.dtype), y.squeeze().astype(self.dtype)

    def models(self) -> tuple[Any, Any]:
        """Ours, and the peer."""
        params: dict[str, Any] = {"kernel": self.kernel}
        if not self.is_svm and self.kernel == "rbf":
            params["gamma"] = 1 if isinstance(self.features, str) else 1 / self.features
        if self.model in ("KernelPCA", "Nystroem", "RandomFourierFeatures"):
            params |= {"n_components": self.outputs, "random_state": 0}
        return twins(self.model, **params)


def cases(count: int | None) -> list[Case]:
    """A seeded choice of this many, or all."""
    everything = []
    for model, outputs in _OUTPUTS.items():
        shapes = product(ROWS, _FEATURES, ("linear", "rbf"), outputs, ("f8", "f4"))
        everything += [Case(model, *shape) for shape in shapes]
    everything = [case for case in everything if not case.is_skipped]
    chosen = np.random.default_rng(0).permutation(len(everything))[:count]
    return [everything[i] for i in sorted(chosen)]
