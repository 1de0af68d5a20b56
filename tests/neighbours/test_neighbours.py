"""The tree, the ordering and the choice of neighbours, against searches of all pairs."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import kernelcore as kc
from kernelcore._runtime.native import core
from kernelcore._runtime.types import FLOAT64
from kernelcore.matrices._computed import kernel_matrix, neighbour_index
from support import normal

pytestmark = pytest.mark.native

LAYOUTS = {
    "one point": normal(1, 2),
    "one leaf and one more": normal(33, 2),
    "line": normal(1100, 1),
    "plane": normal(1500, 2),
    "30 dimensions": normal(1200, 30),
    "grid": np.indices((40, 30)).reshape(2, -1).T.copy() * 1.0,
    "repeats": normal(40, 3).repeat(30, axis=0),
    "all equal": np.ones((700, 2)),
    "clusters": 1e4 * normal(12, 2).repeat(100, axis=0) + 1e-3 * normal(1200, 2),
    "an outlier": np.r_[normal(900, 5), np.full((1, 5), 1e100)],
}
every_layout = pytest.mark.parametrize("X", LAYOUTS.values(), ids=LAYOUTS)


def index_of(kernel, X):
    return neighbour_index(kernel_matrix(kernel, FLOAT64, X))


def to_predecessors(values, priorities, absent=np.inf):
    return np.where(priorities[None] > priorities[:, None], values, absent)


def picked(values, rows, table, absent=np.inf):
    return np.where(table >= 0, values[rows[:, None], table], absent)


@every_layout
@pytest.mark.parametrize("count", [1, 13, 40])
def test_the_nearest_predecessors(X, count):
    index = index_of(kc.RBF(), X)
    pattern, priorities = index.predecessors(count), index.priorities()[0]
    assert sorted(pattern.rows) == list(range(len(X)))
    assert len(set(priorities)) == len(X)
    squares = to_predecessors(cdist(X, X, "sqeuclidean"), priorities)
    expected = np.sort(squares[pattern.rows])[:, : pattern.neighbours.shape[1]]
    assert np.allclose(picked(squares, pattern.rows, pattern.neighbours), expected, 1e-5, 0)
    ordered = np.sort(pattern.neighbours)
    assert np.all((np.diff(ordered) > 0) | (ordered[:, 1:] < 0))


@every_layout
def test_the_order_is_near_maximin(X):
    """No point is nearer to a predecessor than its priority, or far beyond the reach of one."""
    priorities = core.Tree(X).maximin(None)
    order = np.argsort(-priorities)
    distances, radii = cdist(X[order], X[order]), np.sqrt(priorities[order])
    from_first = np.minimum.accumulate(distances, axis=0)  # To the first so many points.
    assert np.all(np.diagonal(from_first, 1) >= radii[1:] * (1 - 1e-5) - 1e-100)
    assert np.all(from_first.max(axis=1)[:-1] <= 3 * radii[1:])


def test_a_small_set_is_in_exact_maximin_order_after_known_points():
    X, known = normal(300, 2), normal(20, 2)
    gaps, expected = cdist(X, known, "sqeuclidean").min(axis=1), []
    priorities = core.Tree(X).maximin(gaps)
    for _ in X:
        expected.append(gaps.argmax())
        gaps = np.minimum(gaps, ((X - X[expected[-1]]) ** 2).sum(axis=1))
    assert np.argsort(-priorities).tolist() == expected


def test_a_bounded_search_in_many_dimensions_finds_most_neighbours():
    """It finds 84.6%. The tree depends on the C++ library, so the bound leaves room for chance."""
    X, queries, found = normal(60_000, 30), normal(400, 30), np.empty((400, 10), np.int32)
    core.Tree(X).nearest(queries, found)
    truth = np.argpartition(cdist(queries, X), 10)[:, :10]
    assert np.mean([np.isin(a, b).mean() for a, b in zip(found, truth, strict=True)]) > 0.825


@pytest.mark.parametrize(
    ("kernel", "least_share"),
    [
        (kc.Matern([0.1, 5, 1]), 1),
        (3.0 * kc.RBF([1, 9]).rotated(0.6).on([2, 0]) + 2.0, 1),
        (kc.Matern(0.5) + 0.3 * kc.RBF(4.0), 1),
        (kc.RBF(2.0).on(0) * kc.Periodic(1.0, 0.3).on(1), 1),
        (kc.Matern(3000.0).on_sphere().on([0, 1]), 1),
        (kc.Laplacian([1, 2, 3]), 0.95),
        (kc.RBF(0.05).on(0) + kc.RBF(0.05).on(1), 0.85),
        (kc.Cosine(), 0.45),  # Opposite directions are as correlated, and are not looked for.
    ],
    ids=repr,
)
def test_neighbours_are_the_most_correlated(kernel, least_share):
    X = normal(600, 3)
    index = index_of(kernel, X)
    pattern = index.predecessors(12)
    values = to_predecessors(np.abs(kernel(X)), index.priorities()[0], 0)
    twelfth = np.sort(values[pattern.rows])[:, [-12]]
    found = picked(values, pattern.rows, pattern.neighbours, 0)
    assert np.mean(found >= twelfth * (1 - 1e-5)) >= least_share


def test_neither_the_origin_nor_a_common_scale_changes_the_neighbours():
    X = LAYOUTS["grid"]
    expected = index_of(kc.RBF(), X).predecessors(9).neighbours
    assert np.array_equal(index_of(kc.RBF(0.37), X + 1.7e9).predecessors(9).neighbours, expected)
    tiny = index_of(kc.RBF(2.0**-700), X * 2.0**-700)
    assert np.array_equal(tiny.predecessors(9).neighbours, expected)


def test_wide_samples_are_folded_alike_when_dense_and_sparse():
    X = normal(300, 3) @ np.where(normal(3, 900) > 1, 1.0, 0)
    index = index_of(kc.RBF(9.0), X)
    pattern = index.predecessors(8)
    assert np.array_equal(index_of(kc.RBF(9.0), csr_array(X)).predecessors(8).rows, pattern.rows)
    squares = to_predecessors(cdist(X, X), index.priorities()[0])
    eighth = np.sort(squares[pattern.rows])[:, [7]]
    assert np.mean(picked(squares, pattern.rows, pattern.neighbours) <= eighth) > 0.98
