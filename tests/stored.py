"""One of everything that can be stored. Run this file to keep the present format as a fixture."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.gaussian_process import kernels

import kernelcore as kc
from calls import MODELS, fit, output
from catalogue import catalogue, points
from kernelcore._runtime.migrations import FORMAT
from support import TESTS

FIXTURES = TESTS / "stored"


def overlap(x, y):
    return np.minimum(x, y).sum()


def without_exact_mean(process):
    """As a process on very many rows is."""
    process._posterior.exact_coef = None
    return process


def everything():
    """Each object by name, with the input that `use` gives it."""
    X, K = points(12, 5), kc.gram(points(12, 5))
    y, labels = np.arange(12) % 2 + X[:, 0] / 9, np.arange(12) % 3
    models = {name: deepcopy(model) for name, model in MODELS.items()}
    models["Nystroem"].n_components = models["RandomFourierFeatures"].n_components = 6
    noisy = kernels.DotProduct() ** 2 * kernels.ExpSineSquared(9, 30) + kernels.WhiteKernel()
    on_globe = kc.RBF(99.0).on_sphere().on([0, 1])
    on_map, seasonal = kc.Matern().on([0, 1]), (kc.Matern() * kc.Periodic(2.0, 0.7)).on(0)
    with_trend = kc.GaussianProcess(kc.Matern(), 1, False, trend="linear").fit(X, y)
    on_points = {
        **catalogue(5),
        **{f"fitted {name}": fit(model, X, y) for name, model in models.items()},
        "function": kc.RKHSFunction(kc.Matern(), X, y),
        "Taylor": kc.TaylorFeatures(kc.RBF(), 2).fit(X),
        "named": kc.KernelRidge(9, kernel="additive_chi2").fit(X / 9, y).function_,
        "pairwise": kc.GaussianProcess(overlap, optimize=False).fit(X, np.c_[y, y**2]),
        "trend": kc.GaussianProcess(optimize=False, trend="linear").fit(X, y, np.arange(12)),
        "exact mean": kc.GaussianProcess(optimize=False, neighbors=3, exact_mean=True).fit(X, y),
        "chosen kernel": kc.GaussianProcess().fit(X, np.c_[X[:, 0], 900 * X[:, 0] ** 2]),
        "given amplitude": kc.GaussianProcess(kc.Matern() + kc.Linear()).fit(X, y + 9 * X[:, 1]),
        "many classes": kc.SVC().fit(X, labels),
        "linear": kc.SVC(kernel="linear").fit(X, labels),
        "probabilities": kc.NuSVC(probability=True, random_state=0).fit(X, labels),
        "more pairs than rows": kc.SVC(kernel="linear").fit(X + 100, np.arange(12) % 6),
        "far from zero": kc.SVR(kernel=kc.Linear() + kc.RBF()).fit(X + 100, y),
        "multinomial": kc.KernelLogisticRegression().fit(X, labels),
        "sparse": kc.SVR().fit(csr_array(X), y),
        "updated": kc.GaussianProcess(optimize=False).fit(X[:10], y[:10]).update(X[10:], y[10:]),
        "translated": kc.GaussianProcess(noisy, optimize=False).fit(X, y),
        "translated ridge": kc.KernelRidge(kernel=noisy).fit(X, y),
        "regressor": kc.GaussianProcessRegressor(2.0 * kc.RBF(), alpha=0.1, optimizer=None).fit(
            X, y
        ),
        "process classes": kc.GaussianProcessClassifier().fit(X, labels),
        "by name": kc.RKHSFunction(kc.RBF().on(["d", "a"]), pd.DataFrame(X, columns=[*"abcde"]), y),
        "density": kc.KernelDensity(bandwidth="loo").fit(X, sample_weight=np.arange(12)),
        "compact density": kc.KernelDensity(bandwidth=9, kernel="cosine").fit(csr_array(X)),
        "two samples": kc.mmd_test(X[:5], X[5:], random_state=0),
        "independence": kc.hsic_test(X, y, kernel_y=kc.Matern(), random_state=0),
        "centred centres": kc.NystroemRidge(1, kc.Linear() + kc.RBF(), 6, random_state=0).fit(
            X + 100, y
        ),
        "centred process": kc.GaussianProcess(kc.Linear(), 1, False, trend="constant").fit(
            X + 100, y
        ),
        "globe": kc.GaussianProcess(on_globe, 1, False, trend="linear").fit(X, y),
        "shifted Taylor": kc.TaylorFeatures(kc.RBF(), 2).fit(X + 1),
        "float64 coefficients": kc.KernelRidge(1e-5).fit(X.astype("f4"), y.astype("f4")),
        "neighbours": kc.GaussianProcess(kc.Matern(), 1, False, neighbors=3, trend="linear").fit(
            np.r_[X, X[:2]], np.r_[y, 1, 2]
        ),
        "all neighbours": kc.GaussianProcess(optimize=False, neighbors=30).fit(X, y),
        "basis": without_exact_mean(
            kc.GaussianProcess(kc.Matern(), 1, False, neighbors=3).fit(X, np.c_[y, y**2])
        ),
        "series": kc.GaussianProcess(seasonal, 0.1, False, neighbors=3, trend="linear").fit(X, y),
        "latent": without_exact_mean(kc.GaussianProcess(on_map, 1, False, neighbors=3).fit(X, y)),
        "counts": kc.GaussianProcess(
            optimize=False, likelihood="negative_binomial", variational=True, trend="constant"
        ).fit(X, labels**3, offset=y),
        "counts on a map": without_exact_mean(
            kc.GaussianProcess(on_map, 1, False, likelihood="poisson", neighbors=3).fit(X, labels)
        ),
        "shares in time": kc.GaussianProcess(
            seasonal, 1, False, likelihood="binomial", neighbors=3, trend="constant"
        ).fit(X, labels / 2, 2),
        "amounts": kc.GaussianProcess(optimize=False, likelihood="lognormal").fit(X, 1 + y),
        "softmax": kc.GaussianProcessClassifier(
            kc.RBF(), optimizer=None, multi_class="multinomial"
        ).fit(X, labels),
        "classes from neighbours": kc.GaussianProcessClassifier(
            on_map, optimizer=None, neighbors=3
        ).fit(X, labels),
        "inverse": kc.KernelPCA(2, fit_inverse_transform=True).fit(X),
        "variogram": kc.variogram(X, y, [0, 99]),
        "cross-validation": with_trend.cross_validate(),
        "spline": kc.RBFInterpolator(X, np.c_[y, 1j * y**2], smoothing=labels),
        "local spline": kc.RBFInterpolator(X, y, 7, 0.5, "gaussian", 0.3),
        "summary": with_trend.summary(),
    }
    on_matrix = {
        "factor": kc.cholesky(K),
        "operator": kc.KernelOperator(X),
        "operator with tol": kc.KernelOperator(X, tol=1e-6),
        "precomputed": kc.SVR(kernel="precomputed").fit(K, y),
    }
    words = np.array([[word] for word in "abc" * 4])
    codes, table = np.array([["007"], ["8"], ["x"]] * 4), pd.DataFrame(X)
    between = kc.Coregional.from_covariance([[4, -1], [-1, 1]], ["tin", "zinc"]).on("metal")
    noises = {"tin": 0.5, "zinc": 0.1}
    cokriging = kc.GaussianProcess(
        kc.Matern().on("x") * between, noises, False, trend="linear", outputs="metal", neighbors=4
    )
    variables = pd.DataFrame({"x": X[:, 0], "metal": ["tin", "zinc", "zinc"] * 4})
    two_targets = pd.DataFrame({"one": y, "other": y**2})
    raw = variables.assign(
        grade=pd.Categorical.from_codes(labels, ["low", "fair", "high"], ordered=True),
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(1500 * np.arange(12) ** 1.1, "h"),
        depth=np.where(labels == 1, np.nan, X[:, 1]),
    )
    new_rows = raw.assign(x=raw["x"].mask(labels == 0), metal=["tin", "lead"] * 6)
    new_rows = new_rows.assign(time=raw["time"].astype(str)).to_numpy(object)
    raw = raw.set_axis(range(raw.shape[1]), axis="columns")
    return {
        "table": (kc.GaussianProcess().fit(raw, y), new_rows),
        "table from neighbours": (kc.GaussianProcess(neighbors=3).fit(raw, y), new_rows),
        "classes of a table": (kc.GaussianProcessClassifier("auto").fit(raw, labels), new_rows),
        **{name: (thing, X) for name, thing in on_points.items()},
        **{name: (thing, K) for name, thing in on_matrix.items()},
        "text": (kc.KernelRidge(kernel=kc.Categorical()).fit(words, y), words),
        "codes": (kc.KernelRidge(kernel=kc.Categorical()).fit(codes, y), np.array([[7], [8]])),
        "cokriging": (cokriging.fit(variables, y), variables),
        "numbered columns": (kc.KernelRidge(kernel=kc.RBF()).fit(table, two_targets), X),
    }


def use(thing, X):
    if isinstance(thing, kc.GaussianProcess | kc.GaussianProcessRegressor):
        return np.array(thing.predict(X, return_std=True))
    if getattr(thing, "multi_class", None) == "multinomial":
        return thing.predict_proba(X)
    if isinstance(thing, kc.GaussianProcessClassifier):  # Its probabilities have fewer digits.
        models = getattr(thing.base_estimator_, "estimators_", [thing])
        return np.array([model.latent_mean_and_variance(X) for model in models])
    if getattr(thing, "fit_inverse_transform", False):
        return thing.inverse_transform(thing.transform(X))
    if getattr(thing, "probability", False):
        return thing.predict_proba(X)
    if isinstance(thing, kc.KernelDensity):
        return np.c_[thing.score_samples(X), thing.sample(len(X), random_state=0)]
    if isinstance(thing, kc.MMDResult | kc.HSICResult):
        samples = (X,) if isinstance(thing, kc.MMDResult) else (X, X[:, 0] / 9)
        return np.r_[thing.statistic, thing.pvalue, thing.witness(*samples)]
    if isinstance(thing, kc.Variogram):
        return np.r_[thing.distance, thing.gamma, thing.pairs]
    if isinstance(thing, kc.CrossValidation):
        return np.r_[thing.z, thing.rmse, thing.crps, thing.coverage]
    if isinstance(thing, kc.Summary):
        return np.array(thing["trend: x1"])
    if isinstance(thing, kc.Cholesky):
        return thing.solve(X) + thing.L
    if isinstance(thing, kc.KernelOperator):
        return thing @ X
    return thing(X) if callable(thing) else output(thing, X)


def with_results():
    return {name: (thing, X, use(thing, X)) for name, (thing, X) in everything().items()}


if __name__ == "__main__":
    import stored  # So that its functions pickle under that name.

    with (FIXTURES / f"format-{FORMAT}.pickle").open("xb") as file:
        pickle.dump(stored.with_results(), file, protocol=4)
