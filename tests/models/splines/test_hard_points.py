"""Raw units keep their accuracy, and points that cannot give a spline are named."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from scipy.interpolate import RBFInterpolator as Reference
from scipy.linalg import LinAlgWarning

import kernelcore as kc
from scattered import (
    SCALE_INVARIANT,
    by_definition,
    every_profile,
    options,
    spread_out,
    uniform,
    wave,
    whole_and_local,
    without_polynomial,
)
from support import assert_close, normal

Y, X = spread_out(150), uniform(40, seed=1)
D = wave(Y)
every_route = pytest.mark.parametrize(("n", "neighbors"), [(150, None), (150, 25), (5000, None)])


def in_few_bits(points):
    """So that moving them far away rounds nothing."""
    return np.rint(points * 2**20) / 2**20


@pytest.mark.native
@every_profile
@every_route
def test_utm_coordinates(kernel, n, neighbors):
    y, x, origin, side = in_few_bits(spread_out(n)), in_few_bits(X), [5e5, 6.2e6], 2048
    near = options(kernel, y)
    far = {**near, "epsilon": near["epsilon"] and near["epsilon"] / side}
    expected = kc.RBFInterpolator(y, wave(y), neighbors, **near)(x)
    spline = kc.RBFInterpolator(origin + side * y, wave(y), neighbors, **far)
    assert_close(spline(origin + side * x), expected, 1e-10 if n < 1000 else 1e-8)


@whole_and_local
@pytest.mark.parametrize("kernel", SCALE_INVARIANT[:3])
@pytest.mark.parametrize("ticks", [1, 10**9], ids=["seconds", "nanoseconds"])
def test_timestamps(neighbors, kernel, ticks):
    seconds, later = (
        np.cumsum(np.arange(90) % 7 + 1)[:, None] * 64,
        np.arange(99, 20_000, 512)[:, None],
    )
    d, start = np.sin(seconds[:, 0] / 2000), 1_790_000_000
    expected = Reference(seconds / 2**14, d, neighbors, kernel=kernel)(later / 2**14)
    spline = kc.RBFInterpolator((start + seconds) * ticks, d, neighbors, kernel=kernel)
    assert_close(spline((start + later) * ticks), expected, 1e-9)


@whole_and_local
@pytest.mark.parametrize("kernel", SCALE_INVARIANT)
@pytest.mark.parametrize("unit", [1e-150, 1e-9, 1e12, 1e150])
def test_the_unit_of_length_does_not_matter(neighbors, kernel, unit):
    spline, scaled = (kc.RBFInterpolator(u * Y, D, neighbors, kernel=kernel) for u in (1, unit))
    assert_close(scaled(unit * X), spline(X), 1e-9)
    assert_close(unit * scaled.gradient(unit * X), spline.gradient(X), 1e-8)


@every_route
def test_a_large_level_takes_no_digits_from_the_detail(n, neighbors):
    y = spread_out(n)
    d = in_few_bits(wave(y))
    plain, raised = (kc.RBFInterpolator(y, level + d, neighbors)(X) for level in (0, 2**20))
    assert_close(raised - 2**20, plain, 1e-8)


@pytest.mark.native
@pytest.mark.parametrize("kernel", SCALE_INVARIANT[:2])
def test_tight_clusters(kernel):
    y = np.vstack([centre + 1e-3 * spread_out(16) for centre in spread_out(9)])
    found = kc.RBFInterpolator(y, wave(y), kernel=kernel, degree=1)(X)
    assert_close(found, by_definition(y, wave(y), X, kernel, degree=1), 1e-8)


@every_route
@pytest.mark.parametrize(("kernel", "degree"), [("linear", 0), ("cubic", 1), ("quintic", 3)])
def test_polynomials_are_reproduced(n, neighbors, kernel, degree):
    def polynomial(points):
        return (0.3 + points @ [1, -2]) ** degree

    y = uniform(n)
    spline = kc.RBFInterpolator(y, polynomial(y), neighbors, 0.1, kernel, degree=degree)
    assert_close(spline(X), polynomial(X), 1e-9)


@pytest.mark.parametrize(("n", "neighbors"), [(150, None), (150, 25), (5000, None)])
@pytest.mark.parametrize("arguments", [{}, {"kernel": "gaussian", "epsilon": 99}, {"degree": -1}])
@pytest.mark.parametrize("difference", [0, 1])
def test_repeated_points_are_refused(n, neighbors, arguments, difference):
    y = uniform(n)
    y[[90, 120]] = y[17]
    d = wave(y) + difference * (np.arange(n) == 90)
    message = r"Rows 17 and 90 of `y` are the same point, and 1 more.*smoothing=\"auto\""
    with pytest.raises(LinAlgError, match=message):
        kc.RBFInterpolator(y, d, neighbors, **arguments)


@every_profile
def test_any_point_may_be_the_repeated_one(kernel):
    for row in range(12):
        y = np.r_[Y[:12], Y[[row]]]
        with pytest.raises(LinAlgError, match=f"Rows {row} and 12 "):
            kc.RBFInterpolator(y, wave(y), **options(kernel, y))


def test_minus_zero_repeats_zero():
    with pytest.raises(LinAlgError, match="Rows 0 and 2 "):
        kc.RBFInterpolator([[0.0], [1], [-0.0], [2]], [1, 2, 3, 4], neighbors=3)


@pytest.mark.parametrize(("n", "neighbors"), [(150, None), (150, 25), (2500, None)])
def test_repeated_points_with_smoothing(n, neighbors):
    y = np.r_[uniform(n), uniform(40), uniform(10)]
    d, smoothing = wave(y) + 0.1 * normal(len(y)), np.linspace(1e-3, 1e-2, len(y))
    smoothing[:20] = 0
    found, expected = (
        kind(y, d, neighbors, smoothing)(X) for kind in (kc.RBFInterpolator, Reference)
    )
    assert_close(found, expected, 1e-8)


def test_a_trace_of_smoothing_averages_repeated_points():
    spline = kc.RBFInterpolator(np.r_[Y, Y], np.r_[D + 1, D - 1], smoothing=1e-14)
    assert_close(spline(X), Reference(Y, D)(X), 1e-9)


def on_a_line(n):
    return [5e5, 6e6] + uniform(n, 1) * [300, 700]


def on_a_circle(n):
    angles = 6 * uniform(n, 1)
    return np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.native
@every_route
@pytest.mark.parametrize(
    ("points", "kernel", "rank"),
    [
        (on_a_line, "thin_plate_spline", "2/3"),
        (lambda n: np.c_[uniform(n), np.full(n, 7.0)], "cubic", "3/4"),
        (on_a_circle, "quintic", "5/6"),
    ],
)
def test_points_that_do_not_determine_the_polynomial(n, neighbors, points, kernel, rank):
    y, d = points(n), np.arange(n) % 2
    with pytest.raises(LinAlgError, match=rf"full column rank \({rank}\).*kernel=\"linear\""):
        kc.RBFInterpolator(y, d, neighbors, kernel=kernel)(y[:9])
    assert_close(kc.RBFInterpolator(y, d, neighbors, kernel="linear")(y[:9]), d[:9], 1e-6)


def test_the_query_whose_neighbours_lie_on_a_line_is_named():
    y = np.r_[Y, np.c_[np.linspace(9, 10, 30), np.zeros(30)]]
    with pytest.raises(LinAlgError, match=r"neighbors of row 40 of `x`.*Raise neighbors"):
        kc.RBFInterpolator(y, wave(y), 20)(np.r_[X, [[9.5, 0.1]], X])


@whole_and_local
def test_points_that_barely_leave_a_line_are_warned_of(neighbors):
    y = spread_out(40, 1) * [1, 2] + 1e-9 * normal(40, 2)
    with pytest.warns(LinAlgWarning, match="from a line or a plane"):
        kc.RBFInterpolator(y, wave(y), neighbors)(X)


@without_polynomial
def test_points_on_a_line_need_no_plane_without_a_polynomial():
    y = spread_out(30, 1) * [1, 2]
    found, expected = (kind(y, wave(y), degree=-1)(X) for kind in (kc.RBFInterpolator, Reference))
    assert_close(found, expected, 1e-9)


@whole_and_local
def test_a_singular_system_without_a_polynomial(neighbors):
    """The thin plate's profile is zero at the distances 0 and 1."""
    y = np.array([[0.0], [1.0], *([[50.0]] if neighbors else [])])
    with pytest.raises(LinAlgError, match=r"Singular matrix.*Use degree=1"):
        kc.RBFInterpolator(y, y + 1, neighbors and 2, degree=-1)([[0.5]])


