"""The test of independence by the Hilbert-Schmidt criterion."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._estimator.ties import merge_ties
from .._input.validation import as_count, as_generator
from .._runtime.counts import MOST_PERMUTATIONS
from .._runtime.stored import Stored
from .._runtime.types import FLOAT64, Array, Samples
from .._runtime.warn import quiet
from ..engines._protocol import rows_of
from ..kernels._base import Kernel
from ..kernels._names import select
from ..matrices._computed import kernel_matrix
from ..matrices._dense import finite, row_dots
from ..rkhs import RKHSFunction
from ._choice import given_or_numeric, median_kernel
from ._frames import as_column, remembering_names
from ._hsic_sums import permuted_statistics
from ._matrices import matrix_of

_LEAST_ROWS = 4
_WITNESS_ENTRIES_AT_ONCE = 1 << 20


def _require_pairs(X: Samples, Y: Samples) -> int:
    if X.shape[0] != Y.shape[0]:
        raise ValueError(
            f"X has {X.shape[0]:,} samples and Y has {Y.shape[0]:,}. Their rows must be paired."
        )
    return X.shape[0]


@dataclass(eq=False)
class HSICResult(Stored):
    """The result of `hsic_test`.

    Attributes:
        statistic: The unbiased estimate of the Hilbert-Schmidt independence criterion. It can be
            negative if the dependence is weak or absent.
        pvalue: The p-value, ``(1 + hits) / (1 + n_permutations)``. A hit is a permutation whose
            statistic is at least as large as the observed one.
    """

    statistic: float
    pvalue: float
    # The mean of k(x, ·) over X, and that of l(y, ·) over Y.
    _means: tuple[RKHSFunction, RKHSFunction] = field(init=False, repr=False)

    @quiet
    def witness(self, X: Any, Y: Any) -> Array:
        """Show which pairs of values are more common than independence would make them.

        Args:
            X: Values of the first variable, one in each row.
            Y: The value of the second variable that goes with each row of `X`.

        Returns:
            For each pair (x, y), the covariance of ``k(x, ·)`` and ``l(y, ·)`` over the tested
                data, where k and l are the two kernels. It is positive where such pairs are more
                common than under independence, and negative where they are rarer.
        """
        of_x, of_y = self._means
        X, Y = of_x._samples(X, "X"), of_y._samples(as_column(Y, of_y.kernel), "Y")
        values, n = np.empty(_require_pairs(X, Y)), len(of_x.coef)
        K = kernel_matrix(of_x.kernel, FLOAT64, X, of_x.centers)
        L = kernel_matrix(of_y.kernel, FLOAT64, Y, of_y.centers)
        step = -(-_WITNESS_ENTRIES_AT_ONCE // n)
        for start in range(0, len(values), step):
            rows = np.arange(start, min(start + step, len(values)))
            centred = (
                block - block.mean(axis=1, keepdims=True)
                for block in (rows_of(K, rows), rows_of(L, rows))
            )
            values[rows] = row_dots(*centred) / n
        return finite(values)


@quiet
def hsic_test(
    X: Any,
    Y: Any,
    kernel_x: str | Kernel | None = None,
    kernel_y: str | Kernel | None = None,
    *,
    n_permutations: int = 999,
    random_state: Any = None,
) -> HSICResult:
    """Test whether two variables are independent, given paired samples of them.

    The statistic estimates the Hilbert-Schmidt independence criterion, which is the squared norm of
    the variables' covariance in the Hilbert spaces of two kernels. A small p-value is evidence that
    they depend on each other in some way, linear or not. All arithmetic is in float64, and values
    that are equal up to rounding count as equal.

    Args:
        X: The samples of the first variable, as at least 4 rows or objects.
        Y: The sample of the second variable that goes with each row of `X`. Different pairs must be
            independent of each other. A one-dimensional `Y` is read as a single column, except that
            a kernel written in Python receives it as it is.
        kernel_x: The kernel for `X`, as an object or a name that `gram` accepts. The default, None,
            is `RBF` with the median distance between the rows as its length scale. If there are
            more than 1,000 rows, the median is taken over 1,000 of them.
        kernel_y: The kernel for `Y`, with the same default. Use `Categorical` for class labels.
        n_permutations: The number of times that the rows are paired again at random. The smallest
            possible p-value is ``1 / (1 + n_permutations)``. The limit is 1,000,000.
        random_state: A seed or a NumPy generator for the permutations. With the default, None, they
            differ from call to call.

    Returns:
        The statistic and the p-value, in an object whose `witness` method shows the dependence.
    """
    count = as_count(n_permutations, "n_permutations", high=MOST_PERMUTATIONS)
    rng = as_generator(random_state)
    of_x, of_y = given_or_numeric(kernel_x, "kernel_x"), given_or_numeric(kernel_y, "kernel_y")
    of_x, x, _, _ = select(X, None, of_x, {})
    of_y, y, _, _ = select(as_column(Y, of_y), None, of_y, {}, "Y")
    if (n := _require_pairs(x, y)) < _LEAST_ROWS:
        raise ValueError(f"X and Y have {n} sample(s), and the test needs at least {_LEAST_ROWS}.")
    x, y = merge_ties(x), merge_ties(y)
    of_x = median_kernel(x) if kernel_x is None else of_x
    of_y = median_kernel(y) if kernel_y is None else of_y

    def orders() -> Iterator[Array]:
        yield np.arange(n)
        for _ in range(count):
            yield rng.permutation(n)

    statistics = permuted_statistics(matrix_of(of_x, x), matrix_of(of_y, y), orders(), count + 1)
    result = HSICResult(float(statistics.values[0]), statistics.p_value())
    shares = np.full(n, 1 / n)
    result._means = (
        RKHSFunction(remembering_names(of_x, X), x, shares),
        RKHSFunction(remembering_names(of_y, Y), y, shares),
    )
    return result
