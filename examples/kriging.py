"""Fills the gaps in a map of 30,000 noisy measurements, and shows how sure the result is."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
grid = np.stack(np.meshgrid(np.linspace(0, 3, 240), np.linspace(0, 2, 160)), axis=-1).reshape(-1, 2)

# Ridges that run at an angle, on a slope. Given one distant sample, a process draws from its prior.
ridges = kc.Matern([0.5, 0.15], nu=1.5).rotated(0.5)
prior = kc.GaussianProcess(ridges, optimize=False, neighbors=20).fit([[99.0, 99.0]], [0.0])
truth = prior.sample_y(grid, random_state=3)[:, 0] + grid[:, 0]

clouds = np.linalg.norm(grid[:, None] - [[0.8, 1.2], [2.1, 0.6], [2.4, 1.6]], axis=2)
seen = rng.choice(np.flatnonzero((clouds > [0.45, 0.35, 0.2]).all(axis=1)), 30_000, replace=False)
X, y = grid[seen], truth[seen] + 0.1 * rng.normal(size=len(seen))

kernel = kc.Matern([1.0, 1.0], nu=1.5).rotated()
model = kc.GaussianProcess(kernel, neighbors=20, trend="linear").fit(X, y)
mean, std = model.predict(grid, return_std=True)
measured = np.full(len(grid), np.nan)
measured[seen] = y

maps = {
    "measurements": measured,
    "mean": mean,
    "standard deviation": std,
    "one conditional simulation": model.sample_y(grid)[:, 0],
}
figure = plt.figure(figsize=(10, 6), layout="constrained")
for axes, (title, values) in zip(figure.subplots(2, 2).flat, maps.items(), strict=True):
    colours = {"cmap": "magma", "vmin": 0} if values is std else {"vmin": y.min(), "vmax": y.max()}
    image = axes.imshow(values.reshape(160, 240), origin="lower", extent=(0, 3, 0, 2), **colours)
    figure.colorbar(image, shrink=0.8)
    axes.set(title=title, xticks=range(4), yticks=range(3))
plt.show()
