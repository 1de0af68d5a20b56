"""Density estimates by their definition, in extended precision."""

from functools import cache

import mpmath
import numpy as np
import pytest

WINDOWS = ["gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"]
every_window = pytest.mark.parametrize("window", WINDOWS)

PI = np.arccos(np.longdouble(-1))
INSIDE = {
    "tophat": np.ones_like,
    "epanechnikov": lambda r: 1 - r**2,
    "linear": lambda r: 1 - r,
    "cosine": lambda r: np.cos(PI / 2 * r),
}


def log_window(window, r):
    r = np.asarray(r, np.longdouble)
    if window not in INSIDE:
        return -(r**2) / 2 if window == "gaussian" else -r
    logs = np.full_like(r, -np.inf)
    logs[r < 1] = np.log(INSIDE[window](r[r < 1]))
    return logs


@cache
def log_integral(window, d):
    """By quadrature."""
    ends = [0, 1] if window in INSIDE else [0, d, 4 * d + 60]
    moment = mpmath.quad(
        lambda r: r ** (d - 1) * mpmath.exp(float(log_window(window, float(r)))), ends
    )
    return float(mpmath.log(2 * mpmath.pi ** (d / 2) / mpmath.gamma(d / 2) * moment))


def distances(Q, X):
    Q, X = np.asarray(Q, np.longdouble), np.asarray(X, np.longdouble)
    return np.sqrt(((Q[:, None] - X) ** 2).sum(axis=2))


def log_sums(logs):
    """Along the rows."""
    tops = np.maximum(logs.max(axis=1), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return tops + np.log(np.exp(logs - tops[:, None]).sum(axis=1))


def log_density(X, Q, window, bandwidth, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    logs = log_window(window, distances(Q, X) / bandwidth) + np.log(weights / weights.sum())
    constant = log_integral(window, X.shape[1]) + X.shape[1] * np.log(bandwidth)
    return (log_sums(logs) - constant).astype(float)


def assert_same_logs(actual, expected, tolerance, absolute=0):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance + absolute)
