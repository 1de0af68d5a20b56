"""How the time of a fit grows with the rows, for each solver."""

import time

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
X = rng.normal(size=(16_000, 4))
y = np.sin(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=len(X))

kernel = kc.RBF(2.0)
models = {
    "exact, Cholesky": (kc.KernelRidge(0.1, kernel=kernel, solver="cholesky"), 4000),
    "exact, conjugate gradients": (kc.KernelRidge(0.1, kernel=kernel, solver="cg"), 8000),
    "Nyström, 500 centres": (kc.NystroemRidge(0.1, kernel, 500), 16_000),
}

figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
for name, (model, most) in models.items():
    sizes, seconds = [n for n in 500 * 2 ** np.arange(6) if n <= most], []
    for n in sizes:
        start = time.perf_counter()
        model.fit(X[:n], y[:n])
        seconds.append(time.perf_counter() - start)
    axes.loglog(sizes, seconds, "o-", label=name)
axes.set(xlabel="rows", ylabel="seconds to fit")
axes.legend()
plt.show()
