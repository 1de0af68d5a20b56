"""The search: screen many starts, climb a few on a sample, and finish the best on all the rows.

A model gives its likelihood at several levels, each closer to the true one than the one before. The
first is explored, the second judges what was found there, and any others polish the winner in turn.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from .._runtime.errors import Infeasible
from .._runtime.progress import Report, part_of, share_of_digits, silent
from .._runtime.types import Array
from ._climb import Climb, End
from ._objective import Guide, Objective, Point
from ._screen import LEAST_SEPARATION, Screened, screen, screened, spread_out

# A gain in log likelihood that tells two optima apart. For comparison, moving a parameter by its
# standard error loses 0.5.
CLEAR_GAIN = 1.0
SIGNAL_GAIN = 2.0  # A fit to pure noise gains less than this by chance.
COMPARING_GAIN = 0.02  # Climbs that are only to be compared end when less than this is left.

_SCOUTS = 4  # The screened starts that are climbed.
_MOST_SCOUTING_STEPS = 40
_FINALISTS = 3  # The ends on a sample that are judged on more rows.
_FINALISTS_MARGIN = 10  # An end that trails the best on the sample by more is not among them.
_MOST_CLOSER_LOOKS = 3
_FEW_VALUES = 500  # On so few, a finer start is worth a climb however unlikely it is itself.
_SAME_HILL = 0.4  # A climb that comes this close to a higher end is on the way to it.
# A climb is given up if it trails another by more than this many times the gain that it expects,
# and by the margin too.
_OPTIMISM, _HOPELESS_MARGIN = 5, 3.0
_EXPLORED_SHARE, _JUDGED_SHARE = 0.2, 0.6  # Of the progress bar.


def _height(climb: Climb) -> float:
    return climb.end.point.value if climb.end else -math.inf


@dataclass
class Search:
    """The search of one likelihood.

    Attributes:
        levels: The likelihood on more and more rows. The last is the one to maximise.
        most_steps: The limit on the steps from any one start.
        restarts: Further starts, each of which is climbed in full.
        lead: An optimiser that takes the given start and the restarts. Its best end stands unless
            the search finds one that is clearly likelier.
        given: A start in place of that of the space.
        incumbent: The log likelihood that another model has reached. The search then only tries
            whether this one can beat that, from the given start and the best of the screened ones.
    """

    levels: Sequence[Objective]
    guide: Guide
    most_steps: int
    restarts: Sequence[Array] = ()
    lead: Callable[[Array], End] | None = None
    report: Report = silent
    given: Array | None = None
    incumbent: float | None = None
    _led: list[End] = field(default_factory=list)

    @property
    def judge(self) -> Objective:
        return self.levels[min(1, len(self.levels) - 1)]

    def _race(
        self, objective: Objective, rivals: list[Climb], climb: Climb, most_steps: int
    ) -> None:
        """Advance a climb for as long as it may beat its rivals, and add it to them."""
        ends = [rival.end for rival in rivals if rival.end]
        if objective is self.levels[-1]:
            ends += self._led
        best = max((end.point.value for end in ends), default=-math.inf)
        if objective is self.judge and self.incumbent is not None:
            best = max(best, self.incumbent)

        def proceed(point: Point, remaining: float) -> bool:
            if point.value + _OPTIMISM * remaining + _HOPELESS_MARGIN < best:
                return False
            higher = (end.point for end in ends if end.point.value > point.value)
            return all(self.guide.distance(point.theta, own.theta) > _SAME_HILL for own in higher)

        least_gain = max(COMPARING_GAIN, objective.least_gain)
        rivals.append(climb.advance(least_gain, most_steps, proceed))

    def _against_lead(self, starts: list[Screened], led: Point) -> list[Screened]:
        """The starts that are likelier than the leading end, or else the best one on another hill.

        Optimisers refit small noiseless models thousands of times, and a climb costs as much as the
        rest of such a fit.
        """
        if likelier := [start for start in starts if start.value > led.value]:
            return likelier
        is_apart = self.guide.distance(starts[0].theta, led.theta) > LEAST_SEPARATION
        return starts[:1] if is_apart else []

    def _explore(self, objective: Objective, climbs: list[Climb], given: Array | None) -> None:
        """Add climbs from the best of the screened starts, and from the given one."""
        count = _SCOUTS if self.incumbent is None else 1
        starts = spread_out(screen(objective, self.guide), self.guide, count)
        if objective is self.levels[-1] and not self.guide.has_noise and (led := self.led_end()):
            starts = self._against_lead(starts, led.point)
        if given is not None:
            starts.append(screened(objective, self.guide, given))
        is_final = objective is self.judge
        most_steps = self.most_steps if is_final else min(self.most_steps, _MOST_SCOUTING_STEPS)
        for start in sorted(starts, key=lambda start: -start.value):
            self._race(objective, climbs, Climb(objective, start.theta), most_steps)

    def _judged(self, theta: Array) -> Screened:
        self.judge.adapt(theta)
        return screened(self.judge, self.guide, theta)

    def _finalists(self, given: Array | None) -> list[End]:
        """The distinct ends of the climbs on a sample that come near the best."""
        scouts: list[Climb] = []
        self._explore(self.levels[0], scouts, given)
        ends = sorted((s.end for s in scouts if s.end), key=lambda end: -end.point.value)
        finalists: list[End] = []
        for end in ends:
            gaps = (self.guide.distance(end.point.theta, own.point.theta) for own in finalists)
            is_near = end.point.value > ends[0].point.value - _FINALISTS_MARGIN
            if is_near and all(gap > _SAME_HILL for gap in gaps):
                finalists.append(end)
        return finalists[:_FINALISTS]

    def _challenge(self, climbs: list[Climb], given: Array) -> None:
        """Add one climb, from the given start or from the best that the sample offers."""
        starts = [given, *(end.point.theta for end in self._finalists(None))]
        best = max(map(self._judged, starts), key=lambda start: start.value)
        self._race(self.judge, climbs, Climb(self.judge, best.theta), self.most_steps)

    def _highest(self, climbs: list[Climb]) -> Point | None:
        ends = [*self._led, *(climb.end for climb in climbs if climb.end)]
        return max((end.point for end in ends), key=lambda point: point.value, default=None)

    def _try(self, climbs: list[Climb], starts: Iterable[Array], least: float = -math.inf) -> None:
        """Add a climb from the likeliest of the starts, if its value is above the least."""
        tried = [screened(self.judge, self.guide, theta) for theta in starts]
        if tried and (best := max(tried, key=lambda start: start.value)).value > least:
            self._race(self.judge, climbs, Climb(self.judge, best.theta), self.most_steps)

    def _leads(self, theta: Array) -> list[list[Array]]:
        with suppress(Infeasible):
            if self.guide.has_leads and (residuals := self.judge.residuals(theta)):
                return [*self.guide.leads(theta, residuals)]
        return []

    def _look_closer(self, climbs: list[Climb]) -> None:
        """Add climbs towards whatever the best end may have taken for noise."""
        last = -math.inf
        margin = math.inf if self.judge.size <= _FEW_VALUES else _HOPELESS_MARGIN
        for _ in range(_MOST_CLOSER_LOOKS):
            if (best := self._highest(climbs)) is None or not best.value > last + CLEAR_GAIN:
                return
            for starts in self._leads(best.theta):
                self._try(climbs, starts)
            self._try(climbs, self.guide.finer(best.theta), best.value - margin)
            last = best.value

    def _judge_sample(self, climbs: list[Climb], given: Array) -> None:
        """Add climbs from the finalists, and from wherever the sample may have misled."""
        judge, guide, finalists = self.judge, self.guide, self._finalists(given)
        if len(finalists) > 1:
            finalists.sort(key=lambda end: -self._judged(end.point.theta).value)
        for count, end in enumerate(finalists):
            share = _EXPLORED_SHARE + (_JUDGED_SHARE - _EXPLORED_SHARE) * count / len(finalists)
            self.report(share, "comparing starts")
            self._race(judge, climbs, Climb(judge, end.point.theta, end.steps), self.most_steps)

        best = self._highest(climbs)
        if best is None or best.value < guide.flat * judge.size + SIGNAL_GAIN:
            self._explore(judge, climbs, None if self._led else given)
        elif not self._led:
            self._try(climbs, [given], best.value - _HOPELESS_MARGIN)

    def _start(self) -> Array:
        return self.judge.space.start if self.given is None else self.given

    def _in_full(self, start: Array) -> Climb:
        least_gain = max(COMPARING_GAIN, self.judge.least_gain)
        return Climb(self.judge, start).advance(least_gain, self.most_steps)

    def climb_from_given(self) -> Climb | None:
        """As `best_climb`, where the hill is known already."""
        climb = self._in_full(self._start())
        return climb if climb.end else None

    def led_end(self) -> End | None:
        """The best that the leading optimiser reaches, if there is one."""
        if self.lead and not self._led:
            self._led = self.levels[-1].from_each(self.lead, [self._start(), *self.restarts])
        return max(self._led, key=lambda end: end.point.value, default=None)

    def best_climb(self) -> Climb | None:
        """The highest climb on the level that judges, which is not yet polished."""
        self.report(0, "screening starts")
        if led := self.led_end():
            given, climbs = led.point.theta, []
        else:
            given, climbs = self._start(), self.judge.from_each(self._in_full, self.restarts)
        if len(self.levels) == 1:
            self._explore(self.judge, climbs, None if self._led else given)
        elif self.incumbent is None:
            self._judge_sample(climbs, given)
        else:
            self._challenge(climbs, given)
        if self.incumbent is None and (self.guide.has_noise or len(self.levels) > 1):
            self._look_closer(climbs)
        return max((climb for climb in climbs if climb.end), key=_height, default=None)

    def polished(self, climb: Climb) -> End | None:
        """Take a climb on the level that judges to the top of the last level.

        If the likelihood does not exist there, the climb ends where it was judged.
        """
        judged = climb.end
        whole, report = self.levels[-1], part_of(self.report, _JUDGED_SHARE, 1)
        if climb.end and whole is not self.judge:
            first, *others = self.levels[2:]
            climb = Climb(first, climb.end.point.theta, climb.end.steps)
            for level in others:
                report(0, "polishing on a part of the rows")
                climb = climb.advance(climb.least_gain, self.most_steps).onto(level)

        def show(point: Point, remaining: float) -> bool:
            share = share_of_digits(remaining / whole.size, whole.least_gain / whole.size)
            report(share, f"log likelihood {point.value:.6g}")
            return True

        return climb.advance(whole.least_gain, self.most_steps, show).end or judged

    def run(self) -> End | None:
        """The best end, or None if the likelihood exists at none of the starts."""
        climb, led = self.best_climb(), self.led_end()
        if climb is None or (led and not _height(climb) > led.point.value + CLEAR_GAIN):
            return led
        return self.polished(climb)
