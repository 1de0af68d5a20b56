"""Models that are fitted on a GPU, against scikit-learn's and against the same fits on the CPU."""

import pickle
from itertools import accumulate, pairwise

import numpy as np
import pytest
import sklearn.kernel_ridge
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import gpu_catalogue, points
from kernelcore.engines._gpu import call_on
from kernelcore.engines._likelihood import ProcessData
from kernelcore.matrices._kept import KeptPoints
from kernelcore.matrices._sources import KernelSource
from support import assert_close, normal, regression, run_python

X, y = regression(300, 3)
NEW = normal(20, 3, seed=5)
KERNELS = gpu_catalogue()


def on(cp, *arrays):
    return [cp.asarray(array) for array in arrays]


@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_ridge_agrees_with_scikit_learn(cp, small_gpu_steps, solver):
    targets, weights = np.c_[y, y**2], np.arange(300.0) % 4
    options = {"alpha": [0.01, 0.1], "kernel": "rbf", "gamma": 0.3}
    model = kc.KernelRidge(**options, solver=solver).fit(*on(cp, X, targets, weights))
    expected = sklearn.kernel_ridge.KernelRidge(**options).fit(X, targets, weights)
    assert model.solver_ == {"auto": "cholesky", "cg": "cg"}[solver]
    assert model.residual_ < 1e-10
    assert_close(model.dual_coef_, expected.dual_coef_, 1e-7)
    assert_close(model.predict(cp.asarray(NEW)).get(), expected.predict(NEW), 1e-8)
    assert model.score(*on(cp, X, targets)) == pytest.approx(expected.score(X, targets))
    assert model.predict(cp.asarray(NEW[:0])).shape == (0, 2)


