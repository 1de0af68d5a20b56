"""A classifier whose probabilities return to one half where it has seen nothing."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.gaussian_process.kernels import RBF

import kernelcore as kc

X, y = make_moons(200, noise=0.25, random_state=0)
model = kc.GaussianProcessClassifier(1.0 * RBF()).fit(X, y)
assert model.score(*make_moons(1000, noise=0.25, random_state=1)) > 0.9

grid = np.stack(np.meshgrid(np.linspace(-3, 4, 140), np.linspace(-2.5, 3, 110)))
places = grid.reshape(2, -1).T
maps = {
    "probability of the red class": (model.predict_proba(places)[:, 1], "coolwarm"),
    "standard deviation of the log-odds": (
        model.latent_mean_and_variance(places)[1] ** 0.5,
        "Greys",
    ),
}
figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for axes, (title, (values, colours)) in zip(panels, maps.items(), strict=True):
    filled = axes.contourf(*grid, values.reshape(grid.shape[1:]), 10, cmap=colours, alpha=0.7)
    axes.scatter(*X.T, c=y, cmap="coolwarm", s=10)
    axes.set(title=title)
    figure.colorbar(filled)
figure.suptitle(str(model.kernel_))
plt.show()
