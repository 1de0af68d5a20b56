"""Choosing a kernel by name, and where the matrix goes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

import kernelcore as kc
from support import assert_close, normal

X, Y = np.abs(normal(20, 6)), np.abs(normal(30, 6))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in kernel_metrics()),
        ("rbf", {"gamma": 0.3}),
        ("rbf", {"gamma": 0}),
        ("chi2", {"gamma": 0.2}),
        ("sigmoid", {"gamma": 0.2, "coef0": -1}),
        ("laplacian", {"gamma": np.float32(0.25)}),
        ("poly", {"degree": 2, "gamma": 0.5, "coef0": -2}),
        ("poly", {"degree": 1.5, "gamma": None}),
    ],
)
def test_names_mean_what_they_do_in_scikit_learn(name, params):
    assert_close(kc.gram(X, Y, name, **params), pairwise_kernels(X, Y, name, **params), 1e-14)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "gauss"}, "'gauss' is unknown"),
        ({"kernel": 3}, "kernel must be a name"),
        ({"kernel": kc.RBF}, "kernel must be a name"),
        ({"sigma": 1}, "no parameter 'sigma'"),
        ({"kernel": kc.RBF(), "gamma": 1}, r"\(gamma\) go with a kernel's name"),
        ({"gamma": -1}, "gamma must be finite and at least 0"),
        ({"gamma": np.nan}, "gamma must be finite"),
        ({"gamma": "scale"}, "gamma must be a number"),
        ({"kernel": "poly", "degree": -1}, "degree"),
        ({"Y": kc.RBF()}, "write kernel="),
        ({"Y": Y[:, :2]}, "X has 6 features and Y has 2"),
        ({"Y": Y * np.nan}, "Y has 180 NaNs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.gram(X, **arguments)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [("f4", "f4", "f4"), ("f4", "f8", "f8"), ("f4", "i1", "f8"), ("f2", "f2", "f8")],
)
def test_only_float32_gives_float32(left, right, result):
    assert kc.gram(X.astype(left), Y.astype(right)).dtype == result


def test_integers_and_bools_are_converted_before_arithmetic():
    pixels = np.array([[250, 3], [1, 255]], np.uint8)
    assert kc.gram(pixels, kernel="linear").tolist() == [[62509, 1015], [1015, 65026]]
    assert_close(kc.gram(pixels, kernel=kc.Laplacian(501))[0, 1], np.exp(-1), 1e-15)
    assert kc.gram(np.ones((1, 3), bool), kernel="linear") == 3


def test_out_may_be_a_memmap(tmp_path):
    out = np.lib.format.open_memmap(tmp_path / "K.npy", "w+", float, (20, 30))
    assert kc.gram(X, Y, out=out) is out
    out.flush()
    assert np.array_equal(np.load(tmp_path / "K.npy"), kc.gram(X, Y))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((30, 20)), "shape"),
        (np.zeros((20, 30), np.float32), "dtype"),
        (np.zeros((20, 30), ">f8"), "dtype"),
        (np.zeros((20, 30), np.longdouble), "it has longdouble"),
        (np.zeros((20, 30), order="F"), "C-contiguous"),
        (np.zeros((20, 60))[:, ::2], "C-contiguous"),
        (np.zeros(4801, np.uint8)[1:].view(float).reshape(20, 30), "aligned"),
        (np.frombuffer(bytes(4800)).reshape(20, 30), "read-only"),
        ([[0.0] * 30] * 20, "NumPy array"),
    ],
)
def test_a_bad_out_is_refused_unwritten(out, message):
    with pytest.raises((ValueError, TypeError), match=f"out .*{message}"):
        kc.gram(X, Y, out=out)
    assert not np.any(out)


@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda A: pd.DataFrame(A, copy=False)])
def test_an_out_that_overlaps_an_input_is_refused_unwritten(view):
    square = normal(6, 6)
    with pytest.raises(ValueError, match="out overlaps Y"):
        kc.gram(X[:6], view(square), out=square)
    assert np.array_equal(square, normal(6, 6))
