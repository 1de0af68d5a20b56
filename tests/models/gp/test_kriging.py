"""`GaussianProcess(neighbors=...)` as users call it."""

import pickle

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import kernelcore as kc
from support import assert_close, normal, peak_bytes, regression

KERNEL = 2.0 * kc.Matern([0.3, 0.15], nu=0.5)


def field(n, kernel=KERNEL, noise=0.05, columns=1):
    """A draw of the process on the unit square, outside a round gap."""
    X = np.random.default_rng(n).random((2 * n, 2))
    X = X[np.linalg.norm(X - 0.5, axis=1) > 0.2][:n]
    y = kc.cholesky(kernel(X), shift=noise).L @ normal(n, columns)
    return X, y[:, 0] if columns == 1 else y


X, y = field(1200)
NEW = np.random.default_rng(1).random((700, 2))
IN_GAP = np.linalg.norm(NEW - 0.5, axis=1) < 0.2


def fixed(kernel=KERNEL, noise=0.05, **options):
    return kc.GaussianProcess(kernel, noise, False, **options)


@pytest.mark.parametrize("trend", [None, "quadratic"])
def test_thirty_neighbours_come_close_to_the_exact_process(trend):
    near, dense = (fixed(neighbors=m, trend=trend).fit(X, y) for m in (30, None))
    assert abs(near.log_marginal_likelihood_ - dense.log_marginal_likelihood_) < 1
    (mean, cov), (exact, exact_cov) = (m.predict(NEW, return_cov=True) for m in (near, dense))
    std, exact_std = np.sqrt(cov.diagonal()), np.sqrt(exact_cov.diagonal())
    assert np.sqrt(np.mean(((mean - exact) / exact_std) ** 2)) < 0.06
    assert np.abs(std / exact_std - 1).max() < 0.04
    assert np.abs((cov - exact_cov) / np.outer(exact_std, exact_std)).max() < 0.09
    assert np.array_equal(cov, cov.T)
    assert np.linalg.eigvalsh(cov)[0] > 0
    assert np.array_equal(near.predict(NEW), mean)
    assert np.array_equal(near.predict(NEW, return_std=True)[1], std)


@pytest.mark.parametrize("trend", [None, "linear"])
def test_tuning_finds_the_dense_optimum(trend):
    start = kc.GaussianProcess(1.0 * kc.Matern([1.0, 1.0], nu=0.5), trend=trend, restricted=False)
    near, dense = (clone(start).set_params(neighbors=m).fit(X[:600], y[:600]) for m in (30, None))
    at_ours = fixed(near.kernel_, near.noise_, trend=trend).fit(X[:600], y[:600])
    assert at_ours.log_marginal_likelihood_ > dense.log_marginal_likelihood_ - 0.05
    again = fixed(near.kernel_, near.noise_, trend=trend, neighbors=30).fit(X[:600], y[:600])
    assert again.log_marginal_likelihood_ == near.log_marginal_likelihood_


def test_a_large_fit_begins_on_a_sample_and_recovers_noise_and_relevance():
    X, y = regression(13_000, 3)
    model = kc.GaussianProcess(1.0 * kc.Matern(np.ones(3), 2.5), neighbors=15).fit(X, y)
    scales = model.kernel_.get_params()["k2__length_scale"]
    assert scales[1] > 20 * max(scales[0], scales[2])
    assert abs(model.noise_ / 0.01 - 1) < 0.05
    assert model.n_iter_ < 60


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e4, 1e3), (1e-4, 1e-4)])
def test_unscaled_data_reach_the_same_optimum(x_scale, y_scale):
    model = kc.GaussianProcess(1.0 * kc.Matern(nu=0.5), neighbors=10)
    expected = model.fit(X, y).predict(NEW)
    assert_close(
        model.fit(x_scale * X, y_scale * y).predict(x_scale * NEW), y_scale * expected, 0.01
    )


def test_with_all_neighbours_it_is_the_dense_process():
    near, dense = (kc.GaussianProcess(KERNEL, neighbors=m).fit(X[:50], y[:50]) for m in (49, None))
    assert np.array_equal(near.sample_y(NEW[:9], 2), dense.sample_y(NEW[:9], 2))
    many = np.random.default_rng(0).random((20_000, 2))
    assert peak_bytes(lambda: near.sample_y(many)) < 8 * 20_000**2 / 30


