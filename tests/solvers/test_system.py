"""Every way to solve (K + D) a + P c = y, against the whole bordered matrix."""

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning

import kernelcore as kc
from kernelcore.matrices._computed import kernel_matrix
from kernelcore.solvers._direct import by_cholesky, by_least_squares
from kernelcore.solvers._leave_one_out import ridge_path
from kernelcore.solvers._solve import solve
from kernelcore.solvers._system import RegularisedSystem
from support import assert_close, normal

N, ALPHA, KERNEL = 150, 0.05, kc.Matern(1.5)
X, TARGETS, WEIGHTS = normal(N, 2), 100 + normal(2, N), 0.5 + np.arange(N) % 4
TERMS = np.vstack([np.ones(N), 20 * X[:, 0] + 9, 0.3 * X.sum(axis=1)])
SOLVERS = {
    "cholesky": lambda system: by_cholesky(system, ""),
    "lstsq": lambda system: by_least_squares(system, ""),
    "cg": lambda system: solve(system, "cg", tol=1e-12),
}
every_count_of_terms = pytest.mark.parametrize("count", [0, 1, 3])


def bordered(terms, rows):
    """The coefficients a and c of a fit to these rows."""
    C, P = KERNEL(X[rows]) + np.diag(ALPHA / WEIGHTS[rows]), terms[:, rows]
    matrix = np.block([[C, P.T], [P, np.zeros((len(P), len(P)))]])
    sides = np.c_[TARGETS[:, rows], np.zeros((len(TARGETS), len(P)))]
    return np.split(np.linalg.solve(matrix, sides.T).T, [len(rows)], axis=1)


@every_count_of_terms
@pytest.mark.parametrize("method", SOLVERS)
def test_each_solver_meets_the_equations(method, count):
    K, terms = kernel_matrix(KERNEL, X.dtype, X), TERMS[:count]
    system = RegularisedSystem(K, ALPHA, WEIGHTS, TARGETS, terms)
    solution = SOLVERS[method](system)
    coef, trend = bordered(terms, np.arange(N))
    assert solution.method == method
    assert_close(solution.coef, coef, 1e-9)
    assert_close(solution.trend, trend, 1e-9)
    assert system.residual(solution.coef, solution.trend) < 1e-11
    assert system.residual(1.01 * solution.coef, solution.trend) > 1e-5


@every_count_of_terms
@pytest.mark.parametrize("size", [1, 30])
def test_leaving_rows_out_equals_fitting_without_them(size, count):
    K, terms = kernel_matrix(KERNEL, X.dtype, X), TERMS[:count]
    parts, total = np.arange(N).reshape(-1, size), 0
    for out in parts:
        rows = np.setdiff1d(np.arange(N), out)
        coef, trend = bordered(terms, rows)
        misses = TARGETS[:, out] - coef @ KERNEL(X[rows], X[out]) - trend @ terms[:, out]
        total += np.sum(WEIGHTS[out] * misses**2)
    folds = [(out, np.ones(size, bool)) for out in parts] if size > 1 else None
    ((error, coef, trend),) = ridge_path(K, np.array([ALPHA]), WEIGHTS, TARGETS, terms, folds)
    assert_close(error, total / WEIGHTS.sum() / len(TARGETS), 1e-9)
    assert_close(np.c_[coef, trend], np.hstack(bordered(terms, np.arange(N))), 1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_least_squares_takes_weights_of_any_size(unit):
    K = kernel_matrix(kc.Linear(), X.dtype, X)
    solution = by_least_squares(RegularisedSystem(K, 0, unit * WEIGHTS, TARGETS, TERMS[:1]), "")
    design, root = np.c_[np.ones(N), X], WEIGHTS[:, None] ** 0.5
    expected = design @ np.linalg.lstsq(root * design, root * TARGETS.T, rcond=None)[0]
    assert_close(solution.coef @ X @ X.T + solution.trend, expected.T, 1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_repeated_rows_without_a_penalty_get_their_means_beside_an_intercept(seed):
    samples, y = normal(30, 2, seed=seed), normal(2, 30, seed=seed) / 10
    model = kc.KernelRidge(0, kernel="rbf", fit_intercept=True)
    with pytest.warns(LinAlgWarning):
        model.fit(np.r_[samples, samples], y.ravel())
    assert_close(model.predict(samples), y.mean(axis=0), 1e-6)
