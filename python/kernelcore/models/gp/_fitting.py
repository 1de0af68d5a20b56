"""A whole fit: it chooses the inference, tunes the process, and conditions on the result."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.neighbours import warn_of_width
from ..._runtime.counts import MOST_NEIGHBOURS
from ..._runtime.errors import NotDefinite
from ..._runtime.progress import Report, part_of, silent
from ..._runtime.types import FLOAT64
from ..._runtime.warn import warn
from ...kernels._scaled import AMPLITUDE, with_amplitudes
from ...kernels.tables._table import _Table
from ...matrices._sources import KernelSource, ScaledSource, Source
from ...optimise._space import Space, is_fixed
from ._observations import Observations
from ._process import Process
from ._settings import Settings
from ._tuning import tune_process
from .inference._choice import (
    final_inference,
    is_exact,
)
from .inference._exact_mean import affordable_mean, exact_mean
from .inference._inference import Fit, Inference
from .inference.laplace._inference import first_curvatures
from .likelihoods._likelihood import NOISE
from .posterior._local import LocalPosterior
from .posterior._low_rank import LowRankPosterior
from .search._correction import corrected
from .search._tuning import Tuned

# The jitters that are tried in turn on a singular matrix, as shares of its largest diagonal entry.
_JITTER_SHARES = tuple(10.0**power for power in range(-13, -5))
_TUNED_SHARE = 0.5  # Of the progress bar, if the conditioning may take long.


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


def warn_of_untuned(observations: Observations, process: Process) -> None:
    """Warn of a kernel that is far too narrow or too wide for the samples and the noise."""
    samples, precisions = observations.samples, first_curvatures(observations, process.likelihood)
    K = process.source.matrix(samples, FLOAT64)
    warn_of_width(process.source, K, samples, penalty=float(np.median(1 / precisions)))


def _conditioned(inference: Inference, process: Process) -> Fit:
    """With any jitter that rounding makes necessary."""
    size = process.source.matrix(inference.observations.samples, FLOAT64).diagonal().max()
    shares = _JITTER_SHARES if process.is_gaussian else ()
    for jitter in (0.0, *(float(size) * share for share in shares)):
        try:
            fit = inference.condition(process.with_jitter(jitter))
        except NotDefinite:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warn(message, LinAlgWarning)
        return fit
    advice = "Raise noise, or see" if NOISE in process.parameters() else "See"
    raise np.linalg.LinAlgError(
        f"The covariance matrix is not positive definite. {advice} check_psd."
    )


def _add_exact_mean(fit: Fit, observations: Observations, is_asked: bool, report: Report) -> None:
    """To an approximate fit. Only one that was asked for shows its coefficients."""
    posterior = fit.posterior
    assert isinstance(posterior, LocalPosterior)
    observations, process = fit.as_regression or (observations, fit.process)
    # Beside a basis, the mean of a table is close enough not to be worth a long solve.
    is_table = isinstance(process.source.kernel, _Table) and isinstance(posterior, LowRankPosterior)
    is_needed = fit.is_short and not is_table
    if is_asked:
        solution = exact_mean(observations, process, report)
        fit.coef = solution.coef
    elif found := affordable_mean(observations, process, report, is_needed=is_needed):
        solution = found
        posterior.exact_coef = solution.coef * posterior.scales[:, None]
    else:
        return
    if posterior.trend is not None and len(observations.terms):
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
        tuned, inference = tune_process(observations, process, space, settings, effort)
        process, observations = tuned.process, observations.rescaled(tuned.factors)
    report(tuned_share if tuned else 0, f"conditioning on {observations.rows:,} rows")
    if inference is None:
        inference = final_inference(observations, process, route.conditioning, settings.laplace)
    if tuned is None and not settings.was_tuned:
        warn_of_untuned(observations, process)
    fit = _conditioned(inference, process)
    was_approximate = tuned is not None and route.tuning != route.conditioning
    if was_approximate and inference.is_dense and process.is_gaussian:
        found = corrected(inference, fit, settings.bounds, part_of(report, tuned_share, 1))
        fit = found if isinstance(found, Fit) else _conditioned(inference, found)
    del inference  # Its memory serves the exact mean.
    if tuned and tuned.complaint:
        warn(tuned.complaint, ConvergenceWarning)
    if fit.coef is None and not fit.of_other_functions:
        _add_exact_mean(fit, observations, settings.exact_mean, part_of(report, tuned_share, 1))
    return fit, tuned
