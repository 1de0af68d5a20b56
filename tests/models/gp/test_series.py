"""Processes on one column by state space, against the dense process."""

import pickle

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from sklearn.gaussian_process import kernels
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore.kernels._translated import for_process
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp.inference._series import SeriesInference
from kernelcore.models.gp.posterior._series import SeriesPosterior
from processes import dense, evidence_of, regression_process
from support import assert_close, normal, peak_bytes

pytestmark = pytest.mark.native

KERNELS = {
    "1/2": 2.0 * kc.Matern(1.5, 0.5),
    "3/2": 2.0 * kc.Matern(1.5),
    "5/2": 2.0 * kc.Matern(1.5, 2.5),
    "sum": kc.Laplacian(9.0) + 0.5 * kc.Matern(0.4, 2.5) + 0.7 * kc.Matern(2.0) + 3.0,
    "periodic": 2.0 * kc.Periodic(0.7, 3.1),
    "product": 0.5 * kc.Matern(4.0, 0.5) + 2.0 * kc.Matern(12.0) * kc.Periodic(1.2, 2.3),
    "product of sums": (kc.Matern(20.0, 2.5) + 0.3) * (2.0 * kc.Periodic(2.0, 5.0) + 0.5),
    "scikit-learn": for_process(
        2.0 * kernels.Matern(9.0) * kernels.ExpSineSquared(1.3, 4.0) + kernels.WhiteKernel(0.2)
    ),
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)

RNG = np.random.default_rng(0)
# They are unsorted and irregular, with repeats and a long gap.
TIMES = RNG.permutation(np.r_[np.round(20 * RNG.random(500), 2), 30 + 5 * RNG.random(100)])
X, WEIGHTS = TIMES[:, None], RNG.uniform(0.2, 3, 600)
Y = np.c_[np.sin(TIMES) + 0.2 * TIMES, np.cos(2 * TIMES)] + 0.3 * normal(600, 2)
NEW = np.r_[RNG.uniform(-3, 40, 60), TIMES[:5], TIMES[:2], TIMES.min(), TIMES.max()][:, None]


def fitted(kernel, X=X, y=Y, noise=0.1, **options):
    """By state space, and densely."""
    models = (kc.GaussianProcess(kernel, noise, False, neighbors=m, **options) for m in (3, None))
    series, exact = (model.fit(X, y, WEIGHTS) for model in models)
    assert isinstance(series._posterior, SeriesPosterior)
    return series, exact


@every_kernel
@pytest.mark.parametrize("trend", [None, "linear"])
def test_the_evidence_and_its_gradient(kernel, trend):
    process = regression_process(kernel, 0.1, WEIGHTS)
    series = SeriesInference(Observations.of(X, Y, trend=trend), process.source)
    ours, exact = (evidence_of(own, process) for own in (series, dense(X, Y, trend)))
    theta = ours.space.start + 0.1
    point, expected = ours.informed(theta), exact.sloped(theta)
    assert_close([ours.value(theta), point.value], [expected.value] * 2, 1e-9)
    assert np.allclose(point.slope, expected.slope, rtol=1e-6, atol=1e-6)
    assert np.linalg.eigvalsh(point.information)[0] >= 0


@every_kernel
@pytest.mark.parametrize("trend", [None, "quadratic"])
def test_forecasts_coefficients_and_gradients(kernel, trend):
    series, exact = fitted(kernel, trend=trend, normalize_y=True)
    assert series.neighbors_ is None
    for name in ("log_marginal_likelihood_", "dual_coef_", "trend_coef_"):
        assert_close(getattr(series, name), getattr(exact, name), 1e-8)
    calls = [
        lambda model: model.predict(NEW, return_std=True),
        lambda model: model.predict(NEW, return_cov=True),
        lambda model: model.predict_gradient(NEW, return_std=True),
    ]
    for call in calls:
        for ours, expected in zip(call(series), call(exact), strict=True):
            assert_close(ours, expected, 1e-7)


@every_kernel
def test_draws_have_the_predicted_moments(kernel):
    model = fitted(kernel, y=Y[:, 0], trend="linear")[0]
    (mean, cov), draws = model.predict(NEW, return_cov=True), model.sample_y(NEW, 20_000)
    std = np.sqrt(cov.diagonal())
    assert np.abs((draws.mean(axis=1) - mean) / std).max() < 0.04
    assert np.abs((np.cov(draws) - cov) / np.outer(std, std)).max() < 0.05


def test_draws_on_a_fine_grid_are_smooth_and_keep_their_spread():
    model, grid = fitted(KERNELS["5/2"], y=Y[:, 0])[0], np.linspace(15, 32, 20_000)[:, None]
    draws, (mean, std) = model.sample_y(grid, 300), model.predict(grid, return_std=True)
    assert np.abs(np.diff(draws, 2, axis=0)).max() < 1e-4
    assert np.abs((draws - mean[:, None]).std(axis=1) / std - 1).max() < 0.25


@pytest.mark.parametrize("name", ["3/2", "product"])
def test_a_row_has_the_same_bits_alone_in_a_batch_and_once_stored(name):
    model = fitted(KERNELS[name])[0]
    together = np.stack(model.predict(NEW, return_std=True))
    alone = np.concatenate([model.predict([x], return_std=True) for x in NEW], axis=1)
    assert np.array_equal(together, alone)
    assert np.array_equal(together, pickle.loads(pickle.dumps(model)).predict(NEW, return_std=True))


