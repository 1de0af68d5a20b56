"""Named columns keep their meaning in every call that takes two tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kernelcore as kc
from calls import every_model, fit, output
from support import assert_close, regression

X, y = regression(24, 3)
KERNEL, ORDER = kc.RBF([1.0, 2.0, 3.0]), [1, 2, 0]
LIBRARIES = {
    "pandas": lambda values, names: pd.DataFrame(values, columns=names),
    "polars": lambda values, names: pl.DataFrame(values, names, orient="row"),
    "lazy polars": lambda values, names: pl.LazyFrame(values, names, orient="row"),
    "Arrow": lambda values, names: pa.table(dict(zip(names, values.T, strict=True))),
}
NAMES = {
    "numbered": [0, 1, 2],
    "years": [2020, 2021, 2022],
    "dates": list(pd.date_range("2020-01-01", periods=3)),
    "pairs": [("a", 1), ("a", 2), ("b", 1)],
}


def in_two_orders(make, names):
    return make(X, names), make(X[:, ORDER], [names[i] for i in ORDER])


PAIRS = {
    **{key: in_two_orders(make, list("abc")) for key, make in LIBRARIES.items()},
    **{key: in_two_orders(LIBRARIES["pandas"], names) for key, names in NAMES.items()},
}
FRAME, TURNED = PAIRS["pandas"]
every_pair = pytest.mark.parametrize(("frame", "turned"), PAIRS.values(), ids=PAIRS)


def renamed(names):
    return FRAME.set_axis(list(names), axis=1)


@every_pair
def test_matrices_match_columns_by_name(frame, turned):
    assert_close(kc.gram(frame, turned), kc.gram(X), 1e-14)
    assert_close(KERNEL(frame, turned), KERNEL(X), 1e-14)
    assert_close(kc.RBF().on(0)(frame, turned), kc.RBF()(X[:, :1]), 1e-14)
    assert_close(kc.CustomKernel(lambda A, B: A @ B.T)(frame, turned), X @ X.T, 1e-14)
    assert_close(kc.KernelOperator(frame, turned, KERNEL) @ y, KERNEL(X) @ y, 1e-14)
    witness = kc.mmd_test(X[:9], frame, KERNEL, n_permutations=1).witness
    assert np.array_equal(witness(turned), witness(X))


@every_pair
def test_a_function_reads_frames_by_name(frame, turned):
    plain = kc.RKHSFunction(KERNEL, X, y)
    f = pickle.loads(pickle.dumps(kc.RKHSFunction(KERNEL, frame, y)))
    assert f.kernel == KERNEL
    for same in (f, 2 * f - f, 0 * plain + f, f.project(turned)):
        assert_close(same(turned), plain(X), 1e-7)
    assert np.array_equal(f.gradient(turned), plain.gradient(X)[:, ORDER])
    other = kc.RKHSFunction(KERNEL, turned, y)
    for combine in (f.inner, f.__add__):
        with pytest.raises(ValueError, match="same ones in the same order"):
            combine(other)


@every_pair
def test_a_model_sees_the_names_of_any_frame(frame, turned):
    model = kc.KernelRidge(kernel="rbf").fit(frame, y)
    assert np.array_equal(model.function_(turned), model.predict(frame))
    assert b"pandas" not in pickle.dumps(model)
    for call in (model.predict, kc.KernelDensity().fit(frame).score_samples):
        with pytest.raises(ValueError, match="same order"):
            call(turned)


@every_model
def test_every_model(model):
    frame, turned = PAIRS["polars"]
    fitted = fit(model, frame, y)
    assert fitted.feature_names_in_.tolist() == list("abc")
    with pytest.raises(ValueError, match="must be in the same order"):
        output(fitted, turned)
    if hasattr(fitted, "function_"):
        assert np.array_equal(fitted.function_(turned), fitted.function_(X))


def test_other_names():
    f = kc.RKHSFunction(KERNEL, FRAME, y)
    assert_close(KERNEL(FRAME, renamed("xyz")), KERNEL(X), 1e-14)
    assert np.array_equal(f(pd.DataFrame(X)), f(X))
    wider = TURNED.assign(note="text")
    assert np.array_equal(f(wider), f(X))
    assert np.array_equal(f.gradient(wider), np.c_[f.gradient(TURNED), 0 * y])
    for names in ("abz", "bcz", "aab"):
        with pytest.raises(ValueError, match=r"X has the columns \['a', 'b', 'c'\] and Y has"):
            kc.gram(FRAME, renamed(names))
    with pytest.raises(ValueError, match="first difference is 'a' against 'x'"):
        f(renamed("xyz"))


def test_integers_are_refused_only_if_one_has_moved():
    model = kc.KernelRidge().fit(renamed([1, 2, 3]), y)
    for names in ([0, 1, 2], [4, 5, 6], [1, 2, 9]):
        assert np.array_equal(model.predict(renamed(names)), model.predict(X))
    with pytest.raises(ValueError, match="first difference is 1 against 2"):
        model.predict(renamed([2, 3, 4]))
    assert np.array_equal(model.fit(X, y).predict(renamed([3, 2, 1])), model.predict(X))


@pytest.mark.parametrize("kernel", [None, KERNEL + kc.Linear().on(0)], ids=["chosen", "given"])
def test_a_fitted_kernel_keeps_the_order_of_its_columns(kernel):
    gp = kc.GaussianProcess(kernel, max_iter=1, optimize=False).fit(FRAME, y)
    for fitted in (gp.kernel_, gp.kernel_.k2, 2 * gp.kernel_):
        assert np.array_equal(fitted(TURNED), fitted(X))
        assert np.array_equal(fitted.diag(TURNED), fitted.diag(X))
        assert_close(fitted(X, TURNED), fitted(X), 1e-14)
        assert np.array_equal(fitted(renamed("xyz")), fitted(X))
        for centers in (gp.X_fit_, TURNED):
            assert_close(kc.RKHSFunction(fitted, centers, y)(TURNED), fitted(X) @ y, 1e-13)
    assert_close((gp.kernel_ + 0 * kc.RBF().on("a"))(TURNED), gp.kernel_(X), 1e-14)
    assert list(gp.kernel_.length_scales()) == list("abc")
    again = kc.GaussianProcess(gp.kernel_, optimize=False)
    with pytest.raises(ValueError, match="The fitted kernel has the columns"):
        again.fit(TURNED, y)
    assert np.array_equal(again.fit(X, y).kernel_(TURNED), gp.kernel_(X[:, ORDER]))