def test_ridge_iterates_where_the_matrix_does_not_fit(cp, gpu_memory):
    options = {"alpha": 0.1, "kernel": kc.RBF(), "fit_intercept": True}
    gpu_memory(8 * 300**2 // 2)
    model = kc.KernelRidge(**options).fit(*on(cp, X, y + 1e3))
    expected = kc.KernelRidge(**options).fit(X, y + 1e3)
    assert model.solver_ == "cg"
    assert_close(model.predict(NEW) - 1e3, expected.predict(NEW) - 1e3, 1e-8)
    with pytest.raises(MemoryError, match=r'on the GPU\. Use solver="auto"'):
        kc.KernelRidge(**options, solver="cholesky").fit(*on(cp, *regression(3000, 3)))


@pytest.mark.parametrize(("alpha", "dtype"), [(1, np.float32), (1e-6, np.float64)])
def test_float32_ridge_widens_only_where_rounding_would_spoil_it(cp, alpha, dtype):
    single = X.astype(np.float32), y.astype(np.float32)
    model = kc.KernelRidge(alpha, kernel="rbf").fit(*on(cp, *single))
    expected = kc.KernelRidge(alpha, kernel="rbf").fit(*(own.astype(float) for own in single))
    predicted = model.predict(cp.asarray(single[0]))
    assert (model.dual_coef_.dtype, predicted.dtype) == (dtype, np.float32)
    assert_close(predicted.get(), expected.predict(single[0]), 1e-4)


def test_the_plain_ridge_takes_linear_time(cp):
    rows, targets = regression(500_000, 3)  # A simulated pass over their pairs would take hours.
    model = kc.KernelRidge().fit(*on(cp, rows, targets))
    weights = np.linalg.solve(rows.T @ rows + np.eye(3), rows.T @ targets)
    assert_close(model.predict(cp.asarray(rows)).get(), rows @ weights, 1e-7)


def test_ridge_takes_timestamps_and_a_singular_matrix(cp):
    far, kernel = X + 1.7e9, kc.Linear().on([0]) + kc.Linear().on([1, 2])
    model = kc.KernelRidge(kernel=kernel, fit_intercept=True).fit(*on(cp, far, y))
    expected = kc.KernelRidge(fit_intercept=True).fit(far - 1.7e9, y).predict(far - 1.7e9)
    assert_close(model.predict(cp.asarray(far)).get(), expected, 1e-5)
    with pytest.warns(LinAlgWarning, match="singular"):
        model = kc.KernelRidge(alpha=0, kernel=kernel).fit(*on(cp, X, y))
    assert_close(model.predict(X), X @ np.linalg.lstsq(X, y, rcond=None)[0], 1e-9)


@pytest.mark.gpu
def test_a_rough_kernel_on_many_rows_reaches_its_tolerance(cp):
    places, heights = regression(60_000, 2)
    kernel = kc.Matern(nu=0.5)
    model = kc.KernelRidge(1e-3, kernel=kernel, solver="cg", tol=1e-8).fit(*on(cp, places, heights))
    fitted = kc.KernelOperator(places, kernel=kernel) @ model.dual_coef_ + 1e-3 * model.dual_coef_
    assert np.linalg.norm(fitted - heights) < 1e-8 * np.linalg.norm(heights)


@pytest.mark.parametrize("name", KERNELS)
def test_the_evidence_and_its_derivatives_are_those_of_the_cpu(cp, small_gpu_steps, name):
    from kernelcore.engines.cuda._likelihood import GpuLikelihood
    from kernelcore.engines.cuda._points import GpuPoints

    n, source = 101, KernelSource(KERNELS[name])
    samples, noise = points(n, 5), np.linspace(4, 6, n)
    declared = {key: own for key, own in source.parameters().items() if not key.endswith("nu")}
    samples[7] = samples[3]
    ends = accumulate((own.value.size for own in declared.values()), initial=0)
    places = {name: slice(*pair) for name, pair in zip(declared, pairwise(ends), strict=True)}
    start = np.concatenate([[], *(own.value for own in declared.values())])
    data = ProcessData(normal(4, n), outputs=2, floor_units=0, space=np.empty((n, n)))
    if len(declared) % 2:  # So some of the kernels have a restricted likelihood, and some do not.
        data = data._replace(trend_prior=np.array([[2.0, 1.0], [1.0, 3.0]]))
    theirs = source.dense_likelihood(samples, KeptPoints(), places, data)
    with call_on(X=(space := cp.asarray(data.space))):
        on_gpu = GpuPoints(samples, samples.dtype), places, data._replace(space=space)
        ours = GpuLikelihood(source.new_formula(), *on_gpu)
        for numbers in (start, 1.1 * start):
            found, expected = (own.derivatives(numbers, noise, 2) for own in (ours, theirs))
            assert found.value == pytest.approx(expected.value, rel=1e-12)
            assert_close(found.slopes, expected.slopes, 1e-9)
            assert_close(found.scores, expected.scores, 1e-9)


def test_a_given_process_agrees_with_scikit_learn(cp, small_gpu_steps):
    model = kc.GaussianProcess(2.0 * kc.RBF(), 0.1, optimize=False).fit(*on(cp, X[:290], y[:290]))
    model.update(*on(cp, X[290:], y[290:]))
    expected = GaussianProcessRegressor(2.0 * sk.RBF(), alpha=0.1, optimizer=None).fit(X, y)
    assert model.log_marginal_likelihood_ == pytest.approx(expected.log_marginal_likelihood())
    for spread in ("return_std", "return_cov"):
        found = model.predict(cp.asarray(NEW), **{spread: True})
        for ours, theirs in zip(found, expected.predict(NEW, **{spread: True}), strict=True):
            assert_close(ours.get(), theirs, 1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": kc.RBF(), "trend": "linear", "likelihood": "lognormal"},
        pytest.param({}, marks=pytest.mark.gpu),
    ],
)
def test_a_tuned_process_is_that_of_the_cpu(cp, options):
    raw, amounts, new = 1e3 * X[:150] + 5e6, np.exp(y[:150]), 1e3 * NEW + 5e6
    model = kc.GaussianProcess(**options).fit(*on(cp, raw, amounts))
    expected = kc.GaussianProcess(**options).fit(raw, amounts)
    assert model.log_marginal_likelihood_ == pytest.approx(expected.log_marginal_likelihood_, 1e-5)
    for method in ("predict", "predict_latent", "predict_interval", "predict_gradient"):
        found = getattr(model, method)(cp.asarray(new))
        assert_close(found.get(), getattr(expected, method)(new), 1e-3)
        assert_close(found.get(), getattr(model, method)(new), 1e-8)
    densities = model.log_predictive_density(*on(cp, raw, amounts))
    assert_close(densities.get(), model.log_predictive_density(raw, amounts), 1e-8)
    assert model.sample_y(cp.asarray(new), 3).shape == (20, 3)
    assert model.score(*on(cp, raw, amounts)) == pytest.approx(model.score(raw, amounts))


@pytest.mark.gpu
def test_a_search_on_many_rows_ends_at_the_top(cp):
    rows, targets = regression(9000, 3)
    model = kc.GaussianProcess(kc.RBF([1, 1, 1])).fit(*on(cp, rows, targets))
    expected = kc.GaussianProcess(kc.RBF([1, 1, 1])).fit(rows, targets)
    assert model.neighbors_ is None
    assert model.log_marginal_likelihood_ > expected.log_marginal_likelihood_ - 0.1


def test_the_plain_process_on_a_long_series_needs_no_matrix(cp, gpu_memory):
    times, walk = np.arange(3000.0)[:, None], normal(3000).cumsum()
    gpu_memory(10**6)
    model = kc.GaussianProcess().fit(*on(cp, times, walk))
    expected = kc.GaussianProcess().fit(times, walk).predict(times[:9] + 0.5)
    assert_close(model.predict(cp.asarray(times[:9] + 0.5)).get(), expected, 1e-10)


