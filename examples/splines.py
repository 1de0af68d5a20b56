"""Smooths 20,000 noisy heights into a terrain, and warps a chequerboard by six landmarks."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
figure = plt.figure(figsize=(10, 3.4), layout="constrained")
survey, relief, board = figure.subplots(1, 3)

places = 4 * rng.random((20_000, 2))  # In kilometres.
east, north = places.T
heights = 40 * np.sin(2 * east + np.sin(2 * north)) * np.cos(3 * north) + 15 * east
heights += rng.normal(0, 8, len(heights))
surface = kc.RBFInterpolator(places, heights, smoothing="auto")

ticks = np.linspace(0, 4, 200)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
colours = {"cmap": "terrain", "vmin": heights.min(), "vmax": heights.max()}
survey.scatter(east, north, s=1, c=heights, **colours)
relief.contourf(ticks, ticks, surface(grid).reshape(200, 200), 14, **colours)
survey.set(title="noisy heights", aspect="equal", xlim=(0, 4), ylim=(0, 4))
relief.set(title="thin-plate spline", aspect="equal")

old = np.array([[0, 0], [0, 4], [4, 0], [4, 4], [1.3, 2], [2.7, 2]])
new = old + np.array([[0, 0]] * 4 + [[0.1, 0.5], [-0.1, -0.5]])
sources = kc.RBFInterpolator(new, old)(grid)
squares = np.floor(2.5 * sources).sum(axis=1) % 2
board.imshow(squares.reshape(200, 200), "Greys", vmax=2.5, origin="lower", extent=(0, 4, 0, 4))
board.quiver(*old[4:].T, *(new - old)[4:].T, color="red", scale_units="xy", scale=1)
board.set(title="warp")
plt.show()