def test_draws_have_the_predicted_moments():
    model = fixed(neighbors=8, trend="linear", normalize_y=True).fit(X, np.c_[y, 10 * y + 3])
    new = np.r_[NEW[IN_GAP][:4], 0.1 + 0.01 * normal(3, 2), [[3, 3]]]
    (mean, cov), draws = model.predict(new, return_cov=True), model.sample_y(new, 40_000)
    for target in range(2):
        std = np.sqrt(cov[..., target].diagonal())
        assert np.abs((draws.mean(axis=2) - mean)[:, target] / std).max() < 0.02
        assert (
            np.abs((np.cov(draws[:, target]) - cov[..., target]) / np.outer(std, std)).max() < 0.03
        )
    assert np.array_equal(draws, model.sample_y(new, 40_000))


@pytest.mark.parametrize("trend", [None, "linear"])
@pytest.mark.parametrize("noise", [0.05, np.linspace(0, 1, 2100)], ids=["shared", "each"])
def test_the_exact_mean(trend, noise):
    (X, Y), weights = field(2100, columns=2), np.r_[0, np.linspace(0.5, 2, 2099)]
    options = {"noise": noise, "trend": trend, "normalize_y": True}
    ours = fixed(neighbors=5, exact_mean=True, **options).fit(X, Y, weights)
    dense, near = (fixed(neighbors=m, **options).fit(X, Y, weights) for m in (None, 5))
    mean, std = ours.predict(NEW, return_std=True)
    assert_close(mean, dense.predict(NEW), 1e-8)
    assert_close(ours.dual_coef_, dense.dual_coef_, 1e-7)
    assert_close(ours.trend_coef_, dense.trend_coef_, 1e-7)
    assert np.array_equal(std, near.predict(NEW, return_std=True)[1])


def test_only_an_exact_mean_is_a_function():
    model = fixed(neighbors=10, exact_mean=True).fit(X, y)
    assert_close(model.function_(NEW), model.predict(NEW), 1e-13)
    model.set_params(exact_mean=False).fit(X, y)
    assert not hasattr(model, "dual_coef_")
    with pytest.raises(AttributeError, match="need exact_mean=True"):
        _ = model.function_


def test_many_copies_of_a_few_samples():
    sites, copies = X[:20].repeat(100, axis=0), y[:20].repeat(100) + 0.2 * normal(2000)
    near, dense = (fixed(neighbors=m).fit(sites, copies) for m in (30, None))
    assert_close(near.log_marginal_likelihood_, dense.log_marginal_likelihood_, 1e-10)
    assert_close(near.predict(NEW), dense.predict(NEW), 1e-8)
    with pytest.warns(LinAlgWarning, match="added to the noise"):
        fixed(noise=0, neighbors=30).fit(sites, y[:20].repeat(100))


@pytest.mark.parametrize("kernel", [kc.RBF(0.1), KERNEL], ids=repr)
def test_a_nearly_noiseless_process_at_its_own_and_at_repeated_samples(kernel):
    smooth, new = np.sin(5 * X[:, 0]), np.r_[X[:300], NEW[:50], NEW[:50]]
    model = fixed(kernel, 1e-12, neighbors=20).fit(X, smooth)
    mean, std = model.predict(new, return_std=True)
    assert np.abs(mean[:300] - smooth[:300]).max() < 1e-5
    assert 0 <= std.min() <= std[:300].max() < 1e-5
    assert np.array_equal(np.sqrt(model.predict(new, return_cov=True)[1].diagonal()), std)
    draws = model.sample_y(new, 3)
    assert np.abs(draws[300:350] - draws[350:]).max() < 1e-3


@pytest.mark.parametrize(
    "kernel", [kc.RBF(0.3).on(0) + kc.RBF(0.3).on(1), kc.Matern(0.3, 2.5), kc.RBF(0.3)], ids=repr
)
def test_a_fine_grid_beyond_the_data_under_a_smooth_kernel(kernel):
    grid, wave = (
        np.indices((32, 32)).reshape(2, -1).T / 16,
        np.sin(6 * X[:, 0]) + 0.1 * normal(1200),
    )
    (mean, cov), (exact, exact_cov) = (
        fixed(kernel, 0.01, neighbors=m).fit(X, wave).predict(grid, return_cov=True)
        for m in (30, None)
    )
    assert np.all(cov.diagonal() <= kernel.diag(grid))
    assert np.all(np.abs(mean - exact) < 4 * np.sqrt(cov.diagonal()))
    assert np.linalg.norm(cov - exact_cov) < 0.6 * np.linalg.norm(exact_cov)
    assert np.linalg.eigvalsh(cov)[0] > -1e-12


@pytest.mark.parametrize("seed", range(3))
def test_a_period_is_found_from_a_start_near_it(seed):
    t = 20 * np.random.default_rng(seed).random((400, 1))
    wave = np.sin(2 * np.pi * t[:, 0] / 2.1) + 0.2 * normal(400, seed=seed)
    model = kc.GaussianProcess(1.0 * kc.Periodic(1.0, 2.0), neighbors=30).fit(t, wave)
    assert abs(model.kernel_.get_params()["k2__period"] - 2.1) < 0.01


