"""Products with an RBF matrix, whose tiles near the centre of the points take a quicker way."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import kernelcore as kc
from oracle import exact
from support import assert_close, normal

pytestmark = pytest.mark.native


def entries_of_product(X, Y=None, length_scale=1.0):
    operator = kc.KernelOperator(X, Y, kernel=kc.RBF(length_scale))
    return operator @ np.eye(operator.shape[1])


@pytest.mark.parametrize("features", [1, 2, 3, 4, 5, 8, 9, 16, 23, 24, 25])
@pytest.mark.parametrize(("rows", "cols"), [(384, 96), (385, 193), (395, 101)])
def test_every_shape(rows, cols, features):
    X, Y = normal(rows, features), normal(cols, features, seed=1)
    scales = np.sqrt(features) * np.linspace(0.7, 2, features)
    for length_scale in (scales, scales[0]):
        expected = exact(kc.RBF(length_scale), X, Y)
        assert_close(entries_of_product(X, Y, length_scale), expected, 1e-14)
        operator = kc.KernelOperator(X, Y, kernel=kc.RBF(length_scale))
        assert_close(operator @ Y[:, 0], expected @ Y[:, 0], 1e-13)
    assert_close(entries_of_product(X, None, scales), exact(kc.RBF(scales), X), 1e-14)


@pytest.mark.parametrize("features", [1, 3, 24])
@pytest.mark.parametrize("radius", [3, 5.5, 6.5, 20, 1000])
def test_close_points_keep_the_promise_at_any_distance_from_the_centre(radius, features):
    signs = np.resize([1.0, -1.0, -1.0], (400, 1))
    X = 0.01 * normal(400, features) + radius / np.sqrt(features) * signs
    X[::3] *= 0.1
    assert_close(entries_of_product(X), exact(kc.RBF(), X), 1e-13)


@pytest.mark.parametrize("outlier", [25, 30.9, 31.1, 37, 45, 1e5, 1e200, -1.7e308])
def test_an_outlier_neither_underflows_nor_spoils_its_tile(outlier):
    X = normal(500, 2)
    X[[1, 250, 499], 0] = outlier
    X[2, 0] = -5
    with np.errstate(over="ignore"):
        expected = exact(kc.RBF(), X)
    for Y in (None, X.copy()):
        actual = entries_of_product(X, Y)
        assert_close(actual, expected, 1e-14)
        assert np.all(np.abs(actual - expected) <= 1e-12 * expected + 1e-307)


@pytest.mark.parametrize("unit", [1e-280, 1e-50, 1, 1e50, 1e280])
def test_the_origin_and_the_unit_do_not_matter(unit):
    X = (1.7e9 + normal(400, 3)) * unit
    assert_close(entries_of_product(X, None, unit), exact(kc.RBF(unit), X), 1e-14)


def test_within_a_composite():
    X, v = normal(400, 3), normal(400)
    kernel = 2.0 * kc.RBF(2.0) ** 2 + kc.RBF(0.01) + kc.RBF(1.5) * kc.Linear()
    expected = exact(kernel, X)
    assert_close(kc.KernelOperator(X, kernel=kernel) @ v, expected @ v, 1e-14)


def test_stored_entries_stay_exactly_one_at_equal_points():
    X = np.tile(normal(200, 3), (2, 1))
    assert np.all(kc.gram(X, X.copy()).diagonal(200) == 1)


def test_the_thread_count_changes_no_bit():
    X, v = normal(3000, 5), normal(3000)
    X[::500] *= 10
    products = []
    for threads in (1, 2, 7):
        with threadpool_limits(threads):
            products.append([kc.KernelOperator(X, Y) @ v for Y in (None, X.copy())])
    assert np.array_equal(products[0], products[1])
    assert np.array_equal(products[0], products[2])
