"""A support vector machine on two rings: a larger C narrows the margin and needs fewer points."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import kernelcore as kc

X, y = make_circles(200, noise=0.13, factor=0.45, random_state=0)
grid = np.stack(np.meshgrid(*[np.linspace(-1.4, 1.4, 150)] * 2))

figure, panels = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
for axes, C in zip(panels, (0.1, 1, 100), strict=True):
    model = kc.SVC(C=C, kernel=kc.RBF(0.7)).fit(X, y)
    values = model.decision_function(grid.reshape(2, -1).T).reshape(grid.shape[1:])
    axes.contour(
        *grid, values, [-1, 0, 1], colors="black", linestyles=["--", "-", "--"], linewidths=1
    )
    axes.scatter(*X.T, c=y, cmap="coolwarm", s=12)
    axes.scatter(*model.support_vectors_.T, facecolors="none", edgecolors="black", linewidths=0.6)
    axes.set(title=f"C = {C}: {len(model.support_)} support vectors", aspect="equal")
plt.show()