def test_timestamps_keep_their_digits():
    kernel, seconds = kc.Matern(900.0) * kc.Periodic(1.0, 64.0), np.rint(100 * X)
    near, far = (fitted(kernel, seconds + origin)[0] for origin in (0, 1.7e9))
    new = np.rint(100 * NEW)
    assert_close(
        far.predict(new + 1.7e9, return_std=True), near.predict(new, return_std=True), 1e-11
    )


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_the_times_may_be_one_column_of_several(form):
    wide, new = form(np.c_[normal(600), X]), form(np.c_[normal(len(NEW)), NEW])
    series, exact = fitted(KERNELS["sum"].on(1), wide, trend="linear")
    assert_close(series.predict(new, return_std=True), exact.predict(new, return_std=True), 1e-9)
    assert_close(series.predict_gradient(new, True), exact.predict_gradient(new, True), 1e-8)


@pytest.mark.parametrize(
    "kernel",
    [
        kc.RBF(),
        kc.Matern(nu=0.7),
        kc.Matern() * kc.Matern(),
        kc.Matern() ** 2,
        kc.Matern() + kc.Linear(),
        kc.Periodic(0.01),
        kc.Periodic() * kc.Periodic(),
    ],
    ids=repr,
)
def test_other_kernels_are_left_to_other_inferences(kernel):
    assert kc.GaussianProcess(kernel, 0.1, False, neighbors=3).fit(X, Y).neighbors_ == 3


def test_several_columns_and_a_free_smoothness_are_left_too():
    for kernel in (kc.Matern(), kc.Matern().on(0) + kc.Matern().on(1)):
        assert kc.GaussianProcess(kernel, 1, False, neighbors=3).fit(np.c_[X, X], Y).neighbors_ == 3
    model = kc.GaussianProcess(kc.Matern(), bounds={"nu": (2, 4)}, neighbors=10).fit(X, Y[:, 0])
    assert 2 <= model.kernel_.nu <= 4


def test_a_short_series_is_tuned_to_the_dense_optimum():
    ours = kc.GaussianProcess(kc.Matern()).fit(X, Y[:, 0])
    exact = kc.GaussianProcess(kc.Matern()).fit(np.c_[X, 0 * X], Y[:, 0])
    assert abs(ours.log_marginal_likelihood_ - exact.log_marginal_likelihood_) < 0.01


def test_repeated_times_without_noise_get_a_jitter():
    with pytest.warns(LinAlgWarning, match="added to the noise"):
        model = kc.GaussianProcess(kc.Matern(), 0, False, neighbors=3).fit(X, np.sin(TIMES))
    assert np.abs(model.predict(X) - np.sin(TIMES)).max() < 1e-4


def test_edits_and_updates_are_followed():
    series, exact = fitted(KERNELS["3/2"], y=Y[:, 0])
    for model in (series, exact):
        model.update(NEW[:9], np.ones(9))
    assert_close(series.predict(NEW, return_std=True), exact.predict(NEW, return_std=True), 1e-9)
    series.dual_coef_ *= 2
    assert_close(series.predict(NEW), 2 * exact.predict(NEW), 1e-9)


def noisy_series(n):
    days = np.arange(n) / 24
    signal = 0.01 * days + 5 * np.sin(days / 58)
    return days[:, None], signal, signal + 3 * normal(n)


@pytest.mark.parametrize("neighbors", ["auto", None, 30])
def test_a_long_noisy_series_is_tuned_exactly_in_linear_memory(neighbors):
    days, signal, y = noisy_series(50_000)
    model = kc.GaussianProcess(1.0 * kc.Matern(), trend="linear", neighbors=neighbors)
    assert peak_bytes(lambda: model.fit(days, y)) < 500 * len(y)
    mean, std = model.predict(days[::50] + 0.01, return_std=True)
    assert 0.1 < np.sqrt(np.mean((mean - signal[::50]) ** 2)) < 0.16
    assert 0.1 < std.mean() < 0.18


def test_a_period_is_tuned_to_the_dense_optimum():
    y = np.sin(2 * np.pi * TIMES / 2.1) * (1 + 0.02 * TIMES) + 0.2 * normal(600)
    kernel = 1.0 * kc.Matern(50.0) * kc.Periodic(1.0, 2.0)
    series, exact = (kc.GaussianProcess(kernel, neighbors=m).fit(X, y) for m in (30, None))
    assert series.neighbors_ is None
    assert series.log_marginal_likelihood_ > exact.log_marginal_likelihood_ - 0.05


def test_a_given_period_is_not_lost_to_the_slow_variation():
    days, signal, y = noisy_series(20_000)
    daily = 3 * np.sin(2 * np.pi * days[:, 0]) ** 3
    model = kc.GaussianProcess(kc.Matern() + kc.Matern(50.0) * kc.Periodic(1.0, 1.0))
    assert np.std(model.fit(days, y + daily).predict(days) - signal - daily) < 0.2


def test_a_period_with_too_many_harmonics_is_tuned_in_another_way():
    y = np.exp(-(np.sin(np.pi * TIMES / 2.1) ** 2) / 0.002) + 0.01 * normal(600)
    kernel, bounds = kc.Periodic(1.0, 2.1), {"period": "fixed"}
    ours, exact = (
        kc.GaussianProcess(kernel, neighbors=m, bounds=bounds).fit(X, y) for m in (30, None)
    )
    assert exact.kernel_.length_scale < 0.1
    assert_close(ours.kernel_.length_scale, exact.kernel_.length_scale, 0.05)


def test_the_same_bits_at_every_thread_count():
    (days, _, y), results = noisy_series(6000), set()
    kernel = kc.Matern() + kc.Matern(nu=0.5) + kc.Matern(nu=2.5) + kc.Matern(50.0)
    for threads in (1, 2, 7):
        with threadpool_limits(threads):
            model = kc.GaussianProcess(kernel, max_iter=200).fit(days, y)
            outputs = *model.predict(days, return_std=True), model.sample_y(days[::9], 20)
            results.add(b"".join(array.tobytes() for array in outputs))
    assert len(results) == 1
