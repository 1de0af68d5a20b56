import pickle

import numpy as np
import pytest
from scipy.sparse.linalg import cg, eigsh, svds

import kernelcore as kc
from support import assert_close, normal, peak_bytes

X, Y = normal(200, 4), normal(70, 4)


def test_both_sides_and_the_transpose():
    K, operator = kc.gram(X, Y), kc.KernelOperator(X, Y)
    assert (operator.shape, operator.T.shape, operator.dtype) == ((200, 70), (70, 200), float)
    assert_close(operator @ Y[:, 0].tolist(), K @ Y[:, 0], 1e-14)
    assert_close(operator.T @ X, K.T @ X, 1e-14)
    assert_close(X.T @ operator, X.T @ K, 1e-14)
    assert_close(pickle.loads(pickle.dumps(operator)) @ Y, K @ Y, 1e-14)
    with pytest.raises(ValueError, match=r"V must have shape \(70,\)"):
        operator @ X


def test_scipy_takes_it():
    K, operator = kc.gram(X, gamma=3), kc.KernelOperator(X, gamma=3)
    assert_close(cg(operator, X[:, 0], rtol=1e-12)[0], np.linalg.solve(K, X[:, 0]), 1e-9)
    assert_close(eigsh(operator, 3)[0], np.linalg.eigvalsh(K)[-3:], 1e-12)
    values = svds(kc.KernelOperator(X, Y), 3, return_singular_vectors=False)
    assert_close(np.sort(values), np.linalg.svd(kc.gram(X, Y))[1][2::-1], 1e-12)


def test_float32_only_if_both_are():
    single = X.astype("f4")
    operator = kc.KernelOperator(single)
    assert (operator @ single).dtype == np.float32
    assert_close(operator @ X, kc.gram(single.astype(float)) @ X, 1e-14)


def test_it_keeps_its_own_points_and_no_matrix():
    points = normal(5000, 2)
    operator, v = kc.KernelOperator(points), np.ones(5000)
    before, points[:] = operator @ v, 0
    assert np.array_equal(operator @ v, before)
    assert peak_bytes(lambda: operator @ v) < 10 * v.nbytes
    assert (kc.KernelOperator(X, Y[:0]) @ np.empty(0)).tolist() == [0] * 200
