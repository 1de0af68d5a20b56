import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import kernelcore as kc
from catalogue import catalogue, points
from support import assert_close, in_new_process, peak_bytes, regression

X = points(20, 5)


def test_operators_mean_what_they_say():
    a, b = kc.RBF(), kc.Linear()
    A, B = a(X), b(X)
    assert_close(((np.float64(2) * a + 1) * (b * 3 + a))(X), (2 * A + 1) * (3 * B + A), 1e-15)
    assert_close(a.on([True, False, False, True, False])(X), a(X[:, [0, 3]]), 0)
    assert sum([a, b]) == a + b != a * b


def test_whole_powers():
    kernel = kc.Linear() + 0.5
    for exponent in (0, 1, 2, 5.0, np.int64(3)):
        assert_close((kernel**exponent)(X), (X @ X.T + 0.5) ** exponent, 1e-14)
    assert repr((kernel**2).on(0)) == "((Linear() + Constant(value=0.5)) ** 2).on(0)"
    assert (kernel**2).set_params(kernel__k2__value=1, exponent=3) == (kc.Linear() + 1) ** 3


def test_parts_are_attributes():
    kernel = 2.0 * kc.RBF(3.0) + kc.Linear() + kc.Matern()
    assert (kernel.k1.k2.length_scale, kernel.k2, kernel.k3) == (3.0, kc.Linear(), kc.Matern())
    kernel.k2 = kc.Cosine()
    assert kernel == 2.0 * kc.RBF(3.0) + kc.Cosine() + kc.Matern()
    assert not hasattr(kernel, "k4")
    with pytest.raises(ValueError, match="no parameter 'k4'"):
        kernel.k4 = kc.RBF()


def test_the_printed_form_is_short():
    kernel = 1234.5 * kc.Matern(np.array([1 / 3, 2e-7]), 2.5).on(["a", "b"]) + kc.Periodic() ** 2
    expected = "1230 * Matern([0.333, 2e-07], nu=2.5).on(['a', 'b']) + Periodic(1, period=1) ** 2"
    assert str(kernel) == expected
    assert eval(repr(kernel), vars(kc)) == kernel


def test_matern_by_name():
    expected, (A, y) = kc.Matern([1, 2, 3, 4], 2.5), regression(30)
    params = expected.get_params()
    assert np.array_equal(kc.gram(A, kernel="matern"), kc.Matern()(A))
    assert np.array_equal(kc.gram(A, kernel="matern", **params), expected(A))
    for make in (kc.KernelRidge, partial(kc.GaussianProcess, optimize=False)):
        named = make(kernel="matern", kernel_params=params).fit(A, y)
        assert np.array_equal(named.predict(A), make(kernel=expected).fit(A, y).predict(A))
    with pytest.raises(TypeError, match="no parameter 'smoothness'"):
        kc.KernelRidge(kernel="matern", kernel_params={"smoothness": 1}).fit(A, y)


def test_a_sum_of_thousands():
    kernel = sum(kc.RBF().on(i % 5) for i in range(2000))
    expected = 400 * sum(kc.RBF()(X[:, [i]]) for i in range(5))
    assert_close(pickle.loads(pickle.dumps(kernel))(X), expected, 1e-14)


def test_a_composite_prints_as_it_is_written():
    text = (
        "Constant(value=2.0) * (RBF(length_scale=1.0) + Linear()) + (Cosine() * Linear()).on([1])"
    )
    assert repr(eval(text, vars(kc))) == text


@in_new_process
def test_a_composite_needs_the_memory_of_its_output_alone():
    A = points(1000, 5)
    assert peak_bytes(lambda: catalogue(5)["sum of products"](A)) < 1.02 * 8 * 1000**2


def test_parameters_of_parts():
    part = kc.RBF()
    kernel = 2.0 * part + part.on([0])
    kernel.set_params(k1__k1__value=3.0, k2__kernel=kc.Matern(), k2__kernel__nu=0.5)
    kernel.set_params(k1__k2__length_scale=4.0)
    assert kernel == 3.0 * kc.RBF(4.0) + kc.Matern(nu=0.5).on([0])
    assert kernel.get_params()["k2__kernel__nu"] == 0.5
    assert part == kc.RBF()
    with pytest.raises(ValueError, match="no parameter 'k3__nu'"):
        kernel.set_params(k3__nu=1)


def test_a_grid_search_reaches_the_parts():
    model = kc.KernelRidge(0.1, kernel=2.0 * kc.RBF() + kc.Linear())
    search = GridSearchCV(model, {"kernel__k1__k2__length_scale": [0.01, 2.0, 1e3]})
    assert search.fit(*regression(100)).best_estimator_.kernel == 2.0 * kc.RBF(2.0) + kc.Linear()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: -1 * k, "must be finite and at least 0"),
        (lambda k: k + "rbf", "unsupported operand"),
        (lambda k: k.on(["age", 1]), "columns must be positions"),
        (lambda k: k.on("age")(X), "have no names"),
        (lambda k: k**0.5, "must be a whole number"),
        (lambda k: k**-1, "at least 0"),
        (lambda k: k.on([5])(X), "does not fit the 5 columns"),
        (lambda k: k.on(slice(0))(X), "does not fit"),
        (lambda k: k.on([True, False])(X), "does not fit"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(kc.RBF())
