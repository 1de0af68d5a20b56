"""No line separates two rings. After a lift a plane does, and a kernel finds it with no lift."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import kernelcore as kc

X, labels = make_circles(200, noise=0.08, factor=0.45, random_state=0)
y = 2 * labels - 1
grid = np.stack(np.meshgrid(*[np.linspace(-1.3, 1.3, 120)] * 2), axis=-1)


def lift(points):
    return np.c_[points, (points**2).sum(axis=1)]


def fit(kernel, features=np.asarray):
    model = kc.KernelRidge(0.1, kernel=kernel, fit_intercept=True).fit(features(X), y)
    accuracy = np.mean(np.sign(model.predict(features(X))) == y)
    return accuracy, model.predict(features(grid.reshape(-1, 2))).reshape(grid.shape[:2])


# lift(a) · lift(b), computed from a and b alone.
trick = kc.CustomKernel(lambda A, B: A @ B.T + np.outer((A**2).sum(1), (B**2).sum(1)))
fits = {
    "A line": fit("linear"),
    "A plane after the lift": fit("linear", lift),
    "The kernel alone": fit(trick),
}
assert np.allclose(fits["A plane after the lift"][1], fits["The kernel alone"][1])

figure = plt.figure(figsize=(13, 3.5), layout="constrained")
lifted = figure.add_subplot(1, 4, 2, projection="3d", title="(x₁, x₂, x₁² + x₂²)", elev=12)
lifted.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
lifted.scatter(*lift(X).T, c=y, cmap="coolwarm", s=10, depthshade=False)
for place, (title, (accuracy, values)) in zip((1, 3, 4), fits.items(), strict=True):
    axes = figure.add_subplot(1, 4, place, title=f"{title}: {accuracy:.0%}", aspect="equal")
    axes.contourf(*grid.transpose(2, 0, 1), values, [-99, 0, 99], cmap="coolwarm", alpha=0.3)
    axes.scatter(*X.T, c=y, cmap="coolwarm", s=10)
plt.show()
