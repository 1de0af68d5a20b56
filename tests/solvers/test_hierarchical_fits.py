"""Exact fits and predictions whose products are hierarchical, against exact rows."""

import numpy as np
import pytest
from scipy.linalg import solve
from threadpoolctl import threadpool_limits

import kernelcore as kc
from calls import output
from kernelcore._runtime import costs
from kernelcore.engines.cpu._tiled import TiledMatrix
from kernelcore.matrices._computed import kernel_matrix
from kernelcore.matrices._hierarchical import HierarchicalMatrix
from kernelcore.solvers._products import Products, cheapest_products
from layouts import lay_out
from oracle import exact
from support import assert_close, both_dtypes, normal, peak_bytes

ROUGH, ROWS = kc.Matern(0.1, nu=0.5), 12_000


def record_products(monkeypatch, cls, attribute):
    """A list that gets this attribute of the matrix whenever the class makes a product."""
    seen, multiply = [], cls.multiply

    def spy(self, vectors):
        seen.append(getattr(self, attribute))
        return multiply(self, vectors)

    monkeypatch.setattr(cls, "multiply", spy)
    return seen


@pytest.fixture
def errors(monkeypatch):
    """For each hierarchical product that is made, the error that its entries may have."""
    return record_products(monkeypatch, HierarchicalMatrix, "error")


def field(n=ROWS, d=2, layout="uniform"):
    X = lay_out(layout, n, d)
    return X, 3 + np.sin(9 * X[:, 0]) * np.cos(5 * X[:, -1]) + 0.1 * normal(n)


def true_residual(model, X, y, weights=1):
    """From all pairs, in float64."""
    X, y, coef = (np.asarray(A, float) for A in (X, y, model.dual_coef_))
    fitted = kc.KernelOperator(X, kernel=model.kernel) @ coef + model.intercept_
    rest = y - fitted - (model.alpha * coef.T / weights).T
    return np.max(np.linalg.norm(rest, axis=0) / np.linalg.norm(y, axis=0))


@pytest.mark.parametrize(
    ("kernel", "d", "layout", "alpha", "tol"),
    [
        (ROUGH, 2, "uniform", 0.01, 1e-3),
        (ROUGH, 2, "uniform", 0.01, 1e-10),
        (ROUGH, 2, "clusters", 0.1, 1e-6),
        (ROUGH, 2, "outlier", 1e-5, 1e-8),
        (ROUGH, 3, "surface", 1, 1e-4),
        (kc.RBF(0.3), 2, "normal", 0.1, 1e-8),
        (kc.RBF(0.01), 2, "lattice", 0.1, 1e-10),
        (kc.Matern(0.01, 0.8) + kc.Matern(1, 3.3) + kc.Matern(9, 0.3), 1, "timestamps", 0.1, 1e-8),
    ],
)
def test_the_residual_is_that_of_the_exact_matrix(kernel, d, layout, alpha, tol, errors):
    X, y = field(ROWS, d, layout)
    model = kc.KernelRidge(alpha, kernel=kernel, tol=tol).fit(X, y)
    assert errors
    assert 0.5 * model.residual_ < true_residual(model, X, y) <= 1.1 * model.residual_ <= 1.1 * tol


def test_the_fit_is_that_of_a_dense_solve(errors):
    X, y = field(5000, 1)
    model = kc.KernelRidge(0.1, kernel=ROUGH).fit(X, y)
    assert errors
    assert_close(model.dual_coef_, solve(ROUGH(X) + 0.1 * np.eye(5000), y, assume_a="pos"), 1e-7)


def test_with_weights_an_intercept_and_several_targets(errors):
    (X, y), weights = field(), 0.5 + np.arange(ROWS) % 3
    Y = np.c_[y, 1e6 * X[:, 0], normal(ROWS)]
    model = kc.KernelRidge(0.1, kernel=ROUGH, fit_intercept=True, tol=1e-8).fit(X, Y, weights)
    assert errors
    assert true_residual(model, X, Y, weights) <= 1.1 * model.residual_ <= 1.1e-8


@pytest.mark.parametrize(
    ("kernel", "alpha", "tol"),
    [(ROUGH, 0.01, 1e-10), (kc.RBF(2.0), 1, 1e-5), (kc.RBF(2.0), 100, 1e-3), (kc.RBF(), 1e4, 1e-9)],
)
@pytest.mark.parametrize("free", [False, True])
def test_float32_reports_the_residual_of_its_rounded_coefficients(kernel, alpha, tol, free, errors):
    X, y = (A.astype(np.float32) for A in field())
    model = kc.KernelRidge(alpha, kernel=kernel, tol=tol, fit_intercept=free).fit(X, y)
    assert (model.dual_coef_.dtype, bool(errors)) == (np.float32, True)
    # It errs high by the error of the products, which may take a part of the tolerance.
    true = true_residual(model, X, y)
    assert true / 1.1 <= model.residual_ <= 1.2 * true + max(tol, 1e-7)


@pytest.mark.parametrize("distance", [12, 16, 20])
@pytest.mark.filterwarnings("ignore:The kernel is so wide")
def test_errors_in_a_few_remote_rows_stay_within_the_tolerance(distance, errors):
    X, y = lay_out("uniform", ROWS, 1) / 1e12, 1 + 0.1 * normal(ROWS)
    X[-10:] = distance + lay_out("uniform", 10, 1)
    model = kc.KernelRidge(1e4, kernel=kc.Matern(1.0, nu=0.5)).fit(X, y)
    assert errors
    assert true_residual(model, X, y) < model.residual_ + 1e-12


