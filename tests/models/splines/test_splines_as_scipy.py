"""RBFInterpolator gives SciPy's results, shapes and errors."""

import inspect
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import RBFInterpolator as Reference
from scipy.sparse import csr_array

import kernelcore as kc
from scattered import (
    by_definition,
    every_profile,
    options,
    spread_out,
    uniform,
    wave,
    whole_and_local,
)
from support import assert_close, normal

Y, X = spread_out(60), uniform(45, seed=1) * 1.2 - 0.1
D = wave(Y)


def assert_as_scipy(y, d, x, tolerance=1e-9, **arguments):
    found, expected = (kind(y, d, **arguments)(x) for kind in (kc.RBFInterpolator, Reference))
    assert found.dtype == expected.dtype
    assert_close(found, expected, tolerance)


def test_the_arguments_are_scipys_and_ours_come_by_keyword():
    own, theirs = (
        inspect.signature(kind).parameters.values() for kind in (kc.RBFInterpolator, Reference)
    )
    positional = [(p.name, p.default) for p in own if p.kind is not p.KEYWORD_ONLY]
    assert positional == [(p.name, p.default) for p in theirs]


@pytest.mark.native
@every_profile
@pytest.mark.parametrize(("n", "dimensions"), [(31, 1), (33, 2), (250, 2), (131, 3), (200, 6)])
@pytest.mark.parametrize("neighbors", [None, 30])
def test_values(kernel, n, dimensions, neighbors):
    y, x = spread_out(n, dimensions), uniform(37, dimensions, seed=1)
    assert_as_scipy(y, wave(y), x, 1e-8, neighbors=neighbors, **options(kernel, y))


@pytest.mark.native
@every_profile
def test_values_by_the_definition(kernel):
    smoothing = np.linspace(0, 0.01, len(Y))
    found = kc.RBFInterpolator(Y, D, None, smoothing, kernel, 7.0, 2)(X)
    assert_close(found, by_definition(Y, D, X, kernel, 2, smoothing, 7), 1e-10)


@pytest.mark.native
@every_profile
@whole_and_local
@pytest.mark.parametrize("degree", [-1, 0, 1, 2, 3])
@pytest.mark.parametrize("smoothing", [0.0, 0.03, np.arange(60) % 3 / 10], ids=["0", "one", "each"])
@pytest.mark.filterwarnings("ignore:`degree` should not be below")
def test_degrees_smoothing_and_epsilon(kernel, neighbors, degree, smoothing):
    arguments = {"kernel": kernel, "degree": degree, "smoothing": smoothing, "epsilon": 6.5}
    assert_as_scipy(Y, D, X, 1e-8, neighbors=neighbors, **arguments)


@whole_and_local
@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 1, 4), (70,)])
@pytest.mark.parametrize("is_complex", [False, True])
def test_shapes_and_complex_values(neighbors, shape, is_complex):
    d = normal(60, *shape) + 1j * normal(60, *shape, seed=1) if is_complex else normal(60, *shape)
    assert_as_scipy(Y, d, X, neighbors=neighbors)
    spline = kc.RBFInterpolator(Y, d, neighbors)
    assert spline(X[:0]).shape == (0, *shape)
    assert (spline.gradient(X).shape, spline.gradient(X).dtype) == ((45, *shape, 2), d.dtype)
    assert spline.gradient(X[:0]).shape == (0, *shape, 2)


@whole_and_local
def test_outputs_of_any_size_keep_their_own_digits(neighbors):
    sizes = np.array([1e-200, 1, 1e200, 0])
    found = kc.RBFInterpolator(Y, D[:, None] * sizes, neighbors)(X)
    for column, size in zip(found.T, sizes, strict=True):
        assert_close(column, size * Reference(Y, D, neighbors)(X), 1e-11)


@whole_and_local
def test_no_outputs(neighbors):
    assert kc.RBFInterpolator(Y, np.empty((60, 0)), neighbors, "auto")(X).shape == (45, 0)


