"""A whole fit: it chooses the inference, tunes the process, and conditions on the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.neighbours import warn_of_width
from ..._estimator.ties import merge_ties
from ..._runtime.counts import MOST_NEIGHBOURS
from ..._runtime.errors import NotDefinite
from ..._runtime.progress import Report, part_of, silent
from ..._runtime.threads import serial_blas
from ..._runtime.types import FLOAT64
from ..._runtime.warn import warn
from ...engines._protocol import all_entries
from ...kernels._scaled import AMPLITUDE, with_amplitudes
from ...matrices._sources import KernelSource, ScaledSource, Source
from ...optimise._climb import COULD_NOT_MOVE
from ...optimise._space import Space, is_fixed
from ._noiseless import is_noiseless, least_noise
from ._observations import Observations
from ._order import canonical_order
from ._process import Process
from .inference._choice import (
    Route,
    final_inference,
    inference_for,
    is_exact,
    suits_series,
    tunes_as_series,
    tuning_inference,
)
from .inference._exact_mean import affordable_mean, exact_mean
from .inference._inference import Fit, Inference
from .inference._series import SeriesInference, series_form
from .likelihoods._gaussian import NOISE
from .posterior._local import LocalPosterior
from .search._automatic import choose_kernel
from .search._correction import corrected
from .search._problem import Effort, Problem
from .search._tuning import Tuned, at_given_periods, tune

# The jitters that are tried in turn on a singular matrix, as shares of its largest diagonal entry.
_JITTER_SHARES = tuple(10.0**power for power in range(-13, -5))
_TUNED_SHARE = 0.5  # Of the progress bar, if the conditioning may take long.
_MOST_RETUNED_ROWS = 6000  # An exact search on more would take many minutes.
EXACT = Route(None, None)


@dataclass
class Settings:
    route: Route = EXACT
    exact_mean: bool = False
    effort: Effort | None = None  # Of the search, or None to take the process as it is.
    bounds: Any = None
    chooses_kernel: bool = False  # Whether the search replaces the kernel by one that suits.


def with_tuned_amplitudes(source: Source, bounds: dict[str, Any]) -> tuple[Source, dict[str, Any]]:
    """Give an amplitude to each term that has none, unless the user has fixed `AMPLITUDE`.

    It returns the bounds that remain.
    """
    if is_fixed(bounds, AMPLITUDE) and AMPLITUDE not in source.parameters():
        return source, {name: bound for name, bound in bounds.items() if name != AMPLITUDE}
    if isinstance(source, KernelSource):
        return KernelSource(with_amplitudes(source.kernel)), bounds
    return ScaledSource(), bounds


def _check_neighbours(count: int, source: Source, rows: int) -> None:
    if not source.is_native:
        raise ValueError(
            "neighbors needs a kernel that is computed from features, and this one is precomputed "
            "or written in Python. Use neighbors=None, or a FeatureMapKernel."
        )
    if count > MOST_NEIGHBOURS and not is_exact(count, rows):
        raise ValueError(
            f"neighbors must be at most {MOST_NEIGHBOURS:,}, not {count}. Start with 30, or pass "
            "neighbors=None for the exact process."
        )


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
    problem = Problem(SeriesInference(observations, process.source), process)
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
    if not process.source.traits.is_native and process.parameters().keys() == {AMPLITUDE, NOISE}:
        return _tune_on_matrix(observations, process, space, effort), None
    if tuned := _tune_series(observations, process, space, settings, effort):
        return tuned, None
    problem = Problem(tuning_inference(observations, process, settings.route), process)
    return tune(problem, process, space, effort), problem.inference


@serial_blas()
def _tuned(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """As `_searched`, with an inference only if that is dense and has these same samples."""
    given, count = observations.samples, settings.route.tuning
    if process.source.is_native:  # No length scale is to follow from rounding errors.
        observations = replace(observations, samples=merge_ties(given))
    if is_exact(count, observations.rows) and not tunes_as_series(
        observations, process, count, space.free
    ):
        tuned, inference = _searched(observations, process, space, settings, effort)
        return tuned, inference if observations.samples is given else None
    # The search draws samples of the rows.
    order = canonical_order(observations.samples, observations.targets[0])
    observations, process = observations.reordered(order), process.subset(order)
    tuned = _searched(observations, process, space, settings, effort)[0]
    tuned.process = tuned.process.subset(np.argsort(order))
    return tuned, None


def _tuned_for_conditioning(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """As `_tuned`, but neighbours do not hand a dense fit a noise that it cannot resolve."""
    tuned, inference = _tuned(observations, process, space, settings, effort)
    route = settings.route
    if route.tuning == route.conditioning or suits_series(observations, tuned.process, None):
        return tuned, inference
    if not is_noiseless(observations, tuned.process):
        return tuned, inference
    if observations.rows <= _MOST_RETUNED_ROWS:
        return _tuned(observations, process, space, replace(settings, route=EXACT), effort)
    if NOISE in space.free:
        tuned.process = tuned.process.with_jitter(least_noise(observations, tuned.process))
    return tuned, inference


def warn_of_untuned(observations: Observations, process: Process) -> None:
    """Warn of a kernel that is far too narrow or too wide for the samples and the noise."""
    samples, y = observations.samples, observations.targets[0]
    precisions = process.likelihood.derivatives(y, np.zeros(len(y))).curvature
    K = process.source.matrix(samples, FLOAT64)
    warn_of_width(process.source, K, samples, penalty=float(np.median(1 / precisions)))


def _conditioned(inference: Inference, process: Process) -> Fit:
    """With any jitter that rounding makes necessary."""
    size = process.source.matrix(inference.observations.samples, FLOAT64).diagonal().max()
    for jitter in (0.0, *(float(size) * share for share in _JITTER_SHARES)):
        try:
            fit = inference.condition(process.with_jitter(jitter))
        except NotDefinite:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warn(message, LinAlgWarning)
        return fit
    raise np.linalg.LinAlgError(
        "The covariance matrix is not positive definite. Raise noise, or see check_psd."
    )


def _add_exact_mean(fit: Fit, observations: Observations, is_asked: bool, report: Report) -> None:
    """To an approximate fit. Only one that was asked for shows its coefficients."""
    posterior = fit.posterior
    assert isinstance(posterior, LocalPosterior)
    if is_asked:
        solution = exact_mean(observations, fit.process, report)
        fit.coef = solution.coef
    elif found := affordable_mean(observations, fit.process, report, is_needed=fit.is_short):
        solution = found
        posterior.exact_coef = solution.coef * posterior.scales[:, None]
    else:
        return
    if posterior.trend is not None:
        posterior.trend.coef = observations.start + solution.trend


def fit_process(
    observations: Observations, process: Process, settings: Settings, report: Report = silent
) -> tuple[Fit, Tuned | None]:
    """The fit, and the outcome of the search if there was one."""
    route = settings.route
    if route.tuning is not None:
        _check_neighbours(route.tuning, process.source, observations.rows)
    space = Space(process.parameters(), settings.bounds)
    tuned_share = 1 if is_exact(route.tuning, observations.rows) else _TUNED_SHARE
    tuned = inference = None
    # Rows that the trend fits exactly, whatever they are, say nothing of the parameters.
    if settings.effort and space.free and observations.rows > len(observations.terms):
        effort = replace(settings.effort, report=part_of(report, 0, tuned_share))
        tuned, inference = _tuned_for_conditioning(observations, process, space, settings, effort)
        process, observations = tuned.process, observations.rescaled(tuned.factors)
    report(tuned_share if tuned else 0, f"conditioning on {observations.rows:,} rows")
    inference = inference or final_inference(observations, process, route.conditioning)
    if tuned is None:
        warn_of_untuned(observations, process)
    fit = _conditioned(inference, process)
    was_approximate = tuned is not None and route.tuning != route.conditioning
    if was_approximate and inference.is_dense:
        found = corrected(inference, fit, settings.bounds, part_of(report, tuned_share, 1))
        fit = found if isinstance(found, Fit) else _conditioned(inference, found)
    del inference  # Its memory serves the exact mean.
    if tuned and tuned.complaint:
        warn(tuned.complaint, ConvergenceWarning)
    if fit.coef is None:
        _add_exact_mean(fit, observations, settings.exact_mean, part_of(report, tuned_share, 1))
    return fit, tuned
