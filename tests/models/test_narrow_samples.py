"""Models of bytes and bools give the results of the same numbers in float64, and keep the bytes."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import kernelcore as kc
from support import assert_close, normal, peak_bytes, whole_numbers

KEEPERS = [
    kc.KernelRidge(fit_intercept=True),
    kc.KernelRidge(solver="cg"),
    kc.KernelRidgeCV(np.logspace(0, 6, 4)),
    kc.KernelMachine(tol=1e-8),
    kc.KernelLogisticRegression(tol=1e-8),
    kc.KernelPCA(3),
    kc.SVC(tol=1e-9),
    kc.NuSVC(nu=0.5, tol=1e-9, probability=True, random_state=0),
    kc.SVR(tol=1e-9),
    kc.NuSVR(tol=1e-9),
    kc.OneClassSVM(tol=1e-9),
]
OTHERS = [
    kc.Nystroem(n_components=20, random_state=0),
    kc.NystroemRidge(n_components=20, random_state=0),
    kc.GaussianProcess(optimize=False, noise=0.1),
]
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:The kernel (sees|is so)")


def problem(model, n, d, kind):
    X = whole_numbers(n, d, kind)
    X[:, 0], X[5] = X.max(), X[4]  # A column far from zero, and a repeated row.
    y = np.sin(X @ normal(d) / (X.std() * d**0.5))
    return X, np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])) if is_classifier(model) else y


def outputs(model, X):
    names = "decision_function", "transform", "predict"
    return next(getattr(model, name)(X) for name in names if hasattr(model, name))


def kernels(X):
    spread, d = float(X.std()), X.shape[1]
    scale = spread * d**0.5
    return {
        "by name": "rbf",
        "L1": kc.Laplacian(spread * d),
        "linear term": kc.Matern(scale) + (0.1 / scale**2) * kc.Linear(),
        "ratio": kc.Tanimoto(),
        "scales and columns": kc.RBF(np.linspace(0.5, 2, d) * scale) * kc.Cosine().on(slice(1, 3)),
    }


@pytest.mark.parametrize("model", KEEPERS + OTHERS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize(("kind", "d"), [(np.uint8, 30), (np.int8, 3), (bool, 70)])
def test_the_results_are_those_of_floats(model, kind, d):
    X, y = problem(model, 110, d, kind)
    for name, kernel in kernels(X).items():
        if name == "by name" and isinstance(model, kc.GaussianProcess):
            continue
        narrow, wide = (clone(model).set_params(kernel=kernel) for _ in range(2))
        expected = outputs(wide.fit(X[:90].astype(float), y[:90]), X[90:].astype(float))
        narrow = pickle.loads(pickle.dumps(narrow.fit(X[:90], y[:90])))
        assert_close(outputs(narrow, X[90:]), expected, 1e-6)
        assert_close(outputs(narrow, X[90:].astype(np.float32)), expected, 1e-6)
        assert_close(outputs(narrow, X[-1:] + 0.5), outputs(wide, X[-1:] + 0.5), 1e-6)


@pytest.mark.parametrize("model", [kc.SVC(C=1e-4), kc.KernelRidge(1e4), kc.KernelPCA(2)], ids=repr)
def test_the_linear_kernel(model):
    X, y = problem(model, 90, 20, np.uint8)
    narrow, wide = (clone(model).set_params(kernel="linear") for _ in range(2))
    expected = outputs(wide.fit(X.astype(float), y), X.astype(float))
    assert_close(outputs(narrow.fit(X, y), X), expected, 1e-8)


@pytest.mark.parametrize("model", KEEPERS, ids=lambda model: type(model).__name__)
def test_a_model_keeps_its_own_bytes(model):
    X, y = problem(model, 60, 2000, np.uint8)
    model = clone(model).set_params(kernel=kc.RBF(3000.0))
    given = X.copy()
    expected = outputs(model.fit(given, y), X)
    given[:] = 0
    assert np.array_equal(outputs(model, X), expected)
    assert len(pickle.dumps(model)) < 1.2 * X.nbytes


@pytest.mark.parametrize("model", [kc.SVC(), kc.KernelRidge(kernel="rbf", gamma=1e-8)], ids=repr)
def test_a_fit_and_a_prediction_never_widen_the_samples(model):
    X, y = problem(model, 600, 20_000, np.uint8)
    assert peak_bytes(lambda: clone(model).fit(X, y).predict(X[:10])) < 7.5 * X.nbytes


def test_the_inverse_transform_gives_floats():
    X = whole_numbers(60, 20, np.int8)
    model = kc.KernelPCA(5, kernel=kc.RBF(300.0), fit_inverse_transform=True)
    narrow, wide = (model.inverse_transform(model.fit_transform(given)) for given in (X, X + 0.0))
    assert_close(narrow, wide, 1e-10)


def test_support_vectors_are_shown_in_floats_and_may_be_replaced():
    X, y = problem(kc.SVC(), 60, 30, np.uint8)
    model = kc.SVC().fit(X, y)
    shown, before = model.support_vectors_, model.decision_function(X)
    assert shown.dtype == np.float64
    assert np.array_equal(shown, X[model.support_])
    with pytest.raises(ValueError, match="read-only"):
        shown[0] = 0
    assert len(pickle.dumps(model)) < shown.nbytes
    model.support_vectors_ = shown + 7
    assert_close(model.decision_function(X + 7.0), before, 1e-10)


def test_an_edit_of_the_kept_bytes_reaches_the_next_prediction():
    X, y = problem(kc.KernelRidge(), 60, 30, np.uint8)
    model = kc.KernelRidge(kernel=kc.RBF(500.0)).fit(X, y)
    for rows in (1, 40):
        model.predict(X[:rows])
        model.X_fit_[0] += 9
        expected = kc.RBF(500.0)(X[:rows] + 0.0, model.X_fit_ + 0.0) @ model.dual_coef_
        assert_close(model.predict(X[:rows]), expected, 1e-12)
