"""How the time of a fit grows with the rows, for each solver."""

import time

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
X = rng.random((64_000, 5))
y = np.sin(6 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=len(X))

kernel = kc.Matern(0.3, nu=0.5)
iterative = kc.KernelRidge(0.1, kernel=kernel, solver="cg", tol=1e-8)
# Each model, with its features and its most rows.
cases = {
    "exact, Cholesky": (kc.KernelRidge(0.1, kernel=kernel, solver="cholesky"), 5, 4000),
    "exact, iterative, 5 features": (iterative, 5, 8000),
    "exact, iterative, 2 features": (iterative, 2, 64_000),
    "Nyström, 500 centres": (kc.NystroemRidge(0.1, kernel, 500), 5, 64_000),
}

figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
for name, (model, features, most) in cases.items():
    sizes, seconds = [n for n in 1000 * 2 ** np.arange(7) if n <= most], []
    for n in sizes:
        start = time.perf_counter()
        model.fit(X[:n, :features], y[:n])
        seconds.append(time.perf_counter() - start)
    axes.loglog(sizes, seconds, "o-", label=name)
axes.set(xlabel="rows", ylabel="seconds to fit")
axes.legend()
plt.show()
