"""Tunes a length scale for each of ten features on 8,000 rows. Only the first five matter."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1

import kernelcore as kc

X, y = make_friedman1(9000, noise=1.0, random_state=0)
X, new_X, y, new_y = X[:8000], X[8000:], y[:8000], y[8000:]

kernel = kc.Matern(np.ones(10), nu=2.5)
model = kc.GaussianProcess(kernel, neighbors=30, exact_mean=True).fit(X, y)
mean, std = model.predict(new_X, return_std=True, include_noise=True)

left, right = plt.figure(figsize=(9, 3.8), layout="constrained").subplots(1, 2)
left.bar(range(10), 1 / np.array(model.kernel_.length_scale))
left.set(title="relevance", xlabel="feature", ylabel="1 / length scale", xticks=range(10))
right.errorbar(new_y[:80], mean[:80], 1.96 * std[:80], fmt=".", elinewidth=0.6)
right.axline((10, 10), slope=1, color="black", linewidth=0.8)
error, coverage = np.sqrt(np.mean((mean - new_y) ** 2)), np.mean(abs(mean - new_y) < 1.96 * std)
title = f"error {error:.2f} at a noise of 1; {coverage:.0%} covered"
right.set(title=title, xlabel="held-out value", ylabel="forecast, with its 95% interval")
plt.show()
