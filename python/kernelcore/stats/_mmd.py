"""The two-sample test by the maximum mean discrepancy.

The samples are pooled, and a permutation chooses which rows form the smaller one. With S, L and B
the sums of the kernel over distinct pairs within the smaller sample, within the larger one and
between them, the statistic is ``S / (n (n - 1)) + L / (m (m - 1)) - 2 B / (n m)``.

The sums run below the diagonal. That is half the work of a product, and the diagonal of a narrow
kernel cannot swamp the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._estimator.ties import merge_ties
from .._input.samples import concatenate
from .._input.validation import as_count, as_generator
from .._runtime import costs
from .._runtime.counts import MOST_PERMUTATIONS
from .._runtime.limits import allocate
from .._runtime.stored import Stored
from .._runtime.types import FLOAT64, Array
from .._runtime.warn import quiet
from ..engines.cpu._tiled import TiledMatrix, row_sums_of
from ..kernels._base import Kernel
from ..kernels._dot import Linear
from ..kernels._names import select
from ..matrices._computed import kernel_matrix
from ..rkhs import RKHSFunction
from ._choice import given_or_numeric, in_one_precision, median_kernel
from ._frames import remembering_names, with_matched_columns
from ._matrices import centred_factor, cheapest_form, hierarchical_form, matrix_of
from ._permutations import batches, use_by_vectors
from ._rounding import Magnitude, Statistics

# Where a kernel has a low rank a hierarchy serves nearly as well, so a factor may take little room.
_MOST_FACTOR_BYTES = 1 << 28


@dataclass(eq=False)
class MMDResult(Stored):
    """The result of `mmd_test`.

    Attributes:
        statistic: The unbiased estimate of the squared maximum mean discrepancy. It can be negative
            if the distributions are alike.
        pvalue: The p-value, ``(1 + hits) / (1 + n_permutations)``. A hit is a permutation whose
            statistic is at least as large as the observed one.
        witness: A function that shows where the samples differ. It is the mean of ``k(x, ·)`` over
            X minus the mean over Y, so it is positive where X has the greater density. Its
            attribute `kernel` is the kernel that the test used.
    """

    statistic: float
    pvalue: float
    witness: RKHSFunction


def _pair_weights(rows: int, smaller: int) -> tuple[float, float, float]:
    """Within the smaller sample, within the larger one, and the negative of that between."""
    n, m = smaller, rows - smaller
    return 1 / (n * (n - 1)), 1 / (m * (m - 1)), 1 / (n * m)


def _by_vectors(K: TiledMatrix, smaller: int, draws: Iterator[Array], size: int) -> Array:
    """Each permutation is one vector c, whose ``c[i] c[j]`` is a pair's weight plus a constant."""
    small, large, between = _pair_weights(K.shape[0], smaller)
    root = math.sqrt(small + large + 2 * between)
    in_smaller, in_larger = (small + between) / root, -(large + between) / root
    constant = (between**2 - small * large) / root**2
    space = allocate(size + 1, K.shape[0], FLOAT64, "batch of permutations", "Use fewer rows.")
    statistics = []
    for batch in batches(draws, size):
        vectors = space[: len(batch) + 1]
        vectors[0], vectors[1:] = 1, in_larger
        for vector, chosen in zip(vectors[1:], batch, strict=True):
            vector[chosen] = in_smaller
        sums = K.pair_sums(vectors)
        statistics.append(sums[1:] - constant * sums[0])
    return np.concatenate(statistics)


def _by_subsets(K: TiledMatrix, smaller: int, draws: Iterator[Array]) -> Array:
    """Given the sum of each row, a permutation needs only the pairs within the smaller sample."""
    small, large, between = _pair_weights(K.shape[0], smaller)
    sums, ones = row_sums_of(K), np.ones((1, smaller))
    total = sums.sum()

    def statistic(chosen: Array) -> float:
        within = K.subset(chosen).pair_sums(ones)[0]
        across = sums[chosen].sum() - within
        return small * within + large * (total - within - 2 * across) - 2 * between * across

    return np.fromiter(map(statistic, draws), float)


