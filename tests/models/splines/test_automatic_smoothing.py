"""smoothing="auto", against brute force and against the truth."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator as Reference

import kernelcore as kc
from scattered import bordered, options, uniform, wave, whole_and_local
from support import assert_close, normal

X = uniform(500, seed=5)


def error(spline, x=X):
    return np.sqrt(np.mean((spline(x) - wave(x)) ** 2))


def noisy(n, noise=0.1, dimensions=2):
    y = uniform(n, dimensions)
    return y, wave(y) + noise * normal(n)


@pytest.mark.parametrize(("kernel", "degree"), [("thin_plate_spline", 1), ("quintic", 2)])
def test_it_minimises_generalised_cross_validation(kernel, degree):
    y, d = noisy(150)

    def score(smoothing):
        system = bordered(y, kernel, degree, smoothing, epsilon=3).astype(float)
        inverse = np.linalg.inv(system)[:150, :150]
        return np.sum((inverse @ d) ** 2) / np.trace(inverse) ** 2

    chosen = kc.RBFInterpolator(y, d, smoothing="auto", kernel=kernel, epsilon=3).smoothing[0]
    assert score(chosen) <= 1.0002 * min(map(score, chosen * np.logspace(-2, 2, 41)))


@pytest.mark.parametrize(
    ("n", "neighbors", "kernel", "dimensions"),
    [
        (300, None, "thin_plate_spline", 2),
        (300, None, "gaussian", 2),
        (1500, None, "cubic", 1),
        (5000, None, "thin_plate_spline", 2),
        (2500, None, "linear", 3),
        (3000, 40, "thin_plate_spline", 2),
        (3000, 40, "multiquadric", 2),
    ],
)
def test_it_is_nearly_the_best_for_the_truth(n, neighbors, kernel, dimensions):
    (y, d), x = noisy(n, 0.2, dimensions), uniform(500, dimensions, seed=5)
    arguments = options(kernel, y[:25])
    spline = kc.RBFInterpolator(y, d, neighbors, "auto", **arguments)
    others = [
        kc.RBFInterpolator(y, d, neighbors, factor * spline.smoothing, **arguments)
        for factor in (0.01, 0.1, 0.3, 1, 3, 10, 100)
    ]
    assert np.array_equal(others[3](x), spline(x))
    assert error(spline, x) <= 1.15 * min(error(other, x) for other in others)


@pytest.mark.parametrize(("n", "neighbors"), [(200, None), (2500, None), (2500, 30)])
def test_values_without_noise_are_as_good_as_interpolated(n, neighbors):
    y, d = noisy(n, noise=0)
    chosen, exact = (kc.RBFInterpolator(y, d, neighbors, s) for s in ("auto", 0))
    assert error(chosen) <= 1.05 * error(exact)


@pytest.mark.parametrize("n", [200, 2500])
def test_pure_noise_leaves_little_but_the_plane(n):
    spline = kc.RBFInterpolator(uniform(n), normal(n), smoothing="auto")
    assert np.std(spline(X)) < 4 / np.sqrt(n)


@pytest.mark.parametrize(("n", "neighbors"), [(200, None), (1200, None), (1200, 30)])
def test_units_do_not_matter(n, neighbors):
    y, d = noisy(n)
    two = np.c_[d, wave(y[:, ::-1]) + 0.3 * normal(n, seed=1), np.ones(n)]
    plain = kc.RBFInterpolator(y, two, neighbors, "auto")
    raw = kc.RBFInterpolator(6e6 + 5000 * y, two * [1e9, 1e-9, 1], neighbors, "auto")
    assert_close(raw(6e6 + 5000 * X) / [1e9, 1e-9, 1], plain(X), 1e-5)


@whole_and_local
def test_copies_of_noisy_values_do_not_pass_for_clean_ones(neighbors):
    y, d = noisy(400, noise=0.3)
    once = kc.RBFInterpolator(y, d, neighbors, "auto")
    twice = kc.RBFInterpolator(np.r_[y, y], np.r_[d, d], neighbors, "auto")
    assert error(twice) <= 1.1 * error(once) < 0.6 * error(Reference(y, d, neighbors))


@whole_and_local
@pytest.mark.parametrize("values", [wave, lambda y: np.ones(len(y))], ids=["smooth", "constant"])
def test_repeated_points_without_noise(neighbors, values):
    y = np.r_[uniform(300), uniform(30)]
    assert_close(kc.RBFInterpolator(y, values(y), neighbors, "auto")(y), values(y), 1e-3)


@whole_and_local
def test_repeated_points_that_disagree_among_clean_ones(neighbors):
    y = np.r_[uniform(300), uniform(3)]
    d = wave(y) + np.r_[np.full(3, 0.5), np.zeros(297), np.full(3, -0.5)]
    assert_close(kc.RBFInterpolator(y, d, neighbors, "auto")(y), wave(y), 0.01)


@pytest.mark.parametrize(
    ("n", "dimensions", "frequency", "noise"), [(5000, 1, 1250, 0.05), (3000, 2, 60, 0)]
)
def test_detail_that_a_sample_would_take_for_noise(n, dimensions, frequency, noise):
    y = uniform(n, dimensions)
    truth = np.cos(frequency * y).prod(axis=1)
    spline = kc.RBFInterpolator(y, truth + noise * normal(n), smoothing="auto")
    assert np.std(spline(y) - truth) < 0.04


@whole_and_local
@pytest.mark.parametrize("kernel", ["thin_plate_spline", "linear"])
@pytest.mark.parametrize(("n", "distance"), [(400, 10), (1500, 10), (1500, 1e3), (400, 1e5)])
def test_an_outlying_point_has_no_say(neighbors, kernel, n, distance):
    y, d = noisy(n, noise=0.2)
    arguments = {"neighbors": neighbors, "smoothing": "auto", "kernel": kernel}
    plain = kc.RBFInterpolator(y, d, **arguments)
    beside = kc.RBFInterpolator(np.r_[y, [[distance, 0.3 * distance]]], np.r_[d, 0], **arguments)
    assert error(beside) < 1.1 * error(plain)


@whole_and_local
@pytest.mark.parametrize("others", [1, 12])
def test_clean_and_constant_outputs_leave_a_noisy_one_its_smoothing(neighbors, others):
    y, d = noisy(400, noise=0.3)
    alone = kc.RBFInterpolator(y, d, neighbors, "auto")
    table = np.c_[np.sin(3 * y[:, 1]), np.zeros((400, others)), d, np.ones((400, others))]
    together = kc.RBFInterpolator(y, table, neighbors, "auto")
    assert error(lambda x: together(x)[:, 1 + others]) < 1.1 * error(alone)


def test_many_outputs_all_count():
    y = uniform(300)
    d = wave(y)[:, None] + 0.3 * normal(300, 40) * (np.arange(40) % 2)
    spline = kc.RBFInterpolator(y, d, smoothing="auto")
    assert error(lambda x: spline(x)[:, 1]) < 0.15


@pytest.mark.parametrize("sites", [20, 400])
def test_copies_count_as_one_neighbour(sites):
    y = np.repeat(uniform(sites), 10, axis=0)
    d = wave(y) + 0.2 * normal(len(y))
    of_means = kc.RBFInterpolator(y[::10], d.reshape(-1, 10).mean(axis=1), 30, "auto")
    assert_close(kc.RBFInterpolator(y, d, 30, "auto")(X), of_means(X), 0.02)


@pytest.mark.parametrize("n", [50, 1500])
def test_points_on_a_line_get_the_usual_error(n):
    with pytest.raises(np.linalg.LinAlgError, match="full column rank"):
        kc.RBFInterpolator(uniform(n, 1) * [1, 2], normal(n), smoothing="auto")
