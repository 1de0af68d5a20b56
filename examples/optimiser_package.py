"""The bayesian-optimization package, with kernelcore's regressor in place of scikit-learn's."""

import matplotlib.pyplot as plt
import numpy as np
from bayes_opt import BayesianOptimization, acquisition

import kernelcore as kc


def score(x):
    return np.sin(3 * x) * np.exp(-((x - 2) ** 2) / 8)


rule = acquisition.UpperConfidenceBound(kappa=5)
optimiser = BayesianOptimization(score, {"x": (-3, 7)}, rule, random_state=1, verbose=0)
# The package has no argument for the model, so its own is replaced by one with the same settings.
optimiser._gp = kc.GaussianProcessRegressor(**optimiser._gp.get_params(deep=False))
optimiser.maximize(init_points=6, n_iter=12)

grid = np.linspace(-3, 7, 400)
assert optimiser.max["target"] > score(grid).max() - 0.01
mean, std = optimiser._gp.predict(grid[:, None], return_std=True)

axes = plt.figure(figsize=(9, 3.4), layout="constrained").subplots()
axes.fill_between(grid, mean - 1.96 * std, mean + 1.96 * std, alpha=0.3, linewidth=0, label="95%")
axes.plot(grid, mean, label="mean")
axes.plot(grid, score(grid), "--", linewidth=1, label="truth")
axes.scatter(optimiser.space.params[:, 0], optimiser.space.target, color="black", s=14, zorder=3)
axes.set(title=f"The best of 18 points is x = {optimiser.max['params']['x']:.2f}")
axes.legend(loc="upper left")
plt.show()
