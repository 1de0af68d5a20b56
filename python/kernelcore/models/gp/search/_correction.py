"""A few exact steps after an approximate search, where the exact fit shows that to have misled.

A kernel is never quite right for its data. So under a smooth kernel of many features, the values
that predict best from a hundred rows are not those that predict best from all. The errors of the
exact process are then larger or smaller than it expects, and its error bars would be off as much.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from ...._runtime import costs
from ...._runtime.errors import Infeasible
from ...._runtime.progress import Report
from ...._runtime.threads import serial_blas
from ....matrices._dense import inner
from ....optimise._ascent import newton_step
from ....optimise._space import Space
from ....solvers._polynomial import Estimate
from ..._copies import Copies
from .._noiseless import is_noiseless
from .._observations import Observations
from .._process import Process
from ..inference._inference import Fit, Inference
from ..inference._restricted import Restriction, trend_prior
from ._problem import Problem

# The search has misled if the exact errors' mean square is off by more than this share, and by more
# than so many times what chance would explain.
_MOST_MISFIT, _STANDARD_ERRORS = 0.08, 3
_LEAST_GAIN = 1.0
# Within this factor of the least noise, errors are small because the noise could fall no further.
_NEAR_ROUNDING = 1000


def _misfit_if_misled(fit: Fit, observations: Observations) -> float | None:
    """The mean square of the standardised errors of a dense fit, if that is far from 1."""
    assert fit.coef is not None
    targets = observations.targets
    misfit = float(np.einsum("ij,ij->", fit.coef, targets)) / observations.size
    most = max(_MOST_MISFIT, _STANDARD_ERRORS * math.sqrt(2 / targets.size))
    if not (misfit > 0 and abs(math.log(misfit)) > most):
        return None
    if is_noiseless(observations, fit.process, _NEAR_ROUNDING):
        return None
    # A search may have left out mere copies of rows, which have no errors.
    has_copies = len(Copies.among(observations.samples, targets.T).firsts) < observations.rows
    return None if has_copies else misfit


def _as_searched(fit: Fit, observations: Observations) -> float:
    """The evidence that a search would find at the fit's parameters."""
    if (trend := fit.posterior.trend) is None:
        return fit.evidence
    estimate = Estimate(trend.coef, inner(trend.factor, trend.factor))
    return fit.evidence + Restriction.of(estimate, trend_prior(observations)).value


@serial_blas()
def corrected(inference: Inference, fit: Fit, bounds: Any, report: Report) -> Fit | Process:
    """A fit that is at least as likely, or else the process that should be conditioned on.

    The given fit lies in the dense inference's memory, and is lost unless it is returned.
    """
    process, misfit = fit.process, _misfit_if_misled(fit, inference.observations)
    if misfit is None:
        return fit
    starts = Problem(inference, process).starts(process, Space(process.parameters(), bounds))
    if not starts.scales_wholly:  # Even the likeliest values may then leave any misfit.
        return fit
    space = starts.space
    evidence = inference.evidences(process, space)[-1]
    theta = space.clipped(space.start + math.log(misfit) * starts.scaling)
    best, best_value = space.start, _as_searched(fit, inference.observations)
    steps = costs.exact_steps(inference.observations.rows)
    with suppress(Infeasible):
        for step in range(steps if evidence.is_informed else 0):
            report(step / (steps + 1), "correcting the search on the exact likelihood")
            point = evidence.informed(theta)
            if point.value < best_value - _LEAST_GAIN:
                return evidence.at(best)
            best, best_value, theta = theta, point.value, newton_step(evidence, point)
            if point.slope @ (theta - best) / 2 < _LEAST_GAIN:
                break
        report(steps / (steps + 1), "conditioning again")
        last = inference.condition(evidence.at(theta))
        if _as_searched(last, inference.observations) > best_value - _LEAST_GAIN:
            return last
    return evidence.at(best)
