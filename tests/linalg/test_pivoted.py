import numpy as np
import pytest

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from support import assert_close, both_dtypes, normal


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("rank", [1, 7, 65, 500])
def test_it_is_the_nystroem_approximation_on_its_pivots(dtype, rank):
    X = normal(700, 8, dtype=dtype)
    F, pivots = kc.pivoted_cholesky(X, kc.RBF(1.5), rank, random_state=0)
    assert (F.shape, F.dtype, len(set(pivots))) == ((700, rank), dtype, rank)
    K = kc.RBF(1.5)(X.astype(float))
    expected = K[:, pivots] @ np.linalg.solve(K[np.ix_(pivots, pivots)], K[pivots])
    assert_close(F @ F.T, expected, 300 * np.finfo(dtype).eps)


@every_kernel
def test_full_rank_gives_the_matrix(name):
    kernel, X = catalogue(5)[name], points(60, 5)
    if name == "Sigmoid":
        with pytest.raises(np.linalg.LinAlgError, match="not positive semi-definite"):
            kc.pivoted_cholesky(X, kernel, 100, random_state=0)
    else:
        F, _ = kc.pivoted_cholesky(X, kernel, 100, random_state=0)
        assert_close(F @ F.T, kernel(X), 1e-11)


@both_dtypes
@pytest.mark.parametrize("seed", range(5))
def test_it_stops_when_the_rank_is_exhausted(dtype, seed):
    X = normal(300, 5, seed=seed, dtype=dtype)
    assert kc.pivoted_cholesky(X, "linear", 50, random_state=seed)[0].shape == (300, 5)
    _, pivots = kc.pivoted_cholesky(np.tile(X[:20], (15, 1)), "rbf", 50, random_state=seed)
    assert sorted(pivots % 20) == list(range(20))
    assert kc.pivoted_cholesky(0 * X, "linear", 5)[0].shape == (300, 0)
    assert kc.pivoted_cholesky(X[:0], "rbf", 5)[0].shape == (0, 0)


def test_pivots_are_drawn_by_the_remaining_diagonal():
    X, rng, counts = (
        np.array([[2, 0], [1.8, 0.5], [0, 1]]),
        np.random.default_rng(0),
        np.zeros((3, 3)),
    )
    for _ in range(3000):
        counts[tuple(kc.pivoted_cholesky(X, "linear", 2, random_state=rng)[1])] += 1
    K = X @ X.T
    d = K.diagonal()
    rest = d - K**2 / d[:, None]
    chances = d[:, None] / d.sum() * rest / rest.sum(1, keepdims=True)
    assert np.abs(counts / 3000 - chances).max() < 0.025


@pytest.mark.parametrize("rank", [-1, 2.5, None])
def test_a_bad_rank_is_named(rank):
    with pytest.raises((ValueError, TypeError), match="rank must be"):
        kc.pivoted_cholesky(normal(5, 2), "rbf", rank)


@pytest.mark.native
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
def test_a_low_rank_in_many_features_is_found_to_rounding(dtype, tolerance):
    """Here a block of candidates and their whole rows get their distances in different ways."""
    points = (normal(1500, 2) @ normal(2, 40, seed=1) / 6).astype(dtype)
    F, pivots = kc.pivoted_cholesky(points, kc.RBF(), 1000, random_state=0)
    assert len(pivots) < 500
    assert_close(F.astype(float) @ F.T, kc.RBF()(points.astype(float)), tolerance)
    assert np.all(F[pivots].diagonal() > 0)
