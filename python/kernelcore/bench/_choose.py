"""Leave-one-out, Gaussian processes and kernel PCA against scikit-learn."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import sklearn.decomposition
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

from .._runtime.types import Array
from ..kernels._stationary import RBF
from ..models.gp._gaussian_process import GaussianProcess
from ..models.pca._pca import KernelPCA
from ..models.ridge._ridge_cv import KernelRidgeCV
from ._data import table
from ._measure import Options, Result, race, timed, timed_with_memory


def _alphas(n: int, label: str, X: Array, y: Array) -> Result:
    alphas = np.logspace(-6, 1, 20)
    ours = KernelRidgeCV(alphas, gamma=1 / 18, fit_intercept=False)
    theirs = GridSearchCV(KernelRidge(kernel="rbf", gamma=1 / 18), {"alpha": alphas}, cv=5)
    seconds, peer_seconds = (timed(partial(m.fit, X[:n], y[:n]))[0] for m in (ours, theirs))
    note = f"alpha {ours.alpha_:.1e}; peer {theirs.best_params_['alpha']:.1e}"
    return Result(f"20 alphas {n} {label}", seconds, "GridSearchCV", peer_seconds, 16, note=note)


def _process(n: int, label: str, X: Array, y: Array) -> Result:
    scales = np.ones(X.shape[1])
    ours = GaussianProcess(1.0 * RBF(scales))
    theirs = GaussianProcessRegressor(1.0 * kernels.RBF(scales) + kernels.WhiteKernel())
    seconds, _, memory = timed_with_memory(lambda: ours.fit(X[:n], y[:n]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It reports each length scale that reaches a bound.
        peer_seconds, _ = timed(lambda: theirs.fit(X[:n], y[:n]))
    note = (
        f"log likelihood {ours.log_marginal_likelihood_:.2f}; "
        f"peer {theirs.log_marginal_likelihood_value_:.2f}; adds {memory / (8 * n * n):.2f} n x n"
    )
    work = f"GaussianProcess {n} {label}"
    return Result(work, seconds, "scikit-learn", peer_seconds, 8, note=note)


def _components(options: Options, label: str, X: Array) -> Iterator[Result]:
    n, ours = options.rows(8000), KernelPCA(10, kernel="rbf", gamma=1 / 18)
    theirs = sklearn.decomposition.KernelPCA(10, kernel="rbf", gamma=1 / 18, eigen_solver="arpack")
    seconds, peer_seconds = race(options.rounds, *(partial(m.fit, X[:n]) for m in (ours, theirs)))
    error = np.abs(ours.eigenvalues_ / theirs.eigenvalues_ - 1).max()
    yield Result(f"KernelPCA {n} {label}", seconds, "ARPACK", peer_seconds, 2, error)
    n = min(options.rows(50_000), len(X))
    seconds, _, memory = timed_with_memory(lambda: ours.fit(X[:n]))
    yield Result(f"KernelPCA {n} {label}", seconds, note=f"adds {memory / 1e9:.2f} GB")


def run(options: Options) -> Iterator[Result]:
    label, X, y = table("diamonds", options.real)
    yield _alphas(options.rows(3000), label, X, y)
    yield _process(options.rows(2000), label, X, y)
    yield from _components(options, label, X)