def test_scattered_rows_that_a_sample_misses_get_their_pivots(errors):
    X, y = field(34_000)
    X[200:] /= 1000
    kc.KernelRidge(1e-3, kernel=kc.RBF(0.03), tol=1e-6).fit(X, y)
    assert 0 < len(errors) < 20


def test_a_residual_at_the_level_of_rounding_needs_no_product_of_all_pairs(monkeypatch):
    shapes = record_products(monkeypatch, TiledMatrix, "shape")
    X, y = field(20_000)
    model = kc.KernelRidge(1e-5, kernel=kc.RBF(0.2)).fit(X, y)
    assert set(shapes) == {(512, 20_000)}
    assert 1e-10 < true_residual(model, X, y) <= 1.5 * model.residual_ < 1e-8


@pytest.mark.parametrize("tol", [1e-8, 1e-30], ids=["a finer tree", "all pairs"])
def test_products_that_prove_too_coarse_are_replaced(tol):
    X, coef = field()[0], normal(1, ROWS) / ROWS**0.5
    K = kernel_matrix(ROUGH, X.dtype, X)
    coarse = cheapest_products(K, K.diagonal(), np.full(ROWS, 0.1), tol=1e-2, vectors=1)
    expected = K.multiply(coef)
    assert np.linalg.norm(coarse.multiply(coef) - expected) > 1e-8
    products, doubts = Products(coarse, tol, noise=0).measure(coef)
    assert np.linalg.norm(products - expected) <= 1.5 * doubts[0] <= tol


def test_a_fit_takes_little_memory_and_shows_its_progress(capsys):
    X, y = field(60_000)
    model = kc.KernelRidge(0.1, kernel=ROUGH, tol=1e-6, verbose=True)
    assert peak_bytes(lambda: model.fit(X, y)) < 0.03 * 8 * len(X) ** 2
    assert "KernelRidge: 100%" in capsys.readouterr().err


def test_fits_and_predictions_are_the_same_bits_at_every_thread_count(errors):
    (X, y), results = field(), set()
    for threads in (1, 2, 7):
        with threadpool_limits(threads, "openmp"):
            model = kc.KernelRidge(0.1, kernel=ROUGH, tol=1e-6).fit(X, y)
            results.add((model.predict(X).tobytes(), model.residual_))
    assert (len(results), bool(errors)) == (1, True)


def test_the_exact_mean_of_a_process(errors):
    X, y = field()
    process = kc.GaussianProcess(ROUGH, noise=0.1, optimize=False, neighbors=10, exact_mean=True)
    coef = process.fit(X, y).dual_coef_
    assert errors
    fitted = kc.KernelOperator(X, kernel=ROUGH) @ coef
    assert np.linalg.norm(y - fitted - 0.1 * coef) < 2e-10 * np.linalg.norm(y)
    errors.clear()
    assert_close(process.predict(X), fitted, 1e-11)
    assert errors


@both_dtypes
@pytest.mark.parametrize("kernel", [ROUGH, 3 * kc.RBF(0.05)], ids=repr)
def test_predictions_keep_the_accuracy_of_the_entries(kernel, dtype, errors):
    centres, X = (lay_out("uniform", 16_000, 2, seed).astype(dtype) for seed in (1, 2))
    coef = np.eye(1, len(centres), 5, dtype=dtype)[0]
    values = kc.RKHSFunction(kernel, centres, coef)(X)
    assert (values.dtype, bool(errors)) == (dtype, True)
    assert_close(values, exact(kernel, X, centres[[5]])[:, 0], {4: 1e-6, 8: 2e-13}[X.itemsize])


def test_a_kernel_that_overflows_is_an_error_in_a_large_call_too():
    X, y = field()
    with pytest.raises(ValueError, match="overflow"):
        kc.RKHSFunction(kc.Constant(1e200) * kc.Constant(1e200) * ROUGH, X, y)(X)


def test_wide_samples_are_not_copied_to_find_that_no_tree_helps():
    X, centres = (normal(n, 40, dtype=np.float32) for n in (50_000, 12_000))
    function = kc.RKHSFunction(kc.RBF(6.0), centres, centres[:, 0])
    assert peak_bytes(lambda: function(X)) < X.nbytes


def test_a_large_batch_agrees_with_single_rows(errors):
    X, y = field()
    model = kc.KernelRidge(0.01, kernel=ROUGH, tol=1e-4).fit(X, y)
    new = lay_out("normal", 20_000, 2) + 0.5
    errors.clear()
    few = model.predict(new[:50])
    assert not errors
    assert_close(model.predict(new)[:50], few, 1e-12)
    assert errors


@pytest.mark.parametrize(
    "model",
    [kc.KernelPCA(6, kernel=kc.RBF(0.2)), kc.KernelMachine("huber", 0.1, kc.RBF(0.2), tol=1e-8)],
    ids=["components", "descent"],
)
def test_other_models_fit_by_a_hierarchy_as_by_all_pairs(model, errors, monkeypatch):
    X = np.random.default_rng(0).random((9000, 2)) * [1, 0.7]
    y = np.sin(9 * X[:, 0]) + 0.1 * normal(len(X))
    model.fit(X, y)
    assert errors
    quick = output(model, X[:50])
    monkeypatch.setattr(costs, "HIERARCHY_LEAST_SIDE", np.inf)
    assert_close(quick, output(model.fit(X, y), X[:50]), 1e-7)
