"""Kernels on a sphere, and with turned axes. The catalogue has them too."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import haversine_distances

import kernelcore as kc
from oracle import assert_exact
from support import assert_close, both_dtypes, normal


def test_distances_on_a_sphere_are_chords():
    places = np.r_[normal(30, 2) * [100, 25], [[179.9, 5], [-179.9, 5], [0, 90], [77, 90]]]
    chords = 2 * 6371 * np.sin(haversine_distances(np.radians(places[:, ::-1])) / 2)
    assert_close(kc.Matern(3000.0, 0.5).on_sphere()(places), np.exp(-chords / 3000), 1e-12)


def test_the_first_length_scale_lies_along_the_angle():
    along, across = [np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]
    values = kc.RBF([2.0, 0.5]).rotated(0.5)([[0.0, 0.0]], [along, across])
    assert_close(values, np.exp([[-1 / 8, -2]]), 1e-14)


@both_dtypes
@pytest.mark.parametrize("kernel", [kc.RBF([0.01, 0.02]).rotated(1), kc.RBF(2.0).on_sphere()])
def test_places_within_one_city_keep_their_digits(kernel, dtype):
    X, Y = ((0.02 * normal(40, 2, seed=s) + [-74, 40.7]).astype(dtype) for s in (0, 1))
    assert_exact(kernel(X, Y), kernel, X, Y)


def test_a_kernel_that_sees_the_origin_keeps_it():
    X, Y = normal(9, 2), normal(7, 2)
    assert_close(kc.Linear().rotated(0.7)(X, Y), X @ Y.T, 1e-14)
    assert_close(kc.Linear().on_sphere(2.0).diag(X), np.full(9, 4.0), 1e-14)


@pytest.mark.parametrize("neighbors", [None, 20])
def test_a_process_finds_the_angle(neighbors):
    X = np.random.default_rng(0).random((400, 2))
    y = kc.cholesky(kc.Matern([1.0, 0.1]).rotated(0.6)(X), shift=0.01).L @ normal(400)
    model = kc.GaussianProcess(kc.Matern([0.5, 0.3]).rotated(), neighbors=neighbors).fit(X, y)
    along, across = model.kernel_.kernel.length_scale
    assert abs((model.kernel_.angle + (across > along) * np.pi / 2) % np.pi - 0.6) < 0.05


def test_a_search_finds_the_scale_of_a_sphere_in_metres():
    X = np.random.default_rng(0).random((150, 2))
    y = np.sin(5 * X[:, 0]) + 0.1 * normal(150)
    fits = [kc.GaussianProcess(1.0 * kc.Matern().on_sphere(r)).fit(X, y) for r in (57.0, 6371e3)]
    assert_close(*(fit.log_marginal_likelihood_ for fit in fits), 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kc.RBF().rotated()(normal(4, 3)), "needs 2 columns, and X has 3"),
        (lambda: kc.RBF().rotated(np.nan), "angle must be finite"),
        (lambda: kc.RBF().on_sphere(0), "radius must be"),
        (lambda: kc.RBF().on_sphere()([[40.7, -174.0]]), "latitude of -174 at row 0"),
        (lambda: kc.RBF([1, 2]).on_sphere()(normal(4, 2)), "Give it one length scale"),
        (lambda: kc.RBF().rotated(1)([[1.7e308, 1.7e308], [0, 0]]), "overflow float64"),
    ],
)
def test_bad_places_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
