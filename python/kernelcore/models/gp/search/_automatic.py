"""The kernel of a process that was given none, which is chosen by its likelihood.

The columns are first brought to one spread, so that their units have no say. The choices are then
made in turn: one length scale or one for each column, the smoothness, and a second, rough term.
Each richer model has to earn its further parameters.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._input.forms import as_dense, is_sparse
from ...._runtime.progress import part_of
from ...._runtime.types import Array, Samples
from ....kernels._algebra import _Sum
from ....kernels._base import Kernel
from ....kernels._scaled import _Scaled
from ....kernels._stationary import RBF, Matern
from ....kernels.starts._sizes import column_spreads, over_units
from ....matrices._sources import KernelSource
from ....optimise._climb import COULD_NOT_MOVE, Climb
from ....optimise._search import Search
from ....optimise._space import Space
from ..._copies import Copies
from .._observations import Observations
from .._process import Process
from ..inference._choice import Route, tuning_inference
from ..likelihoods._likelihood import NOISE, Likelihood
from ._problem import Effort, Problem
from ._starts import Starts
from ._tuning import Tuned, concluded

_PRICE_OF_PARAMETER = 1.5  # In log likelihood. By chance, a parameter gains 0.5 on average.
_FIRST_NU, _ROUGH_NU, _SMOOTHER_NUS = 1.5, 0.5, (2.5, math.inf)
# Columns get length scales of their own if there are no more than these, and so many rows for each.
_MOST_SCALES, _ROWS_FOR_SCALE = 100, 4
# More columns than these are taken to be in one unit, as pixels and words are.
_MOST_UNITS = 1000
_REACH_OF_UNIT = 0.5  # Values within so many spreads of a column's bulk count in its unit.
_UNIT_OF_CONSTANT = 1e12  # Times its value. A column that never varied then has no say.
# The rough term starts with this share of the amplitude, and this multiple of the length scale.
_ROUGH_SHARE, _ROUGH_REACH = 0.5, 8
_SHARES_OF_PROGRESS = 0.4, 0.7  # At which the length scales, and then the rest, have been chosen.


def _term(nu: float, lengths: Any = 1.0, amplitude: float = 1.0) -> Kernel:
    return _Scaled(RBF(lengths) if nu == math.inf else Matern(lengths, nu), amplitude)


@dataclass
class _Candidate:
    """A kernel whose search has gone far enough for a comparison."""

    process: Process
    starts: Starts
    search: Search
    climb: Climb | None

    @property
    def value(self) -> float:
        return self.climb.end.point.value if self.climb and self.climb.end else -math.inf

    @property
    def values(self) -> dict[str, Any]:
        assert self.climb is not None
        assert self.climb.end is not None
        return self.starts.space.values(self.climb.end.point.theta)


class _Contest:
    """Tunes one kernel after another on the same problem."""

    def __init__(
        self, problem: Problem, likelihood: Likelihood, bounds: Any, effort: Effort
    ) -> None:
        self.problem, self.likelihood = problem, likelihood
        self._bounds, self.effort = bounds, effort

    def entered(
        self, kernel: Kernel, start: dict[str, Any] | None = None, to_beat: float | None = None
    ) -> _Candidate:
        """Search the kernel. With a value `to_beat`, that is a brief search from near `start`."""
        candidate = self._posed(kernel, start)
        candidate.search.incumbent = to_beat
        candidate.climb = candidate.search.best_climb()
        return candidate

    def resumed(self, kernel: Kernel, start: dict[str, Any]) -> _Candidate:
        """Climb from `start` alone."""
        candidate = self._posed(kernel, start)
        candidate.climb = candidate.search.climb_from_given()
        return candidate

    def _posed(self, kernel: Kernel, start: dict[str, Any] | None) -> _Candidate:
        process = Process(KernelSource(kernel), self.likelihood)
        starts = self.problem.starts(process, Space(process.parameters(), self._bounds))
        effort = self.effort if start is None else replace(self.effort, restarts=0)
        search = self.problem.search(process, starts, effort)
        search.given = starts.typical if start is None else starts.space.coordinates(start)
        return _Candidate(process, starts, search, None)


def _units(samples: Samples, rows: Array) -> Array:
    if not 1 < samples.shape[1] <= _MOST_UNITS:
        return np.ones(1)
    spreads = column_spreads(samples, rows, _REACH_OF_UNIT)
    if np.isnan(spreads).all():
        return np.ones(1)
    first = as_dense(samples[:1])[0]
    return np.where(np.isnan(spreads), _UNIT_OF_CONSTANT * np.maximum(np.abs(first), 1), spreads)


def _first_choice(contest: _Contest, columns: int) -> _Candidate:
    """Between one length scale and one for each of so many columns."""
    if not 1 < columns <= min(_MOST_SCALES, contest.problem.observations.rows / _ROWS_FOR_SCALE):
        return contest.entered(_term(_FIRST_NU))
    each = contest.entered(_term(_FIRST_NU, np.ones(columns)))
    if each.climb is None:
        return each
    start = each.values | {"length_scale": np.median(each.values["length_scale"])}
    to_beat = each.value - _PRICE_OF_PARAMETER * (columns - 1)
    shared = contest.entered(_term(_FIRST_NU), start, to_beat)
    return shared if shared.value > to_beat else each


def _smoothness(contest: _Contest, start: dict[str, Any]) -> tuple[float, _Candidate]:
    """Go on to smoother kernels for as long as they gain, or else try a rougher one.

    The smoothness is a parameter like any other, since on few rows a chance gain forecasts worse.
    """
    nu, best = _FIRST_NU, contest.resumed(_term(_FIRST_NU), start)
    for others in (_SMOOTHER_NUS, [_ROUGH_NU]):
        for other in others if nu == _FIRST_NU and best.climb else ():
            to_beat = best.value + _PRICE_OF_PARAMETER * (nu == _FIRST_NU)
            challenger = contest.entered(_term(other), best.values, to_beat)
            if not challenger.value > to_beat:
                break
            nu, best = other, challenger
    return nu, best


def _with_rough_term(contest: _Contest, nu: float, single: _Candidate) -> _Candidate | None:
    """A smooth kernel alone overshoots in the gaps of a field that varies on many scales."""
    values = single.values
    amplitude, length = values.pop("amplitude"), values.pop("length_scale")
    values |= {
        "k1__amplitude": (1 - _ROUGH_SHARE) * amplitude,
        "k1__length_scale": length,
        "k2__amplitude": _ROUGH_SHARE * amplitude,
        "k2__length_scale": _ROUGH_REACH * length,
    }
    to_beat = single.value + 2 * _PRICE_OF_PARAMETER
    best = None
    # Relieved of the roughness, the first term may be smoother than it was alone.
    for own in (own for own in (_FIRST_NU, *_SMOOTHER_NUS) if own >= nu):
        double = contest.entered(_term(own) + _term(_ROUGH_NU), values, to_beat)
        if not double.value > to_beat:
            break
        best, values, to_beat = double, double.values, double.value
    return best


def _may_gain_by_own_scales(nu: float, best: _Candidate, observations: Observations) -> bool:
    """The proportions were tuned roughly, and under the first smoothness on the first two levels.

    That is too rough for a restricted likelihood, whose ridges are long and flat.
    """
    return nu != _FIRST_NU or len(best.search.levels) > 2 or observations.lost_rows > 0


def _in_units(kernel: Kernel, units: Array) -> Kernel:
    """The kernel of the columns before they were divided by these units."""
    if isinstance(kernel, _Sum):
        return kernel._with_parts(lambda _, term: _in_units(term, units))
    lengths = kernel.get_params()["length_scale"] * units
    return kernel._with_values({"length_scale": lengths if len(lengths) > 1 else lengths.item()})


def _restate(problem: Problem, units: Array) -> None:
    if len(units) > 1:
        scaled = over_units(problem.observations.samples, units)
        problem.restate(replace(problem.observations, samples=scaled))


def without_copies(observations: Observations, process: Process) -> tuple[Observations, Process]:
    """Mere copies of rows would pass for proof that there is no noise."""
    samples = observations.samples
    if is_sparse(samples) and samples.shape[1] <= _MOST_SCALES:
        observations = replace(observations, samples=samples.toarray())
    if process.likelihood.is_discrete:
        return observations, process
    rows = Copies.among(observations.samples, observations.targets.T).firsts
    if not len(observations.terms) < len(rows) < observations.rows:
        return observations, process
    return observations.subset(process.source, rows), process.subset(rows)


def choose_kernel(
    observations: Observations,
    route: Route,
    process: Process,
    bounds: Any,
    effort: Effort,
) -> Tuned:
    """Replace the kernel by the likeliest of the candidates, and tune the likelihood."""
    observations, like = without_copies(observations, process)
    like = replace(like, source=KernelSource(_term(_FIRST_NU)))
    problem = Problem(tuning_inference(observations, like, route), like)
    units = _units(observations.samples, problem.sampler.surveyed)
    _restate(problem, units)
    if len(problem.factors) > 1:
        problem.balanced_starts(like, Space(like.parameters(), bounds))

    report = effort.report
    first, second = _SHARES_OF_PROGRESS
    contest = _Contest(problem, like.likelihood, bounds, effort)
    contest.effort = replace(effort, report=part_of(report, 0, first))
    best = _first_choice(contest, len(units))
    if best.climb is None and NOISE not in best.starts.space.free:
        contest.likelihood = problem.with_least_jitter(like).likelihood
        best = _first_choice(contest, len(units))
    if best.climb is None:
        return Tuned(process, 0, problem.factors, COULD_NOT_MOVE)

    # The proportions of the length scales now stay as they are, and become part of the units.
    contest.effort = replace(effort, report=lambda _, note: report(first, "choosing the kernel"))
    start = best.values
    has_own_scales = np.ndim(start["length_scale"]) > 0
    if has_own_scales:
        _restate(problem, start["length_scale"])
        units, start["length_scale"] = units * start["length_scale"], 1.0
    nu, best = _smoothness(contest, start)
    if best.climb and (double := _with_rough_term(contest, nu, best)):
        best = double
    elif best.climb and has_own_scales and _may_gain_by_own_scales(nu, best, observations):
        lengths = np.full(len(units), best.values["length_scale"])
        best = contest.resumed(
            _term(nu, np.ones(len(units))), best.values | {"length_scale": lengths}
        )

    best.search.report = part_of(report, second, 1)
    end = best.search.polished(best.climb) if best.climb else None
    if end is None:
        return Tuned(process, 0, problem.factors, COULD_NOT_MOVE)
    tuned = concluded(problem, best.process, best.starts, end, effort)
    # The likelihood is that of all the rows, and without any jitter of the search.
    likelihood = process.likelihood.with_values(best.starts.space.values(end.point.theta))
    tuned.process = Process(KernelSource(_in_units(tuned.process.source.kernel, units)), likelihood)
    return tuned
