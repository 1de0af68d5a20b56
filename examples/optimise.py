"""Bayesian optimisation: each new point maximises the expected improvement, by its gradient."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm, qmc

import kernelcore as kc

LEAST = 5 / (4 * np.pi)


def branin(U):
    """Branin's function on the unit square. It has its least value at three places."""
    a, b = 15 * U[:, 0] - 5, 15 * U[:, 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + (10 - LEAST) * np.cos(a) + 10


def improvement(model, U, best):
    """The expected improvement on `best` at each row, and its gradient."""
    mean, std = model.predict(U, return_std=True)
    mean_slope, std_slope = model.predict_gradient(U, return_std=True)
    z = (best - mean) / np.maximum(std, 1e-12)
    chance, density = norm.cdf(z), norm.pdf(z)
    slope = density[:, None] * std_slope - chance[:, None] * mean_slope
    return (best - mean) * chance + std * density, slope


def propose(model, best, rng):
    """The best of many random points starts one climb."""

    def cost(u):
        value, slope = improvement(model, u[None], best)
        return -value[0], -slope[0]

    starts = rng.random((1000, 2))
    start = starts[improvement(model, starts, best)[0].argmax()]
    return minimize(cost, start, jac=True, bounds=[(0, 1)] * 2).x[None]


rng = np.random.default_rng(0)
U = qmc.Halton(2, scramble=False).random(17)[1:]
y = branin(U)
model = kc.GaussianProcess(kc.Matern([1.0, 1.0], nu=2.5), noise=1e-4, bounds={"noise": "fixed"})
for step in range(21):
    if step % 3 == 0:  # In between, `update` keeps the parameters.
        model.fit(U, y)
    u = propose(model, y.min(), rng)
    value = branin(u)
    model.update(u, value)
    U, y = np.r_[U, u], np.r_[y, value]
assert y.min() < LEAST + 0.05

grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 100)] * 2))
left, right = plt.figure(figsize=(9, 3.8), layout="constrained").subplots(1, 2)
left.contourf(*grid, np.log(branin(grid.reshape(2, -1).T)).reshape(100, 100), 14, cmap="Blues_r")
left.scatter(*U[:16].T, color="black", s=14, label="first design")
left.scatter(*U[16:].T, color="C1", s=14, clip_on=False, label="proposed")
left.set(title="Branin's function")
left.legend(loc="upper right")
right.semilogy(np.arange(1, len(y) + 1), np.minimum.accumulate(y) - LEAST, drawstyle="steps-post")
right.set(title="The best value, above the least", xlabel="evaluations")
plt.show()
