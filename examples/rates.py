"""Maps the rate of a disease from the cases in 6,000 villages, and shows how sure the map is."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm

import kernelcore as kc

rng = np.random.default_rng(0)


def true_rate(places):
    """Cases among 1,000 people."""
    east, north = places.T
    hot_spot = np.exp(-((east - 200) ** 2 + (north - 130) ** 2) / 900)
    return 2 * np.exp(0.7 * np.sin(east / 30) * np.cos(north / 40) + 1.5 * hot_spot)


# Nobody lives in a lake, and the villages of the west are larger.
villages = rng.uniform(0, [300, 200], (7000, 2))
villages = villages[np.linalg.norm(villages - [90, 70], axis=1) > 40][:6000]
thousands = rng.lognormal(-villages[:, 0] / 120, 0.6)
cases = rng.poisson(thousands * true_rate(villages))

model = kc.GaussianProcess(likelihood="poisson").fit(villages, cases, offset=np.log(thousands))
grid = np.stack(np.meshgrid(np.linspace(0, 300, 150), np.linspace(0, 200, 100)), -1).reshape(-1, 2)
rate, std = model.predict(grid, return_std=True)

figure = plt.figure(figsize=(10, 6), layout="constrained")
first, *others = figure.subplots(2, 2, sharex=True, sharey=True).flat
of_rates = {"norm": LogNorm(0.8, 12), "cmap": "viridis"}
dots = first.scatter(*villages.T, 4, np.maximum(cases / thousands, 0.8), lw=0, **of_rates)
figure.colorbar(dots, shrink=0.8, ticks=[1, 2, 5, 10], format="%g", extend="both")
first.set(title="cases per 1,000 in each village", aspect=1)
maps = {
    "true rate": (true_rate(grid), of_rates, [1, 2, 5, 10]),
    "estimated rate": (rate, of_rates, [1, 2, 5, 10]),
    "its standard deviation, in % of it": (100 * std / rate, {"cmap": "magma", "vmin": 0}, None),
}
for axes, (title, (values, colours, ticks)) in zip(others, maps.items(), strict=True):
    image = axes.imshow(
        values.reshape(100, 150), origin="lower", extent=(0, 300, 0, 200), **colours
    )
    figure.colorbar(image, shrink=0.8, ticks=ticks, format="%g").minorticks_off()
    axes.set(title=title)
plt.show()
