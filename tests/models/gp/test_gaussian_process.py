import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import kernelcore as kc
from support import assert_close, in_new_process, normal, peak_bytes, regression

X, y = regression(120, 3)
TEST = normal(40, 3, seed=5)


@pytest.mark.parametrize("target", [y, np.c_[y, 50 + 9 * y**2]], ids=["one", "two"])
@pytest.mark.parametrize(
    ("noise", "normalize"),
    [(0.05, False), (0.05, True), (np.linspace(0.01, 1, 120), False)],
    ids=["shared", "normalised", "each"],
)
def test_predictions_equal_scikit_learns(normalize, target, noise):
    ours = kc.GaussianProcess(2.0 * kc.Matern([1, 2, 3]), noise, False, normalize).fit(X, target)
    theirs = GaussianProcessRegressor(
        2.0 * kernels.Matern([1, 2, 3]), alpha=noise, optimizer=None, normalize_y=normalize
    ).fit(X, target)
    assert_close(ours.log_marginal_likelihood_, theirs.log_marginal_likelihood_value_, 1e-12)
    for ask in ("return_std", "return_cov"):
        for pair in zip(*(m.predict(TEST, **{ask: True}) for m in (ours, theirs)), strict=True):
            assert_close(*pair, 1e-11)
    assert ours.sample_y(TEST, 3).shape == theirs.sample_y(TEST, 3).shape


def test_the_optimum_is_scikit_learns_and_the_given_kernel_is_untouched():
    kernel = 1.0 * kc.RBF(np.ones(3))
    ours = kc.GaussianProcess(kernel, trend=None, bounds={"k2__length_scale": (0.1, 10)}).fit(X, y)
    start = 1.0 * kernels.RBF(np.ones(3), (0.1, 10)) + kernels.WhiteKernel()
    with pytest.warns(ConvergenceWarning, match="upper bound"):
        theirs = GaussianProcessRegressor(start, alpha=0).fit(X, y)
    params = ours.kernel_.get_params()
    found = np.r_[params["k1__value"], params["k2__length_scale"], ours.noise_]
    assert np.abs(np.log(found) - theirs.kernel_.theta).max() < 1e-3
    assert kernel == 1.0 * kc.RBF(np.ones(3))
    density = multivariate_normal(cov=ours.kernel_(X) + ours.noise_ * np.eye(120))
    assert_close(ours.log_marginal_likelihood_, density.logpdf(y), 1e-10)


def test_parameters_can_be_fixed_and_smoothness_freed():
    bounds = {"noise": "fixed", "k1__value": "fixed"}
    model = kc.GaussianProcess(3.0 * kc.Matern(), 0.02, bounds=bounds).fit(X, y)
    params, before = model.kernel_.get_params(), model.log_marginal_likelihood_
    assert (model.noise_, params["k1__value"], params["k2__nu"]) == (0.02, 3, 1.5)
    model.set_params(bounds={**bounds, "k2__nu": (1, 4)}).fit(X, y)
    assert model.kernel_.get_params()["k2__nu"] > 2
    assert model.log_marginal_likelihood_ > before


@pytest.mark.filterwarnings("ignore:.*(rounding hides|added to the noise)")
@pytest.mark.parametrize("noise", [1e-4, 1e-10, 0])
@pytest.mark.parametrize("frequency", [6, 30])
def test_a_small_fixed_noise(noise, frequency):
    t = np.linspace(0, 1, 119)[:, None]
    wave, model = (
        np.sin(frequency * t[:, 0]),
        kc.GaussianProcess(None, noise, bounds={"noise": "fixed"}),
    )
    assert model.fit(t[::2], wave[::2]).score(t, wave) > 0.9999


@pytest.mark.parametrize("noise", [1e-10, 1e-14])
def test_variances_of_a_nearly_noiseless_process(noise):
    model = kc.GaussianProcess(kc.RBF(0.5), noise, False).fit(X, y)
    std, cov = model.predict(X, return_std=True)[1], model.predict(X, return_cov=True)[1]
    assert 0 <= std.min() <= std.max() < 2e-5
    assert np.array_equal(np.sqrt(cov.diagonal()), std)
    assert np.array_equal(cov, cov.T)
    assert np.abs(model.sample_y(X, 2) - y[:, None]).max() < 1e-3


