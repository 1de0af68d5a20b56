"""The test of independence against its definition, and as a test: its level and its power."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import kernelcore as kc
from catalogue import catalogue, points
from hypotheses import assert_uniform, ring, shared_letters, words
from hypotheses import hsic_statistic as statistic
from kernelcore.stats._hsic_sums import permuted_statistics
from kernelcore.stats._matrices import matrix_of
from support import assert_close, normal, peak_bytes


def reordered(L, order):
    return L[order][:, order]


def assert_as_defined(X, Y, kernel_x, kernel_y, count=19):
    result = kc.hsic_test(X, Y, kernel_x, kernel_y, n_permutations=count, random_state=1)
    K, L, rng = kernel_x(X), kernel_y(Y), np.random.default_rng(1)
    size, expected = np.abs(K).max() * np.abs(L).max(), statistic(K, L)
    null = np.array([statistic(K, reordered(L, rng.permutation(len(K)))) for _ in range(count)])
    assert result.statistic == pytest.approx(expected, abs=1e-14 * size)
    hits = np.sum(null >= expected - 1e-15 * size)
    assert result.pvalue == pytest.approx((1 + hits) / (1 + count), abs=1e-15)


@pytest.mark.native
@pytest.mark.parametrize(
    ("n", "d", "e"), [(4, 1, 1), (13, 2, 3), (191, 3, 1), (193, 14, 2), (400, 30, 40)]
)
def test_it_is_the_unbiased_statistic_with_its_permutations(n, d, e):
    assert_as_defined(normal(n, d), normal(n, e, seed=1), kc.RBF(d**0.5), kc.Matern(e**0.5))


@pytest.mark.parametrize("kernel", catalogue(5).values(), ids=catalogue(5))
def test_it_takes_every_kernel_on_either_side(kernel):
    assert_as_defined(points(30, 5), normal(30, 2), kernel, kc.RBF(), count=9)
    assert_as_defined(normal(30, 2), points(30, 5), kc.RBF(), kernel, count=9)


def test_it_takes_objects():
    X, kernel = words(60, "abcdef", 0), kc.CustomKernel(shared_letters)
    Y, lengths = [word[:2].upper() for word in X], np.array([[len(word)] for word in X])
    assert_as_defined(X, Y, kernel, kernel)
    assert_as_defined(lengths, X, kc.RBF(), kernel)
    assert kc.hsic_test(X, Y, kernel, kernel, random_state=0).pvalue == 0.001


LABELS = np.arange(2100)[:, None] % 3
HEAVY = np.exp(2 * normal(1000, 2))
CLUSTERS = np.r_[1.7e9 + normal(998, 1) + 50 * (np.arange(998)[:, None] % 40), [[0], [1e200]]]


# Data for which each way to the sums is the cheapest.
WAYS = {
    "two pivoted factors": (normal(900, 1), normal(900, 1, seed=1), kc.RBF(), kc.RBF(2)),
    "two factors, one of labels": (normal(901, 2), LABELS[:901], kc.RBF(3), kc.Categorical()),
    "two linear factors": (normal(900, 9), normal(900, 2), kc.Linear(), kc.Linear()),
    "two bands": (HEAVY[:, :1], HEAVY[:, 1:], kc.RBF(2), kc.RBF()),
    "a factor and a band": (normal(1000, 19), CLUSTERS, kc.Linear(), kc.RBF(0.3)),
    "two bands, one with gaps": (CLUSTERS, -HEAVY[:, :1], kc.RBF(0.3), kc.RBF()),
    "a factor of Y": (normal(900, 9), LABELS[:900], kc.RBF(3), kc.Categorical()),
    "a factor of X": (LABELS[:900], normal(900, 9), kc.Categorical(), kc.RBF(3)),
    "entries in cache": (normal(1100, 9), normal(1100, 8), kc.RBF(3), kc.Sigmoid()),
    "entries of few features": (normal(2100, 8), normal(2100, 30), kc.RBF(3), kc.RBF(6)),
    "entries of many features": (normal(2100, 40), normal(2100, 30), kc.RBF(6), kc.RBF(6)),
}


@pytest.mark.native
@pytest.mark.parametrize(("X", "Y", "kernel_x", "kernel_y"), WAYS.values(), ids=WAYS)
def test_every_way_gives_the_statistics_of_all_pairs(X, Y, kernel_x, kernel_y):
    n, rng = len(X), np.random.default_rng(0)
    orders = [np.arange(n), *(rng.permutation(n) for _ in range(9 if n > 2000 else 299))]
    with np.errstate(all="ignore"):
        sides = matrix_of(kernel_x, X.astype(float)), matrix_of(kernel_y, Y.astype(float))
        actual = permuted_statistics(*sides, iter(orders), len(orders)).values
    K, L = kernel_x(X), kernel_y(Y)
    expected = [statistic(K, L), statistic(K, reordered(L, orders[-1]))]
    np.testing.assert_allclose(actual[[0, -1]], expected, rtol=0, atol=1e-14)


def test_heavy_tails_keep_their_ties():
    """With one rare event on the other side, every statistic is exactly 0."""
    event = 0.7 * (np.arange(len(HEAVY)) == 5)
    assert kc.hsic_test(CLUSTERS, event, kc.RBF(0.3), n_permutations=199).pvalue == 1


def test_lone_numbers_are_not_lost_beside_their_diagonal():
    X, kernel = 9.0 * np.arange(1000)[:, None], kc.RBF()
    expected = statistic(kernel(X), kernel(X))
    result = kc.hsic_test(X, X, kernel, kernel, n_permutations=9)
    assert result.statistic == pytest.approx(expected, 1e-8, 0)


def test_several_batches_of_permutations_give_the_defined_result():
    assert_as_defined(normal(60, 3), normal(60, 2), kc.RBF(2), kc.RBF(1.5), count=2500)


def test_it_holds_no_matrix():
    X, Y = normal(6000, 8), normal(6000, 7)
    assert peak_bytes(lambda: kc.hsic_test(X, Y, n_permutations=3)) < 8 * 6000**2 / 10


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_each_side_has_its_own_median_length_scale(form):
    X, Y = normal(50, 3), 100 * normal(50, 2)
    K, L = (kc.RBF(np.median(pdist(Z)))(Z) for Z in (X, Y))
    assert kc.hsic_test(form(X), form(Y)).statistic == pytest.approx(statistic(K, L), abs=1e-15)


def test_the_witness_is_the_covariance_of_the_kernels():
    X, kernel = normal(200, 1), kc.RBF(0.5)
    Y, (A, B) = X + 0.2 * normal(200, 1, seed=1), np.array([[[1], [1]], [[1], [-1]]])
    values = kc.hsic_test(X, Y, kernel, kernel).witness(A, B[:, 0])
    K, L = kernel(A, X), kernel(B, Y)
    assert_close(values, (K * L).mean(axis=1) - K.mean(axis=1) * L.mean(axis=1), 1e-13)
    assert np.sign(values).tolist() == [1, -1]


@pytest.mark.parametrize("form", [np.array, list, tuple, pd.Series, pl.Series])
def test_a_target_or_a_label_may_be_1d(form):
    X, y = normal(30, 2), np.arange(30) % 3
    expected = kc.hsic_test(X, y[:, None], random_state=0)
    assert kc.hsic_test(X, form(y.tolist()), random_state=0).statistic == expected.statistic
    labels = form([["red", "green", "blue"][i] for i in y])
    result = kc.hsic_test(X, labels, kc.RBF(), kc.Categorical())
    assert result.statistic == pytest.approx(statistic(kc.RBF()(X), 1.0 * (y == y[:, None])), 1e-12)


@pytest.mark.parametrize("kernel", [None, kc.Linear(), kc.Polynomial()])
@pytest.mark.parametrize("n", [6, 150, 1500])
def test_a_constant_side_gives_no_evidence(kernel, n):
    sides = normal(n, 6), np.full((n, 2), 0.3)
    for result in (
        kc.hsic_test(*sides, kernel_y=kernel, random_state=0),
        kc.hsic_test(*sides[::-1], kernel_x=kernel, random_state=0),
    ):
        assert result.pvalue == 1
        assert abs(result.statistic) < 1e-14


def test_constant_columns_and_offsets_change_nothing():
    X, Y = np.round(8 * normal(40, 2)), np.round(9 * normal(40, 3))
    for kernel in (None, kc.Linear()):
        expected = kc.hsic_test(X, Y, kernel, kernel, random_state=0)
        moved = (np.c_[Z + 1.7e9, np.full(40, 5.0)] for Z in (X, Y))
        result = kc.hsic_test(*moved, kernel, kernel, random_state=0)
        assert result.statistic == pytest.approx(expected.statistic, 1e-11)
        assert result.pvalue == expected.pvalue


@pytest.mark.parametrize("n", [12, 60, 1500])
def test_a_tie_counts_as_a_hit(n):
    """On zeros and ones the statistic is a quadratic in the count of rows where both are 1."""
    x, y = np.random.default_rng(n).integers(2, size=(2, n))
    rng, a, b = np.random.default_rng(3), int(x.sum()), int(y.sum())
    both = np.array([x @ y, *(x @ y[rng.permutation(n)] for _ in range(999))])
    exact = (n - 2) * both * (both - 1) - 2 * both * (a - 1) * (b - 1)
    assert np.sum(exact == exact[0]) > 5
    assert kc.hsic_test(x[:, None], y, random_state=3).pvalue == np.mean(exact >= exact[0])


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize("d", [1, 8])
@pytest.mark.parametrize("kernel", [None, "linear", kc.Polynomial(2, 1, 0)])
def test_under_one_rare_event_every_pairing_ties(n, d, kernel):
    """Its kernel is g(y) + g(y') off the diagonal, so every statistic is exactly 0."""
    event = 0.7 * (np.arange(n)[:, None] == 5)
    for other, its_kernel in [(normal(n, d), None), (event, kernel)]:
        for sides in [(other, event, its_kernel, kernel), (event, other, kernel, its_kernel)]:
            assert kc.hsic_test(*sides, n_permutations=199, random_state=0).pvalue == 1


@pytest.mark.parametrize("n", [40, 600])
def test_a_wide_kernel_keeps_a_faint_signal(n):
    x = 1e-4 * normal(n, 1)
    result = kc.hsic_test(x, x + 3e-5 * normal(n, 1, seed=1), "rbf", "rbf", random_state=0)
    assert result.pvalue == 0.001


@pytest.mark.parametrize("Y", [normal(300, 1), normal(300, 9), LABELS[:300]])
def test_a_narrow_kernel_is_not_lost_beside_its_diagonal(Y):
    X, kernel = normal(300, 100), kc.RBF()
    expected = statistic(kernel(X), kernel(Y))
    assert 0 < abs(expected) < 1e-20
    assert kc.hsic_test(X, Y, kernel, kernel).statistic == pytest.approx(expected, 1e-8, 0)


def test_frames_are_read_by_name():
    X, y = pd.DataFrame(normal(30, 2), columns=["a", "b"]), pd.Series(normal(30), name="c")
    result = kc.hsic_test(X, y, kernel_y=kc.RBF().on("c"))
    plain = kc.hsic_test(X.to_numpy(), y.to_numpy(), kernel_y=kc.RBF())
    assert result.statistic == plain.statistic
    assert np.array_equal(result.witness(X[["b", "a"]], y), plain.witness(X, y))
    assert kc.hsic_test(X, range(30)).statistic == kc.hsic_test(X, np.arange(30)).statistic


def test_p_values_are_uniform_under_the_null():
    pairs = ((normal(25, 2, seed=seed), np.exp(normal(25, 1, seed=seed))) for seed in range(500))
    rng = np.random.default_rng(0)
    assert_uniform([kc.hsic_test(*XY, n_permutations=19, random_state=rng).pvalue for XY in pairs])


@pytest.mark.parametrize(
    "depend",
    [lambda Z: Z @ [[1, 0.4], [0, 1]], lambda Z: np.c_[Z[:, 0], Z[:, 0] * Z[:, 1]], ring],
    ids=["shift", "variance", "ring"],
)
def test_it_has_power(depend):
    """In the last two the columns are uncorrelated."""
    pairs = (np.hsplit(depend(normal(200, 2, seed=seed)), 2) for seed in range(20))
    pvalues = [kc.hsic_test(*XY, n_permutations=99, random_state=0).pvalue for XY in pairs]
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": normal(3, 2), "Y": normal(3, 1)}, "3 sample.*at least 4"),
        ({"Y": normal(7, 1)}, "X has 6 samples and Y has 7"),
        ({"X": normal(6)}, "X must be 2-D"),
        ({"Y": None}, "Y must be 2-D"),
        ({"Y": [0, 1, 2, 3, 4, np.inf]}, "Y has 1 infinite value"),
        ({"Y": [[0], [1, 2], 3, 4, 5, 6]}, "Y is ragged"),
        ({"Y": [[1, [2]]] * 6}, "Y is ragged"),
        ({"Y": np.ma.masked_less(np.arange(6), 1)}, "Y has 1 masked value"),
        ({"Y": list("abcabc")}, "Y holds text"),
        ({"kernel_y": np.dot}, "kernel_y must be a name or a kernel"),
        ({"kernel_x": kc.Linear(), "X": 1e200 * normal(6, 2)}, "overflows"),
        ({"n_permutations": 10**12}, "n_permutations must be at most 1,000,000"),
        ({"n_permutations": -1}, "n_permutations must be at least 1"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.hsic_test(**{"X": normal(6, 2), "Y": normal(6, 1), **change})
