"""A map of the density of some events, under a rule of thumb and under a fitted bandwidth."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import kernelcore as kc

events, _ = make_moons(3000, noise=0.06, random_state=0)
grid = np.stack(np.meshgrid(np.linspace(-1.6, 2.6, 280), np.linspace(-1.1, 1.6, 180)), axis=-1)

figure, panels = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained", sharey=True)
for axes, rule in zip(panels, ("scott", "loo"), strict=True):
    model = kc.KernelDensity(bandwidth=rule, rtol=1e-6).fit(events)
    density = np.exp(model.score_samples(grid.reshape(-1, 2))).reshape(grid.shape[:2])
    shades = axes.contourf(
        *grid.transpose(2, 0, 1), density, np.linspace(0, 1.2, 13), cmap="Blues", extend="max"
    )
    axes.scatter(*events[:200].T, c="black", s=2)
    axes.set(title=f'bandwidth="{rule}" gives {model.bandwidth_:.3f}', aspect="equal")
figure.colorbar(shades, ax=panels, label="density", shrink=0.8)
plt.show()
