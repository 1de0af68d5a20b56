"""Fits and evaluations in linear time, against SciPy and against sums over all pairs."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator as Reference
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime import costs
from scattered import every_profile, options, spread_out, uniform, wave, without_polynomial
from support import assert_close, in_new_process, normal, peak_bytes


@pytest.fixture
def iterating(monkeypatch, eager):
    """Takes the route of large fits on as few points as SciPy is quick with."""
    monkeypatch.setattr(costs, "DIRECT_SOLVE_ROWS", 0)
    monkeypatch.setattr(costs, "MOST_SPLINE_ROWS_OF_RIVAL", 0)


def by_all_pairs(function, x):
    """So few queries are always summed exactly."""
    return np.concatenate([function(part) for part in np.array_split(x, 1 + len(x) // 500)])


def misfit(spline, y, d):
    rows = np.random.default_rng(1).choice(len(y), 900, replace=False)
    return np.sqrt(np.mean((spline(y[rows]) - d[rows]) ** 2)) / d.std()


def drill_holes(n):
    tops, tilts = (
        uniform(n // 100, 3) * [1, 1, 0.02],
        normal(n // 100, 3) * [0.2, 0.2, 0] - [0, 0, 1],
    )
    return (tops[:, None] + tilts[:, None] * np.arange(100)[:, None] / 400).reshape(-1, 3)


LAYOUTS = {
    "uniform": uniform,
    "line": lambda n: uniform(n, 1),
    "clusters": lambda n: (
        uniform(20)[np.arange(n) % 20] + normal(n, 2) * np.geomspace(0.003, 0.1, n)[:, None]
    ),
    "grid": lambda n: np.indices((n // 100, 100)).reshape(2, -1).T / 100,
    "survey lines": lambda n: np.c_[np.arange(n) / n, np.arange(n) % 12 / 12],
    "drill holes": drill_holes,
    "outlier": lambda n: np.r_[uniform(n - 1), [[30, -20]]],
}


@pytest.mark.native
@pytest.mark.usefixtures("iterating")
@every_profile
@pytest.mark.parametrize("dimensions", [2, 3])
def test_iteration_gives_scipys_spline(kernel, dimensions):
    y, x = spread_out(900, dimensions), uniform(1500, dimensions, seed=1)
    spline = kc.RBFInterpolator(y, wave(y), **options(kernel, y))
    assert_close(spline(x), Reference(y, wave(y), **options(kernel, y))(x), 2e-8)
    assert spline.misfit < 1e-9


@pytest.mark.usefixtures("iterating")
@pytest.mark.parametrize(
    "arguments",
    [
        {"smoothing": 1e-3},
        {"smoothing": 1e4},
        {"smoothing": 10 ** np.linspace(-9, 3, 1200) * (np.arange(1200) % 5 > 0)},
        {"smoothing": 0.1, "kernel": "quintic"},
        {"smoothing": 1e-4, "kernel": "gaussian", "epsilon": 1},
        {"smoothing": 1e-4, "kernel": "multiquadric", "epsilon": 0.5, "degree": 1},
        {"smoothing": 1e-2, "kernel": "gaussian", "epsilon": 20, "degree": -1},
        {"degree": -1},
        {"degree": -1, "kernel": "multiquadric", "epsilon": 50, "smoothing": 0.1},
        {"degree": 4},
    ],
    ids=lambda arguments: " ".join(arguments),
)
@without_polynomial
def test_iteration_with_each_argument_and_several_outputs(arguments):
    y, x = spread_out(1200), uniform(200, seed=1)
    d = np.c_[wave(y), 1e6 * normal(1200), np.zeros(1200), np.full(1200, 3.0)]
    found, expected = (kind(y, d, **arguments)(x) for kind in (kc.RBFInterpolator, Reference))
    for own, theirs, values in zip(found.T, expected.T, d.T, strict=True):
        assert abs(own - theirs).max() <= 1e-7 * abs(values).max()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", ["linear", "thin_plate_spline"])
def test_the_misfit_is_true_on_any_layout(layout, kernel):
    y = LAYOUTS[layout](12_000)
    d = wave(np.clip(y, -1, 2))
    spline = kc.RBFInterpolator(y, d, kernel=kernel, tol=1e-8)
    assert spline.misfit <= 1e-8
    assert misfit(spline, y, d) <= 1.5 * spline.misfit + 1e-12
    assert np.std(spline(y) - d) <= 1.5e-8 * d.std()


@pytest.mark.parametrize("tol", [1e-3, 1e-6, None])
def test_the_tolerance_holds_for_rough_values(tol):
    y, d, x = spread_out(15_000), normal(15_000), uniform(15_000, seed=1)
    spline = kc.RBFInterpolator(y, d, kernel="linear", tol=tol)
    assert spline.tol == (tol or 1e-10)
    assert misfit(spline, y, d) <= 1.2 * spline.tol
    assert 0 < np.std(spline(x)[:2000] - by_all_pairs(spline, x[:2000])) <= spline.tol


@pytest.mark.usefixtures("iterating")
@pytest.mark.parametrize(("share", "smoothing"), [(0.01, 100), (0.1, 1e12)])
def test_a_few_exact_points_among_many_doubtful_ones(share, smoothing):
    y, is_exact = uniform(20_000), uniform(20_000, 1, seed=1)[:, 0] < share
    d = wave(y) + 0.1 * normal(20_000)
    spline = kc.RBFInterpolator(y, d, smoothing=np.where(is_exact, 0, smoothing), tol=1e-8)
    assert spline.misfit <= 1e-8
    assert_close(spline(y[is_exact]), d[is_exact], 1e-7)


def test_a_tolerance_beyond_the_digits_ends_at_their_level():
    y = uniform(6000)
    assert kc.RBFInterpolator(y, wave(y), tol=1e-30).misfit < 1e-11


@pytest.mark.native
@pytest.mark.usefixtures("eager")
@every_profile
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_large_evaluations_and_gradients_agree_with_all_pairs(kernel, dimensions, monkeypatch):
    y, x = spread_out(1500, dimensions), 3 * uniform(6000, dimensions, seed=1) - 1
    d = np.c_[wave(y), 1e3 * y[:, 0] ** 2]
    spline = kc.RBFInterpolator(y, d, smoothing=1e-6, tol=1e-7, **options(kernel, y))
    values, slopes = spline(x), spline.gradient(x)
    monkeypatch.setattr(costs, "HIERARCHY_LEAST_SIDE", np.inf)
    assert np.all(np.std(values - spline(x), axis=0) <= 1e-7 * d.std(axis=0))
    errors = np.std(slopes - spline.gradient(x), axis=(0, 2))
    assert np.all(errors <= 1e-7 * d.std(axis=0) * 1500 ** (1 / dimensions))


def test_a_constant_coordinate_has_no_slope_in_a_large_gradient():
    y = np.c_[uniform(9000, 1), np.ones(9000), uniform(9000, 1, seed=1)]
    spline, x = kc.RBFInterpolator(y, wave(y), kernel="linear"), y + np.array([1e-3, 0, 0])
    assert_close(spline.gradient(x)[:300], spline.gradient(x[:300]), 1e-7)


def test_many_dimensions_without_room_for_the_matrix(free_memory):
    y = uniform(2500, 5)
    expected = kc.RBFInterpolator(y, wave(y))(y[:50] + 0.01)
    free_memory(30e6)
    assert_close(kc.RBFInterpolator(y, wave(y))(y[:50] + 0.01), expected, 1e-8)


def test_a_flat_kernel_falls_back_on_the_direct_solve():
    y, x = uniform(3500), 0.1 + 0.8 * uniform(99, seed=1)
    assert_close(kc.RBFInterpolator(y, wave(y), kernel="gaussian", epsilon=6)(x), wave(x), 1e-7)


@pytest.mark.parametrize(
    "arguments", [{}, {"neighbors": 20}, {"smoothing": 1.0}, {"smoothing": "auto"}, {"degree": -1}]
)
def test_results_are_the_same_bits_at_every_thread_count(arguments):
    y, results = uniform(4000), set()
    d = wave(y) + 0.1 * normal(4000) * ("smoothing" in arguments)
    for threads in (1, 5):
        with threadpool_limits(threads, "openmp"):
            spline = kc.RBFInterpolator(y, d, **arguments)
            results.add(spline(y).tobytes() + spline.gradient(y).tobytes())
    assert len(results) == 1


@pytest.mark.timed
@in_new_process
def test_memory_is_linear():
    y = uniform(100_000)
    d = wave(y)
    assert peak_bytes(lambda: kc.RBFInterpolator(y, d)(y)) < 2000 * len(y)


def test_a_result_beyond_memory_is_refused(free_memory):
    spline, x = kc.RBFInterpolator(uniform(9), normal(9, 5000)), uniform(10_000)
    free_memory(1e8)
    for call in (spline, spline.gradient):
        with pytest.raises(MemoryError, match="fewer points at a time"):
            call(x)
