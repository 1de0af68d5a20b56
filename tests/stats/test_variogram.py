"""The empirical variogram, against all pairs written out."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore.stats.variogram import _pairs
from support import assert_close, normal, peak_bytes
from surveys import survey, two_variables


def differences(values):
    left, right = np.triu_indices(len(values), 1)
    return values[right] - values[left]


def assert_matches(found, distances, changes, estimator="matheron"):
    places = np.searchsorted(found.edges, distances, "right") - 1
    for place, pairs in enumerate(found.pairs):
        own = changes[places == place]
        assert pairs == len(own)
        if not pairs:
            assert np.isnan(found.gamma[place])
        elif estimator == "matheron":
            assert found.gamma[place] == pytest.approx(np.mean(own**2) / 2, rel=1e-12)
        else:
            bias = 0.457 + 0.494 / pairs + 0.045 / pairs**2
            assert found.gamma[place] == pytest.approx(
                np.mean(abs(own) ** 0.5) ** 4 / bias / 2, rel=1e-12
            )


@pytest.mark.native
@pytest.mark.parametrize("estimator", ["matheron", "cressie"])
@pytest.mark.parametrize(
    ("n", "d", "bins"),
    [(2, 1, [0, 9]), (33, 2, 15), (300, 2, 200), (257, 9, 4), (500, 3, [0.5, 0.6, 2])],
)
def test_all_pairs(n, d, bins, estimator):
    X, y = normal(n, d), normal(n, seed=1)
    found, distances = kc.variogram(X, y, bins, estimator=estimator), pdist(X)
    assert_matches(found, distances, differences(y), estimator)
    last = (distances >= found.edges[-2]) & (distances < found.edges[-1])
    assert found.distance[-1] == pytest.approx(distances[last].mean(), rel=1e-12)
    assert not found.sampled


@pytest.mark.native
@pytest.mark.parametrize(("d", "direction"), [(2, 2.0), (2, [0, -3]), (3, [1, 2, 3])])
def test_a_direction(d, direction):
    X, y = normal(200, d), normal(200, seed=1)
    vector = [np.cos(direction), np.sin(direction)] if np.isscalar(direction) else direction
    cosines = abs(differences(X) @ vector) / pdist(X) / np.linalg.norm(vector)
    kept = cosines > np.cos(0.3)
    assert_matches(
        kc.variogram(X, y, 6, direction, tolerance=0.3), pdist(X)[kept], differences(y)[kept]
    )


@pytest.mark.native
@pytest.mark.parametrize("direction", [None, 0.4])
def test_on_the_sphere(direction):
    rng = np.random.default_rng(0)
    X, y = rng.uniform([-180, -90], [360, 90], (200, 2)), normal(200)
    longitude, latitude = np.radians(X).T
    left, right = np.triu_indices(200, 1)
    halves = np.sin(differences(latitude) / 2) ** 2
    halves += (
        np.cos(latitude[left]) * np.cos(latitude[right]) * np.sin(differences(longitude) / 2) ** 2
    )
    arcs, kept = 2 * 6371 * np.arcsin(np.sqrt(halves)), np.full(len(left), True)
    if direction:
        points = (
            np.c_[np.cos(longitude), np.sin(longitude), np.tan(latitude)]
            * np.cos(latitude)[:, None]
        )
        middles = points[left] + points[right]
        east = np.cross([0, 0, 1], middles)
        axes = [
            own / np.linalg.norm(own, axis=1, keepdims=True)
            for own in (east, np.cross(middles, east))
        ]
        along = np.sum(
            differences(points) * (np.cos(0.4) * axes[0] + np.sin(0.4) * axes[1]), axis=1
        )
        kept = abs(along) > np.cos(np.pi / 8) * pdist(points)
    found = kc.variogram(X, y, np.linspace(0, 25_000, 11), direction, sphere=True)
    assert_matches(found, arcs[kept], differences(y)[kept])


@pytest.mark.parametrize(("origin", "step"), [(0, 0.1), (6e6, 0.1), (0, 1e-200), (0, 1e200)])
def test_a_grid_whose_distances_lie_on_the_edges_in_any_units(origin, step):
    grid, y = np.indices((9, 9)).reshape(2, -1).T, normal(81)
    options = {"direction": 0, "tolerance": np.pi / 4}
    expected = kc.variogram(grid, y, np.arange(6), **options)
    found = kc.variogram(origin + step * grid, 1e9 + y, step * np.arange(6), **options)
    assert found.pairs.tolist() == expected.pairs.tolist()
    assert found.pairs[:2].tolist() == [0, 72 + 2 * 64]
    assert_close(found.gamma[1:], expected.gamma[1:], 1e-6)
    assert_close(found.distance / step, expected.distance, 1e-6)


def test_whole_numbers_and_constants_far_from_the_origin():
    times, y = np.arange(80.0)[:, None], normal(80)
    found = kc.variogram(np.c_[1.7e15 + times, np.full(80, 1e18)], y, np.arange(0.5, 5))
    assert_matches(found, pdist(times), differences(y))


def test_too_many_pairs_are_sampled_where_they_are_many(monkeypatch):
    X, y = survey(1500)
    edges = np.geomspace(0.005, 0.5, 8)
    exact = kc.variogram(X, y, edges)
    monkeypatch.setattr(_pairs, "MOST_PAIRS", 10_000)
    found = kc.variogram(X, y, edges)
    assert found.sampled
    assert "sampled" in repr(found)
    assert np.array_equal(found.pairs[:3], exact.pairs[:3])
    assert found.pairs.max() <= 10_000
    assert np.allclose(found.pairs / found.share, exact.pairs, rtol=0.1)
    assert np.allclose(found.gamma, exact.gamma, rtol=0.12)


def test_it_holds_no_pairs_and_gives_the_same_bits_on_any_threads():
    X, y, results = normal(6000, 2), normal(6000), set()
    assert peak_bytes(lambda: kc.variogram(X, y)) < 2e6
    for threads in (1, 5):
        with threadpool_limits(threads):
            results.add(kc.variogram(X, y).gamma.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": [2, 1]}, "edges that rise"),
        ({"bins": 10**6}, "bins"),
        ({"direction": [0, 0]}, "not all 0"),
        ({"estimator": "dowd"}, "estimator"),
        ({"tolerance": 22.5}, "radians"),
        ({"X": np.ones((9, 2))}, "two places"),
        ({"X": 99 * np.ones((9, 2)), "sphere": True}, "latitude of 99"),
        ({"y": np.ones((9, 2))}, "2 columns"),
        ({"y": 1e200 * np.arange(9), "bins": [0, 9]}, "overflow"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        kc.variogram(**{"X": normal(9, 2), "y": normal(9), **options})


@pytest.fixture
def ax():
    plt.switch_backend("agg")
    yield plt.subplots()[1]
    plt.close("all")


def drawn(ax):
    """The dots' heights, and the curve's distances and heights."""
    return ax.collections[0].get_offsets()[:, 1], *ax.lines[0].get_data()


def test_the_plot_has_the_models_curve_along_the_direction(ax):
    X, y = survey(80)
    model = kc.GaussianProcess(3 * kc.Matern([0.2, 0.5], 0.5), 0.1, False, trend="constant").fit(
        X, y
    )
    found = kc.variogram(X, y, direction=np.pi / 2, tolerance=1e-6, bins=[0, 1])
    assert found.plot(model, ax) is ax
    _, distances, curve = drawn(ax)
    assert_close(curve, 0.1 + 3 * (1 - np.exp(-distances / 0.5)), 1e-9)


def test_the_plot_on_a_sphere_and_of_logarithms(ax):
    X, y = survey(80)
    X, kernel = 40 * X + [160, 45], 2 * kc.Matern(900, 0.5).on_sphere()
    model = kc.GaussianProcess(kernel, 0.1, False, likelihood="lognormal").fit(X, np.exp(y))
    found = kc.variogram(X, y, sphere=True, bins=5)
    dots, arcs, curve = drawn(found.plot(model, ax))
    assert_close(dots, found.gamma, 0)
    assert_close(curve, 0.1 + 2 * (1 - np.exp(-2 * 6371 * np.sin(arcs / 2 / 6371) / 900)), 1e-9)


def test_with_a_trend_the_plot_shows_the_residuals(ax):
    X, y = survey(80, 3)
    frame = pd.DataFrame(X, columns=["height", "x", "y"])
    model = kc.GaussianProcess(kc.Matern(0.3).on(["x", "y"]), 0.1, False, trend="linear").fit(
        frame, y
    )
    residuals = y - X @ model.trend_coef_[1:]
    dots = drawn(kc.variogram(X[:9:-1, 1:], y[:9:-1], 5).plot(model, ax))[0]
    assert_close(dots, kc.variogram(X[10:, 1:], residuals[10:], 5).gamma, 1e-10)
    with pytest.raises(ValueError, match="not among the model's training rows"):
        kc.variogram(X[:, 1:], y + 1).plot(model, ax)


def test_the_plot_finds_swapped_columns_float32_logarithms_and_the_right_variable(ax):
    X, y = survey(60)
    amounts, kernel = np.exp(y).astype("f4"), kc.Matern([0.2, 0.5], 0.5)
    model = kc.GaussianProcess(kernel, 0.1, False, likelihood="lognormal").fit(X, amounts)
    found = kc.variogram(X[:, ::-1], np.log(amounts), [0, 1], direction=0, tolerance=1e-6)
    _, distances, curve = drawn(found.plot(model, ax))
    assert_close(curve, 1.1 - np.exp(-distances / 0.5), 1e-9)
    with pytest.raises(ValueError, match="not among the model's training rows"):
        kc.variogram(X, np.log10(amounts)).plot(model, ax)

    ax.clear()
    censored, table = np.maximum(y - 6, 0), np.c_[np.r_[X, X], np.repeat([0, 1], 60)]
    both = kernel * kc.Coregional(None, [0, 1], [1e6, 1]).on(2)
    model = kc.GaussianProcess(both, 0.1, False, outputs=2).fit(
        table, np.r_[1e3 * censored, censored]
    )
    found = kc.variogram(X, censored, [0, 1], direction=np.pi / 2, tolerance=1e-6)
    assert_close(drawn(found.plot(model, ax))[2], curve, 1e-9)


@pytest.mark.parametrize("likelihood", ["lognormal", "poisson"])
def test_the_curve_of_amounts_and_counts_follows_their_dots(likelihood, ax):
    (X, latent), rng = survey(700, noise=0, length=0.04), np.random.default_rng(0)
    rates = np.exp((latent - 2 * X[:, 0]) / 3)
    y = rng.poisson(rates) if likelihood == "poisson" else rates * rng.lognormal(0, 0.2, 700)
    model = kc.GaussianProcess(
        kc.Matern(0.04) * (1 / 9), 0.04, False, likelihood=likelihood, trend="constant"
    )
    found = kc.variogram(X, y, np.linspace(0, 0.2, 6))
    dots, distances, curve = drawn(found.plot(model.fit(X, y), ax))
    assert np.allclose(np.interp(found.distance, distances, curve), dots, rtol=0.2)


def test_the_plot_of_one_of_two_variables(ax):
    frame, y, _, _ = two_variables(30, 50, 0)
    between = kc.Coregional.from_covariance([[9, -1], [-1, 25e4]], ["heat", "altitude"])
    kernel, noise = (
        kc.RBF(2e3).on(["x", "y"]) * between.on("variable"),
        {"heat": 0.1, "altitude": 400},
    )
    model = kc.GaussianProcess(kernel, noise, False, outputs="variable", trend="constant").fit(
        frame, y
    )
    _, distances, curve = drawn(kc.variogram(frame[["y", "x"]][:30], y[:30]).plot(model, ax))
    assert_close(curve, 0.1 + 9 * (1 - np.exp(-((distances / 2e3) ** 2) / 2)), 1e-9)
