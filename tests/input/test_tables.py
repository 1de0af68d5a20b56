"""Columns by name, categories and dates."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelcore as kc
from calls import every_general_model, fit, output
from kernelcore._input.categories import read_labels
from support import assert_close, differences, normal

A, B, CODES = normal(60), normal(60, seed=1), np.arange(60) % 3
TOWNS = np.array(["Oslo", "Łódź", "Lima"])[CODES]
y = np.sin(A) + B * (CODES - 1) + 0.1 * normal(60, seed=2)
DATES = np.datetime64("2024-01-01", "ms") + np.arange(60) * np.timedelta64(1, "D")
COLUMNS = {"town": TOWNS.tolist(), "b": B, "day": DATES, "a": A, "note": ["x", "y"] * 30}
FRAME, NUMBERS = pd.DataFrame(COLUMNS), np.c_[A, B, CODES]
FRAMES = {
    "pandas": FRAME,
    "pandas category": FRAME.astype({"town": "category", "a": "Float64"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars category": pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "lazy polars": pl.LazyFrame(COLUMNS),
    "Arrow": pa.table(COLUMNS),
}


def kernel_on(a, b, town):
    return 1.0 * kc.RBF([1.0, 2.0]).on([a, b]) * kc.Categorical().on(town) + kc.Matern(3.0).on(a)


NAMED, BY_POSITION = kernel_on("a", "b", "town"), kernel_on(0, 1, 2)
EXPECTED = kc.RBF([1, 2])(NUMBERS[:, :2]) * (TOWNS[:, None] == TOWNS) + kc.Matern(3)(A[:, None])


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame(frame):
    assert_close(NAMED(frame), EXPECTED, 1e-15)
    assert_close(NAMED.diag(frame), EXPECTED.diagonal(), 1e-15)
    assert_close(kc.KernelOperator(frame, kernel=NAMED) @ y, EXPECTED @ y, 1e-14)
    # Another library, another order, fewer columns and fewer categories.
    assert_close(kc.gram(frame, FRAME[["a", "town", "b"]][1::3], NAMED), EXPECTED[:, 1::3], 1e-15)
    assert_close(kc.RKHSFunction(NAMED, frame, y)(FRAME.iloc[:, ::-1]), EXPECTED @ y, 1e-14)


@every_general_model
def test_every_model(model):
    named = fit(clone(model).set_params(kernel=NAMED), FRAME, y)
    expected = output(fit(clone(model).set_params(kernel=BY_POSITION), NUMBERS, y), NUMBERS)
    # Distances between categories order the rows for neighbours.
    tolerance = 0.2 if getattr(model, "neighbors", None) else 1e-6
    assert_close(output(named, FRAME), expected, tolerance)
    assert np.array_equal(output(pickle.loads(pickle.dumps(named)), FRAME), output(named, FRAME))
    assert named.kernel == NAMED
    with pytest.raises(ValueError, match="feature names should match"):
        output(named, FRAME.iloc[:, ::-1])


def test_names_within_names_and_positions():
    inner = kc.RBF().on("b") * kc.Linear().on(0)
    assert_close(
        inner.on(pd.Index(["a", "b"]))(FRAME), kc.RBF()(B[:, None]) * np.outer(A, A), 1e-15
    )
    places = kc.RBF([1, 2]).rotated(0.3)
    assert np.array_equal(places.on(("a", "b"))(FRAME), places(NUMBERS[:, :2]))
    assert kc.RBF().on("a")(FRAME.astype({"a": np.float32, "b": np.float32})).dtype == np.float32


def test_names_beside_a_kernel_in_python():
    initials = kc.CustomKernel(lambda U, V: [[u[0][0] == v[0][0] for v in V] for u in U])
    kernel = initials.on("town") * kc.Categorical().on(["town", "note"]) + kc.RBF().on("a")
    same = (np.arange(60)[:, None] - np.arange(60)) % 6 == 0
    assert_close(kernel(FRAME), same + kc.RBF()(A[:, None]), 1e-15)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_pipelines_and_searches(library):
    frame, ridge = FRAMES[library][["town", "a", "b"]], kc.KernelRidge(0.1)
    options = {"remainder": "passthrough", "verbose_feature_names_out": False}
    scaler = make_column_transformer((StandardScaler(), ["b", "a"]), **options)
    named = make_pipeline(scaler, clone(ridge).set_params(kernel=NAMED)).set_output(
        transform=library
    )
    plain = make_pipeline(StandardScaler(), ridge.set_params(kernel=BY_POSITION))
    assert_close(cross_val_predict(named, frame, y), cross_val_predict(plain, NUMBERS, y), 1e-12)
    grid = {"kernelridge__kernel__k1__k3__columns": ["a", "town"]}
    assert list(GridSearchCV(named, grid).fit(frame, y).best_params_.values()) == ["town"]


def test_a_fitted_process_can_be_read():
    named, plain = (
        kc.GaussianProcess(k).fit(X, y) for k, X in ((NAMED, FRAME), (BY_POSITION, NUMBERS))
    )
    first, second = plain.kernel_.k1.k2.kernel.length_scale, plain.kernel_.k2.kernel.length_scale
    expected = {"a": [first[0], second], "b": [first[1]]}
    assert plain.kernel_.length_scales(["a", "b", "town"]) == expected
    assert named.kernel_.length_scales() == {k: pytest.approx(v, 1e-2) for k, v in expected.items()}
    assert len(str(named.kernel_)) < 110
    parts = named.kernel_.k1, named.kernel_.k2
    shares = [kc.RKHSFunction(part, named.X_fit_, named.dual_coef_)(FRAME) for part in parts]
    assert_close(sum(shares) + named.trend_coef_, named.predict(FRAME), 1e-10)
    assert kc.Matern(9.0).on_sphere().length_scales("xy") == {"x": [9], "y": [9]}
    with pytest.raises(ValueError, match="feature_names_in_"):
        plain.kernel_.length_scales()


def test_a_fitted_kernel_takes_arrays_and_other_frames():
    model = kc.GaussianProcess(kc.RBF().on("b"), optimize=False).fit(FRAME[["a", "b"]], y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert np.array_equal(model.predict(np.c_[A, B]), model.predict(FRAME[["a", "b"]]))
    again = clone(model).set_params(kernel=model.kernel_).fit(FRAME[["b", "a"]], y)
    assert np.array_equal(again.dual_coef_, model.dual_coef_)
    with pytest.raises(ValueError, match=r"fitted to 2: \['a', 'b'\]"):
        model.kernel_(NUMBERS)
    with pytest.raises(ValueError, match="same columns in the same order"):
        model.function_ + again.function_


def test_fitted_kernels_from_different_frames_combine():
    def fitted(name):
        return kc.GaussianProcess(kc.RBF().on(name), optimize=False).fit(FRAME[[name]], y).kernel_

    expected = kc.RBF()(A[:, None]) + kc.RBF()(B[:, None])
    for kernel in (fitted("a") + fitted("b"), fitted("a") + kc.RBF().on("b")):
        assert_close(kernel(FRAME), expected, 1e-15)
        assert_close(kc.RKHSFunction(kernel, FRAME, y)(FRAME[["a", "b"]]), expected @ y, 1e-14)


def test_a_choice_of_turned_axes_is_no_choice_of_columns():
    f = kc.RKHSFunction(kc.RBF().on(0).rotated(0.3) + kc.RBF().on("b"), FRAME[["a", "b"]], y)
    assert np.array_equal(f(FRAME[["b", "a"]]), f(NUMBERS[:, :2]))


def test_a_gradient_has_the_columns_of_its_frame():
    f = kc.RKHSFunction(kc.RBF([1, 2]).on(["a", "b"]), FRAME[["a", "b"]], y)
    by_a, by_b = f.gradient(NUMBERS[:, :2]).T
    assert np.array_equal(f.gradient(FRAME[["b", "town", "a"]]), np.c_[by_b, 0 * A, by_a])


def test_trends_and_gradients_pass_over_labels():
    model = kc.GaussianProcess(NAMED, 0.1, optimize=False, trend="linear").fit(FRAME, y)
    assert (model.trend_coef_ != 0).tolist() == [True, False, True, False, True, False]

    def forecast(numbers):
        return np.array(model.predict(FRAME.assign(b=numbers[:, 0], a=numbers[:, 1]), True))

    slopes = np.array(model.predict_gradient(FRAME, return_std=True))
    assert_close(slopes[..., [1, 3]], differences(forecast, np.c_[B, A]), 1e-6)
    assert not slopes[..., [0, 2, 4]].any()


def test_neighbours_stay_within_their_category():
    frame = pd.DataFrame({"x": normal(600), "group": [f"g{i % 40}" for i in range(600)]})
    kernel = kc.Matern().on("x") * kc.Categorical().on("group")
    near, dense = (kc.GaussianProcess(kernel, 0.1, False, neighbors=m) for m in (15, None))
    values = [m.fit(frame, normal(600, seed=1)).log_marginal_likelihood_ for m in (near, dense)]
    assert values[0] == pytest.approx(values[1], 1e-10)


@pytest.mark.native
@pytest.mark.parametrize(
    "labels",
    [
        [["a"], ["b"], ["a"], [""]],
        np.array([["a", "x"], ["a", "y"], ["a", "x"], ["b", "x"]]),
        np.array([[1], ["1"], [1.0], [2]], object),
        np.array([[0], [1], [0], [2]]) + 2**60,
        np.array([[0.0], [1e-30], [-0.0], [3e38]], np.float32),
        csr_array([[1e9, 1], [1e9, 1 + 1e-15], [1e9, 1], [0, 0]]),
        pd.DataFrame({"bin": pd.cut([1, 5, 1.1, 9], 3), "flag": [True] * 4}),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_labels_of_every_kind(labels):
    groups = np.array([0, 1, 0, 2])
    assert np.array_equal(kc.Categorical()(labels), groups[:, None] == groups)


def test_the_codes_that_stored_models_hold_stay_as_they_are():
    codes = read_labels(np.array(["Oslo", 2**60, 3], object), "X").codes
    assert codes.tolist() == [0.4558334664442346, 0.29871337088005734, 3.0]


DAYS = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 3)]
TIMES = {
    "pandas": pd.DataFrame({"when": pd.to_datetime(DAYS)}),
    "time zone": pd.DataFrame({"when": pd.to_datetime(DAYS, utc=True)}),
    "polars": pl.DataFrame({"when": DAYS}),
    "durations": pd.DataFrame({"when": pd.to_timedelta([0, 2], "D")}),
}


@pytest.mark.parametrize("X", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize("kernel", [kc.RBF(), kc.RBF().on("when"), kc.Categorical()], ids=str)
def test_a_date_is_named_with_a_conversion_that_works(X, kernel):
    with pytest.raises(ValueError, match=r"Column 'when' of X holds (dates|durations)") as caught:
        kc.GaussianProcess(kernel).fit(X, [0, 1])
    code = str(caught.value).split("days: ")[1].split(", where")[0].rstrip(".")
    assert list(eval(code, {"X": X, "start": X["when"].min()})) == [0, 2]


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (kc.RBF().on("c"), FRAME, r"no column named 'c'. Its columns are \['town'"),
        (kc.RBF().on("a"), FRAME[["a", "a"]], "2 columns named 'a'"),
        (kc.RBF().on("a"), NUMBERS, "set_output"),
        (kc.RBF().on("a").rotated(), FRAME[["a", "b"]], "have no names"),
        (kc.RBF().on("town"), FRAME, "Column 'town' of X holds text.*Categorical"),
        (kc.RBF() * kc.Categorical().on(0), FRAME, "Column 'town' of X holds text"),
        (NAMED, FRAME.assign(town=[None, *TOWNS[1:]]), "Column 'town' of X has 1 NaN"),
        (
            NAMED,
            pl.DataFrame(COLUMNS | {"town": [None, *TOWNS[1:].tolist()]}),
            "'town' of X has 1 NaN",
        ),
        (kc.Categorical(), np.array([[pd.NA], ["a"]], object), "1 NaN"),
        (kc.Categorical(), ["a", "b"], "must be 2-D"),
        (kc.Categorical(), np.ma.masked_equal([[1], [2]], 2), "masked"),
        (kc.RBF(), pd.DataFrame({"when": DAYS}), "Column 'when' of X holds dates"),
        (kc.RBF(), DATES[:, None], r"\(X - start\) / np.timedelta64"),
    ],
)
def test_mistakes_are_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        kernel(X)
