"""Ordinary input in any form gives the result of clean input. Bad input is named."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import kernelcore as kc
from calls import MODELS, every_call, every_call_on_x, every_model, fit, output
from support import assert_close, regression

X, y = regression(40)
X = np.round(2 * X)  # Exact in every dtype below.


def unaligned(A):
    copy = np.empty(A.nbytes + 1, np.uint8)[1:].view(A.dtype).reshape(A.shape)
    copy[...] = A
    return copy


FORMS = {
    "Fortran": np.asfortranarray,
    "slice": lambda A: np.repeat(A, 2, axis=1)[:, ::2],
    "negative strides": lambda A: A[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda A: A.astype(">f8"),
    "list": np.ndarray.tolist,
    "objects": lambda A: A.astype(object),
    "frame": lambda A: pd.DataFrame(A).add_prefix("x"),
    "nullable frame": lambda A: pd.DataFrame(A).astype({0: "Int64", 1: "Float64", 2: "Float32"}),
    "nothing masked": np.ma.masked_invalid,
    "float16": lambda A: A.astype(np.float16),
    "long double": lambda A: A.astype(np.longdouble),
    "int8": lambda A: A.astype(np.int8),
}


@every_call
def test_every_form_gives_the_clean_result(call, tmp_path):
    expected = call(X, y)
    np.save(tmp_path / "X.npy", X)
    for name, form in {**FORMS, "memmap": lambda A: np.load(tmp_path / "X.npy", "r")}.items():
        given = form(X.copy())
        assert np.array_equal(call(given, y), expected), name
        assert np.array_equal(np.asarray(given, float), X), name


def untidy(A):
    """CSR with 64-bit indices, in which entries are unsorted, split in two, or stored zeros."""
    n, d = A.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    matrix = sparse.csr_array(
        (np.tile(A[:, ::-1] / 2, 2).ravel(), columns, 2 * d * np.arange(n + 1))
    )
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


SPARSE = [
    untidy,
    lambda A: untidy(A).tocoo(),
    lambda A: sparse.csr_matrix(A.astype(np.int8)),
    lambda A: sparse.csr_array(A.astype(np.longdouble)),
    *(getattr(sparse, f"{name}_array") for name in ("csc", "bsr", "lil", "dok", "dia")),
]


@every_call_on_x
def test_every_sparse_form_gives_the_dense_result(call):
    expected = call(X, y)
    for form in SPARSE:
        given = form(X)
        assert_close(call(given, y), expected, 1e-7)
        assert given.nnz == form(X).nnz
        assert np.array_equal(given.toarray(), X)
    with pytest.raises(ValueError, match="has NaN at row 17, column 3"):
        call(sparse.csc_array(spoiled(np.nan)), y)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_cholesky_takes_every_form(form):
    A = np.array([[4.0, 0, 0], [2, 10, 0], [-2, 5, 6]])
    given = form(A)
    factor = kc.cholesky(given)
    assert factor.L.tolist() == [[2, 0, 0], [1, 3, 0], [-1, 2, 1]]
    assert np.array_equal(factor.solve(given), factor.solve(A))
    assert np.array_equal(np.asarray(given, float), A)


def spoiled(value, dtype=float):
    A = X.astype(dtype)
    A[17, 3] = value
    return A


BAD = [
    (spoiled(np.nan), "X has 1 NaN, first at row 17, column 3"),
    (spoiled(-np.inf), "X has 1 infinite value, first at row 17, column 3"),
    (spoiled(None, object), "X has 1 NaN"),
    (pd.DataFrame(spoiled(np.nan)).astype("Int64"), "X has 1 NaN, first at row 17"),
    (np.ma.masked_equal(spoiled(99), 99), "X has 1 masked value, first at row 17"),
    (X + 1j, "Complex data not supported: X"),
    (X.astype(str), "X holds text"),
    (spoiled("3", object), "X holds text"),
    (X.astype(int).astype("datetime64[s]"), "X holds dates"),
    ([*X[:-1].tolist(), [1.0]], "X is ragged"),
    (X[:, 0], "X must be 2-D"),
    (X[:, :, None], "X must be 2-D"),
    (X[:, :0], "X has 0 feature"),
]


@every_call_on_x
def test_bad_samples_are_named(call):
    for bad, message in BAD:
        with pytest.raises((ValueError, TypeError), match=message.replace("X", "(X|centers)")):
            call(bad, y)


@every_model
def test_a_fitted_model_names_bad_samples(model):
    model = fit(model, X, y)
    for bad, message in [*BAD, (X[:, :3], "X has 3 features, but .* is expecting 4")]:
        with pytest.raises((ValueError, TypeError), match=message):
            output(model, bad)


@every_model
def test_no_rows(model):
    with pytest.raises(ValueError, match="X has 0 samples"):
        fit(model, X[:0], y[:0])
    assert len(output(fit(model, X, y), X[:0])) == 0


@every_model
def test_later_changes_do_not_reach_a_fitted_model(model):
    samples, targets = X.copy(), y.copy()
    model = fit(model, samples, targets)
    before = output(model, X)
    samples[:], targets[:], model.kernel.length_scale = 0, 0, 50.0
    assert np.array_equal(output(model, X), before)


@every_model
def test_a_failed_fit_leaves_the_model_as_it_was(model):
    model = fit(model, X, y)
    before = output(model, X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(spoiled(np.nan)[:, 1:], y > 0.5)
    assert np.array_equal(output(model, X), before)


REGRESSORS = {name: m for name, m in MODELS.items() if is_regressor(m)}


@pytest.mark.parametrize("model", REGRESSORS.values(), ids=REGRESSORS)
def test_targets_that_are_constant_many_or_bad(model):
    assert_close(output(fit(model, X, np.full(40, 3)), X), np.full(40, 3), 1e-9)
    if get_tags(model).target_tags.multi_output:
        assert output(fit(model, X[:5], np.tile(X[:5], 2)), X).shape == (40, 8)
    for form in (list, pd.Series, lambda v: v.astype(">f8"), lambda v: np.repeat(v, 2)[::2]):
        assert np.array_equal(output(fit(model, X, form(y)), X), output(fit(model, X, y), X))
    for bad, message in [
        (y * np.nan, "y has 40 NaN"),
        (y[1:], "y must have shape"),
        (None, "None"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(model, X, bad)


WEIGHTED = {name: m for name, m in MODELS.items() if has_fit_parameter(m, "sample_weight")}


@pytest.mark.parametrize("model", WEIGHTED.values(), ids=WEIGHTED)
def test_weights_of_zero_drop_their_rows(model):
    weights = np.arange(len(X)) % 3 / 2
    kept = weights > 0
    dropped = fit(model, X[kept], y[kept], sample_weight=weights[kept])
    assert_close(output(fit(model, X, y, sample_weight=weights), X), output(dropped, X), 1e-9)