def permuted_statistics(
    K: TiledMatrix, smaller: int, draws: Iterator[Array], count: int
) -> Statistics:
    """For each of `count` draws, which names the rows of K that form the smaller sample."""
    rows = K.shape[0]
    use = use_by_vectors(count, rows, vectors_each=1)

    def cost_by_vectors(K: TiledMatrix) -> float:
        return use.passes * K.pair_sums_cost(use.vectors) + count * rows * costs.WRITE

    by_subsets, for_row_sums = count * costs.subset_pair_sum(smaller, K.entry_cost), K
    if by_subsets < cost_by_vectors(K):  # Only then is it worth pricing the sums of the rows.
        for_row_sums = hierarchical_form(K, costs.OPERATOR)
        by_subsets += for_row_sums.product_cost(1)
    factor = centred_factor(K, min(cost_by_vectors(K), by_subsets), _MOST_FACTOR_BYTES)
    form = cheapest_form(K, use) if factor is None else kernel_matrix(Linear(), FLOAT64, factor)
    form = min(K, form, key=cost_by_vectors)
    if by_subsets < cost_by_vectors(form):
        form, values = for_row_sums, _by_subsets(for_row_sums, smaller, draws)
    else:
        values = _by_vectors(form, smaller, draws, use.vectors)
    magnitude = Magnitude.sampled(K).as_summed_by(form)
    return Statistics(values, magnitude.size + magnitude.peak / smaller**2)


@quiet
def mmd_test(
    X: Any,
    Y: Any,
    kernel: str | Kernel | None = None,
    *,
    n_permutations: int = 999,
    random_state: Any = None,
) -> MMDResult:
    """Test whether two sets of samples come from the same distribution.

    The statistic estimates the squared maximum mean discrepancy,
    ``E k(x, x') + E k(y, y') - 2 E k(x, y)``. That is the squared distance between the means of the
    two distributions in the kernel's Hilbert space. A small p-value is evidence that the
    distributions differ, and the witness shows where. All arithmetic is in float64, and values
    that are equal up to rounding count as equal.

    Args:
        X: The first set, of at least 2 independent rows or objects.
        Y: The second set, which also needs at least 2. Its size may differ from that of `X`.
        kernel: A kernel object, or a name that `gram` accepts. The default, None, is `RBF` with the
            median distance between the rows of both sets as its length scale. If there are more
            than 1,000 rows, the median is taken over 1,000 of them.
        n_permutations: The number of times that the rows are split at random into two sets of the
            same sizes. The smallest possible p-value is ``1 / (1 + n_permutations)``. The limit is
            1,000,000.
        random_state: A seed or a NumPy generator for the permutations. With the default, None, they
            differ from call to call.

    Returns:
        The statistic, the p-value and the witness function.
    """
    count = as_count(n_permutations, "n_permutations", high=MOST_PERMUTATIONS)
    rng = as_generator(random_state)
    if Y is None:
        raise TypeError("Y must hold samples, not None.")
    given = given_or_numeric(kernel, "kernel")
    chosen, first, second, _ = select(X, with_matched_columns(X, Y, given), given, {})
    n, m = first.shape[0], second.shape[0]
    for name, rows in (("X", n), ("Y", m)):
        if rows < 2:
            raise ValueError(f"{name} has {rows} sample(s), and the test needs at least 2.")
    first, second = in_one_precision(first, second, given=(X, Y))
    pooled = merge_ties(concatenate([first, second]))
    chosen = median_kernel(pooled) if kernel is None else chosen
    smaller = min(n, m)

    def draws() -> Iterator[Array]:
        yield np.arange(n) if n <= m else np.arange(n, n + m)
        for _ in range(count):
            yield rng.choice(n + m, smaller, replace=False)

    statistics = permuted_statistics(matrix_of(chosen, pooled), smaller, draws(), count + 1)
    pvalue, coef = statistics.p_value(), np.repeat([1 / n, -1 / m], [n, m])
    witness = RKHSFunction(remembering_names(chosen, X, Y), pooled, coef)
    return MMDResult(float(statistics.values[0]), pvalue, witness)
