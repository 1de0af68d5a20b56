import math

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from oracle import exact
from support import assert_close, normal, regression

X = normal(30, 3)


@pytest.mark.parametrize(
    ("kernel", "count"),
    [
        (kc.Polynomial(4, 0.7, 1.3), 35),
        (kc.Polynomial(3, 2, 0), 10),
        (kc.Polynomial(0), 1),
        (kc.Linear(), 3),
    ],
)
def test_polynomial_features_are_exact(kernel, count):
    features = kc.TaylorFeatures(kernel).fit(X)
    psi = features.transform(X)
    assert psi.shape[1] == len(features.get_feature_names_out()) == count
    assert_close(psi @ psi.T, exact(kernel, X), 1e-14)
    assert np.array_equal(features.transform(csr_array(X)), psi)


def test_each_named_feature_follows_the_formula():
    scales = np.array([1.5, 2, 3])
    features = kc.TaylorFeatures(kc.RBF(scales), 5).set_output(transform="pandas")
    table = features.fit_transform(pd.DataFrame(X, columns=["a", "b", "c"]))
    assert list(table)[:6] == ["1", "a", "b", "c", "a^2", "a b"]
    assert len(set(table)) == math.comb(8, 5)
    u = X / scales
    for name, column in table.items():
        expected = np.exp(-(u**2).sum(1) / 2)
        for factor in name.split() if name != "1" else []:
            power = int(factor[2:] or 1)
            expected *= u[:, "abc".index(factor[0])] ** power / math.factorial(power) ** 0.5
        assert_close(column, expected, 1e-14)


@pytest.mark.parametrize("degree", [0, 1, 4, 9, 30])
def test_the_truncation_bound(degree):
    psi = kc.TaylorFeatures("rbf", degree, gamma=1 / 8).fit_transform(X)
    norms = np.linalg.norm(X / 2, axis=1)
    bound = np.outer(norms, norms) ** (degree + 1) / float(math.factorial(degree + 1))
    assert np.all(np.abs(psi @ psi.T - exact(kc.RBF(2), X)) <= bound + 1e-14)


@pytest.mark.parametrize(("kernel", "degree"), [(kc.Polynomial(3, 0.5), None), (kc.RBF(2.0), 30)])
def test_primal_weights_give_the_predictions(kernel, degree):
    train, y = regression(80, 3)
    model = kc.KernelRidge(kernel=kernel).fit(train, y)
    features = kc.TaylorFeatures(kernel, degree).fit(train)
    w = features.transform(train).T @ model.dual_coef_
    assert_close(features.transform(X) @ w, model.predict(X), 1e-12)
    assert_close(np.linalg.norm(w), model.function_.norm(), 1e-12)


@pytest.mark.parametrize("offset", [3, 1e6])
def test_the_gaussian_series_is_taken_about_the_data(offset):
    psi = kc.TaylorFeatures(kc.RBF(2.0), 20).fit_transform(X + offset)
    assert_close(psi @ psi.T, exact(kc.RBF(2.0), X + offset), 1e-9)


def test_huge_values():
    assert not kc.TaylorFeatures(kc.RBF(), 3).fit(X).transform(1e200 * X).any()
    with pytest.raises(ValueError, match="overflows"):
        kc.TaylorFeatures(kc.Polynomial()).fit_transform(1e200 * X)


def test_a_count_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=f"{math.comb(794, 10):,} features"):
        kc.TaylorFeatures(kc.RBF(), 10).fit(np.ones((2, 784)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((kc.RBF(),), "degree must be a whole number, not None"),
        ((kc.Matern(), 3), "kernel must be RBF, Polynomial or Linear"),
        ((kc.Polynomial(2.5),), "whole degree"),
        ((kc.Polynomial(3), 2), "would cut"),
        ((kc.RBF([1, 2]), 2), "length_scale has 2 entries"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.TaylorFeatures(*arguments).fit(X)
