"""Data frames of several libraries, and arrays that look a little like them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import kernelcore as kc
from calls import every_call, every_model, fit, output
from support import assert_close, peak_bytes, regression

X, y = regression(40)
X[:, 3] = np.arange(40) % 3
FRAME = pd.DataFrame(X, columns=list("abcd"))
FORMS = {
    "xarray": xr.DataArray(X),
    "chunked xarray": xr.DataArray(X).chunk(15),
    "Dask": dd.from_pandas(FRAME, npartitions=3),
    "sparse zeros": FRAME.astype(pd.SparseDtype(float, 0)),
    "sparse NaN": FRAME.astype(pd.SparseDtype(float)),
    "one sparse column": FRAME.astype({"d": pd.SparseDtype(float, 1)}),
    "category": FRAME.astype({"d": int}).astype({"d": "category"}),
    "objects": FRAME.astype({"a": object}),
    "polars": pl.DataFrame(X, list("abcd")),
    "lazy polars": pl.LazyFrame(X, list("abcd")),
    "Arrow": pa.table(dict(zip("abcd", X.T, strict=True))),
}


@every_call
def test_each_form_gives_the_result_of_the_array(call):
    expected = call(X, y)
    for name, form in FORMS.items():
        np.testing.assert_allclose(call(form, y), expected, rtol=0, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_python_kernel_and_out(form):
    assert_close(kc.CustomKernel(lambda A, B: A @ B.T)(form), X @ X.T, 1e-14)
    assert_close(kc.gram(form, out=np.empty((40, 40))), kc.gram(X), 1e-14)


@pytest.mark.parametrize(
    "make", [xr.DataArray, pl.Series, lambda v: dd.from_pandas(pd.Series(v), npartitions=2)]
)
def test_targets_and_weights(make):
    weights = 1.0 + np.arange(40) % 2
    for model, target in ((kc.SVR(), y), (kc.SVC(), 1 * (y > 0.5)), (kc.KernelRidge(), y)):
        expected = output(model.fit(X, target, weights), X)
        assert np.array_equal(output(model.fit(X, make(target), make(weights)), X), expected)


@pytest.mark.parametrize("name", ["Dask", "lazy polars"])
def test_a_lazy_frame_gives_its_names(name):
    model = kc.KernelRidge().fit(FORMS[name], y)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert np.array_equal(model.predict(FRAME), model.predict(FORMS[name]))


def test_repeated_names_and_names_of_attributes():
    for names in ("aabb", ["tocsr", "map_blocks", "iloc", "d"]):
        frame = FRAME.astype({"d": "Int64"}).set_axis(list(names), axis=1)
        assert np.array_equal(kc.gram(frame), kc.gram(X))


def test_a_frame_of_sparse_zeros_is_never_dense():
    frame = pd.get_dummies(pd.Series(np.arange(20_000) % 500), sparse=True)
    assert peak_bytes(lambda: kc.gram(frame[:2], frame)) < 20_000 * 500
    assert kc.gram(frame[:2], frame, kernel="linear").sum() == 80


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["x", "y"], "Column 'bad' of X holds text"),
        (np.array(["2020-01-01", "2021-01-01"], "M8[ms]"), "Column 'bad' of X holds dates"),
        ([1.0, None], r"1 NaN, first at row 1, column 1 \('bad'\)"),
        ([True, None], r"1 NaN, first at row 1, column 1 \('bad'\)"),
        ([np.inf, 1.0], r"1 infinite value, first at row 0, column 1 \('bad'\)"),
    ],
)
def test_an_error_names_the_column(make, values, message):
    with pytest.raises(ValueError, match=message):
        kc.gram(make({"good": [1, 2], "bad": values}))


@every_model
def test_a_refit_that_fails_on_column_names_leaves_the_old_model(model):
    from sklearn.base import is_classifier

    old = fit(model, FRAME, y)
    expected = output(old, FRAME)
    with pytest.raises(TypeError, match="Feature names"):
        old.fit(pd.DataFrame(X[:, :3], columns=["a", 0, 1]), y > 0.5 if is_classifier(old) else y)
    assert (old.n_features_in_, old.feature_names_in_.tolist()) == (4, list("abcd"))
    assert np.array_equal(output(old, FRAME), expected)
