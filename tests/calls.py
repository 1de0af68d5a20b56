"""Every public call that takes samples, as a function from (X, y) to an array.

The tests of hard inputs and of threads run over all of them. Each uses the RBF kernel.
"""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.gaussian_process import kernels

import kernelcore as kc

KERNEL = kc.RBF(2.0)
NOISE_ALONE = {"noise": (0.01, 99), "length_scale": "fixed", "amplitude": "fixed"}

MODELS = {
    "KernelRidge": kc.KernelRidge(0.1, kernel=KERNEL, fit_intercept=True, solver="cholesky"),
    "KernelRidge cg": kc.KernelRidge(
        0.1, kernel=KERNEL, fit_intercept=True, solver="cg", tol=1e-12
    ),
    "NystroemRidge": kc.NystroemRidge(0.1, KERNEL, 20, fit_intercept=True, random_state=0),
    "SVC": kc.SVC(kernel=KERNEL, tol=1e-10),
    "NuSVC": kc.NuSVC(kernel=KERNEL, nu=0.3, tol=1e-10),
    "SVR": kc.SVR(kernel=KERNEL, tol=1e-10),
    "NuSVR": kc.NuSVR(kernel=KERNEL, tol=1e-10),
    "OneClassSVM": kc.OneClassSVM(kernel=KERNEL, tol=1e-7),
    "KernelMachine": kc.KernelMachine("huber", 0.1, KERNEL, fit_intercept=True),
    "KernelLogisticRegression": kc.KernelLogisticRegression(kernel=KERNEL),
    "KernelRidgeCV": kc.KernelRidgeCV([0.1], KERNEL, fit_intercept=True),
    "GaussianProcess": kc.GaussianProcess(KERNEL, 0.1, optimize=False, normalize_y=True),
    "GaussianProcess neighbors": kc.GaussianProcess(
        KERNEL, 0.1, False, neighbors=6, trend="constant"
    ),
    "GaussianProcessRegressor": kc.GaussianProcessRegressor(
        kernels.RBF(2.0) + kernels.WhiteKernel(0.1), alpha=0.05, optimizer=None, normalize_y=True
    ),
    "GaussianProcessClassifier": kc.GaussianProcessClassifier(KERNEL, optimizer=None),
    "GaussianProcess student_t": kc.GaussianProcess(
        KERNEL, 0.1, False, likelihood="student_t", trend="constant"
    ),
    "KernelPCA": kc.KernelPCA(3, kernel=KERNEL),
    "Nystroem": kc.Nystroem(KERNEL, n_components=20, centers="pivoted", random_state=0),
    "RandomFourierFeatures": kc.RandomFourierFeatures(KERNEL, random_state=0),
}


def fit(model, X, y, **options):
    return clone(model).fit(X, y > 0.5 if is_classifier(model) else y, **options)


def output(model, X):
    """The most informative thing that a fitted model says about `X`."""
    methods = "decision_function", "predict_proba", "predict", "transform"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X)


def outcome(result):
    return np.array([result.statistic, result.pvalue])


CALLS = {
    "gram": lambda X, y: kc.gram(X, kernel=KERNEL),
    "composite": lambda X, y: (2 * KERNEL * kc.Matern(nu=1) + KERNEL.on(0))(X),
    "check_psd": lambda X, y: np.array(kc.check_psd(KERNEL, X).min_eigenvalue),
    "RKHSFunction": lambda X, y: kc.RKHSFunction(KERNEL, X, y)(X),
    "KernelOperator": lambda X, y: kc.KernelOperator(X, kernel=KERNEL) @ y,
    "pivoted_cholesky": lambda X, y: kc.pivoted_cholesky(X, KERNEL, 25, random_state=0)[0],
    "likelihood": lambda X, y: np.log(
        kc.GaussianProcess(KERNEL, bounds=NOISE_ALONE).fit(X, y).noise_
    ),
    "variances": lambda X, y: fit(MODELS["GaussianProcess"], X, y).predict(X, return_std=True)[1],
    "gradient": lambda X, y: kc.RKHSFunction(KERNEL, X, y).gradient(X),
    "KernelDensity": lambda X, y: kc.KernelDensity().fit(X).score_samples(X),
    "mmd_test": lambda X, y: outcome(kc.mmd_test(X, X, KERNEL, n_permutations=9, random_state=0)),
    "hsic_test": lambda X, y: outcome(kc.hsic_test(X, y, n_permutations=9, random_state=0)),
    "RBFInterpolator": lambda X, y: kc.RBFInterpolator(X, y, None, 0.1, "gaussian", 0.4)(X),
    "local splines": lambda X, y: kc.RBFInterpolator(X, y, 8, 0.1, "gaussian", 0.4)(X),
    "variogram": lambda X, y: kc.variogram(X, y, bins=3).gamma,
    "cross_validate": lambda X, y: fit(MODELS["GaussianProcess"], X, y).cross_validate().z,
    "diag": lambda X, y: KERNEL.diag(X),
    **{name: lambda X, y, m=model: output(fit(m, X, y), X) for name, model in MODELS.items()},
}

every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
# Splines follow SciPy: their points are dense and are called y. Their own tests have their errors.
_ON_X = {
    name: call for name, call in CALLS.items() if name not in ("RBFInterpolator", "local splines")
}
every_call_on_x = pytest.mark.parametrize("call", _ON_X.values(), ids=_ON_X)
# Random Fourier features exist only for some kernels, and have a row of numbers for each feature.
GENERAL = {name: model for name, model in MODELS.items() if name != "RandomFourierFeatures"}
every_general_model = pytest.mark.parametrize("model", GENERAL.values(), ids=GENERAL)
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
