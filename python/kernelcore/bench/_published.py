"""Data sets with published results, from a folder of the user's, and the scores of forecasts.

The manual's page on performance says where the files come from.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.special import erf

from .._runtime.types import Array

TEMPERATURES = {"sim": "heaton19sim.mat", "sat": "heaton19sat.mat"}
TABLES = {name: f"{name}.csv.gz" for name in ("pol", "kin40k", "protein")}

_TRAINING_SHARE, _TEST_SHARE = 0.64, 0.2  # As Wang et al. (2019) divide the tables.
_QUANTILE, _MISS_RATE = 1.96, 0.05  # Of the intervals that are scored.


@dataclass
class Split:
    X: Array
    y: Array
    test_X: Array
    test_y: Array

    def scaled(self, scale: float) -> "Split":
        """With this share of the rows. They are in a random order, but for Heaton's test rows."""
        n, step = max(40, round(scale * len(self.y))), max(1, round(1 / scale))
        return Split(self.X[:n], self.y[:n], self.test_X[::step], self.test_y[::step])


def temperatures(folder: Path, name: str) -> Split:
    """Longitudes and latitudes, from the competition of Heaton et al. (2019)."""
    arrays = loadmat(folder / TEMPERATURES[name], squeeze_me=True)
    order = np.random.default_rng(0).permutation(arrays["meas"].size)
    places, new_places = (np.ascontiguousarray(arrays[key].T) for key in ("x", "xtrg"))
    return Split(places[order], arrays["meas"][order], new_places, arrays["truetrg"])


def table(folder: Path, name: str) -> Split:
    """The last column is the target. All are standardised by the training rows."""
    rows = np.loadtxt(folder / TABLES[name], delimiter=",")
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    training, _, test = np.split(
        rows, [int(_TRAINING_SHARE * len(rows)), int((1 - _TEST_SHARE) * len(rows))]
    )
    means, spreads = training.mean(axis=0), training.std(axis=0)
    training, test = (
        (part - means)[:, spreads > 0] / spreads[spreads > 0] for part in (training, test)
    )
    return Split(training[:, :-1].copy(), training[:, -1], test[:, :-1].copy(), test[:, -1])


def scores(mean: Array, std: Array, truth: Array) -> dict[str, float]:
    """The competition's, for Gaussian forecasts of noisy observations."""
    misses = np.abs(truth - mean)
    z, beyond = misses / std, np.maximum(misses - _QUANTILE * std, 0)
    crps = z * erf(z / math.sqrt(2)) + (math.sqrt(2) * np.exp(-(z**2) / 2) - 1) / math.sqrt(math.pi)
    return {
        "MAE": misses.mean(),
        "RMSE": math.sqrt(np.mean(misses**2)),
        "CRPS": np.mean(std * crps),
        "interval": np.mean(2 * _QUANTILE * std + 2 / _MISS_RATE * beyond),
        "coverage": np.mean(beyond == 0),
    }
