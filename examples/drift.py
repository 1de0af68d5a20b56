"""Some of the new rows come from a place where the old ones were rare. The witness finds it."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
old, new = rng.normal(size=(3000, 2)), rng.normal(size=(1000, 2))
new[:80] = rng.normal([1.6, -1.2], 0.25, size=(80, 2))

result = kc.mmd_test(new, old, kc.RBF(0.5), random_state=0)
grid = np.stack(np.meshgrid(*[np.linspace(-3.5, 3.5, 140)] * 2), axis=-1)
witness = result.witness(grid.reshape(-1, 2)).reshape(grid.shape[:2])
suspects = new[np.argsort(result.witness(new))[-60:]]

figure, (rows, field) = plt.subplots(
    1, 2, figsize=(9, 4), layout="constrained", sharex=True, sharey=True
)
rows.scatter(*old.T, c="silver", s=4, label="old")
rows.scatter(*new.T, c="tab:red", s=4, label="new")
rows.set(title="Two data sets", aspect="equal", xlim=(-3.5, 3.5), ylim=(-3.5, 3.5))
rows.legend(loc="upper left")
levels = np.abs(witness).max() * np.linspace(-1, 1, 16)
shades = field.contourf(*grid.transpose(2, 0, 1), witness, levels, cmap="RdBu_r")
field.scatter(*suspects.T, c="black", s=3)
field.set(title=f"The witness, with p = {result.pvalue:.3f}", aspect="equal")
figure.colorbar(shades, label="new less old", shrink=0.8, ticks=[-0.04, 0, 0.04])
plt.show()
