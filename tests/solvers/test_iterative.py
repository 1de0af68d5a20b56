"""Iteration changes the cost and never the model."""

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

import kernelcore as kc
from kernelcore.solvers import _iteration, _planner, _preconditioners
from support import assert_close, normal, peak_bytes, regression

X, y = regression(2500)
Y = np.c_[y, 0 * y, 1e9 + X[:, 1], np.full(len(y), 7), 1e-200 * y]
WEIGHTS = np.random.default_rng(0).choice([0, 1e-12, 0.5, 1, 30], len(X))
TEST = normal(50, 4, seed=5)


@pytest.fixture(params=["ample", "scarce"])
def memory(request, machine):
    """With less memory than the matrix, only the pivoted preconditioner is left."""
    if request.param == "scarce":
        machine({"proc/meminfo": "MemAvailable: 15000 kB"})
    return request.param


def both(X, y, weights=None, solver="cg", **params):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kc._runtime.limits, "available_memory", lambda: np.inf)
        direct = kc.KernelRidge(solver="cholesky", **params).fit(X, y, weights)
    return kc.KernelRidge(solver=solver, **params).fit(X, y, weights), direct


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", [kc.RBF(2.0), kc.Matern(2.0, 0.5), kc.Linear()], ids=repr)
def test_cg_gives_the_direct_model(memory, kernel, weights, intercept):
    ours, direct = both(X, Y, weights, alpha=0.3, kernel=kernel, fit_intercept=intercept)
    assert ours.solver_ == "cg"
    assert ours.residual_ <= 1e-10
    for a, b, target in zip(ours.predict(TEST).T, direct.predict(TEST).T, Y.T, strict=True):
        assert np.abs(a - b).max() <= 1e-8 * np.abs(target).max()


def test_the_reported_residual_is_the_true_one(memory):
    model = kc.KernelRidge(0.1, kernel="laplacian", solver="cg", tol=1e-4, fit_intercept=True).fit(
        X, y
    )
    a = model.dual_coef_
    rest = y - model.intercept_ - kc.KernelOperator(X, kernel="laplacian") @ a - 0.1 * a
    assert_close(model.residual_, np.linalg.norm(rest) / np.linalg.norm(y), 1e-3)
    assert model.residual_ <= 1e-4
    assert abs(a.sum()) < 1e-9


@pytest.mark.parametrize(
    ("kernel", "alpha", "chosen"),
    [
        (kc.RBF(5.0), 0.1, "cg"),
        (kc.RBF(2.0), 1e-10, "cholesky"),
        (kc.Matern(nu=0.5), 0, "cholesky"),
    ],
)
def test_auto_follows_the_spectrum(kernel, alpha, chosen):
    auto, direct = both(X, y, solver="auto", alpha=alpha, kernel=kernel)
    assert auto.solver_ == chosen
    assert_close(auto.predict(TEST), direct.predict(TEST), 1e-8)


@pytest.fixture
def preconditioners(monkeypatch):
    """The names of those that fits have iterated with."""
    names, follow = [], _iteration._follow

    def spy(plan, *rest):
        names.append(plan.precondition.__qualname__.partition(".")[0])
        return follow(plan, *rest)

    monkeypatch.setattr(_iteration, "_follow", spy)
    return names


@pytest.mark.parametrize(
    ("kernel", "d", "takes_neighbours"),
    [(kc.Matern(nu=0.5), 2, True), (kc.RBF(2.0), 2, False), (kc.Matern(4.0), 20, False)],
)
def test_auto_takes_neighbours_only_for_rough_kernels(kernel, d, takes_neighbours, preconditioners):
    X, y = regression(4000, d)
    X[:50], weights = X[50:100], np.arange(4000) % 50
    auto, direct = both(X, np.c_[y, y**2], weights, "auto", kernel=kernel, fit_intercept=True)
    assert preconditioners.count("sparse_inverse") == takes_neighbours
    assert not takes_neighbours or len(preconditioners) == 1
    assert_close(auto.predict(X[:99]), direct.predict(X[:99]), 1e-8)


def test_neighbours_that_disappoint_are_abandoned(monkeypatch, preconditioners):
    monkeypatch.setattr(_planner.costs, "neighbour_steps", lambda *_: 1)
    model = kc.KernelRidge(1e-3, kernel=kc.Matern(4.0)).fit(*regression(4000, 12))
    assert preconditioners == ["sparse_inverse", "narrow"]
    assert model.residual_ <= 1e-10


def test_auto_falls_back_when_iteration_is_slow(monkeypatch):
    steps = []
    monkeypatch.setattr(_planner.Planner, "_steps", lambda self, error: 1)
    monkeypatch.setattr(_planner, "low_rank", lambda *_: lambda r: steps.append(1) or r)
    monkeypatch.setattr(_planner, "narrow", lambda *_: lambda r: steps.append(1) or r)
    assert kc.KernelRidge(1e-5, kernel="rbf").fit(X, y).solver_ == "cholesky"
    assert 0 < len(steps) < 30


def test_auto_needs_no_matrix_where_none_fits(machine):
    machine({"proc/meminfo": "MemAvailable: 60000 kB"})
    model, data = kc.KernelRidge(0.1, kernel=kc.Matern()), regression(5000)
    assert peak_bytes(lambda: model.fit(*data)) < 60e6
    assert model.solver_ == "cg"
    assert model.residual_ <= 1e-10


def test_many_features_float32_and_a_precomputed_matrix():
    wide, targets = regression(1500, 200)
    ours, direct = both(wide, targets, kernel="rbf")
    assert_close(ours.dual_coef_, direct.dual_coef_, 1e-8)
    stored = kc.KernelRidge(kernel="precomputed", solver="cg").fit(kc.gram(wide), targets)
    assert_close(stored.dual_coef_, direct.dual_coef_, 1e-8)
    ours.fit(wide.astype("f4"), targets.astype("f4"))
    assert ours.dual_coef_.dtype == np.float32
    assert_close(ours.dual_coef_, direct.dual_coef_, 1e-5)


def test_an_unmet_tolerance_warns_with_the_residual():
    with pytest.warns(ConvergenceWarning, match=r"residual of \d\.\de-1\d, above tol=1e-20"):
        kc.KernelRidge(kernel="rbf", solver="cg", tol=1e-20).fit(X, y)


def test_an_indefinite_kernel():
    model = kc.KernelRidge(1e-3, kernel=kc.Sigmoid())
    with pytest.warns(LinAlgWarning):
        assert model.fit(X[:2100], y[:2100]).solver_ == "lstsq"
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        model.set_params(solver="cg").fit(X, y)


@pytest.mark.native
@pytest.mark.parametrize("unit", [1e-120, 1, 1e120])
def test_the_small_rows_of_a_factor_are_multiplied_in_float32_to_well_within_the_shift(unit):
    rows = kc.pivoted_cholesky(normal(3500, 6), kc.RBF(2.0), 600, random_state=0)[0].T
    expected = 1e3 * rows @ rows.T
    errors = np.tril(_preconditioners._products_of_rows(rows / unit**0.5, 1e3 * unit) - expected)
    assert 1e-7 < np.linalg.norm(errors, 2) < 0.01