@every_route
def test_a_kernel_that_is_too_flat_is_warned_of(n, neighbors):
    with pytest.warns(LinAlgWarning, match="too flat.*Raise epsilon") as caught:
        kc.RBFInterpolator(uniform(n), normal(n), neighbors, kernel="gaussian", epsilon=0.1)(X)
    assert [warning.filename for warning in caught] == [__file__]


@every_route
def test_points_too_close_for_their_values_are_warned_of(n, neighbors):
    y = np.r_[uniform(n), uniform(1) + 1e-12]
    with pytest.warns(LinAlgWarning, match="too close together"):
        kc.RBFInterpolator(y, np.r_[wave(y[:-1]), 9], neighbors)(y[:1])


@whole_and_local
def test_close_points_whose_values_agree_are_harmless(neighbors):
    y = np.r_[Y, Y[:9] + 1e-12]
    spline = kc.RBFInterpolator(y, wave(y), neighbors)
    assert_close(spline(y), wave(y), 1e-6)
    assert_close(spline(X), wave(X), 0.05)


@pytest.mark.native
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore:`degree` should not be below")
def test_a_spline_passes_through_its_values_or_says_so(seed, recwarn):
    rng = np.random.default_rng(seed)
    kernel = rng.choice([*SCALE_INVARIANT, "gaussian", "multiquadric"])
    y = rng.normal(size=(rng.integers(30, 300), rng.integers(1, 4))) ** rng.choice([1, 3, 5])
    d = np.sin(y[:, 0]) + rng.choice([0, 1e-4, 1]) * rng.normal(size=len(y))
    neighbors, degree = rng.choice([None, 25]), rng.choice([None, -1])
    found = kc.RBFInterpolator(y, d, neighbors, 0, kernel, 10 ** rng.uniform(-2, 2), degree)(y)
    has_warned = any(warning.category is LinAlgWarning for warning in recwarn)
    assert has_warned or np.std(found - d) < 1e-5 * d.std()
