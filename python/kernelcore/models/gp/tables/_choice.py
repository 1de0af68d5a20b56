"""Whether samples that are all numbers get the kernel for tables.

Maps, series and designed experiments do better under the smooth kernels of `search/_automatic.py`.
So only many columns, of which some are coarse or skewed, are taken for a table, and only if those
kernels do not forecast some held-out rows clearly better.
"""

import numpy as np

from ...._runtime.types import FLOAT64, Array, Samples
from ...._runtime.warn import holding_warnings
from ....kernels._base import Kernel
from ....kernels._stationary import RBF
from ....kernels.tables._schema import Schema
from ....kernels.tables._table import _Table
from ....kernels.tables._warps import skews
from ....matrices._sources import KernelSource
from .._fitting import fit_process
from .._observations import Observations
from .._order import shuffled_order
from .._process import Process
from .._settings import Settings
from ..likelihoods._gaussian import Gaussian
from ..search._problem import Effort

_FEWEST_COLUMNS, _MOST_COLUMNS, _FEWEST_ROWS = 5, 100, 200
_FITTED_ROWS, _HELD_OUT_ROWS = 400, 1000  # At the most. At least a third of the rows is held out.
_ROWS_OF_COARSE_VALUE = 5  # A coarse column has so many for each of its values.
_LEAST_SKEW = 2.0
_CLEAR_ERRORS = 2.0  # In standard errors of the mean difference between squared errors.
_CLEAR_RATIO = 1.5  # Of their means. A few large errors can hide that from a standard error.
_MOST_STEPS = 100


def _is_coarse_or_skewed(column: Array) -> bool:
    values = np.unique(column)
    if len(values) == 1:
        return False
    is_coarse = _ROWS_OF_COARSE_VALUE * len(values) <= len(column)
    return is_coarse or bool(abs(skews((column - values[0]) / np.ptp(values))) > _LEAST_SKEW)


def _squared_errors(kernel: Kernel, samples: Array, y: Array, fitted: int) -> Array:
    """Of the later rows, under a process that is tuned on so many first ones."""
    observations = Observations.of(samples[:fitted], y[:fitted], trend="constant")
    settings = Settings(effort=Effort(_MOST_STEPS), bounds={}, chooses_kernel=True)
    with holding_warnings():
        fit, _ = fit_process(observations, Process(KernelSource(kernel), Gaussian(1.0)), settings)
    return (fit.mean_and_std(observations, samples[fitted:])[0][:, 0] - y[fitted:]) ** 2


def suits_table(samples: Samples, y: Array, rows: Array) -> bool:
    """Judged by these rows, and by a regression on one target whatever the likelihood."""
    if not isinstance(samples, np.ndarray) or len(rows) < _FEWEST_ROWS:
        return False
    if not _FEWEST_COLUMNS <= samples.shape[1] <= _MOST_COLUMNS:
        return False
    samples, y = samples[rows].astype(FLOAT64, copy=False), y[rows].astype(FLOAT64)
    some = shuffled_order(samples, y)[: _FITTED_ROWS + _HELD_OUT_ROWS]
    samples, y, fitted = samples[some], y[some], min(_FITTED_ROWS, 2 * len(some) // 3)
    if not any(map(_is_coarse_or_skewed, samples.T)):
        return False
    y = (y - y.mean()) / (np.ptp(y) or 1)
    table = _Table.untuned(Schema.of_numbers(None, samples.shape[1]))
    of_table, of_smooth = (_squared_errors(own, samples, y, fitted) for own in (table, 1.0 * RBF()))
    losses = of_table - of_smooth
    is_clear = losses.mean() > _CLEAR_ERRORS * losses.std() / len(losses) ** 0.5
    return not (is_clear or of_table.mean() > _CLEAR_RATIO * of_smooth.mean())