@pytest.mark.parametrize("neighbors", [1, 2, 59, 60, 61, 7.9, np.int8(9), np.inf])
def test_numbers_of_neighbours(neighbors):
    assert_as_scipy(Y, D, X, neighbors=neighbors, kernel="linear")


@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_a_few_points(n, kernel):
    assert_as_scipy(Y[:n], D[:n], X, kernel=kernel, epsilon=2)
    assert_close(
        kc.RBFInterpolator(Y[:n], D[:n], smoothing="auto", kernel="linear")(Y[:1]), D[:1], 1
    )


@pytest.mark.parametrize("origin", [0, 5e6])
@pytest.mark.parametrize("step", [1, 0.1])
@pytest.mark.parametrize("neighbors", [6, 11, 30])
def test_ties_on_a_grid_are_broken_as_in_scipy(origin, step, neighbors):
    y, x = (origin + step * np.indices((n, n)).reshape(2, -1).T / k for n, k in ((14, 1), (27, 2)))
    assert_as_scipy(y, normal(len(y)), x, 1e-7, neighbors=neighbors, kernel="linear")


def test_neighbours_that_differ_in_the_ninth_digit():
    y = np.array([[-1.0], [1 + 1e-9], [3], [5 - 1e-9], [7], [20], [30]])
    x = np.array([[0.0], [2], [4], [6]])
    assert kc.RBFInterpolator(y, np.arange(7), 1, kernel="linear")(x).tolist() == [0, 1, 3, 4]


def test_many_dimensions_get_their_true_neighbours():
    y = normal(20_000, 25)
    assert_as_scipy(y, wave(y), normal(20, 25, seed=1), neighbors=10, kernel="linear")


def test_a_local_result_does_not_depend_on_the_other_queries():
    spline, x = kc.RBFInterpolator(uniform(500), wave(uniform(500)), 20), uniform(3000, seed=1)
    assert np.array_equal(spline(x)[::100], [spline(row[None])[0] for row in x[::100]])


def test_the_attributes_are_scipys():
    own, theirs = (
        kind(Y, 1j * D, 20, 0.5, "CUBIC", -2, 2.0) for kind in (kc.RBFInterpolator, Reference)
    )
    for name in ("y", "d", "d_shape", "neighbors", "smoothing", "kernel", "epsilon", "powers"):
        assert np.array_equal(getattr(own, name), getattr(theirs, name)), name
    assert_close(own(X), theirs(X), 1e-10)
    assert kc.RBFInterpolator[float].__origin__ is kc.RBFInterpolator


FORMS = {
    "lists": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "float32": lambda a: a.astype("f4"),
    "integers": lambda a: a.astype("i2"),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: a.astype(object),
    "unmasked": np.ma.array,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    "polars": lambda a: pl.DataFrame(a) if a.ndim == 2 else pl.Series(a),
}


@whole_and_local
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_usual_forms_of_input(neighbors, form):
    arrays = [np.rint(999 * array) for array in (Y, D, D**2, X)]
    results = []
    for y, d, smoothing, x in (arrays, map(form, arrays)):
        results.append(kc.RBFInterpolator(y, d, neighbors, smoothing)(x))
    assert np.array_equal(*results)


def test_named_columns_may_come_in_another_order():
    spline = kc.RBFInterpolator(pd.DataFrame(Y, columns=["east", "north"]), D)
    swapped = pd.DataFrame(X[:, ::-1], columns=["north", "east"])
    assert np.array_equal(spline(swapped), spline(X))
    assert np.array_equal(spline.gradient(swapped), spline.gradient(X))
    assert np.array_equal(spline(pd.DataFrame(X, columns=["u", "v"])), spline(X))
    with pytest.raises(ValueError, match="y has the columns"):
        spline(pd.DataFrame(X, columns=["north", "depth"]))


@whole_and_local
def test_later_changes_to_the_input_do_not_reach_it(neighbors):
    y, d, smoothing = Y.copy(), D.copy(), np.full(60, 0.1)
    spline = kc.RBFInterpolator(y, d, neighbors, smoothing)
    y[:], d[:], smoothing[:] = 0, 0, 0
    assert_close(spline(X), Reference(Y, D, neighbors, 0.1)(X), 1e-10)


