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
from ...optimise._space import Space, is_fixed
from ._observations import Observations
from ._process import Process
from .inference._choice import inference_for, is_exact
from .inference._exact_mean import exact_mean
from .inference._inference import Fit, Inference
from .likelihoods._gaussian import NOISE
from .search._automatic import choose_kernel
from .search._problem import Effort, Problem
from .search._tuning import Tuned, tune

# The jitters that are tried in turn on a singular matrix, as shares of its largest diagonal entry.
_JITTER_SHARES = tuple(10.0**power for power in range(-13, -5))


@dataclass
class Settings:
    neighbours: int | None = None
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


@serial_blas()
def _tuned(
    observations: Observations, process: Process, space: Space, settings: Settings, effort: Effort
) -> tuple[Tuned, Inference | None]:
    """The outcome of the search, and its inference if that has these same samples."""
    source, given = process.source, observations.samples
    if source.is_native:  # No length scale is to follow from rounding errors.
        observations = replace(observations, samples=merge_ties(given))
    if settings.chooses_kernel:
        count, bounds = settings.neighbours, settings.bounds
        return choose_kernel(observations, count, process, bounds, effort), None
    if not source.traits.is_native and process.parameters().keys() == {AMPLITUDE, NOISE}:
        return _tune_on_matrix(observations, process, space, effort), None
    problem = Problem(inference_for(observations, process, settings.neighbours), process)
    tuned = tune(problem, process, space, effort)
    return tuned, problem.inference if observations.samples is given else None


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


def fit_process(
    observations: Observations, process: Process, settings: Settings, report: Report = silent
) -> tuple[Fit, Tuned | None]:
    """The fit, and the outcome of the search if there was one."""
    if settings.neighbours is not None:
        _check_neighbours(settings.neighbours, process.source, observations.rows)
    space = Space(process.parameters(), settings.bounds)
    tuned_share = 0.5 if settings.exact_mean and settings.neighbours else 1
    tuned = inference = None
    # Rows that the trend fits exactly, whatever they are, say nothing of the parameters.
    if settings.effort and space.free and observations.rows > len(observations.terms):
        effort = replace(settings.effort, report=part_of(report, 0, tuned_share))
        tuned, inference = _tuned(observations, process, space, settings, effort)
        process, observations = tuned.process, observations.rescaled(tuned.factors)
    inference = inference or inference_for(observations, process, settings.neighbours)
    if tuned is None:
        warn_of_untuned(observations, process)
    fit = _conditioned(inference, process)
    del inference  # Its memory serves the exact mean.
    if tuned and tuned.complaint:
        warn(tuned.complaint, ConvergenceWarning)
    if fit.coef is None and settings.exact_mean:
        solution = exact_mean(observations, fit.process, part_of(report, tuned_share, 1))
        fit.coef = solution.coef
        if fit.posterior.trend is not None:
            fit.posterior.trend.coef = observations.start + solution.trend
    return fit, tuned
