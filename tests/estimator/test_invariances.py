"""What must not change a model's result, for every estimator, on seeded random data."""

from dataclasses import dataclass
from inspect import isclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.gaussian_process import kernels
from sklearn.utils.validation import has_fit_parameter

import kernelcore as kc
from support import assert_close

ROWS, FEATURES = 70, 3
KERNEL = kc.RBF(2.0)
WITH_LINE = kc.RBF(2.0) + 0.5 * kc.Linear()

X_UNITS, Y_UNITS, Y_LEVEL = "units of X", "units of y", "level of y"
ROW_ORDER, COLUMN_ORDER, SHIFT, WEIGHTS = "row order", "column order", "shift", "weights"


@dataclass
class Case:
    """A model, and the invariances that its definition lacks."""

    model: BaseEstimator
    lacks: tuple = ()
    tolerance: float = 1e-6


OWN_WIDTH = (X_UNITS,)  # A width, a penalty or a tube that is a number has a unit.
# gamma="scale" is scikit-learn's rule, which pools the columns' levels and ignores the weights.
POOLED = SHIFT, WEIGHTS
RANDOM = X_UNITS, ROW_ORDER, COLUMN_ORDER  # The seed draws other waves for such data.

CASES = [
    Case(kc.KernelRidge(), (X_UNITS, SHIFT, Y_LEVEL)),  # It passes through the origin.
    Case(kc.KernelRidge(1e-4, kernel=WITH_LINE, fit_intercept=True), OWN_WIDTH),
    Case(kc.KernelRidge(0.1, kernel=KERNEL, fit_intercept=True, solver="cg"), OWN_WIDTH),
    Case(kc.KernelRidgeCV()),
    Case(kc.NystroemRidge()),
    Case(kc.NystroemRidge(0.1, WITH_LINE), OWN_WIDTH),
    Case(kc.KernelMachine(), tolerance=1e-5),
    Case(kc.KernelLogisticRegression(class_weight="balanced"), tolerance=1e-5),
    Case(kc.SVC(tol=1e-9), POOLED),
    Case(kc.SVC(kernel=WITH_LINE, class_weight="balanced", tol=1e-9), OWN_WIDTH),
    Case(kc.NuSVC(kernel=KERNEL, nu=0.3, tol=1e-9), OWN_WIDTH),
    Case(kc.SVR(tol=1e-9), (*POOLED, Y_UNITS)),
    Case(kc.NuSVR(kernel=WITH_LINE, tol=1e-9), (X_UNITS, Y_UNITS)),
    Case(kc.OneClassSVM(kernel=KERNEL, tol=1e-9), OWN_WIDTH),
    # A weight divides a row's noise, whereas a copy of a row tells nothing of the noise.
    Case(kc.GaussianProcess(), (WEIGHTS,), 1e-3),
    Case(kc.GaussianProcess(WITH_LINE, 0.1, False, trend="linear"), OWN_WIDTH),
    # The order of the approximation starts from the order of the rows.
    Case(
        kc.GaussianProcess(KERNEL, 0.1, False, neighbors=9, trend="constant"), (X_UNITS, ROW_ORDER)
    ),
    Case(
        kc.GaussianProcessRegressor(1.0 * kc.RBF() + kernels.WhiteKernel(), normalize_y=True),
        (),
        1e-3,
    ),
    Case(kc.GaussianProcessClassifier(KERNEL, optimizer=None), OWN_WIDTH),
    Case(kc.KernelPCA(3, kernel=WITH_LINE), OWN_WIDTH),
    Case(kc.Nystroem(KERNEL, n_components=ROWS), OWN_WIDTH),
    Case(kc.RandomFourierFeatures(KERNEL, random_state=0), RANDOM),
    Case(kc.TaylorFeatures(kc.RBF(9.0), 9), OWN_WIDTH),
    Case(kc.KernelDensity(), OWN_WIDTH),
]

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:n_components > n_samples")


def having(invariance=None, suits=lambda model: True):
    chosen = [case for case in CASES if invariance not in case.lacks and suits(case.model)]
    names = [f"{type(case.model).__name__}{CASES.index(case)}" for case in chosen]
    return pytest.mark.parametrize("case", chosen, ids=names)


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def data(rng):
    """X, y and new rows, on a grid that float32 and a large offset leave exact."""
    X, new = (np.round(1024 * rng.normal(size=(n, FEATURES))) / 1024 for n in (ROWS, 12))
    y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.2 * rng.normal(size=ROWS)
    return X, np.round(1024 * y) / 1024, new


def fit(case, X, y, **options):
    return clone(case.model).fit(X, y > 0 if is_classifier(case.model) else y, **options)


