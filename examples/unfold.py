"""Kernel PCA unfolds two rings so that a line separates them. Plain PCA only turns them."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles

import kernelcore as kc

X, y = make_circles(600, noise=0.05, factor=0.3, random_state=0)

figure, panels = plt.subplots(1, 2, figsize=(8, 3.8), layout="constrained")
for axes, kernel in zip(panels, (kc.Linear(), kc.RBF(0.35)), strict=True):
    axes.scatter(*kc.KernelPCA(2, kernel=kernel).fit_transform(X).T, c=y, cmap="coolwarm", s=10)
    axes.set(title=repr(kernel), xlabel="component 1", ylabel="component 2")
plt.show()
