import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import kernelcore as kc
from calls import every_general_model, fit, output
from oracle import assert_exact
from support import assert_close, both_dtypes, normal, regression


def spread(X, width=2**40):
    """The same points among so many columns that no dense row could be made."""
    S = sparse.csr_array(X)
    columns = S.indices.astype(np.int64) * (width // X.shape[1])
    return sparse.csr_array((S.data, columns, S.indptr), (len(X), width))


@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2", "poly", "sigmoid"])
def test_nothing_is_made_dense(name):
    X = np.maximum(normal(200, 300) - np.linspace(-1, 3, 300), 0) / 9
    assert_close(
        kc.gram(spread(X), None, name, gamma=0.1), kc.gram(X, None, name, gamma=0.1), 1e-14
    )


@every_general_model
def test_no_model_makes_its_input_dense(model):
    X, y = regression(50)
    assert_close(output(fit(model, spread(X), y), spread(X)), output(fit(model, X, y), X), 1e-6)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize(
    "kernel", [kc.RBF(), kc.Matern(nu=0.5), kc.Laplacian(), kc.Chi2()], ids=repr
)
@pytest.mark.parametrize("offset", [1, 1e3, 1.7e9, 1e30])
def test_a_large_shared_column_does_not_cancel(dtype, kernel, offset):
    X = np.maximum(normal(50, 6), 0)
    X[:40, 0] += offset
    X = X.astype(dtype)
    K = kernel(sparse.csr_array(X), sparse.csr_array(X))
    assert_exact(K, kernel, X)
    assert np.all(K.diagonal() == 1)


def test_empty_and_huge_rows():
    assert np.all(kc.gram(sparse.csr_array((3, 4))) == 1)
    assert np.array_equal(kc.gram(sparse.csr_array(1e200 * normal(9, 3))), np.eye(9))


def test_a_sparse_precomputed_matrix():
    X, y = regression(220)
    K, model = kc.RBF(0.1)(X), kc.KernelRidge(kernel="precomputed")
    expected = model.fit(K, y).predict(K)
    assert_close(model.fit(sparse.csr_array(K), y).predict(sparse.csr_array(K)), expected, 1e-14)


@pytest.mark.native
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_one_hot_columns_beside_large_ones(dtype, tolerance):
    rng = np.random.default_rng(0)
    years = rng.integers(2015, 2021, (450, 2)) * (rng.random((450, 2)) < [1, 0.9])
    X = np.c_[np.eye(30)[rng.integers(30, size=450)], years, np.eye(9)[rng.integers(9, size=450)]]
    expected, samples = np.exp(-0.1 * cdist(X, X, "sqeuclidean")), sparse.csr_array(X.astype(dtype))
    assert_close(kc.gram(samples, gamma=0.1), expected, tolerance)
    for rows in (slice(1), slice(200)):
        assert_close(kc.gram(samples[rows], samples, gamma=0.1), expected[rows], tolerance)


def test_centring_takes_no_memory_for_empty_columns():
    X, y = regression(40)
    model = kc.KernelRidge(kernel=kc.Linear() + kc.RBF(), fit_intercept=True)
    expected = model.fit(X, y).predict(X)
    assert_close(model.fit(spread(X + 1e4), y).predict(spread(X + 1e4)), expected, 1e-9)