def output(model, X):
    methods = "decision_function", "predict_proba", "predict", "score_samples", "transform"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X)


def result(case, X, y, new, **options):
    """Features are defined only up to a rotation, so they give their inner products."""
    values = output(fit(case, X, y, **options), new).astype(float)
    return values @ values.T if hasattr(case.model, "transform") else values


def test_the_list_has_every_estimator():
    public = (getattr(kc, name) for name in kc.__all__)
    estimators = {own for own in public if isclass(own) and issubclass(own, BaseEstimator)}
    assert {type(case.model) for case in CASES} == estimators


@having(ROW_ORDER)
def test_row_order(case, data, rng):
    (X, y, new), order = data, rng.permutation(ROWS)
    assert_close(result(case, X[order], y[order], new), result(case, *data), case.tolerance)


@having(suits=lambda model: not getattr(model, "neighbors", None))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_batch(case, data, dtype):
    X, y, new = (array.astype(dtype) for array in data)
    model, tolerance = fit(case, X, y), 1e-4 if dtype is np.float32 else 1e-8
    alone = np.concatenate([output(model, row[None]) for row in new])
    assert_close(output(model, np.r_[np.tile(X, (7, 1)), new[::-1]])[:-13:-1], alone, tolerance)


@having(X_UNITS)
def test_units_of_x(case, data, rng):
    (X, y, new), unit = data, 10 ** rng.uniform(-6, 6)
    assert_close(result(case, unit * X, y, unit * new), result(case, *data), case.tolerance)


@having(Y_UNITS, is_regressor)
def test_units_of_y(case, data, rng):
    (X, y, new), unit = data, 10 ** rng.uniform(-6, 6)
    assert_close(result(case, X, unit * y, new) / unit, result(case, *data), case.tolerance)


@having(SHIFT)
def test_shift_of_x(case, data, rng):
    (X, y, new), offset = data, np.rint(10 ** rng.uniform(0, 9, FEATURES))
    assert_close(result(case, X + offset, y, new + offset), result(case, *data), case.tolerance)


@having(Y_LEVEL, is_regressor)
def test_level_of_y(case, data, rng):
    (X, y, new), level = data, np.rint(10 ** rng.uniform(2, 7))
    assert_close(result(case, X, y + level, new) - level, result(case, *data), case.tolerance)


@having(WEIGHTS, lambda model: has_fit_parameter(model, "sample_weight"))
def test_weights_are_repeated_rows(case, data, rng):
    (X, y, new), counts = data, rng.integers(0, 4, ROWS)
    expected = result(case, X.repeat(counts, axis=0), y.repeat(counts), new)
    assert_close(result(case, X, y, new, sample_weight=counts), expected, case.tolerance)


@having()
def test_float32(case, data):
    single = (array.astype(np.float32) for array in data)
    assert_close(result(case, *single), result(case, *data), max(case.tolerance, 2e-4))


@having(COLUMN_ORDER)
def test_column_order(case, data):
    (X, y, new), order = data, [2, 0, 1]
    tolerance = 20 * case.tolerance  # A search takes another path, and stops on a flat ridge.
    assert_close(result(case, X[:, order], y, new[:, order]), result(case, *data), tolerance)


@having()
def test_named_columns_in_another_order_are_refused(case):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)), columns=["a", "b"])
    model = fit(case, frame, np.sin(2 * frame["a"]) + frame["b"] ** 3 / 9 + np.arange(ROWS) % 2 / 3)
    with pytest.raises(ValueError, match="same order"):
        output(model, frame[["b", "a"]])


def is_local(model):
    """Under a linear term or gamma="scale", a distant row rightly has a say everywhere."""
    is_linear = "inear" in repr(getattr(model, "kernel", ""))
    return not is_linear and getattr(model, "gamma", None) != "scale"


@having(suits=is_local)
def test_a_fill_value_in_the_first_row_does_little_harm(case, data):
    X, y, new = data
    X[0] = 1e20
    model = fit(case, X, y)
    alone = fit(case, X[1:], y[1:])
    if hasattr(model, "transform"):
        assert (
            np.ptp(output(model, new), axis=0).max()
            > 0.1 * np.ptp(output(alone, new), axis=0).max()
        )
    elif isinstance(model, kc.GaussianProcess) and model.optimize:
        # A distant row tells the restricted likelihood of the amplitude, and may change its choice.
        new = np.random.default_rng(9).normal(size=(1000, FEATURES))
        truth = np.sin(2 * new[:, 0]) + new[:, 1] / 2
        with_fill, without = (np.std(own.predict(new) - truth) for own in (model, alone))
        assert with_fill < 1.3 * without
    else:
        assert_close(output(model, new), output(alone, new), 0.2)
