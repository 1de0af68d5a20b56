"""The length scale sets how fast a fit may bend, and the penalty how near the data it stays."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
X, line = rng.uniform(0, 10, (40, 1)), np.linspace(0, 10, 400)[:, None]
y = np.sin(X[:, 0]) + 0.25 * rng.normal(size=40)

figure, panels = plt.subplots(1, 3, figsize=(12, 3.5), sharey=True, layout="constrained")
for axes, scale in zip(panels, (0.2, 1.5, 10.0), strict=True):
    axes.scatter(X, y, color="black", s=10)
    for alpha in (1e-3, 0.3, 10):
        model = kc.KernelRidge(alpha, kernel=kc.RBF(scale)).fit(X, y)
        axes.plot(
            line, model.predict(line), label=f"alpha {alpha:g}, ‖f‖ {model.function_.norm():.1f}"
        )
    axes.set(title=f"Length scale {scale:g}", ylim=(-2.6, 1.8))
    axes.legend(loc="lower left", fontsize="small")
plt.show()
