"""Iteration changes the cost and never the model."""

import re

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

import kernelcore as kc
from kernelcore._runtime import costs
from kernelcore.matrices._computed import kernel_matrix
from kernelcore.solvers._preconditioners import low_rank
from kernelcore.solvers._solve import solve
from kernelcore.solvers._system import RegularisedSystem
from support import assert_close, normal, peak_bytes, regression

X, y = regression(2500)
Y = np.c_[y, 0 * y, 1e9 + X[:, 1], np.full(len(y), 7), 1e-200 * y]
WEIGHTS = np.random.default_rng(0).choice([0, 1e-12, 0.5, 1, 30], len(X))
TEST = normal(50, 4, seed=5)


@pytest.fixture(params=["ample", "scarce"])
def memory(request, free_memory):
    """With less memory than the matrix, only the pivoted preconditioner is left."""
    if request.param == "scarce":
        free_memory(15_000_000)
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


def progress_of_solve(kernel, alpha, X, y):
    """The solution, the preconditioner of each round of iteration, and the number of steps."""
    notes, K = [], kernel_matrix(kernel, X.dtype, X)
    system = RegularisedSystem(K, alpha, np.ones(len(y)), y[None], np.ones((1, len(y))))
    solution = solve(system, report=lambda share, note: notes.append(note))
    steps = [note.startswith("residual") for note in notes]
    firsts = [i for i in range(1, len(notes)) if steps[i] and not steps[i - 1]]
    kinds = [re.search("neighbours|rank|float32", notes[i - 1])[0] for i in firsts]
    return solution, kinds, sum(steps)


@pytest.mark.parametrize(
    ("kernel", "d", "takes_neighbours"),
    [(kc.Matern(nu=0.5), 2, True), (kc.RBF(2.0), 2, False), (kc.Matern(4.0), 20, False)],
)
def test_auto_takes_neighbours_only_for_rough_kernels(kernel, d, takes_neighbours):
    X, y = regression(4000, d)
    X[:50], weights = X[50:100], np.arange(4000) % 50
    kinds = progress_of_solve(kernel, 1, X, y)[1]
    assert kinds == ["neighbours"] if takes_neighbours else "neighbours" not in kinds
    auto, direct = both(X, np.c_[y, y**2], weights, "auto", kernel=kernel, fit_intercept=True)
    assert_close(auto.predict(X[:99]), direct.predict(X[:99]), 1e-8)


def test_neighbours_that_cost_more_than_their_price_are_abandoned(monkeypatch):
    monkeypatch.setattr(costs, "neighbour_steps", lambda divergence, tol: 1)
    solution, kinds, _ = progress_of_solve(kc.Matern(4.0), 1e-3, *regression(4000, 12))
    assert kinds == ["neighbours", "float32"]
    assert solution.residual <= 1e-10


def test_auto_falls_back_when_iteration_costs_more_than_its_price(monkeypatch):
    monkeypatch.setattr(costs, "expected_steps", lambda condition, tol: 1)
    solution, _, steps = progress_of_solve(kc.RBF(0.8), 1e-7, X, y)
    assert solution.method == "cholesky"
    assert 0 < steps < 60


def test_auto_needs_no_matrix_where_none_fits(free_memory):
    free_memory(60_000_000)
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
def test_a_low_rank_preconditioner_in_part_float32_nearly_inverts_its_matrix(unit):
    rows = kc.pivoted_cholesky(normal(3500, 6), kc.RBF(2.0), 600, random_state=0)[0].T
    vectors = normal(3, 3500) + normal(3, 600) @ rows
    inverse = low_rank(np.ascontiguousarray(rows * unit**0.5), np.full(3500, 1e-3 * unit))
    solved = inverse(unit * vectors)
    images = solved @ rows.T @ rows + 1e-3 * solved
    exact = np.linalg.solve(rows.T @ rows + 1e-3 * np.eye(3500), vectors.T).T
    errors = np.sum((solved - exact) * (images - vectors), axis=1) / np.sum(exact * vectors, axis=1)
    assert np.sqrt(errors).max() < 0.01
