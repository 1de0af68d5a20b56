"""The covariance of tuned parameters, from the curvature of the evidence."""

import numpy as np

from ...._runtime.errors import Infeasible
from ...._runtime.threads import serial_blas
from ...._runtime.types import Array
from ....engines.cpu._labels import has_table
from ....optimise._space import Space
from .._observations import Observations
from .._process import Process
from ..inference._choice import Route, inference_for, series_inference, tunes_as_series
from ..inference._inference import Evidence

# With more rows or parameters, the information that a search uses stands in for the curvature.
_MOST_DIFFERENCED_ROWS, _MOST_DIFFERENCED_COORDINATES = 20_000, 40
_STEP_IN_ERRORS, _LONGEST_STEP = 0.1, 0.02  # Of a difference of slopes.
_LEAST_CURVATURE = 1e-8
_ON_BOUND = 1e-6


def _curvature(evidence: Evidence, *, has_many_rows: bool) -> Array:
    theta = evidence.space.start
    evidence.adapt(theta)
    information = evidence.informed(theta).information
    assert information is not None
    if has_many_rows or len(theta) > _MOST_DIFFERENCED_COORDINATES:
        return information
    errors = 1 / np.sqrt(information.diagonal() + _LEAST_CURVATURE)
    steps = np.minimum(_STEP_IN_ERRORS * errors, _LONGEST_STEP)
    try:
        changes = [
            evidence.sloped(theta - move).slope - evidence.sloped(theta + move).slope
            for move in np.diag(steps)
        ]
    except Infeasible:  # The fit lies at the edge of what float64 can factor.
        return information
    halves = np.array(changes) / (4 * steps[:, None])
    return halves + halves.T


def is_on_bound(space: Space) -> Array:
    is_asked = np.isin(space.names, list(space.asked))
    return is_asked & (np.minimum(space.start - space.low, space.high - space.start) < _ON_BOUND)


@serial_blas()
def error_factor(
    observations: Observations, process: Process, space: Space, neighbours: int | None
) -> Array:
    """A row for each coordinate. Their inner products are the covariance of the estimates."""
    is_free, rows = ~is_on_bound(space), observations.rows
    if not is_free.any():
        return np.empty((len(is_free), 0))
    functions = int(not process.is_gaussian)
    neighbours = neighbours or Route.of("auto", process.source, rows, functions).tuning
    if tunes_as_series(observations, process, neighbours, space.free):
        inference = series_inference(observations, process)
    else:
        inference = inference_for(observations, process, neighbours)
    # However many rows there are in all, some label may have few.
    has_labels = has_table(process.source.formula)
    evidence, has_many_rows = inference.evidences(process, space)[-1], rows > _MOST_DIFFERENCED_ROWS
    curvature = _curvature(evidence, has_many_rows=has_many_rows and not has_labels)
    curvature = curvature[np.ix_(is_free, is_free)]
    units = np.sqrt(np.maximum(curvature.diagonal(), 1))
    values, vectors = np.linalg.eigh(curvature / np.outer(units, units))
    factor = np.zeros((len(is_free), len(values)))
    factor[is_free] = (
        vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE)) / units[:, None]
    )
    return factor
