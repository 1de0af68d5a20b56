"""The exact leave-one-out error of 25 length scales and 40 penalties, from 25 decompositions."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (150, 1))
y = np.sinc(X[:, 0]) + 0.1 * rng.normal(size=150)

scales, alphas = np.geomspace(0.03, 10, 25), np.geomspace(1e-7, 100, 40)
model = kc.KernelRidgeCV(alphas, [kc.RBF(scale) for scale in scales]).fit(X, y)

left, right = plt.figure(figsize=(10, 3.8), layout="constrained").subplots(1, 2)
ratio = model.loo_mse_ / model.loo_mse_.min()
levels = [1, 1.15, 1.4, 2, 4, 8]
filled = left.contourf(alphas, scales, ratio, levels, norm="log", extend="max")
left.figure.colorbar(filled, label="error / least error", format="%g", spacing="uniform")
left.plot(model.alpha_, model.kernel_.length_scale, "w*", markersize=12)
left.set(xscale="log", yscale="log", xlabel="alpha", ylabel="length scale")
grid = np.linspace(-3, 3, 300)[:, None]
right.scatter(X, y, color="black", s=6)
right.plot(grid, model.predict(grid))
right.set(title=f"length scale {model.kernel_.length_scale:.2f}, alpha {model.alpha_:.1e}")
plt.show()