def test_a_periodic_series_needs_no_kernel_of_the_gpu(cp):
    times = np.arange(3000.0)[:, None]
    tide = np.sin(times[:, 0]) + 0.1 * normal(3000)
    model = kc.GaussianProcess(kc.Periodic(period=2 * np.pi), 0.01, optimize=False)
    found = model.fit(*on(cp, times, tide)).predict(cp.asarray(times[:9] + 0.5))
    assert_close(found.get(), model.fit(times, tide).predict(times[:9] + 0.5), 1e-10)


def test_a_model_within_a_trend_goes_by_its_own_arrays(cp):
    inner = kc.KernelRidge(kernel=kc.CustomKernel(np.inner)).fit(X, y)
    options = {"kernel": 2.0 * kc.RBF(), "optimize": False}
    model = kc.GaussianProcess(**options, trend=lambda rows: inner.predict(rows)[:, None])
    found = model.fit(*on(cp, X, y)).predict(cp.asarray(NEW))
    assert_close(found.get(), model.fit(X, y).predict(NEW), 1e-10)


def test_a_process_of_counts_from_the_cpu_forecasts_on_a_gpu(cp):
    model = kc.GaussianProcess(2.0 * kc.RBF(), likelihood="poisson", optimize=False)
    model.fit(X, np.round(np.abs(y)))
    for ours, theirs in zip(
        *(model.predict(own, True) for own in (cp.asarray(NEW), NEW)), strict=True
    ):
        assert_close(ours.get(), theirs, 1e-9)


def test_fitted_models_open_without_a_gpu(cp, tmp_path):
    models = kc.KernelRidge(kernel="rbf"), kc.GaussianProcess(2.0 * kc.RBF(), optimize=False)
    forecasts = [own.fit(*on(cp, X, y)).predict(cp.asarray(NEW)).get() for own in models]
    spreads = models[1].predict(cp.asarray(NEW), return_std=True)[1].get()
    (path := tmp_path / "models").write_bytes(pickle.dumps((models, NEW, forecasts, spreads)))
    code = f"""
        import pickle, sys, numpy as np
        sys.modules["cupy"] = None
        models, X, forecasts, spreads = pickle.load(open({str(path)!r}, "rb"))
        assert np.allclose([model.predict(X) for model in models], forecasts, 1e-10, 0)
        print(np.allclose(models[1].predict(X, return_std=True)[1], spreads, 1e-10, 0))
    """
    assert run_python(code) == "True"


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": kc.RationalQuadratic()},
        {"kernel": kc.Periodic().on([0]) * kc.RBF()},
        {"kernel": kc.RBF(), "outputs": 3},
        {"outputs": 3},
    ],
)
def test_a_kernel_that_the_engine_lacks_is_refused_before_any_search(cp, monkeypatch, options):
    fit = "kernelcore.models.gp._gaussian_process.fit_process"
    monkeypatch.setattr(fit, lambda *_: pytest.fail("A search has started."))
    with pytest.raises(TypeError, match="A GPU takes only RBF"):
        kc.GaussianProcess(**options).fit(*on(cp, np.c_[X, np.arange(300) % 2], y))


def test_a_table_model_from_the_cpu_is_refused_by_a_gpu(cp):
    holed = X.copy()
    holed[::7, 1] = np.nan
    with pytest.raises(TypeError, match="For this kernel, pass NumPy arrays"):
        kc.GaussianProcess().fit(holed, y).predict(cp.asarray(holed))


def test_what_the_engine_lacks_is_named(cp, gpu_memory):
    rows, targets = on(cp, X, np.round(np.abs(y)))
    for model, message in [
        (kc.KernelRidge(kernel=kc.CustomKernel(np.inner)), "calls a function in Python"),
        (kc.KernelRidge(kernel=np.dot), "calls a function in Python"),
        (kc.GaussianProcess("precomputed"), "precomputed X as a NumPy array"),
        (kc.GaussianProcess(likelihood="poisson"), 'only likelihood="gaussian"'),
        (kc.GaussianProcess(kc.Matern(), bounds={"nu": (0.5, 5)}), "with a fixed nu"),
        (kc.GaussianProcess(neighbors=30), "only the exact process"),
        (kc.SVC(), r"X is on a GPU, and this call needs it on the CPU: pass X\.get\(\)"),
        (kc.SVR(kernel=kc.Categorical()), "X is on a GPU, and this call"),
        (kc.KernelPCA(kernel=kc.CustomKernel(np.inner)), "X is on a GPU, and this call"),
        (kc.NystroemRidge(), "X is on a GPU, and this call"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.fit(rows, targets)
    with pytest.raises(TypeError, match="X is on a GPU and y is not"):
        kc.KernelRidge().fit(rows, y)
    with pytest.raises(TypeError, match="sparse"):
        kc.KernelRidge(kernel="rbf").fit(csr_array(X), y).predict(rows)
    gpu_memory(10**8)
    with pytest.raises(MemoryError, match="exact process on 4,000 rows needs"):
        kc.GaussianProcess().fit(*on(cp, *regression(4000, 3)))
