"""The tuning of a whole fit: which inference it searches under, and on the rows in which order."""

from dataclasses import replace

import numpy as np

from ..._estimator.ties import merge_ties
from ..._runtime.threads import serial_blas
from ..._runtime.types import FLOAT64
from ...engines._protocol import all_entries
from ...kernels._scaled import AMPLITUDE
from ...kernels.tables._table import _Table
from ...matrices._sources import ScaledSource
from ...optimise._climb import COULD_NOT_MOVE
from ...optimise._space import Space
from ._noiseless import is_noiseless, least_noise
from ._observations import Observations
from ._order import canonical_order
from ._process import Process
from ._settings import EXACT, Settings
from .inference._choice import (
    inference_for,
    is_exact,
    series_inference,
    suits_series,
    tunes_as_series,
    tuning_inference,
)
from .inference._inference import Inference
from .inference._series import series_form
from .likelihoods._likelihood import NOISE
from .search._automatic import choose_kernel
from .search._problem import Effort, Problem
from .search._tuning import Tuned, at_given_periods, tune
from .tables._search import tune_table

_MOST_RETUNED_ROWS = 6000  # An exact search on more would take many minutes.


def _tune_on_matrix(
    observations: Observations, process: Process, space: Space, effort: Effort
) -> Tuned:
    """Tune the amplitude of a kernel in Python, which then has to give its matrix only once."""
    source = process.source
    unscaled = source.with_values({AMPLITUDE: 1.0}).matrix(observations.samples, FLOAT64)
    stored = replace(observations, samples=all_entries(unscaled))
    start = replace(process, source=ScaledSource(source.parameters()[AMPLITUDE].value.item()))
    tuned = tune(Problem(inference_for(stored, start), start), start, space, effort)
    amplitude = tuned.process.parameters()[AMPLITUDE].value.item()
    tuned.process = replace(tuned.process, source=source.with_values({AMPLITUDE: amplitude}))
    return tuned


def _tune_series(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> Tuned | None:
    """None if a state space does not suit the process, or the end of its search."""
    if not tunes_as_series(observations, process, settings.route.tuning, space.free):
        return None
    problem = Problem(series_inference(observations, process), process)
    start = at_given_periods(problem, process, settings.bounds, effort)
    tuned = tune(problem, start, Space(start.parameters(), settings.bounds), effort)
    has_left = tuned.complaint == COULD_NOT_MOVE or not series_form(observations, tuned.process)
    return None if has_left else tuned


def _searched(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """The outcome of the search, and its inference if that could go on to condition."""
    if settings.chooses_kernel:
        return choose_kernel(observations, settings.route, process, settings.bounds, effort), None
    source = process.source
    if not source.traits.is_native and source.parameters().keys() == {AMPLITUDE}:
        return _tune_on_matrix(observations, process, space, effort), None
    if tuned := _tune_series(observations, process, space, settings, effort):
        return tuned, None
    problem = Problem(tuning_inference(observations, process, settings.route), process)
    return tune(problem, process, space, effort), problem.inference


@serial_blas()
def _tuned(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """As `_searched`, with an inference only if that is dense, Gaussian and of these samples."""
    given, count = observations.samples, settings.route.tuning
    if process.source.is_native:  # No length scale is to follow from rounding errors.
        observations = replace(observations, samples=merge_ties(given))
    if is_exact(count, observations.rows) and not tunes_as_series(
        observations, process, count, space.free
    ):
        tuned, inference = _searched(observations, process, space, settings, effort)
        return tuned, inference if observations.samples is given and process.is_gaussian else None
    # The search draws samples of the rows.
    order = canonical_order(observations.samples, observations.targets[0])
    observations, process = observations.reordered(order), process.subset(order)
    tuned = _searched(observations, process, space, settings, effort)[0]
    tuned.process = tuned.process.subset(np.argsort(order))
    return tuned, None


def tune_process(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """The outcome of the search, and its inference if that can go on to condition.

    Neighbours do not hand a dense fit a noise that it cannot resolve.
    """
    if settings.chooses_kernel and isinstance(process.source.kernel, _Table):
        return tune_table(observations, process, settings.bounds, effort), None
    tuned, inference = _tuned(observations, process, space, settings, effort)
    route = settings.route
    if route.tuning == route.conditioning or suits_series(observations, tuned.process, None):
        return tuned, inference
    if not (process.is_gaussian and is_noiseless(observations, tuned.process)):
        return tuned, inference
    if observations.rows <= _MOST_RETUNED_ROWS:
        return _tuned(observations, process, space, replace(settings, route=EXACT), effort)
    if NOISE in space.free:
        tuned.process = tuned.process.with_jitter(least_noise(observations, tuned.process))
    return tuned, inference
