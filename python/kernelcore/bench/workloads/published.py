"""Data sets with published results, from a folder of the user's, and the scores of forecasts.

The manual's page on performance says where the files come from.
"""

import math
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.special import erf

import kernelcore as kc

from .._harness import FEWEST_ROWS, Array, verdict
from . import Split

TABLES = ("pol", "kin40k", "protein")
FILES = {"sim": "heaton19sim.mat", "sat": "heaton19sat.mat"} | {t: f"{t}.csv.gz" for t in TABLES}

_TRAINING_SHARE, _TEST_SHARE = 0.64, 0.2  # As Wang et al. (2019) divide the tables.
_QUANTILE, _MISS_RATE = 1.96, 0.05  # Of the intervals that are scored.
# The range that each score has to lie in.
_GOALS: dict[str, dict[str, tuple[float, float]]] = {
    "Heaton sim": {"MAE": (0, 0.62), "RMSE": (0, 0.85), "coverage": (0.94, 0.96)},
    "Heaton sat": {"RMSE": (0, 1.75), "interval": (0, 7.44)},
    "default": {"RMSE": (0, 1.7), "coverage": (0.92, 0.97)},
    "record": {"MAE": (0, 1.10), "RMSE": (0, 1.53)},
    "pol": {"RMSE": (0, 0.080), "coverage": (0.92, 0.98)},
    "kin40k": {"RMSE": (0, 0.080), "coverage": (0.92, 0.98)},
    "protein": {"RMSE": (0, 0.511), "coverage": (0.92, 0.98)},
}


def _scaled(data: Split, scale: float) -> Split:
    """With this share of the rows. They are in a random order, but for Heaton's test rows."""
    n = max(FEWEST_ROWS, round(scale * len(data.y)))
    step = max(1, round(1 / scale))
    return Split(data.label, data.X[:n], data.y[:n], data.test_X[::step], data.test_y[::step])


def temperatures(folder: Path, name: str, scale: float) -> Split:
    """Longitudes and latitudes, from the competition of Heaton et al. (2019)."""
    arrays = loadmat(folder / FILES[name], squeeze_me=True)
    order = np.random.default_rng(0).permutation(arrays["meas"].size)
    X, test_X = (np.ascontiguousarray(arrays[key].T) for key in ("x", "xtrg"))
    data = Split(f"Heaton {name}", X[order], arrays["meas"][order], test_X, arrays["truetrg"])
    return _scaled(data, scale)


def table(folder: Path, name: str, scale: float) -> Split:
    """The last column is the target. All are standardised by the training rows."""
    rows = np.loadtxt(folder / FILES[name], delimiter=",")
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    training = slice(int(_TRAINING_SHARE * len(rows)))
    test = slice(int((1 - _TEST_SHARE) * len(rows)), None)
    spreads = rows[training].std(axis=0)
    rows = (rows - rows[training].mean(axis=0))[:, spreads > 0] / spreads[spreads > 0]
    X, y = rows[:, :-1].copy(), rows[:, -1]
    return _scaled(Split(name, X[training], y[training], X[test], y[test]), scale)


def kriging(data: Split, neighbors: int, kernel: kc.Kernel | None = None) -> kc.GaussianProcess:
    """Fit the model that the suites use for places in the plane."""
    kernel = kernel or 1.0 * kc.Matern([1.0, 1.0], nu=0.5)
    return kc.GaussianProcess(kernel, neighbors=neighbors, trend="linear").fit(data.X, data.y)


def forecast(model: kc.GaussianProcess, data: Split) -> tuple[Array, Array]:
    """The means and the standard deviations of observations at the test rows."""
    return model.predict(data.test_X, return_std=True, include_noise=True)


def scored(predicted: tuple[Array, Array], data: Split, goal: str = "") -> str:
    """The competition's scores of a Gaussian forecast, and whether they meet the named goal."""
    mean, std = predicted
    misses = np.abs(data.test_y - mean)
    z = misses / std
    beyond = np.maximum(misses - _QUANTILE * std, 0)
    crps = z * erf(z / math.sqrt(2)) + (math.sqrt(2) * np.exp(-(z**2) / 2) - 1) / math.sqrt(math.pi)
    scores = {
        "MAE": misses.mean(),
        "RMSE": math.sqrt(np.mean(misses**2)),
        "CRPS": np.mean(std * crps),
        "interval": np.mean(2 * _QUANTILE * std + 2 / _MISS_RATE * beyond),
        "coverage": np.mean(beyond == 0),
    }
    note = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
    if not goal:
        return note
    is_met = all(low <= scores[name] <= high for name, (low, high) in _GOALS[goal].items())
    return f"{note}: {verdict(is_met)}"