def test_jitter_warns():
    with pytest.warns(LinAlgWarning, match="added to the noise"):
        model = kc.GaussianProcess(noise=0, optimize=False).fit(np.r_[X, X], np.r_[y, y])
    assert 0 < model.noise_ < 1e-9
    with pytest.raises(np.linalg.LinAlgError, match="Raise noise"):
        kc.GaussianProcess(kc.Sigmoid(), 0).fit(X, y)


def test_samples_have_the_predicted_moments():
    model = kc.GaussianProcess(noise=0.1, optimize=False, normalize_y=True)
    mean, cov = model.fit(X, np.c_[y, 10 * y]).predict(2 * TEST[:5], return_cov=True)
    draws = model.sample_y(2 * TEST[:5], 40_000)
    assert_close(draws.mean(axis=2), mean, 0.02)
    for target in range(2):
        assert_close(np.cov(draws[:, target]), cov[..., target], 0.03)
    assert np.array_equal(draws, model.sample_y(2 * TEST[:5], 40_000))


def test_names_precomputed_and_sparse_kernels_agree():
    options = {"bounds": {"length_scale": "fixed"}}
    expected = kc.GaussianProcess(kc.RBF(), **options).fit(X, y).predict(TEST)
    named = kc.GaussianProcess("rbf", gamma=0.5, **options).fit(csr_array(X), y)
    given = kc.GaussianProcess("precomputed").fit(kc.RBF()(X), y)
    assert_close(named.predict(TEST), expected, 1e-6)
    assert_close(given.predict(kc.RBF()(TEST, X)), expected, 1e-6)
    with pytest.raises(ValueError, match="no variance"):
        given.predict(kc.RBF()(TEST, X), return_std=True)


def test_an_end_at_a_limit_warns():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        kc.GaussianProcess(max_iter=1).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="no likelier than noise"):
        kc.GaussianProcess().fit(X, normal(120, seed=4))
    with pytest.warns(ConvergenceWarning, match="length_scale ended at a default bound"):
        kc.GaussianProcess(kernels.RBF()).fit(1e-7 * X, y)


@pytest.mark.parametrize("normalize_y", [False, True])
def test_a_constant_target_is_forecast_as_it_is(normalize_y):
    model = kc.GaussianProcess(normalize_y=normalize_y).fit(X, np.full(120, 0.1))
    mean, std = model.predict(TEST, return_std=True)
    assert_close(mean, np.full(len(TEST), 0.1), 1e-14)
    assert std.max() < 1e-3


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"noise": -1}, "noise must be finite and at least 0"),
        ({"noise": [1, 2]}, r"noise must have shape \(120,\)"),
        ({"bounds": (1, 2)}, "bounds must be a dictionary"),
        ({"bounds": {"scale": "fixed"}}, "The names are: k1__value, k2__length_scale, noise"),
        ({"bounds": {"noise": "free"}}, 'must be "fixed" or a pair'),
        ({"bounds": {"noise": (2, 1)}}, "upper bound of noise"),
        ({"bounds": {"noise": (1, 2)}, "noise": 0}, "must start at a number above 0"),
        ({"kernel": kc.RBF([1, 2])}, "length_scale has 2 entries"),
        ({"n_restarts": -1}, "n_restarts"),
    ],
)
def test_bad_arguments_are_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.GaussianProcess(**params).fit(X, y)


@in_new_process
def test_a_fit_takes_one_matrix():
    model, data = kc.GaussianProcess(1.0 * kc.RBF(np.ones(4))), regression(800)
    model.fit(*regression(50))  # Python and the libraries fill their caches.
    assert peak_bytes(lambda: model.fit(*data)) < 1.25 * 8 * 800**2  # With that of a sample.


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("offset", "unit"), [(280, 1), (1e4, 1), (1, 3e-4)])
def test_a_small_signal_on_a_large_offset(offset, unit, seed):
    x, grid = np.linspace(0, 12, 30)[:, None], np.linspace(0, 12, 200)[:, None]
    target = offset + unit * (3 * np.sin(x[:, 0]) + 0.05 * normal(30, seed=seed))
    errors = kc.GaussianProcess().fit(x, target).predict(grid) - offset - unit * 3 * np.sin(grid.T)
    assert np.sqrt(np.mean(errors**2)) < 0.1 * unit
