import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from catalogue import catalogue, points
from oracle import exact
from support import assert_close, normal, regression
from words import LETTERS, STRINGS, WORDS

X = points(12, 5, seed=9)
DEFINITE = {name: kernel for name, kernel in catalogue(5).items() if name != "Sigmoid"}
every_definite = pytest.mark.parametrize("kernel", DEFINITE.values(), ids=DEFINITE)


def function(kernel, seed):
    return kc.RKHSFunction(kernel, points(20, 5, seed), normal(20, seed=seed))


@every_definite
def test_reproducing_property_and_cauchy_schwarz(kernel):
    f, g = function(kernel, 0), function(kernel, 1)
    values = exact(kernel, X, f.centers) @ f.coef
    assert_close(f(X), values, 1e-13)
    assert_close([f.inner(kc.RKHSFunction(kernel, [x], [1])) for x in X], values, 1e-13)
    assert abs(f.inner(g)) <= f.norm() * g.norm() * (1 + 1e-12)
    assert_close(f.inner(-3 * f), -3 * f.norm() ** 2, 1e-13)


@every_definite
def test_representer_theorem(kernel):
    f = function(kernel, 0)
    for centres in (X, np.r_[X, X[:2]]):
        projection = f.project(centres)
        assert_close(projection(X), f(X), 1e-9)
        assert projection.norm() <= f.norm() * (1 + 1e-9)
        assert_close(projection.norm() ** 2 + (f - projection).norm() ** 2, f.norm() ** 2, 1e-9)


def test_functions_form_a_vector_space():
    f, g = function(kc.RBF(), 0), function(kc.RBF(), 1)
    assert_close((np.float64(2) * f - g / 4 + f)(X), 3 * f(X) - g(X) / 4, 1e-14)
    assert_close(sum([f, g])(X), f(X) + g(X), 1e-14)
    assert (f - f).norm() == f.project(X[:0]).norm() == 0
    thin = kc.RKHSFunction("rbf", csr_array(g.centers), g.coef, gamma=0.5)
    assert_close((f + thin + thin)(X), f(X) + 2 * g(X), 1e-14)


def test_functions_of_strings():
    f, g = (kc.RKHSFunction(STRINGS, WORDS[i : i + 3], [1, 2, 3]) for i in (0, 3))
    assert_close((f + g)(WORDS), LETTERS @ LETTERS[:6].T @ np.tile([1, 2, 3], 2), 1e-15)


def test_mistakes_are_named():
    f = function(kc.RBF(), 0)
    for combine in (f.inner, f.__add__, f.__sub__):
        with pytest.raises(ValueError, match="different kernels"):
            combine(function(kc.RBF(2), 0))
    with pytest.raises(ValueError, match="X has 2 features and centers has 5"):
        f(X[:, :2])
    with pytest.raises(ValueError, match=r"coef must have shape \(12,\)"):
        kc.RKHSFunction(kc.RBF(), X, [1])
    with pytest.raises(ValueError, match="not positive definite"):
        kc.RKHSFunction(kc.Sigmoid(1, -9), X[:1], [1]).norm()


@pytest.mark.parametrize("kernel", ["rbf", "additive_chi2", kc.Matern() + 1, np.dot])
def test_a_fitted_model_offers_its_function(kernel):
    train, y = regression(30, 5)
    model = kc.KernelRidge(500, kernel=kernel, fit_intercept=True).fit(np.abs(train), y)
    f = pickle.loads(pickle.dumps(model.function_))
    assert_close(f(X) + model.intercept_, model.predict(X), 1e-14)
    assert not hasattr(model.fit(np.abs(train), train), "function_")


@every_definite
def test_check_psd_passes_definite_kernels_at_any_scale(kernel):
    for factor in (1e-30, 1e30):
        result = kc.check_psd(factor * kernel, np.r_[X, X].astype("f4"))
        assert result.is_psd
        assert result.witness is None


@pytest.mark.parametrize("factor", [1e-30, 1, 1e30])
def test_check_psd_gives_a_witness(factor):
    kernel = factor * kc.Sigmoid(0.5, -1)
    result, K = kc.check_psd(kernel, X), exact(kernel, X).astype(float)
    assert not result.is_psd
    assert_close(result.min_eigenvalue, np.linalg.eigvalsh(K)[0], 1e-13)
    assert_close(result.witness @ K @ result.witness, result.min_eigenvalue, 1e-13)
