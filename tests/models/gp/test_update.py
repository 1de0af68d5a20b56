"""`update` equals a fit to all rows under the same parameters."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from process_kernels import Uneven
from stored import FIXTURES
from support import assert_close, peak_bytes, regression

X, y = regression(130)
X, NEW = np.abs(X), np.abs(regression(7, seed=3)[0])


def refitted(model):
    trend = "constant" if model.trend == "auto" and model.optimize else model.trend
    fixed = {"kernel": model.kernel_, "noise": model.noise_, "trend": trend, "optimize": False}
    return clone(model).set_params(**fixed)


def assert_same(model, expected, new=NEW, tolerance=1e-9):
    for name in ("log_marginal_likelihood_", "dual_coef_", "intercept_", "trend_coef_", "noise_"):
        assert_close(getattr(model, name, 0), getattr(expected, name, 0), tolerance)
    for spread in ("return_std", "return_cov"):
        for pair in zip(
            *(m.predict(new, **{spread: True}) for m in (model, expected)), strict=True
        ):
            assert_close(*pair, tolerance)


@pytest.mark.native
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize_y": True},
        {"trend": "quadratic", "normalize_y": True},
        {"trend": np.sin},
        {"kernel": sk.RBF() + sk.WhiteKernel(0.1) + Uneven(0.2), "optimize": False},
        {"kernel": "rbf", "gamma": "scale", "optimize": False},
        {"neighbors": 8, "trend": "constant"},
        {"neighbors": 62, "exact_mean": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("target", [y, np.c_[y, 50 + 9 * y**2]], ids=["one", "two"])
@pytest.mark.filterwarnings("ignore:gamma='scale' will be ignored")
@pytest.mark.filterwarnings("ignore:The fit is no likelier than noise")  # Beside a rich trend.
@pytest.mark.filterwarnings("ignore:The kernel is so wide")  # Only the refit does not know why.
def test_single_rows_and_batches(options, target):
    one_scale = {"noise": 0.05, "bounds": {"noise": "fixed"}} if target.ndim > 1 else {}
    model, start = kc.GaussianProcess(**options, **one_scale).fit(X[:60], target[:60]), 60
    for end in (61, 62, 66, 67, 100, 101, 103):  # The large batch joins the factor's two parts.
        assert model.update(X[start:end], target[start:end]) is model
        assert_same(model, refitted(model).fit(X[:end], target[:end]))
        model, start = pickle.loads(pickle.dumps(model)), end
    assert np.array_equal(model.X_fit_, X[:103])


@pytest.mark.parametrize("neighbors", [None, 8])
def test_each_target_keeps_its_tuned_scale(neighbors):
    Y = np.c_[y, 50 + 900 * y**2]
    model = kc.GaussianProcess(neighbors=neighbors).fit(X[:90], Y[:90])
    scales = model.predict(NEW, return_std=True)[1][0]
    scales /= np.sqrt(scales.prod())
    assert scales[1] > 100 * scales[0]
    expected = np.array(refitted(model).fit(X, Y / scales).predict(NEW, return_std=True))
    found = np.array(model.update(X[90:], Y[90:]).predict(NEW, return_std=True))
    assert_close(found / scales, expected, 1e-8)


def test_weights_and_sparse_rows():
    weights = np.arange(130) % 3
    model = kc.GaussianProcess(normalize_y=True).fit(csr_array(X[:99]), y[:99], weights[:99])
    for rows in (slice(99, 100), slice(100, 105), slice(105, 105)):
        model.update(X[rows], y[rows], sample_weight=weights[rows])
    assert_same(model, refitted(model).fit(X[:105], y[:105], weights[:105]))


def test_frames_with_a_new_category():
    frame = pd.DataFrame({"x": X[:, 0], "group": np.repeat(list("abcde"), 26)})
    kernel = 1.0 * kc.RBF().on("x") + 0.3 * kc.Categorical().on("group")
    model = kc.GaussianProcess(kernel, optimize=False).fit(frame[:100], y[:100])
    assert_same(model.update(frame[100:], y[100:]), refitted(model).fit(frame, y), frame[::9])
    assert model.feature_names_in_.tolist() == ["x", "group"]


def test_a_row_takes_no_copy_of_the_factor_and_copies_of_the_model_part_ways():
    A, b = regression(1002)
    model = kc.GaussianProcess(optimize=False).fit(A[:1000], b[:1000])
    twin, before = copy(model), model.predict(NEW, return_std=True)
    assert peak_bytes(lambda: model.update(A[1000:1001], b[1000:1001])) < 8 * 1000**2 / 20
    assert np.array_equal(twin.predict(NEW, return_std=True), before)
    twin.update(A[1001:], b[1001:])
    assert_same(model, refitted(model).fit(A[:1001], b[:1001]))


def test_a_repeated_row_without_noise_gets_jitter():
    model = kc.GaussianProcess(kc.Matern(), 0.0, optimize=False).fit(X[:20], y[:20])
    with pytest.warns(LinAlgWarning, match="added to the noise"):
        model.update(X[:1], y[:1])
    assert_close(model.predict(X[:20]), y[:20], 1e-6)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_an_older_model_recovers_its_targets(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    model, A, _ = stored["fitted GaussianProcess"]
    b = np.arange(12) % 2 + A[:, 0] / 9
    expected = refitted(model).fit(np.r_[A, A[:2] + 1], np.r_[b, 3, 4])
    assert_same(model.update(A[:2] + 1, [3, 4]), expected, A)
    if version > 2:
        with pytest.raises(ValueError, match="Fit it again"):
            stored["exact mean"][0].update(A, b)


@pytest.mark.parametrize(
    ("options", "new", "message"),
    [
        ({}, (X[:2, :3], y[:2]), "expecting 4 features"),
        ({}, (X[:2], y[:3]), "y must have shape"),
        ({}, (X[:2], X[:2, :2]), r"y must have shape \(2,\), as in fit"),
        ({}, (X[:1], [np.nan]), "NaN"),
        ({"noise": np.ones(4)}, (X[:1], y[:1]), "one noise for all rows"),
        ({"kernel": "precomputed"}, (X[:1], y[:1]), "precomputed"),
    ],
)
def test_a_refused_update_changes_nothing(options, new, message):
    A = kc.gram(X[:4])
    model = kc.GaussianProcess(optimize=False, **options).fit(A, y[:4])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.update(*new)
    assert pickle.dumps(model) == before
