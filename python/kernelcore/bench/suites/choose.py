"""Leave-one-out and kernel PCA against scikit-learn."""

from dataclasses import replace

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import kernelcore as kc

from .._harness import Bench, Rows, largest_gap
from ..workloads.peers import twins
from ..workloads.tables import diamonds

_GAMMA = 1 / 18


def run(bench: Bench) -> Rows:
    data = diamonds(bench.rows(3000), bench.real)
    alphas = np.logspace(-6, 1, 20)
    ours = kc.KernelRidgeCV(alphas, gamma=_GAMMA, fit_intercept=False)
    theirs = GridSearchCV(KernelRidge(kernel="rbf", gamma=_GAMMA), {"alpha": alphas}, cv=5)
    row = bench.compare_fits(f"20 alphas {data}", (ours, theirs), data.X, data.y, target=16)
    note = f"alpha {ours.alpha_:.1e}; peer {theirs.best_params_['alpha']:.1e}"
    yield replace(row, peer="GridSearchCV", note=note)

    data = diamonds(bench.rows(8000), bench.real)
    ours, theirs = twins("KernelPCA", n_components=10, kernel="rbf", gamma=_GAMMA)
    theirs.set_params(eigen_solver="arpack")
    row = bench.compare(f"KernelPCA {data}", (ours.fit, theirs.fit), data.X, target=2)
    yield replace(row, peer="ARPACK", error=largest_gap(ours.eigenvalues_ / theirs.eigenvalues_, 1))
    data = diamonds(bench.rows(50_000), bench.real)
    yield bench.alone(f"KernelPCA {data}", ours.fit, data.X)
