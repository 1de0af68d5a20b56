"""Numbers and text in one data frame: through a grid search over kernels, saved and loaded."""

import tempfile
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

import kernelcore as kc

rng, towns = np.random.default_rng(0), {"harbour": 1.5, "hills": 0.6, "plain": 1.0}
flats = pd.DataFrame(
    {
        "area": rng.uniform(25, 140, 150),
        "floor": rng.integers(0, 9, 150),
        "town": rng.choice(list(towns), 150),
    }
)
rent = (
    flats["town"].map(towns) * 110 * np.sqrt(flats["area"])
    + 5 * flats["floor"]
    + rng.normal(0, 40, 150)
)

shared = kc.Matern([1.0, 1.0], nu=2.5).on(["area", "floor"])
town = kc.Categorical().on("town")
kernels = [shared, shared + town, shared + town * kc.RBF().on("area")]
search = GridSearchCV(kc.GaussianProcess(), {"kernel": kernels}, cv=3).fit(flats, rent)
assert search.best_index_ == 2

with tempfile.TemporaryDirectory() as folder:
    joblib.dump(search.best_estimator_, Path(folder) / "rent.joblib")
    model = joblib.load(Path(folder) / "rent.joblib")
print(model.kernel_, model.kernel_.length_scales(), sep="\n")

axes = plt.figure(figsize=(8, 3.8), layout="constrained").subplots()
area = np.linspace(25, 140, 60)
for name in (*towns, "a new town"):
    mean, std = model.predict(
        pd.DataFrame({"area": area, "floor": 4, "town": name}), return_std=True
    )
    (line,) = axes.plot(area, mean, label=name)
    axes.fill_between(area, mean - std, mean + std, color=line.get_color(), alpha=0.15, linewidth=0)
    there = flats["town"] == name
    axes.scatter(flats["area"][there], rent[there], color=line.get_color(), s=8)
axes.set(title="The mean and one standard deviation", xlabel="area", ylabel="rent")
axes.legend(loc="upper left", ncols=2)
plt.show()
