"""A trend plus a season. The process finds the period, and its bands widen away from the data."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc


def truth(t):
    return 3 * np.tanh((t - 4) / 4) + np.exp(np.sin(2 * np.pi * t))


rng = np.random.default_rng(0)
t = np.r_[rng.uniform(0, 3.5, 70), rng.uniform(5, 8, 60)]
y = truth(t) + 0.25 * rng.normal(size=len(t))

model = kc.GaussianProcess(kc.RBF() + kc.Periodic()).fit(t[:, None], y)
grid = np.linspace(0, 13, 700)
mean, std = model.predict(grid[:, None], return_std=True)
observed = np.sqrt(std**2 + model.noise_)

axes = plt.figure(figsize=(9, 3.8), layout="constrained").subplots()
for width, alpha, label in ((observed, 0.2, "95%, new data"), (std, 0.4, "95%, function")):
    band = mean - 1.96 * width, mean + 1.96 * width
    axes.fill_between(grid, *band, color="C0", alpha=alpha, linewidth=0, label=label)
axes.plot(grid, mean, label="mean")
axes.plot(grid, truth(grid), "--", color="C1", linewidth=1, label="truth")
axes.scatter(t, y, color="black", s=6, zorder=3)
period = model.kernel_.k2.period
axes.set(title=f"period {period:.3f}, noise {model.noise_**0.5:.2f}²", xlabel="years")
axes.legend(loc="upper left", ncols=2)
plt.show()
