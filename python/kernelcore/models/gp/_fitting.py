"""Fits a Gaussian process: chooses the solver, tunes the prior, and conditions on the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.neighbours import warn_of_width
from ..._estimator.ties import merge_ties
from ..._runtime.counts import MOST_NEIGHBOURS
from ..._runtime.errors import NotDefinite
from ..._runtime.lapack import serial_blas
from ..._runtime.progress import Report, part_of, silent
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import warn
from ...engines._protocol import all_entries
from ...kernels._scaled import AMPLITUDE
from ...linalg._bordered import BorderedFactor
from ...matrices._sources import KernelSource, ScaledSource
from ...optimise._space import Space
from ...solvers._polynomial import Estimate
from ._automatic import choose_kernel
from ._dense import DenseSolver, Solution
from ._exact_mean import exact_mean
from ._observations import Observations
from ._prior import NOISE, Prior
from ._tuning import Effort, Problem, Tuned, solver_of, tune
from ._vecchia import VecchiaSolver

# The jitters that are tried in turn on a singular matrix, as shares of its largest diagonal entry.
_JITTER_SHARES = tuple(10.0**power for power in range(-13, -5))


@dataclass
class Settings:
    """How to fit.

    Attributes:
        effort: Of the search, or None to take the prior as it is.
        chooses_kernel: Whether the search replaces the prior's kernel by one that suits the data.
    """

    neighbours: int | None
    exact_mean: bool
    effort: Effort | None = None
    bounds: Any = None
    chooses_kernel: bool = False


@dataclass
class Fit:
    prior: Prior
    likelihood: float
    estimate: Estimate
    centres: Samples  # Those that the spread of forecasts comes from.
    coef: Array | None = None  # Of the exact mean, with a row for each target.
    # From the dense solver: its Cholesky factor, and C⁻¹ F as rows.
    factor: BorderedFactor | None = None
    design_coef: Array | None = None
    # For forecasts from neighbours: their count, and the centres' noise, residuals and design.
    near: dict[str, Any] | None = None
    steps: int = 0
    factors: Array | None = None  # By which the search has divided the targets.

    @classmethod
    def dense(
        cls, prior: Prior, samples: Samples, solution: Solution, factor: BorderedFactor
    ) -> "Fit":
        return cls(
            prior,
            solution.likelihood,
            solution.estimate,
            centres=samples,
            coef=solution.coef,
            factor=factor,
            design_coef=solution.design_coef,
        )


def _settle(
    solver: DenseSolver | VecchiaSolver, prior: Prior, samples: Samples
) -> tuple[float, Prior]:
    """The likelihood, and the prior with any jitter that rounding makes necessary."""
    size = prior.source.matrix(samples, FLOAT64).diagonal().max()
    if isinstance(solver, VecchiaSolver):
        solver.adapt(prior)  # So the result depends on the parameters, and not on the way to them.
    for jitter in (0.0, *(float(size) * share for share in _JITTER_SHARES)):
        try:
            value = solver.condition(settled := prior.with_jitter(jitter))
        except NotDefinite:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warn(message, LinAlgWarning)
        return value, settled
    raise np.linalg.LinAlgError(
        "The covariance matrix is not positive definite. Raise noise, or see check_psd."
    )


def _tune_on_matrix(observations: Observations, prior: Prior, bounds: Any, effort: Effort) -> Tuned:
    """Tune the amplitude of a kernel in Python, which then has to give its matrix only once."""
    source = prior.source
    unscaled = source.with_values({AMPLITUDE: 1.0}).matrix(observations.samples, FLOAT64)
    stored = replace(observations, samples=all_entries(unscaled))
    start = Prior(ScaledSource(source.parameters()[AMPLITUDE].value.item()), prior.noise)
    tuned = tune(Problem(stored, None, start), start, bounds, effort)
    amplitude = tuned.prior.source.parameters()[AMPLITUDE].value.item()
    found = Prior(source.with_values({AMPLITUDE: amplitude}), tuned.prior.noise)
    return replace(tuned, prior=found)


@serial_blas()
def _tuned(
    observations: Observations, prior: Prior, settings: Settings, effort: Effort
) -> tuple[Tuned, DenseSolver | VecchiaSolver | None]:
    """The outcome of the search, and its solver if that has these same samples."""
    source, bounds = prior.source, settings.bounds
    given = observations.samples
    if source.is_native:  # No length scale is to follow from rounding errors.
        observations = replace(observations, samples=merge_ties(given))
    if settings.chooses_kernel:
        return choose_kernel(observations, settings.neighbours, prior, bounds, effort), None
    runs_python = isinstance(source, KernelSource) and not source.is_native
    if runs_python and prior.parameters().keys() == {AMPLITUDE, NOISE}:
        return _tune_on_matrix(observations, prior, bounds, effort), None
    problem = Problem(observations, settings.neighbours, prior)
    tuned = tune(problem, prior, bounds, effort)
    return tuned, problem.solver if observations.samples is given else None


def fit_process(
    observations: Observations, prior: Prior, settings: Settings, report: Report = silent
) -> Fit:
    samples, count = observations.samples, settings.neighbours
    if count is not None and not prior.source.is_native:
        raise ValueError(
            "neighbors needs a kernel that is computed from features, and this one is precomputed "
            "or written in Python. Use neighbors=None, or a FeatureMapKernel."
        )
    if count is not None and MOST_NEIGHBOURS < count < observations.rows - 1:
        raise ValueError(
            f"neighbors must be at most {MOST_NEIGHBOURS:,}, not {count}. Start with 30, or pass "
            "neighbors=None for the exact process."
        )
    has_free = bool(Space(prior.parameters(), settings.bounds).free)
    tuned_share = 0.5 if settings.exact_mean and count else 1
    tuned = solver = None
    # Rows that the trend fits exactly, whatever they are, say nothing of the prior.
    if settings.effort and has_free and observations.rows > observations.terms:
        effort = replace(settings.effort, report=part_of(report, 0, tuned_share))
        tuned, solver = _tuned(observations, prior, settings, effort)
        prior, observations = tuned.prior, observations.rescaled(tuned.factors)
    solver = solver or solver_of(observations, count, prior)
    if tuned is None:
        penalty = float(np.median(prior.noise.of_rows(observations.rows)))
        warn_of_width(prior.source, prior.source.matrix(samples, FLOAT64), samples, penalty)
    likelihood, prior = _settle(solver, prior, samples)
    if tuned and tuned.complaint:
        warn(tuned.complaint, ConvergenceWarning)

    outputs = len(observations.targets)
    if isinstance(solver, DenseSolver):
        fit = Fit.dense(prior, samples, solver.solution, solver.factor())
        noise, values = prior.noise.of_rows(samples.shape[0]), observations.values
    else:
        fit = Fit(prior, likelihood, solver.estimate, solver.samples)
        noise, values = solver.merged.noise, solver.merged.values.T
    del solver
    if tuned:
        fit.steps, fit.factors = tuned.steps, tuned.factors
    if count is not None:
        known = np.vstack([fit.estimate.residuals(values), values[outputs:]])
        fit.near = {"count": count, "noise": noise, "values": np.ascontiguousarray(known.T)}
    if fit.coef is None and settings.exact_mean:
        fit.coef, exact = exact_mean(observations, prior, part_of(report, tuned_share, 1))
        fit.estimate = Estimate(exact, fit.estimate.information)
    return fit