@pytest.mark.parametrize("kernel", [KERNEL, KERNEL.rotated(1.0)], ids=repr)
def test_a_fill_value_in_the_first_row_spoils_nothing(kernel):
    with_fill = fixed(kernel, neighbors=30).fit(np.r_[[[1e20, 1e20]], X], np.r_[0, y])
    expected = fixed(kernel).fit(X, y).predict(NEW[~IN_GAP])
    assert np.abs(with_fill.predict(NEW[~IN_GAP]) - expected).mean() < 0.03


def test_huge_distances_leave_the_prior():
    model = kc.GaussianProcess(KERNEL, neighbors=5, bounds={"k2__length_scale": "fixed"})
    with pytest.warns(UserWarning, match="sees no neighbours"):
        model.set_params(optimize=False).fit(1e200 * X, y)
    mean, std = model.predict(-1e307 * NEW, return_std=True)
    assert not mean.any()
    assert_close(std, np.full(700, 2**0.5), 1e-12)


def test_wide_sparse_samples_stay_sparse():
    wide, new = csr_array(X[:300]), csr_array(NEW[:40])
    wide.resize(300, 200_000)
    new.resize(40, 200_000)
    model = fixed(kc.Matern(0.2), neighbors=10)
    assert peak_bytes(lambda: model.fit(wide, y[:300]).predict(new)) < 8 * 300 * 200_000 / 10
    narrow = clone(model).fit(X[:300], y[:300])
    assert_close(model.predict(new), narrow.predict(NEW[:40]), 1e-9)


def test_a_map_of_objects_has_neighbours_too():
    def phi(words):
        return np.array([[len(word), word.count("1")] for word in words], float)

    words, model = [bin(i) for i in range(200)], fixed(kc.FeatureMapKernel(phi), neighbors=20)
    assert_close(model.fit(words, phi(words) @ [2, -1]).predict(["0b1011"]), [9.0], 0.01)


def test_no_rows_to_predict():
    model, none = fixed(neighbors=5, trend="linear").fit(X, y), np.empty((0, 2))
    assert [a.shape for a in model.predict(none, return_cov=True)] == [(0,), (0, 0)]
    assert model.predict(none, return_std=True)[1].shape == (0,)
    assert model.sample_y(none, 3).shape == (0, 3)


def test_the_tree_follows_edits_of_the_model():
    model = fixed(neighbors=10).fit(X, y)
    before = model.predict(NEW)
    model.X_fit_[:, 0] += 5
    assert_close(model.predict(NEW + np.array([5, 0])), before, 1e-6)
    model.kernel_.set_params(k2__length_scale=[0.02, 2.0])
    assert np.array_equal(model.predict(NEW), pickle.loads(pickle.dumps(model)).predict(NEW))


def test_the_same_bits_at_every_thread_count():
    (X, y), results = regression(9000, 2), set()
    kernel = 1.0 * kc.Matern([1.0, 1.0]).rotated(0.1) + 0.1 * kc.RBF().on(0)
    for threads in (1, 2, 7):
        with threadpool_limits(threads):
            model = kc.GaussianProcess(kernel, neighbors=6, trend="linear").fit(X, y)
            new = 3 * normal(3000, 2)
            outputs = *model.predict(new, return_std=True), model.sample_y(new, 20)
            results.add(b"".join(array.tobytes() for array in outputs))
    assert len(results) == 1


def test_memory_is_linear_and_the_dense_refusal_names_the_way_out(free_memory):
    free_memory(200_000_000)
    X, y = regression(40_000, 2)
    with pytest.raises(MemoryError, match="neighbors=30"):
        fixed(neighbors=None).fit(X, y)
    model = fixed(neighbors=30)
    assert peak_bytes(lambda: model.fit(X, y).predict(X[:4000], return_std=True)) < 1500 * len(X)
    free_memory(50_000_000)
    with pytest.raises(MemoryError, match="fewer neighbors"):
        fixed(neighbors=1000).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"neighbors": 0}, "neighbors must be"),
        ({"neighbors": 2.5}, "neighbors must be"),
        ({"exact_mean": "yes"}, "exact_mean must be"),
        ({"neighbors": 5, "kernel": kc.CustomKernel(np.inner)}, "written in Python"),
        ({"neighbors": 1, "kernel": "precomputed"}, "precomputed or"),
    ],
)
def test_bad_arguments_are_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.GaussianProcess(**params).fit(np.eye(9), np.arange(9))