@whole_and_local
def test_a_pickle_gives_the_same_bits(neighbors):
    spline = kc.RBFInterpolator(Y, D, neighbors)
    expected = spline(X)
    assert np.array_equal(pickle.loads(pickle.dumps(spline))(X), expected)


SHARED_MISTAKES = [
    {"y": Y[:, 0]},
    {"d": D[1:]},
    {"smoothing": np.ones(3)},
    {"kernel": "rbf"},
    {"kernel": "gaussian"},
    {"degree": -2},
    {"y": Y[:2], "d": D[:2]},
    {"neighbors": 5, "kernel": "quintic"},
    {"x": X[0]},
    {"x": X[:, :1]},
]


def call(kind, mistake):
    arguments = {"y": Y, "d": D, "x": X, **mistake}
    x = arguments.pop("x")
    return kind(**arguments)(x)


@pytest.mark.parametrize("mistake", SHARED_MISTAKES, ids=lambda mistake: " ".join(mistake))
def test_errors_begin_as_scipys_do(mistake):
    with pytest.raises(ValueError, match=r"`") as theirs:
        call(Reference, mistake)
    with pytest.raises(ValueError, match=re.escape(str(theirs.value).partition("{")[0])):
        call(kc.RBFInterpolator, mistake)


def with_entry(array, value):
    changed = array.copy()
    changed[7] = value
    return changed


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"y": with_entry(Y, np.nan)}, "y has 2 NaNs, first at row 7"),
        ({"d": with_entry(D, np.inf)}, "d has 1 infinite value, first at row 7"),
        ({"d": with_entry(1j * D, np.nan)}, "d has 1 NaN, first at row 7"),
        ({"d": np.ma.masked_greater(1j * D, 0)}, "masked value"),
        ({"x": with_entry(X, np.nan)}, "x has 2 NaNs, first at row 7"),
        ({"x": with_entry(X, 1e200)}, "row 7 of `x` overflows"),
        ({"x": with_entry(X, 1e200), "neighbors": 9}, "row 7 of `x` overflows"),
        ({"y": Y[:0], "d": D[:0]}, "needs a point"),
        ({"y": np.arange(60).astype("M8[s]")[:, None]}, "holds dates"),
        ({"y": Y.astype(str)}, "y holds text"),
        ({"y": Y + 1j}, "y must be real"),
        ({"x": [[1, 2], [3]]}, "x is ragged"),
        ({"d": 3.0}, "first axis"),
        ({"smoothing": -1}, "at least 0"),
        ({"smoothing": with_entry(D**2, -1)}, "negative at row 7"),
        ({"smoothing": np.inf}, "finite"),
        ({"smoothing": "gcv"}, '"auto"'),
        ({"epsilon": 0}, "must not be 0"),
        ({"kernel": kc.RBF()}, "take kernel objects"),
        ({"neighbors": 0}, "at least 1"),
        ({"y": uniform(2000), "d": np.ones(2000), "neighbors": 1001}, "at most 1,000"),
        ({"y": uniform(20_000), "d": np.ones(20_000), "degree": 150}, "11,476 terms"),
        ({"tol": 0}, "tol must lie"),
    ],
)
def test_other_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        call(kc.RBFInterpolator, mistake)


def test_sparse_points_are_refused_with_the_way_out():
    with pytest.raises(TypeError, match=r"Use y\.toarray"):
        kc.RBFInterpolator(csr_array(Y), D)


def test_a_degree_below_the_kernels_least_is_warned_of():
    with pytest.warns(UserWarning, match="`degree` should not be below 2") as caught:
        kc.RBFInterpolator(Y, D, kernel="quintic", degree=1)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("arguments", [{}, {"smoothing": "auto"}, {"neighbors": 9}])
def test_a_bar_only_when_asked(arguments, capsys):
    kc.RBFInterpolator(Y, D, **arguments)(X)
    assert capsys.readouterr() == ("", "")
    kc.RBFInterpolator(Y, D, **arguments, verbose=True)(X)
    assert "RBFInterpolator: 100%" in capsys.readouterr().err
