"""The two-sample test against its definition, and as a test: its level and its power."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist
from sklearn.gaussian_process import kernels

import kernelcore as kc
from catalogue import catalogue, points
from hypotheses import assert_uniform, ring, shared_letters, words
from hypotheses import mmd_statistic as statistic
from kernelcore.stats._matrices import matrix_of
from kernelcore.stats._mmd import permuted_statistics
from support import assert_close, normal, peak_bytes


def by_definition(K, n, count, seed):
    """The statistic and the p-value, on the permutations that this seed gives."""
    rng, rows = np.random.default_rng(seed), np.arange(len(K))
    draws = (rng.choice(len(K), min(n, len(K) - n), replace=False) for _ in range(count))
    observed, null = statistic(K, rows < n), [statistic(K, np.isin(rows, draw)) for draw in draws]
    return observed, (1 + np.sum(np.array(null) >= observed - 1e-15)) / (1 + count)


def assert_as_defined(X, Y, kernel, K, count=19):
    result = kc.mmd_test(X, Y, kernel, n_permutations=count, random_state=1)
    expected, pvalue = by_definition(K, len(X), count, 1)
    assert result.statistic == pytest.approx(expected, abs=1e-13 * np.abs(K).max())
    assert result.pvalue == pytest.approx(pvalue, abs=1e-15)


@pytest.mark.native
@pytest.mark.parametrize(
    ("n", "m", "d"), [(2, 2, 1), (3, 9, 2), (47, 2, 3), (96, 96, 5), (100, 93, 14), (190, 300, 30)]
)
def test_it_is_the_unbiased_statistic_with_its_permutations(n, m, d):
    X, Y, kernel = normal(n, d), normal(m, d, seed=1), kc.RBF(d**0.5)
    assert_as_defined(X, Y, kernel, kernel(np.r_[X, Y]))


@pytest.mark.parametrize("kernel", catalogue(5).values(), ids=catalogue(5))
def test_it_takes_every_kernel(kernel):
    pooled = points(50, 5)
    assert_as_defined(pooled[:20], pooled[20:], kernel, kernel(pooled), count=9)


def test_it_takes_names_and_the_kernels_of_scikit_learn():
    pooled = normal(40, 3)
    assert_as_defined(pooled[:15], pooled[15:], "laplacian", kc.gram(pooled, kernel="laplacian"))
    theirs = kernels.Matern() + kernels.WhiteKernel()
    assert_as_defined(pooled[:15], pooled[15:], theirs, theirs(pooled))


def test_it_takes_objects():
    X, Y, kernel = words(30, "abcdef", 0), words(40, "abcxyz", 1), kc.CustomKernel(shared_letters)
    assert_as_defined(X, Y, kernel, kernel(X + Y))
    result = kc.mmd_test(X, Y, kernel, random_state=0)
    assert result.pvalue == 0.001
    assert np.sign(result.witness(["def", "xyz"])).tolist() == [1, -1]


# The kernel, the two sizes and the features for which each way to the sums is the cheapest.
WAYS = {
    "vectors on a pivoted factor": (kc.RBF(), 1500, 1400, 1),
    "vectors on a linear factor": (kc.Linear(), 1500, 1400, 9),
    "vectors on a hierarchy": (kc.Matern(nu=0.5), 6000, 6100, 1),
    "vectors on entries": (kc.Sigmoid(0.1), 1500, 1400, 1),
    "subsets of entries": (kc.RBF(3), 2500, 30, 9),
    "subsets of a hierarchy": (kc.RBF(), 20, 20_000, 1),
}


@pytest.mark.parametrize(("kernel", "n", "m", "d"), WAYS.values(), ids=WAYS)
def test_every_way_gives_the_statistics_of_all_pairs(kernel, n, m, d):
    pooled = np.r_[normal(n, d), normal(m, d, seed=1) + 0.1]
    smaller, rng = min(n, m), np.random.default_rng(0)
    draws = [np.arange(n) if n <= m else np.arange(n, n + m)]
    draws += [rng.choice(n + m, smaller, replace=False) for _ in range(199)]
    actual = permuted_statistics(matrix_of(kernel, pooled), smaller, iter(draws), len(draws)).values
    K, diagonal = kc.KernelOperator(pooled, kernel=kernel), kernel.diag(pooled)
    for i in (0, 199):
        a = np.isin(np.arange(n + m), draws[i]) * 1.0
        sides = np.c_[a, 1 - a]
        sums, sizes = sides.T @ (K @ sides - diagonal[:, None] * sides), sides.sum(axis=0)
        means = sums / (np.outer(sizes, sizes) - np.diag(sizes))
        assert actual[i] == pytest.approx(np.trace(means) - 2 * means[0, 1], abs=1e-13)


def test_several_batches_of_permutations_give_the_defined_result():
    X, Y, kernel = normal(60, 3), normal(50, 3, seed=1), kc.RBF(2)
    assert_as_defined(X, Y, kernel, kernel(np.r_[X, Y]), count=2500)


def test_it_holds_no_matrix():
    X, Y = normal(3000, 8), normal(3000, 8, seed=1)
    assert peak_bytes(lambda: kc.mmd_test(X, Y, n_permutations=19)) < 8 * 6000**2 / 10


def test_the_witness_is_the_difference_of_the_means():
    X, Y, Q, kernel = normal(30, 2), normal(45, 2, seed=1) + 1, normal(9, 2), kc.Matern()
    witness = kc.mmd_test(X, Y, kernel).witness
    assert isinstance(witness, kc.RKHSFunction)
    assert_close(witness(Q), kernel(Q, X).mean(axis=1) - kernel(Q, Y).mean(axis=1), 1e-13)
    biased = kernel(X).mean() + kernel(Y).mean() - 2 * kernel(X, Y).mean()
    assert witness.norm() ** 2 == pytest.approx(biased, 1e-12)


def default_length(X, Y):
    return kc.mmd_test(X, Y, n_permutations=1).witness.kernel.length_scale


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_the_default_length_scale_is_the_pooled_median_distance(form, unit):
    X, Y = normal(30, 4), normal(51, 4, seed=1) + 2
    expected = np.median(pdist(np.r_[X, Y]))
    assert default_length(form(X * unit), form(Y * unit)) / unit == pytest.approx(expected, 1e-14)


def test_the_median_of_many_rows_comes_from_both_samples():
    X, Y = normal(1500, 2), 5 * normal(1000, 2, seed=1)
    assert default_length(X, Y) == pytest.approx(np.median(pdist(np.r_[X, Y])), 0.1)


def test_ties_and_outliers_leave_a_usable_length_scale():
    mostly_zero = 3.0 * (np.arange(40)[:, None] < 4)
    assert default_length(mostly_zero, mostly_zero) == 3
    assert default_length(np.zeros((9000, 1)), [[0], [7]]) == 7
    assert default_length([[1e200], [0], [1], [2]], [[3], [4]]) == 3


def test_constant_columns_and_offsets_change_nothing():
    X, Y = np.round(8 * normal(40, 2)), np.round(9 * normal(50, 2, seed=1))
    for kernel in (None, kc.Linear(), kc.Linear() + kc.RBF(5)):
        expected = kc.mmd_test(X, Y, kernel, random_state=0)
        moved = (np.c_[Z + 1.7e9, np.full(len(Z), 5.0)] for Z in (X, Y))
        result = kc.mmd_test(*moved, kernel, random_state=0)
        assert result.statistic == pytest.approx(expected.statistic, 1e-11)
        assert result.pvalue == expected.pvalue


@pytest.mark.parametrize("kernel", [None, kc.Linear(), kc.Polynomial(), kc.Constant(3)])
@pytest.mark.parametrize("n", [5, 2000])
def test_equal_rows_give_no_evidence(kernel, n):
    result = kc.mmd_test(np.full((n, 2), 0.3), np.full((n + 3, 2), 0.3), kernel, random_state=0)
    assert result.pvalue == 1
    assert abs(result.statistic) < 1e-13


@pytest.mark.parametrize(("n", "m"), [(12, 12), (10, 500), (1500, 1200)])
def test_a_tie_counts_as_a_hit(n, m):
    """On zeros and ones the statistic depends only on how many ones the smaller sample has."""
    pooled = np.random.default_rng(n).integers(2, size=(n + m, 1))
    rng, smaller, ones = np.random.default_rng(3), min(n, m), int(pooled.sum())
    counts = [int((pooled[:n] if n <= m else pooled[n:]).sum())]
    counts += [int(pooled[rng.choice(n + m, smaller, replace=False)].sum()) for _ in range(999)]

    def in_whole_numbers(a, s=smaller, t=n + m - smaller):
        b = ones - a
        return a * (a - 1) * t * (t - 1) + b * (b - 1) * s * (s - 1) - 2 * a * b * (s - 1) * (t - 1)

    exact = np.array([in_whole_numbers(count) for count in counts])
    assert np.sum(exact == exact[0]) > 5
    assert kc.mmd_test(pooled[:n], pooled[n:], random_state=3).pvalue == np.mean(exact >= exact[0])


@pytest.mark.parametrize(("n", "m"), [(20, 20), (10, 1500)])
def test_a_narrow_kernel_is_not_lost_beside_its_diagonal(n, m):
    pooled, kernel = normal(n + m, 120), kc.RBF()
    expected = statistic(kernel(pooled), np.arange(n + m) < n)
    assert 0 < abs(expected) < 1e-20
    result = kc.mmd_test(pooled[:n], pooled[n:], kernel)
    assert result.statistic == pytest.approx(expected, 1e-9, 0)


def test_nor_is_it_dropped_by_a_hierarchy():
    """Only neighbours on the line count, and all but one pair of them are in one sample."""
    n, m, line = 12_000, 13_000, np.arange(25_000.0)[:, None]
    result = kc.mmd_test(line[:n], line[n:], kc.RBF(0.1), n_permutations=19)
    expected = np.exp(-50) * (2 / n + 2 / m - 2 / (n * m))
    assert (result.statistic, result.pvalue) == (pytest.approx(expected, 1e-9, 0), 0.05)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n", [30, 3000])
def test_orthogonal_rows_and_a_single_event_tie_under_a_linear_kernel(form, n):
    event = 0.7 * (np.arange(n + 20)[:, None] == 5)
    for pooled in (event, np.diag(np.abs(normal(n + 20)))[:, :200]):
        result = kc.mmd_test(form(pooled[:20]), form(pooled[20:]), "linear", random_state=0)
        assert result.pvalue == 1


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_outlier_in_the_first_row_is_no_origin(form):
    pooled = np.r_[[[1e12]], normal(39, 1)]
    expected = statistic(pooled @ pooled.T, np.arange(40) < 20)
    kernel = kc.Linear() + kc.Constant(0)  # As a sum it has no factors, which would cancel.
    result = kc.mmd_test(form(pooled[:20]), form(pooled[20:]), kernel)
    assert result.statistic == pytest.approx(expected, 1e-12)


def test_the_p_value_is_near_that_of_every_permutation():
    X, Y, kernel = normal(5, 1) + 1, normal(6, 1), kc.RBF()
    K = kernel(np.r_[X, Y])
    exact = stats.permutation_test(
        (np.arange(5), np.arange(5, 11)),
        lambda rows, _: statistic(K, np.isin(np.arange(11), rows)),
        alternative="greater",
    )
    result = kc.mmd_test(X, Y, kernel, n_permutations=20_000, random_state=0)
    assert result.pvalue == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize(("n", "m"), [(20, 20), (7, 45)])
def test_p_values_are_uniform_under_the_null(n, m):
    samples = (np.split(normal(n + m, 3, seed=seed), [n]) for seed in range(500))
    rng = np.random.default_rng(0)
    assert_uniform([kc.mmd_test(*XY, n_permutations=19, random_state=rng).pvalue for XY in samples])


@pytest.mark.parametrize(
    "other",
    [lambda Z: Z + 0.5, lambda Z: 1.6 * Z, lambda Z: 2**0.5 * ring(Z)],
    ids=["shift", "variance", "ring"],
)
def test_it_has_power(other):
    """The ring has the mean and the covariance of the normal sample."""
    pairs = ((normal(1000, 2, seed=i), other(normal(900, 2, seed=i))) for i in range(10))
    pvalues = [kc.mmd_test(*XY, n_permutations=99, random_state=0).pvalue for XY in pairs]
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.9


@pytest.mark.parametrize("library", [pd, pl])
def test_the_columns_of_two_frames_are_matched_by_name(library):
    sides = [
        {"size": normal(n), "kind": ["a", "b", "c"] * (n // 3), "age": normal(n, seed=1)}
        for n in (30, 45)
    ]
    mixed = kc.RBF().on(["size", "age"]) * kc.Categorical().on("kind")
    for kernel, names in [(None, ["size", "age"]), (mixed, ["size", "kind", "age"])]:
        X, Y = (library.DataFrame(side)[names] for side in sides)
        expected, result = (kc.mmd_test(X, Z, kernel, random_state=0) for Z in (Y, Y[names[::-1]]))
        assert (result.statistic, result.pvalue) == (expected.statistic, expected.pvalue)
        assert np.array_equal(result.witness(Y[names[::-1]]), expected.witness(Y))
    assert_close(result.witness(Y), mixed(Y, X).mean(axis=1) - mixed(Y, Y).mean(axis=1), 1e-13)


def test_frames_of_other_names_are_matched_by_position_unless_a_name_has_moved():
    X, Y = (pd.DataFrame(normal(n, 2), columns=["a", "b"]) for n in (9, 12))
    expected = kc.mmd_test(X.to_numpy(), Y.to_numpy())
    for names in (["a", "z"], ["x", "y"]):
        result = kc.mmd_test(X, renamed := Y.set_axis(names, axis=1))
        assert np.array_equal(result.witness(renamed), expected.witness(Y))
    with pytest.raises(ValueError, match=r"X has the columns \['a', 'b'\] and Y has \['b', 'z'\]"):
        kc.mmd_test(X, Y.set_axis(["b", "z"], axis=1))


def test_a_legacy_generator_serves_too():
    X, Y = normal(9, 2), normal(12, 2)
    first, again = (kc.mmd_test(X, Y, random_state=np.random.RandomState(1)) for _ in range(2))
    assert first.pvalue == again.pvalue


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": normal(1, 2)}, "X has 1 sample.*at least 2"),
        ({"Y": normal(0, 2)}, "Y has 0 sample.*at least 2"),
        ({"Y": None}, "Y must hold samples"),
        ({"Y": normal(5, 3)}, "X has 2 features and Y has 3"),
        ({"Y": normal(5)}, "Y must be 2-D"),
        ({"Y": [[0, 1], [2, np.nan]]}, "Y has 1 NaN"),
        ({"kernel": "precomputed"}, "kernel 'precomputed' is unknown"),
        ({"kernel": np.dot}, "Wrap a function in CustomKernel"),
        ({"kernel": kc.Linear(), "X": 1e200 * normal(900, 2)}, "overflows"),
        ({"X": 1e300 * normal(9, 2)}, "median distance between the samples is"),
        ({"n_permutations": 0}, "n_permutations must be at least 1"),
        ({"n_permutations": 10**12}, "n_permutations must be at most 1,000,000"),
        ({"n_permutations": 9.5}, "n_permutations must be a whole number"),
        ({"random_state": "x"}, "random_state must be"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kc.mmd_test(**{"X": normal(5, 2), "Y": normal(6, 2), **change})
