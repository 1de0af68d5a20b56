"""Fits a Gaussian process: chooses the solver, tunes the prior, and conditions on the result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from ..._estimator.neighbours import warn_if_isolated
from ..._runtime.progress import Report
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import warn
from ...linalg._bordered import BorderedFactor
from ._dense import DenseSolver, Solution
from ._exact_mean import exact_mean
from ._observations import Observations
from ._prior import Prior
from ._scoring import climb_by_scoring
from ._search_space import Space
from ._solver import Solver
from ._trend import Estimate
from ._tuning import climb_by_lbfgs, tune
from ._vecchia import VecchiaSolver

# The jitters that are tried in turn on a singular matrix, as shares of its largest diagonal entry.
_JITTER_SHARES = tuple(10.0**power for power in range(-13, -5))


@dataclass
class Settings:
    neighbours: int | None
    exact_mean: bool
    optimize: bool
    restarts: int = 0
    most_steps: int = 0
    rng: Any = None


@dataclass
class Fit:
    prior: Prior
    likelihood: float
    steps: int
    estimate: Estimate
    centres: Samples  # Those that the spread of forecasts comes from.
    coef: Array | None = None  # Of the exact mean, with a row for each target.
    # From the dense solver: its Cholesky factor, and C⁻¹ F as rows.
    factor: BorderedFactor | None = None
    design_coef: Array | None = None
    # For forecasts from neighbours: their count, and the centres' noise, residuals and design.
    near: dict[str, Any] | None = None

    @classmethod
    def dense(
        cls, prior: Prior, steps: int, samples: Samples, solution: Solution, factor: BorderedFactor
    ) -> "Fit":
        return cls(
            prior,
            solution.likelihood,
            steps,
            solution.estimate,
            centres=samples,
            coef=solution.coef,
            factor=factor,
            design_coef=solution.design_coef,
        )


def _is_whole(neighbours: int | None, n: int) -> bool:
    """If each row has all its predecessors as neighbours, the process is the dense one."""
    return neighbours is None or neighbours >= n - 1


def _settle(solver: Solver, prior: Prior, samples: Samples) -> tuple[float, Prior]:
    """The likelihood, and the prior with any jitter that rounding makes necessary."""
    size = prior.source.matrix(samples, FLOAT64).diagonal().max()
    solver.adapt(prior)  # So the result depends on the parameters, and not on the way to them.
    for jitter in (0.0, *(float(size) * share for share in _JITTER_SHARES)):
        try:
            value = solver.condition(settled := prior.with_jitter(jitter))
        except np.linalg.LinAlgError:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warn(message, LinAlgWarning)
        return value, settled
    raise np.linalg.LinAlgError(
        "The covariance matrix is not positive definite. Raise noise, or see check_psd."
    )


def _part(report: Report, start: float, end: float) -> Report:
    """A report that maps the progress of one stage to its interval of the whole progress bar."""
    return lambda share, note: report(start + (end - start) * min(max(share, 0), 1), note)


def fit_process(
    observations: Observations, space: Space, settings: Settings, report: Report
) -> Fit:
    samples, prior, count, steps = observations.samples, space.prior, settings.neighbours, 0
    if count is not None and not prior.source.is_native:
        raise ValueError(
            "neighbors needs a kernel that is computed from features, and this one is precomputed "
            "or written in Python. Use neighbors=None, or a FeatureMapKernel."
        )
    is_whole = _is_whole(count, samples.shape[0])
    merges = not prior.source.has_white
    solver = (
        DenseSolver(observations) if is_whole else VecchiaSolver(observations, count or 0, merges)
    )
    tuned_share = 0.5 if settings.exact_mean and not is_whole else 1
    if settings.optimize and space.free:
        prior, steps = tune(
            solver,
            space,
            settings.restarts,
            settings.most_steps,
            settings.rng,
            _part(report, 0, tuned_share),
            climb_by_lbfgs if is_whole else climb_by_scoring,
        )
    else:  # After a search, `tune` gives its own warnings instead.
        warn_if_isolated(prior.source, prior.source.matrix(samples, FLOAT64))
    likelihood, prior = _settle(solver, prior, samples)

    outputs = len(solver.targets)
    if isinstance(solver, DenseSolver):
        fit = Fit.dense(prior, steps, samples, solver.solution, solver.factor())
        noise, values = prior.noise.of_rows(samples.shape[0]), observations.values
    else:
        fit = Fit(prior, likelihood, steps, solver.estimate, solver.samples)
        noise, values = solver.merged.noise, solver.merged.values.T
    del solver
    if count is not None:
        known = np.vstack([fit.estimate.residuals(values), values[outputs:]])
        fit.near = {"count": count, "noise": noise, "values": np.ascontiguousarray(known.T)}
    if fit.coef is None and settings.exact_mean:
        fit.coef, exact = exact_mean(observations, prior, _part(report, tuned_share, 1))
        fit.estimate = Estimate(exact.coef, fit.estimate.factor)
    return fit
