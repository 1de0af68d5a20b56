"""Against a few rows, the other side is read where it lies."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from oracle import assert_exact
from support import both_dtypes, linux_only, normal, run_python

# On both sides of the limits for scanning sparse points and for reading dense ones in place.
FEW = (1, 2, 3, 5, 8, 9, 12, 13)


@pytest.mark.native
@every_kernel
@both_dtypes
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_every_kernel(name, dtype, form):
    Y, kernel = np.maximum(points(203, 7, dtype=dtype) - 0.5, 0), catalogue(7)[name]
    Y[3] = 0
    for rows in FEW:
        assert_exact(kernel(form(Y[:rows]), form(Y)), kernel, Y[:rows], Y)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("d", [1, 3, 24, 25, 100, 257, 700])
def test_dense_rows_have_the_bits_that_they_have_in_a_large_batch(dtype, d):
    X = normal(211, d, dtype=dtype)
    for kernel in (kc.Linear(), kc.Cosine(), kc.Laplacian(np.linspace(d, 2 * d, d))):
        whole = kernel(X, X[:205])
        assert_exact(whole[:9], kernel, X[:9], X[:205])
        for rows in (*FEW, 191, 192, 193):
            assert np.array_equal(kernel(X[:rows], X[:205]), whole[:rows])


@pytest.mark.native
@pytest.mark.parametrize("kernel", [kc.Linear(), kc.RBF(25.0), kc.Laplacian(600.0)], ids=repr)
def test_long_sparse_rows_whose_features_share_their_low_bits(kernel):
    dense = np.maximum(normal(40, 900), 0)
    compact = csr_array(dense)
    spread = compact.indices.astype(np.int64) << 15, compact.indptr.astype(np.int64)
    Y = csr_array((compact.data, *spread), shape=(40, 900 << 15))
    for rows in (1, 8):
        assert_exact(kernel(Y[:rows], Y), kernel, dense[:rows], dense)


@pytest.mark.native
@pytest.mark.parametrize("kernel", [kc.Linear(), kc.RBF(50.0), kc.Laplacian(3000.0)], ids=repr)
@pytest.mark.parametrize("share", [0, 0.002, 0.04])
def test_short_sparse_rows_against_long_ones(kernel, share):
    rng = np.random.default_rng(0)
    X, Y = (normal(n, 9000) * (rng.random((n, 9000)) < p) for n, p in ((3, share), (20, 0.8)))
    X[0, [0, -1]] = share  # Features before the first of a point, and beyond its last.
    Y[:2, [0, -1]], Y[2] = [[0, 0], [1, 1]], 0
    for rows in (1, 3):
        assert_exact(kernel(csr_array(X[:rows]), csr_array(Y)), kernel, X[:rows], Y)


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_row_far_from_the_origin(dtype, form):
    Y, kernel = (1e4 + normal(300, 30)).astype(dtype), kc.RBF(5.0)
    K = kernel(form(Y[7:8]), form(Y))
    assert_exact(K, kernel, Y[7:8], Y)
    assert K[0, 7] == 1


@linux_only
@pytest.mark.timed
def test_the_large_side_is_neither_packed_nor_indexed():
    code = """
        import numpy as np, scipy.sparse, kernelcore as kc
        from kernelcore.bench._measure import timed_with_memory
        dense = np.random.default_rng(0).uniform(size=(10_000, 500))
        features = np.arange(dense.size).reshape(dense.shape) % 50_000
        starts = np.arange(0, dense.size + 1, 500)
        sparse = scipy.sparse.csr_array((dense.ravel(), features.ravel(), starts))
        print(max(
            timed_with_memory(lambda: kc.gram(Y[:4], Y, name))[2] / dense.nbytes
            for Y in (dense, sparse) for name in ("rbf", "cosine")
        ))
    """
    assert float(run_python(code)) < 0.2
