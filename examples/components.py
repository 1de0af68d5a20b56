"""A forecast under a sum of kernels is a sum of forecasts: here a trend and a season."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import kernelcore as kc

frame = pd.DataFrame({"date": pd.date_range("2018-01-01", "2026-12-31", freq="W")})
frame["year"] = (frame["date"] - pd.Timestamp("2018-01-01")).dt.total_seconds() / 86400 / 365.25
t = frame["year"].to_numpy()
truth = {
    "trend": 0.8 * t + np.sin(t / 1.5),
    "season": np.sin(2 * np.pi * t) + np.cos(4 * np.pi * t) / 2,
}
sales = truth["trend"] + truth["season"] + 0.4 * np.random.default_rng(0).normal(size=len(t))
past = t < 7

kernel = kc.RBF().on("year") + kc.Periodic().on("year")
model = kc.GaussianProcess(kernel).fit(frame[past], sales[past])
mean, std = model.predict(frame, return_std=True, include_noise=True)
parts = {
    name: kc.RKHSFunction(part, model.X_fit_, model.dual_coef_)(frame)
    for name, part in (("trend", model.kernel_.k1), ("season", model.kernel_.k2))
}
assert np.allclose(model.trend_coef_ + parts["trend"] + parts["season"], mean)
# The data cannot say which part owns a constant. The trend gets it.
level = parts["season"].mean()
parts = {"trend": parts["trend"] + model.trend_coef_ + level, "season": parts["season"] - level}
assert np.abs(parts["season"] - truth["season"]).max() < 0.3

top, *panels = plt.figure(figsize=(9, 5.5), layout="constrained").subplots(3, sharex=True)
top.fill_between(frame["date"], mean - 1.96 * std, mean + 1.96 * std, alpha=0.3, linewidth=0)
top.plot(frame["date"], mean)
top.scatter(frame["date"][past], sales[past], color="black", s=3)
top.set_title(str(model.kernel_), fontsize=9)
for axes, name in zip(panels, parts, strict=True):
    axes.plot(frame["date"], parts[name], label=name)
    axes.plot(frame["date"], truth[name], "--", linewidth=1, label="truth")
    axes.legend(loc="upper left", ncols=2)
plt.show()
