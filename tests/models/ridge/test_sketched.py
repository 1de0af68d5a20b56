"""NystroemRidge by conjugate gradients, which it chooses for many rows and centres."""

from contextlib import contextmanager

import numpy as np
import pytest
import scipy.linalg
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime import costs
from kernelcore.engines.cpu._tiled import multiply_twice
from kernelcore.matrices._computed import kernel_matrix
from support import assert_close, normal, regression

X, y = regression(6000)
X[::500] *= 3  # These rows have a high leverage, and a uniform sample would miss them.
CENTRES, KERNEL = X[:100], kc.Matern(2.0, 2.5)


@pytest.fixture
def outcomes(monkeypatch):
    """Prices the iteration so that every fit tries it. It lists whether each ended by it."""
    converged = []

    @contextmanager
    def progress(verbose, name):
        notes = []
        yield lambda share, note: notes.append(note)
        if "sampling rows" in notes:
            converged.append(notes[-1].startswith("residual"))

    monkeypatch.setattr(costs, "normal_product", lambda *arguments: -np.inf)
    monkeypatch.setattr("kernelcore.models.ridge._nystroem_ridge.progress", progress)
    return converged


def least_squares(samples, targets, weights, alpha, intercept):
    """The fitted values, from explicit features."""
    L, m, root = np.linalg.cholesky(KERNEL(CENTRES)), len(CENTRES), np.sqrt(weights)[:, None]
    whitened = scipy.linalg.solve_triangular(L, KERNEL(CENTRES, samples), lower=True).T
    features = np.c_[whitened, np.full(len(samples), intercept)]
    A = np.r_[root * features, alpha**0.5 * np.eye(m, m + 1)]
    sides = np.r_[root * targets, np.zeros((m, targets.shape[1]))]
    return features @ np.linalg.lstsq(A, sides, rcond=None)[0]


@pytest.mark.native
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (13, 7), (3100, 193)])
@pytest.mark.parametrize("features", [3, 40])
def test_two_products_from_one_pass(rows, columns, features):
    A, B, kernel = normal(rows, features), normal(columns, features, seed=1), kc.RBF(features**0.5)
    vectors, weights, images = normal(5, columns), np.arange(rows) % 3 + 1.0, normal(5, rows)
    expected = weights * (images + vectors @ kernel(B, A))
    out = multiply_twice(kernel_matrix(kernel, A.dtype, A, B), vectors, weights, images)
    assert_close(images, expected, 1e-12)
    assert_close(out, expected @ kernel(A, B), 1e-12)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("alpha", [1e-6, 30])
@pytest.mark.parametrize(
    "weights", [np.ones(6000), (np.arange(6000) % 4) ** 3], ids=["equal", "unequal"]
)
def test_it_finds_the_least_squares(outcomes, intercept, alpha, weights):
    targets = np.c_[y, 1e9 * (y**2 + 5), np.zeros(6000), np.arange(6000) == 77]
    model = kc.NystroemRidge(alpha, KERNEL, centers=CENTRES, fit_intercept=intercept)
    values = model.fit(X, targets, weights).predict(X)
    expected = least_squares(X, targets, weights, alpha, intercept)
    assert outcomes == [True]
    errors, sizes = (np.sqrt(weights @ part**2) for part in (values - expected, expected))
    assert np.all(errors <= 1e-7 * sizes)


@pytest.mark.parametrize("form", [np.float32, csr_array, np.asfortranarray])
def test_other_forms_of_samples(outcomes, form):
    rounded = X.astype(np.float32).astype(float)
    model = kc.NystroemRidge(0.1, KERNEL, 100, random_state=0)
    expected = model.fit(rounded, y).predict(X)
    assert_close(model.fit(form(rounded), y).predict(X), expected, 1e-6)
    assert outcomes == [True, True]


@pytest.mark.parametrize("unit", [1e-305, 1e250])
def test_targets_of_any_size(outcomes, unit):
    model = kc.NystroemRidge(30, KERNEL, centers=CENTRES)
    assert_close(model.fit(X, unit * y).dual_coef_ / unit, model.fit(X, y).dual_coef_, 1e-6)
    assert outcomes == [True, True]


def test_rows_beyond_one_block(outcomes):
    X, y = regression(70_000)
    values = kc.NystroemRidge(0.1, KERNEL, centers=CENTRES).fit(X, y).predict(X)
    assert outcomes == [True]
    assert_close(values, least_squares(X, y[:, None], np.ones(len(y)), 0.1, True)[:, 0], 1e-7)


def test_a_slow_iteration_gives_way_to_the_sums(outcomes, monkeypatch):
    # No data are known that the sample fails on, so it is made too small.
    monkeypatch.setattr("kernelcore.models.ridge._sketched._SECOND_SAMPLE", 0.2)
    values = kc.NystroemRidge(1e-6, KERNEL, centers=CENTRES).fit(X, y).predict(X)
    assert outcomes == [False]
    assert_close(values, least_squares(X, y[:, None], np.ones(6000), 1e-6, True)[:, 0], 1e-8)


def test_a_large_memmap_and_several_penalties_take_one_pass(outcomes, tmp_path):
    np.save(tmp_path / "X.npy", normal(6000, 1000))
    kc.NystroemRidge(0.1, kc.RBF(40.0), 50).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    kc.NystroemRidge([0.1, 1], KERNEL, 50).fit(X, np.c_[y, y])
    assert outcomes == []


def test_the_bits_are_the_same_at_every_thread_count(outcomes):
    model, results = kc.NystroemRidge(0.1, KERNEL, 250, random_state=0), set()
    for threads in (1, 2, 3, 16):
        with threadpool_limits(threads, "openmp"):
            results.add(model.fit(X, y).dual_coef_.tobytes())
    assert (len(results), outcomes) == (1, [True] * 4)
