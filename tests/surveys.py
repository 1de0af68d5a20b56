"""Seeded surveys, and the textbook formulas of kriging."""

import numpy as np
import pandas as pd
from scipy.linalg import null_space

import kernelcore as kc


def draw(kernel, X, rng):
    return np.linalg.cholesky(kernel(X) + 1e-9 * np.eye(len(X))) @ rng.normal(size=len(X))


def survey(n, d=2, noise=0.2, length=0.25, seed=0):
    """A Matérn field on a slope."""
    rng = np.random.default_rng([seed, n])
    X = rng.random((n, d))
    return X, 5 + 2 * X[:, 0] + draw(kc.Matern(length), X, rng) + noise * rng.normal(size=n)


def two_variables(dear, cheap, new, correlation=-0.95, seed=0):
    """A frame and its values, and a frame of new places of the dear one with its true values."""
    rng, n = np.random.default_rng(seed), dear + cheap
    places = rng.random((n + new, 2))
    shared, own = (draw(kc.Matern(0.2), places, rng) for _ in range(2))
    frame = pd.DataFrame(1e4 * places + [5e5, 6e6], columns=["x", "y"])
    frame["variable"] = ["heat"] * dear + ["altitude"] * cheap + ["heat"] * new
    heat = 10 + 3 * (correlation * shared + (1 - correlation**2) ** 0.5 * own)
    is_heat = (frame.variable == "heat").to_numpy()
    y = np.where(is_heat, heat, 1500 + 500 * shared) + np.where(is_heat, 0.2, 20) * rng.normal(
        size=n + new
    )
    return frame[:n], y[:n], frame[n:], heat[n:]


def linear_terms(X):
    return np.c_[np.ones(len(X)), X]


def kriged(C, P, y, known, new):
    """The mean and the covariance at the `new` rows of C and P, by the bordered system."""
    terms = P.shape[1]
    system = np.block([[C[np.ix_(known, known)], P[known]], [P[known].T, np.zeros((terms, terms))]])
    sides = np.vstack([C[np.ix_(known, new)], P[new].T])
    weights = np.linalg.solve(system, sides)
    return weights[: len(known)].T @ y[known], C[np.ix_(new, new)] - sides.T @ weights


def held_out(C, P, y, groups):
    """The mean and the standard deviation of each row, from the rows of the other groups."""
    mean, std = np.empty(y.shape), np.empty(len(y))
    for group in np.unique(groups):
        new = np.flatnonzero(groups == group)
        mean[new], covariance = kriged(C, P, y, np.flatnonzero(groups != group), new)
        std[new] = np.sqrt(covariance.diagonal())
    return mean, std


def restricted_likelihood(C, P, y):
    """The log density of orthonormal contrasts, summed over the columns of y."""
    contrasts = null_space(P.T)
    covariance, values = contrasts.T @ C @ contrasts, contrasts.T @ y.reshape(len(y), -1)
    misfit = np.sum(values * np.linalg.solve(covariance, values))
    return -(misfit + values.shape[1] * np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
