"""SciPy's distributions, Laplace's approximation written from them alone, and a sampler."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

NOISE, DEGREES = 0.3, 5.0
# An observation, given its latent value and its weight.
DISTRIBUTIONS = {
    "gaussian": lambda f, w: stats.norm(f, (NOISE / w) ** 0.5),
    "lognormal": lambda f, w: stats.lognorm((NOISE / w) ** 0.5, scale=np.exp(f)),
    "student_t": lambda f, w: stats.t(DEGREES, f, (NOISE / w) ** 0.5),
    "gamma": lambda f, w: stats.gamma(w / NOISE, scale=np.exp(f) * NOISE / w),
    "poisson": lambda f, w: stats.poisson(np.exp(f)),
    "negative_binomial": lambda f, w: stats.nbinom(1 / NOISE, 1 / (1 + NOISE * np.exp(f))),
    "binomial": lambda f, w: stats.binom(w, expit(f)),
}
COUNTS = ["poisson", "negative_binomial"]
CONCAVE = ["gamma", *COUNTS, "binomial"]
BY_LAPLACE = ["student_t", *CONCAVE]


def arguments(name):
    """Those of a model whose likelihood is the one above."""
    params = {"df": DEGREES} if name == "student_t" else None
    return {"likelihood": name, "noise": NOISE, "likelihood_params": params}


def per_target(name, weights):
    """What SciPy counts for a target of 1."""
    return weights if name == "binomial" else 1


def observe(name, latent, weights=1, seed=0):
    return DISTRIBUTIONS[name](latent, weights).rvs(random_state=seed) / per_target(name, weights)


def log_density(name, y, latent, weights=1):
    frozen = DISTRIBUTIONS[name](latent, weights)
    if not hasattr(frozen.dist, "logpmf"):
        return frozen.logpdf(y)
    repeats = weights if name in COUNTS else 1
    return repeats * frozen.logpmf(np.rint(y * per_target(name, weights)))


def slope_and_curvature(name, y, latent, weights):
    """By differences of the sixth order. Student's t has the stand-in that the manual states."""
    step = 0.02
    values = log_density(name, y, latent + step * np.arange(-3, 4)[:, None], weights)
    slope = np.array([-1, 9, -45, 0, 45, -9, 1]) @ values / (60 * step)
    if name == "student_t":
        knee = DEGREES * NOISE / weights
        return slope, (DEGREES + 1) ** 2 / (DEGREES + 2.5) / (knee + (y - latent) ** 2)
    return slope, -np.array([2, -27, 270, -490, 270, -27, 2]) @ values / (180 * step**2)


class Solved(NamedTuple):
    evidence: float
    coef: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def textbook(name, kernel, X, y, new, *, weights=1, offset=0, design=lambda X: X[:, :0]):
    """Iterated kriging of the working responses, with the posterior at the new samples."""
    K, F, latent = kernel(X), design(X), offset + np.zeros(len(y))
    for step in range(100):
        slope, curvature = slope_and_curvature(name, y, latent, weights)
        G = np.linalg.inv(K + np.diag(1 / curvature))
        working = latent - offset + slope / curvature
        spread = np.linalg.inv(F.T @ G @ F)
        coef = spread @ F.T @ G @ working
        duals = G @ (working - F @ coef)
        latent = latent + (offset + F @ coef + K @ duals - latent) / (4 if step < 20 else 1.5)
    volume = np.linalg.slogdet(np.eye(len(y)) + K * curvature)[1]
    evidence = log_density(name, y, latent, weights).sum() - (duals @ K @ duals + volume) / 2
    cross = kernel(new, X)
    unexplained = design(new) - cross @ G @ F
    covariance = kernel(new) - cross @ G @ cross.T + unexplained @ spread @ unexplained.T
    return Solved(evidence, coef, design(new) @ coef + cross @ duals, covariance)


def sampled(log_likelihood, K, functions=1, chains=400, steps=600):
    """Draws from the true posterior, by elliptical slices (Murray, Adams and MacKay, 2010).

    `log_likelihood` maps latent values by chain, function and row to a number for each chain.
    """
    rng, root = np.random.default_rng(0), np.linalg.cholesky(K + 1e-9 * np.eye(len(K)))
    latent, kept = np.zeros((chains, functions, len(K))), []
    for step in range(steps):
        other = rng.normal(size=latent.shape) @ root.T
        floors = log_likelihood(latent) + np.log(rng.random(chains))
        angles = rng.uniform(0, 2 * np.pi, chains)
        low, high, pending = angles - 2 * np.pi, angles.copy(), np.arange(chains)
        while pending.size:
            own = angles[pending, None, None]
            trials = latent[pending] * np.cos(own) + other[pending] * np.sin(own)
            is_taken = log_likelihood(trials) > floors[pending]
            latent[pending[is_taken]], pending = trials[is_taken], pending[~is_taken]
            low, high = np.where(angles < 0, angles, low), np.where(angles < 0, high, angles)
            angles = rng.uniform(low, high)
        if step >= steps // 3 and step % 5 == 0:
            kept.append(latent.copy())
    return np.concatenate(kept)
