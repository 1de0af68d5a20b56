"""A seeded sweep of the drop-in classes over ordinary shapes, against scikit-learn."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm

import kernelcore

from .._runtime.types import Array
from ._data import blobs, text
from ._measure import PAUSE, Options, Result, fastest

TEXT = "text"
_ROWS = (100, 2000, 10_000)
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
_PEERS = {
    "KernelRidge": kernel_ridge.KernelRidge,
    "KernelPCA": decomposition.KernelPCA,
    "Nystroem": kernel_approximation.Nystroem,
}
_TEST_ROWS = 500
_WINDOW = 0.05  # The seconds for which a short call is repeated.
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
        return hasattr(svm, self.model)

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
        ours = getattr(kernelcore, self.model)(**params)
        if self.model == "RandomFourierFeatures":
            del params["kernel"]
            return ours, kernel_approximation.RBFSampler(**params)
        return ours, (_PEERS.get(self.model) or getattr(svm, self.model))(**params)


def cases(count: int | None) -> list[Case]:
    """A seeded choice of this many, or all."""
    everything = [
        case
        for model, outputs in _OUTPUTS.items()
        for shape in product(_ROWS, _FEATURES, ("linear", "rbf"), outputs, ("f8", "f4"))
        if not (case := Case(model, *shape)).is_skipped
    ]
    chosen = np.random.default_rng(0).permutation(len(everything))[:count]
    return [everything[i] for i in sorted(chosen)]


def _times(model: Any, X: Any, y: Array, test: Any) -> list[float]:
    time.sleep(PAUSE)
    use = getattr(model, "predict", None) or model.transform
    calls = partial(model.fit, X, y), partial(use, test), partial(use, test[:1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as that 100 rows have 100 classes.
        return [fastest(call, _WINDOW, pause=0) for call in calls]


def measure(case: Case, options: Options, allowance: float) -> Iterator[Result]:
    n = max(options.rows(case.rows), min(_ROWS))
    X, y = case.data(n + _TEST_ROWS)
    data, models = (X[:n], y[:n], X[n:]), case.models()
    turns = [[_times(model, *data) for model in models] for _ in range(options.rounds)]
    ours, theirs = np.min(turns, axis=0).tolist()
    for step, own, other in zip(("fit", f"use {_TEST_ROWS}", "use 1"), ours, theirs, strict=True):
        yield Result(f"{case} {step}", own, "scikit-learn", other, 1, allowance=allowance)
