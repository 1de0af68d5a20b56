"""The cases in which a process from neighbours is held against the exact one."""

import math
from collections.abc import Iterator
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

import kernelcore as kc

from . import Split
from .synthetic import places
from .tables import diamonds

_SMOOTHNESSES = 0.5, 1.5, 2.5, math.inf
_NOISES = 1e-4, 1e-2, 1.0, 10.0  # The signal has a variance of 1.
_LAYOUTS = "uniform", "clustered", "grid"
_LENGTHS = 0.02, 0.06, 0.2  # Times the features.


class Map(NamedTuple):
    layout: str
    features: int
    kernel: kc.Kernel
    noise: float

    def drawn(self, rows: int, test_rows: int) -> Split:
        """A draw of the process, and new places all over the cube. Those have no targets."""
        rng, X = np.random.default_rng(0), places(self.layout, rows, self.features)
        y = kc.cholesky(self.kernel(X), shift=self.noise).L @ rng.normal(size=len(X))
        return Split(str(self), X, y, rng.random((test_rows, self.features)), np.empty(0))

    def __str__(self) -> str:
        return f"{self.layout} d={self.features}, {self.kernel}, noise {self.noise:g}"


def maps() -> Iterator[Map]:
    """Each dimension, smoothness and noise. The layouts and the length scales take turns."""
    settings = product((2, 3), _SMOOTHNESSES, _NOISES)
    turns = cycle(product(_LENGTHS, _LAYOUTS))
    for (features, nu, noise), (length, layout) in zip(settings, turns, strict=False):
        yield Map(layout, features, kc.Matern(length * features, nu), noise)


def tables(rows: int, real: bool) -> Iterator[tuple[Split, kc.Kernel]]:
    """Data and kernels of many features, or with additive, categorical and linear terms."""
    data = diamonds(rows, real)
    data = Split(data.label, data.X, data.y, data.test_X[:rows], data.test_y[:rows])
    yield data, 1.0 * kc.Matern(np.ones(data.X.shape[1]))

    rng = np.random.default_rng(0)
    X = np.c_[rng.random((2 * rows, 5)), rng.integers(100, size=2 * rows)]
    noise = 0.3 * rng.normal(size=len(X))
    waves = np.sin(X[:, :5] * np.linspace(4, 24, 5)).sum(axis=1)
    additive = sum((kc.Matern().on(column) for column in range(1, 5)), kc.Matern().on(0))
    yield Split.at(rows, "five waves", X, waves + noise), additive

    surface = np.sin(20 * X[:, 0]) * np.cos(15 * X[:, 1]) + X[:, 2:5] @ [3, -2, 1]
    levels = rng.normal(size=100)[X[:, 5].astype(int)]
    mixed = kc.Matern().on([0, 1]) + kc.Linear().on([2, 3, 4]) + kc.Categorical().on(5)
    yield Split.at(rows, "a map, slopes and 100 labels", X, surface + levels + noise), mixed
