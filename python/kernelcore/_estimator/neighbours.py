"""Notices a kernel whose width is far from suiting its samples.

Under one that is far too narrow, the Gram matrix is the identity. Under one that is far too wide,
it is constant. Either way a fit succeeds, and says much the same of every new sample.
"""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._input.samples import holds_numbers
from .._runtime.types import Array, Samples
from .._runtime.warn import warn
from ..engines._protocol import Matrix, block_of, rows_of
from ..matrices._sources import Source
from .distances import distinct_rows, positive_median

# A row has no neighbours if its kernel values at all other rows add up to this share of its own.
_FAINT = 0.01
# Rows look alike if the kernel typically falls between them by this share of its whole height.
_SLIGHT = 0.01
# Such a fall does no harm if the penalty is this share of it, summed over the rows, or less.
_NEGLIGIBLE = 0.01
# Fewer distinct rows than this may lie far apart, or close together, on purpose.
_LEAST_ROWS = 20
# A glance at a few rows clears nearly every fit. Otherwise a larger sample decides.
_GLANCE, _SURVEY = 8, 64
# Kernel values that differ by this many rounding units are taken to be equal.
_ROUNDING_UNITS = 8
# Under a narrow kernel with a cusp, rounding errors in X put a copy this share below the peak.
_NEAR_PEAK = 1e-9


def _spaced(n: int, count: int) -> Array:
    """That many evenly spaced rows among `n`, or all of them."""
    count = min(count, n)
    return np.arange(count) * n // count


def _company(source: Source, K: Matrix, count: int) -> tuple[Array, Array]:
    """For evenly spaced rows, how much of the kernel falls on other rows, and how many copies.

    The first is a share of the row's peak, and leaves out its copies. The second includes the row.
    """
    rows = _spaced(K.shape[0], count)
    block = rows_of(K, rows)
    peaks = block[np.arange(len(rows)), rows][:, None]
    slack = max(_NEAR_PEAK, _ROUNDING_UNITS * np.finfo(block.dtype).eps) * np.abs(peaks)
    is_copy = (block >= peaks - slack) & (block <= peaks + slack)
    if source.traits.has_white:  # It lifts a row above its copies.
        is_copy |= np.abs(block - source.traits.peak) <= slack
    floors = block.min(axis=1, keepdims=True)  # A constant term tells no rows apart.
    block -= floors
    block[is_copy] = 0
    return block.sum(axis=1) / (peaks - floors)[:, 0], is_copy.sum(axis=1)


def warn_if_isolated(source: Source, K: Matrix) -> None:
    """Warn if the training matrix `K` shows that a typical sample has no neighbours."""
    n = K.shape[0]
    if n < _LEAST_ROWS or not source.decays:
        return
    shares, _ = _company(source, K, _GLANCE)
    if not np.any(shares < _FAINT):
        return
    shares, copies = _company(source, K, _SURVEY)
    typical = np.median(shares)
    distinct = np.rint(n * np.mean(1 / np.maximum(copies, 1)))  # Each of c copies counts as 1 / c.
    if typical < _FAINT and distinct >= _LEAST_ROWS:
        warn(
            "The kernel sees no neighbours: for a typical row of X, its values at all rows that "
            f"differ add up to {typical:.1g} of its peak. So most new rows will get the same "
            'result. Scale the features, as StandardScaler does, pass gamma="scale" with a named '
            "kernel, or raise length_scale.",
            ConvergenceWarning,
        )


def _falls(K: Matrix, rows: Array, peak: float) -> Array:
    """How far the kernel lies below its peak, for each pair of these rows."""
    falls = peak - block_of(K, rows)[np.tri(len(rows), k=-1, dtype=bool)]
    falls[falls <= _ROUNDING_UNITS * np.finfo(K.dtype).eps * peak] = 0
    return falls


def warn_if_alike(
    source: Source, K: Matrix, samples: Samples, penalty: float | None = None
) -> None:
    """Warn if the kernel is so wide that it hardly tells the samples apart.

    Args:
        source: That of the kernel.
        K: The training matrix.
        samples: Those of `K`. They tell copies from rows that only the kernel takes for copies.
        penalty: What the model in effect adds to the diagonal of `K`, such as a ridge's alpha over
            the mean weight, or a process's noise variance. Under a small enough one, the fit makes
            up for the width and there is no warning. None is for a model that has no penalty.
    """
    n = K.shape[0]
    if n < _LEAST_ROWS or not source.decays:
        return
    peak = source.traits.peak
    height = peak - source.traits.floor
    if not (height > 0 and holds_numbers(samples)):
        return
    is_slight = _falls(K, _spaced(n, _GLANCE), peak) < _SLIGHT * height
    if np.count_nonzero(is_slight) < _GLANCE:  # That is under a third of the pairs.
        return
    rows = distinct_rows(samples, _SURVEY)
    if len(rows) < _LEAST_ROWS:
        return
    fall = positive_median(_falls(K.widened(), rows, peak))
    is_harmless = penalty is not None and penalty < _NEGLIGIBLE * n * fall
    if fall < _SLIGHT * height and not is_harmless:
        warn(
            "The kernel is so wide that all rows look alike: between typical rows of X, it falls "
            f"by only {fall / height:.1g} of its peak. So the fit is all but flat or linear. "
            'Scale the features, as StandardScaler does, pass gamma="scale" with a named kernel, '
            "or lower length_scale.",
            ConvergenceWarning,
        )


def warn_of_width(
    source: Source, K: Matrix, samples: Samples, penalty: float | None = None
) -> None:
    """Warn of a kernel that is far too narrow or far too wide, as the two functions above do."""
    warn_if_isolated(source, K)
    warn_if_alike(source, K, samples, penalty)
