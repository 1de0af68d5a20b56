"""Centres, added rows, targets and components keep the meaning of their columns and labels."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import kernelcore as kc
from calls import MODELS, output
from support import assert_close, regression

X, y = regression(24, 3)
FRAME = pd.DataFrame(X, columns=list("abc"))
TARGETS = pd.DataFrame({"low": y, "high": 9 + y**2})
NUMBERS = pd.DataFrame({"x": X[:, 0], "shop": np.arange(24) % 3})
TEXT = NUMBERS.assign(shop=NUMBERS["shop"].map("{:03d}".format))
MIXED = kc.RBF().on(0) * kc.Categorical().on(1)


@pytest.mark.parametrize("model", [kc.Nystroem, kc.NystroemRidge])
def test_given_centres(model):
    def result(kernel, centers, samples):
        return output(model(kernel=kernel, centers=centers).fit(samples, y), samples)

    assert np.array_equal(result("rbf", FRAME.iloc[:5, ::-1], FRAME), result("rbf", X[:5], FRAME))
    with pytest.raises(ValueError, match=r"centers has \['xa', 'xb', 'xc'\]"):
        result("rbf", FRAME.add_prefix("x"), FRAME)
    expected = result(MIXED, NUMBERS[:5], NUMBERS)
    for centers, samples in [(TEXT, NUMBERS), (NUMBERS, TEXT), (TEXT, da.asarray(NUMBERS.values))]:
        assert_close(np.asarray(result(MIXED, centers[:5], samples)), expected, 1e-12)


def test_an_update_matches_labels_and_learns_new_ones():
    model = kc.GaussianProcess(MIXED, optimize=False)
    expected = clone(model).fit(NUMBERS, y).predict(NUMBERS)
    early = (NUMBERS["shop"] < 2) & (NUMBERS.index < 12)
    for first, second in [(TEXT, NUMBERS), (NUMBERS, TEXT)]:
        model.fit(first[early], y[early]).update(second[~early], y[~early])
        for frame in (TEXT, NUMBERS):
            assert_close(model.predict(frame), expected, 1e-12)


def test_a_classifier_of_pairs_knows_the_labels_of_every_class():
    model = kc.GaussianProcessClassifier(MIXED, optimizer=None, multi_class="one_vs_one")
    model.fit(NUMBERS, NUMBERS["shop"])
    assert np.array_equal(model.predict(TEXT), NUMBERS["shop"])


SEVERAL_TARGETS = [
    *("KernelRidge", "KernelRidgeCV", "NystroemRidge", "KernelMachine"),
    *("GaussianProcess", "GaussianProcessRegressor"),
]


@pytest.mark.parametrize("name", SEVERAL_TARGETS)
def test_a_score_matches_targets_by_name(name):
    model = clone(MODELS[name]).fit(X, y=TARGETS)
    turned = pl.DataFrame(TARGETS[["high", "low"]].to_dict("list"))
    assert model.score(X, turned) == pytest.approx(model.score(X, TARGETS.to_numpy()))
    with pytest.raises(ValueError, match=r"y has \['high', 'other'\]"):
        model.score(X, turned.rename({"low": "other"}))


def test_an_update_matches_targets_by_name():
    model = kc.GaussianProcess(optimize=False)
    expected = model.fit(X, TARGETS).predict(X)
    model.fit(X[:9], TARGETS[:9]).update(X[9:], TARGETS.iloc[9:, ::-1])
    assert_close(model.predict(X), expected, 1e-12)


def test_an_inverse_transform_matches_components_by_name():
    model = kc.KernelPCA(2, kernel="rbf", fit_inverse_transform=True).set_output(transform="pandas")
    scores = model.fit_transform(FRAME)
    expected = model.inverse_transform(scores.to_numpy())
    assert np.array_equal(model.inverse_transform(scores.iloc[:, ::-1]), expected)


def test_a_column_that_only_the_trend_reads_must_still_hold_numbers():
    frame = FRAME.assign(note="text")
    model = kc.GaussianProcess(kc.RBF().on("a"), optimize=False, trend="linear").fit(frame, y)
    assert np.array_equal(model.predict(frame.assign(note=5)), model.predict(frame))
    assert model.predict(frame.assign(b=0)).shape == (24,)
    with pytest.raises(ValueError, match="Column 'b' of X, which the trend reads, holds text"):
        model.predict(frame.astype({"b": str}))
    model.set_params(kernel=MIXED).fit(NUMBERS, y)
    assert model.predict(TEXT[:1]) == model.predict(NUMBERS[:1])
