"""A loss of your own, as a value and a gradient: the Cauchy loss all but ignores outliers."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc


def cauchy(f, y, width=0.3):
    r = (f - y) / width
    return width**2 * np.log1p(r**2).sum(), 2 * width * r / (1 + r**2)


rng = np.random.default_rng(0)
X, line = rng.uniform(0, 10, (120, 1)), np.linspace(0, 10, 300)[:, None]
y = np.sin(X[:, 0]) + 0.15 * rng.normal(size=120)
y[::6] += rng.uniform(2, 5, 20)

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.scatter(X, y, color="black", s=8)
for name, loss in {"squared": "squared", "Huber": "huber", "Cauchy": cauchy}.items():
    curve = kc.KernelMachine(loss, penalty=0.1, kernel=kc.RBF(1.5)).fit(X, y).predict(line)
    axes.plot(line, curve, label=f"{name}: off by {np.abs(curve - np.sin(line[:, 0])).mean():.2f}")
axes.legend(loc="upper right")
plt.show()
