"""The latent factor and the basis, against their definitions in NumPy and the dense process."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.gaussian_process import kernels
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime import costs
from kernelcore.kernels._translated import for_process
from kernelcore.matrices._sources import KernelSource
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp.inference._vecchia import VecchiaInference
from kernelcore.models.gp.inference.approximations._approximation import index_of
from kernelcore.models.gp.inference.approximations._latent import Latent
from kernelcore.models.gp.inference.approximations._low_rank import LowRank
from kernelcore.neighbours._bands import BandedPattern, banded_order, bands_of
from kernelcore.neighbours._latent import LatentFactor, Sums
from processes import evidence_of, regression_process
from support import assert_close, differences, normal, regression

pytestmark = pytest.mark.native


@pytest.fixture
def without_exact_mean(monkeypatch):
    """As on very many rows."""
    monkeypatch.setattr(costs, "exact_mean_budget", lambda *_: 0)


def places(n, d=2, seed=0):
    """In the unit cube, outside a round gap."""
    X = np.random.default_rng(seed).random((2 * n, d))
    return X[np.linalg.norm(X - 0.4, axis=1) > 0.1 * d][:n]


def draw(kernel, X, noise):
    return kc.cholesky(kernel(X) + np.eye(len(X)) * noise).L @ normal(len(X))


def fixed(kernel, noise, neighbors, **options):
    return kc.GaussianProcess(kernel, noise, False, neighbors=neighbors, **options)


def factored(n, count):
    """A factor, its dense prior precision, and precisions of which a third are zero."""
    source, X = KernelSource(2.0 * kc.Matern(0.2)), places(n)
    index = index_of(source, X[banded_order(index_of(source, X))])
    pattern, nugget = BandedPattern(index, [count] * len(bands_of(n))), np.full(n, 1e-4)
    C, U = source.kernel(index.points.samples) + np.diag(nugget), np.zeros((n, n))
    for own in pattern.patterns:
        for row, near in zip(own.rows, own.neighbours, strict=True):
            block = np.r_[near[near >= 0], row]
            column = np.linalg.inv(C[np.ix_(block, block)])[-1]
            U[block, row] = column / column[-1] ** 0.5
    factor, precisions = LatentFactor(index, pattern, nugget), np.arange(n) % 3 * 2.5
    factor.absorb(precisions)
    return factor, U, precisions


def incomplete_factor(A, is_kept):
    """The upper V with V Vᵀ = A wherever an entry is kept."""
    A, V = A.copy(), np.zeros_like(A)
    for j in reversed(range(len(A))):
        kept = np.flatnonzero(is_kept[:, j])
        V[kept, j] = A[kept, j] / A[j, j] ** 0.5
        A[np.ix_(kept, kept)] -= np.outer(V[kept, j], V[kept, j])
    return V


def test_the_factor_is_the_incomplete_cholesky_factor_of_the_posterior_precision():
    factor, U, precisions = factored(1100, 9)
    A = U @ U.T + np.diag(precisions)
    V = incomplete_factor(A, U != 0)
    assert_close(factor.log_determinant, 2 * np.log(V.diagonal() / U.diagonal()).sum(), 1e-8)

    observed = normal(1100, 11)
    means, errors = factor.means(observed)
    assert_close(means, np.linalg.solve(A, precisions[:, None] * observed), 1e-3)
    assert_close(errors, U.T @ means, 1e-7)

    points = np.random.default_rng(0).permuted(
        np.tile(np.arange(-1, 1100, dtype="i4"), (70, 1)), axis=1
    )
    sums, B = Sums(points[:, :5].copy(), normal(70, 5)), np.zeros((70, 1101))
    np.put_along_axis(B, sums.points, sums.weights, axis=1)
    halfway = np.linalg.solve(V, B[:, :-1].T)
    covariance = halfway.T @ halfway
    assert_close(factor.covariance(sums), covariance, 1e-8)
    assert np.allclose(factor.variances(sums), covariance.diagonal(), rtol=2e-3, atol=0)


def test_with_all_neighbours_the_derivatives_in_the_precisions_are_the_variances():
    factor, U, precisions = factored(45, 44)
    variances = factor.backward(keeps_factor=False).posterior_variances
    assert_close(variances, np.linalg.inv(U @ U.T + np.diag(precisions)).diagonal(), 1e-9)


ADDITIVE = (
    2.0 * kc.Matern([0.3, 0.5]).on([0, 1]) + 0.5 * kc.Linear().on(2) + 0.3 * kc.RBF(0.05).on(2)
)


@pytest.mark.parametrize(
    ("kernel", "d", "kind"),
    [
        (2.0 * kc.Matern([1.0, 0.5]).rotated(0.3), 2, Latent),
        (kc.RBF(0.5) + 0.2 * kc.Matern([0.4, 2.0, 1.0]), 3, Latent),
        (2.0 * kc.Matern(np.linspace(0.5, 1, 6)), 6, LowRank),
        (ADDITIVE, 3, LowRank),
        (for_process(2.0 * (kernels.Matern(0.5) + kernels.WhiteKernel(0.2))), 2, Latent),
    ],
    ids=["rotated", "sum", "six features", "additive", "white"],
)
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_the_gradient_is_the_slope_of_the_approximate_evidence(kernel, d, kind, form):
    X = np.r_[places(1200, d), places(40, d)]
    process = regression_process(kernel, 0.3, np.linspace(0.5, 2, len(X)))
    observations = Observations.of(
        form(X), np.sin(4 * X[:, :2]) + normal(len(X), 2), trend="linear"
    )
    inference = VecchiaInference(observations, 8, process.source)
    evidence = evidence_of(inference, process)
    assert isinstance(inference._approximation, kind)
    theta = evidence.space.start + 0.05
    point = evidence.informed(theta)
    assert_close(point.value, evidence.value(theta), 1e-9)
    assert_close(point.slope, differences(evidence.value, theta), 2e-5)


def assert_near_exact(kernel, noise, X, new, **options):
    y = draw(kernel, X, noise)
    near, exact = (fixed(kernel, noise, m, **options).fit(X, y) for m in (30, None))
    (mean, std), (exact_mean, exact_std) = (m.predict(new, return_std=True) for m in (near, exact))
    assert near.neighbors_ == 30
    assert abs(near.log_marginal_likelihood_ - exact.log_marginal_likelihood_) < 1e-3 * len(X)
    assert np.sqrt(np.mean(((mean - exact_mean) / exact_std) ** 2)) < 0.1
    assert np.quantile(np.abs(std / exact_std - 1), 0.95) < 0.1
    return near, exact


@pytest.mark.usefixtures("without_exact_mean")
@pytest.mark.parametrize("noise", [1e-4, 0.1, 10])
@pytest.mark.parametrize("nu", [0.5, 1.5, np.inf])
def test_a_map_is_as_good_as_the_exact_one(nu, noise):
    assert_near_exact(
        kc.Matern(0.15, nu), noise, places(2500), np.random.default_rng(1).random((300, 2))
    )


@pytest.mark.usefixtures("without_exact_mean")
@pytest.mark.parametrize(
    ("kernel", "d"),
    [(kc.Matern(0.4), 3), (ADDITIVE, 3), (kc.RBF(1.5), 6), (kc.Polynomial(2), 7)],
    ids=["space", "additive", "six features", "polynomial"],
)
def test_so_are_its_covariances_and_draws(kernel, d):
    new = np.r_[np.random.default_rng(1).random((40, d)), 0.4 + 0.03 * normal(20, d)]
    near, exact = assert_near_exact(kernel, 0.5, places(2000, d), new, trend="constant")
    (mean, cov), (_, expected) = (model.predict(new, return_cov=True) for model in (near, exact))
    std = near.predict(new, return_std=True)[1]
    assert np.array_equal(np.sqrt(cov.diagonal()), std)
    assert np.array_equal(cov, cov.T)
    assert np.linalg.eigvalsh(cov)[0] > -1e-12
    assert np.abs((cov - expected) / np.outer(std, std)).max() < 0.1
    draws = near.sample_y(new, 10_000)
    assert np.abs((draws.mean(axis=1) - mean) / std).max() < 0.05
    assert np.abs((np.cov(draws) - cov) / np.outer(std, std)).max() < 0.07


def test_a_factor_that_would_break_down_takes_more_of_the_noise():
    rng = np.random.default_rng(3)
    centres, sizes = rng.random((25, 2)), np.exp(rng.uniform(np.log(0.01), np.log(0.1), 25))
    clusters = rng.integers(25, size=3000)
    X = centres[clusters] + sizes[clusters, None] * rng.normal(size=(3000, 2))
    near, _ = assert_near_exact(kc.RBF(0.12), 1e-4, X, X[::10] + 0.005)
    assert near._posterior.noise[-1] > 0.05 * 1e-4


@pytest.mark.parametrize(
    "kernel", [kc.Matern(0.4, 2.5), kc.Matern(0.4, 2.5) + kc.Linear()], ids=repr
)
def test_draws_across_a_gap_are_as_smooth_as_exact_ones(kernel):
    X, line = places(2000), np.linspace([0.1, 0.1], [0.7, 0.7], 300)
    y = draw(kernel, X, 0.5)
    near, exact = (fixed(kernel, 0.5, m).fit(X, y).sample_y(line, 200) for m in (30, None))
    assert 0.8 < np.diff(near, axis=0).std() / np.diff(exact, axis=0).std() < 1.25


@pytest.mark.usefixtures("without_exact_mean")
def test_white_noise_in_the_kernel_is_noise_like_any_other():
    X, new = places(2500), np.random.default_rng(1).random((50, 2))
    y, white = draw(kc.RBF(0.3), X, 1), kernels.RBF(0.3) + kernels.WhiteKernel(0.75)
    within, beside = fixed(white, 0.25, 30).fit(X, y), fixed(kc.RBF(0.3), 1, 30).fit(X, y)
    (mean, std), (expected, smooth_std) = (m.predict(new, True) for m in (within, beside))
    assert_close(within.log_marginal_likelihood_, beside.log_marginal_likelihood_, 1e-8)
    assert_close(mean, expected, 1e-5)
    assert_close(std**2 - 0.75, smooth_std**2, 1e-4)


@pytest.mark.usefixtures("without_exact_mean")
def test_a_few_precise_rows_are_not_blurred_by_the_noisy_ones():
    X, noise = places(2000), np.where(np.arange(2000) % 7, 1e-2, 1e-6)
    assert_near_exact(kc.RBF(0.3), noise, X, X[:200] + 0.01)


def test_in_many_dimensions_the_mean_is_the_exact_one_unasked():
    (X, y), new, kernel = regression(2500, 8), normal(50, 8, seed=4), kc.Matern(2.0, 2.5)
    near, exact = (fixed(kernel, 0.01, m, trend="linear").fit(X, y) for m in (30, None))
    assert_close(near.predict(new), exact.predict(new), 1e-4)
    assert not hasattr(near, "dual_coef_")


def test_on_many_rows_the_mean_in_a_wide_gap_is_the_exact_one():
    X, kernel = places(30_000), kc.Matern(0.5, 0.5)
    y, new = np.sin(9 * X[:, 0]) * X[:, 1] + 0.1 * normal(len(X)), 0.4 + 0.07 * normal(200, 2)
    near, exact = (fixed(kernel, 0.01, 30, exact_mean=e).fit(X, y) for e in (False, True))
    mean, std = near.predict(new, return_std=True)
    assert np.sqrt(np.mean(((mean - exact.predict(new)) / std) ** 2)) < 0.02
    assert_close(near.predict(new[:1]), mean[:1], 1e-8)
    assert np.array_equal(pickle.loads(pickle.dumps(near)).predict(new), mean)


@pytest.mark.parametrize("has_exact_mean", [False, True])
@pytest.mark.parametrize(
    ("kernel", "d", "noise"),
    [
        (kc.Matern(0.2), 2, 0.3),
        (kc.Matern(0.2, 0.5), 2, 1e-8),
        (ADDITIVE, 3, 0.1),
        (kc.Matern(), 6, 0.1),
    ],
    ids=["noisy", "quiet", "additive", "six features"],
)
def test_a_forecast_depends_on_neither_its_batch_nor_the_order_of_the_rows(
    kernel, d, noise, has_exact_mean, request
):
    if not has_exact_mean:
        request.getfixturevalue("without_exact_mean")
    X, new = places(2200, d), np.random.default_rng(1).random((200, d))
    y, order = draw(kernel, X, noise), np.random.default_rng(2).permutation(len(X))
    model = fixed(kernel, noise, 15, trend="linear").fit(X, y)
    together = np.stack(model.predict(new, return_std=True))
    alone = np.hstack([model.predict([x], return_std=True) for x in new[:25]])
    assert_close(alone, together[:, :25], 1e-9)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(new, True), together)
    assert_close(model.fit(X[order], y[order]).predict(new, return_std=True), together, 1e-7)


def test_nor_does_a_search_depend_on_that_order():
    (X, y), order = regression(3000, 2), np.random.default_rng(2).permutation(3000)
    X[:300] = X[300:600]
    model, weights = kc.GaussianProcess(neighbors=15), np.linspace(0.5, 2, 3000)
    expected = model.fit(X, y, weights).predict(X[:50], return_std=True)
    assert_close(
        model.fit(X[order], y[order], weights[order]).predict(X[:50], True), expected, 1e-7
    )


def test_an_additive_kernel_is_tuned_as_the_dense_process_is():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(1500), rng.integers(7, size=1500), rng.integers(8, size=1500)]
    y = np.exp(2 * X[:, 0]) + np.sin(X[:, 1]) + np.cos(2 * X[:, 2]) + 0.5 * normal(1500)
    kernel = kc.Matern().on(0) + kc.Categorical().on(1) + kc.Categorical().on(2)
    near, exact = (kc.GaussianProcess(kernel, neighbors=m).fit(X, y) for m in (30, None))
    assert abs(near.log_marginal_likelihood_ - exact.log_marginal_likelihood_) < 0.3
    assert np.allclose(near.predict(X[:99], True)[1], exact.predict(X[:99], True)[1], rtol=0.05)


@pytest.mark.parametrize("kernel", [kc.Matern(0.3), kc.Matern(0.3) + kc.Linear()], ids=repr)
def test_the_same_bits_at_every_thread_count(kernel):
    X, results = places(13_000), set()
    process, y = regression_process(kernel, 0.5), np.sin(5 * X[:, 0]) + normal(len(X))
    for threads in (1, 2, 7):
        with threadpool_limits(threads):
            inference = VecchiaInference(Observations.of(X, y), 10, process.source)
            evidence = evidence_of(inference, process)
            point, model = evidence.informed(evidence.space.start), fixed(kernel, 0.5, 10).fit(X, y)
            outputs = point.slope, *model.predict(X[:900], True), model.sample_y(X[:300], 20)
            results.add(b"".join(array.tobytes() for array in outputs))
    assert len(results) == 1
