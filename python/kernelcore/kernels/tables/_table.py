"""The kernel for tables, on the coordinates that `_features.py` describes.

With the squared distances s and the capped distances d of the features, it is

    a Matérn(√Σ wⱼ sⱼ) exp(-Σ vⱼ dⱼ)  +  Σ bⱼ (1 - dⱼ).

The first term has the interactions. For a label, its factor is 1 between equal labels and a tuned
similarity ``exp(-v)`` between others. For a number, that factor lets the function have steps. The
second term is additive: an offset for each label, and a random walk along each number.

No row says what a hole does in a column that had none, or a number beyond those that it had. Each
adds a *doubt*: the variance of the column's effect, or the square of the rise of a straight effect
of that size. That is one more random walk, along the sum of a row's doubts. All training rows lie
at its start, so it changes no mean.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._input.kinds import NUMBERS
from ..._input.validation import as_number
from ..._runtime.types import Array, Samples
from ...formula._maps import Columns
from ...formula._profiles import Metric, Traits, correlation
from ...formula._tree import Formula, Level, Mapped, Product, Profile, Sum
from ...formula._values import Lengths, Value
from .._base import Kernel, brief
from .._parameters import Parameter, Role
from .._scaled import AMPLITUDE
from .._stationary import matern_profile
from ._features import Features
from ._maps import MOST_DOUBT, ToFeatures, ToNeighbours
from ._schema import Schema
from ._warps import Warp

_NU = 1.5
_DECAYING = correlation("capped_laplacian", Metric.CAPPED, smoothness=0.5)
_FALLING = Traits("additive_capped", Metric.CAPPED, at_zero=0)
# The names of the formula's numbers.
INTERACTIONS, SMOOTH, ROUGH, ADDITIVE, LEVEL = "a", "w", "v", "b", "level"


class Weights(NamedTuple):
    """They are a, w, v and b above."""

    interactions: Array
    smooth: Array
    rough: Array
    additive: Array

    def formula(self, owners: Array, constant: float) -> Sum:
        """For an image whose first columns are smooth coordinates of the features in `owners`."""
        smooth = Columns(slice(len(owners)), None)
        rough = Columns(slice(len(owners), len(owners) + len(self.rough)), None)
        factors: list[Formula] = [
            Level(Value(INTERACTIONS, self.interactions.item())),
            Mapped(rough, Profile(_DECAYING, Lengths(ROUGH, 1 / self.rough))),
        ]
        if len(owners):
            lengths = Lengths(SMOOTH, self.smooth[owners] ** -0.5)
            factors.append(Mapped(smooth, matern_profile(lengths, _NU)))
        falls = Mapped(rough, Profile(_FALLING, Lengths(ADDITIVE, 1 / self.additive)))
        level = Level(Value(LEVEL, float(self.additive.sum()) + constant))
        return Sum([Product(factors), level, falls])

    def in_logarithms(self, owners: Array, slopes: dict[str, Array]) -> Array:
        """Given the derivatives in the numbers of that formula. The last axis has the weights."""
        parts = [slopes[INTERACTIONS] * self.interactions]
        if len(owners):
            firsts = np.flatnonzero(np.diff(owners, prepend=-1))
            parts.append(np.add.reduceat(slopes[SMOOTH], firsts, -1) * self.smooth**-0.5 / -2)
        parts.append(-slopes[ROUGH] / self.rough)
        parts.append(slopes[LEVEL] * self.additive - slopes[ADDITIVE] / self.additive)
        return np.concatenate(parts, axis=-1)

    @classmethod
    def of(cls, numbers: Array, features: Features) -> "Weights":
        return cls(*np.split(numbers, np.cumsum([1, features.smooth, len(features.columns)])))


def _is_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, Features | Schema):
        return _is_equal(ours.__getstate__(), theirs.__getstate__())
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_is_equal(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_is_equal, ours, theirs))
    return np.array_equal(ours, theirs) if isinstance(ours, np.ndarray) else bool(ours == theirs)


@dataclass(eq=False, repr=False)
class _Table(Kernel):
    """Only its own search tunes the weights. To any other, it is a kernel with an amplitude."""

    _features: Features
    _weights: Array  # Side by side.
    _doubts: Array  # For each number: the variance that a hole adds, and below that of its effect.
    amplitude: float = 1.0
    _parameters: ClassVar = {AMPLITUDE: Parameter(Role.AMPLITUDE)}

    @classmethod
    def untuned(cls, schema: Schema) -> "_Table":
        """It reads such tables, and has yet to see their values."""
        features = Features.of(schema, np.empty((0, len(schema.kinds))))
        return cls(features, np.ones(1 + 2 * len(features.columns)), np.zeros((2, 0)))

    def _check(self) -> float:
        return as_number(self.amplitude, AMPLITUDE, 0)

    def _formula(self, prefix: str = "") -> Formula:
        features, level = self._features, Level(Value(prefix + AMPLITUDE, self._check()))
        weights = Weights.of(self._weights, features)
        owners = np.arange(features.smooth).repeat(2)
        doubt = MOST_DOUBT * float(self._doubts[1].sum())
        terms = weights.formula(owners, doubt / 2)
        if doubt:
            walk = Profile(_FALLING, Lengths("doubt", 2 / doubt))
            terms = Sum([*terms.parts, Mapped(Columns(slice(-1, None), None), walk)])
        neighbours = ToNeighbours(features, weights.smooth, weights.rough)
        to_features = ToFeatures(features, self._doubts / (doubt or 1), neighbours)
        return Product([level, Mapped(to_features, terms)])

    def _schema(self) -> Schema:
        return self._features.schema

    def _reads_tables(self) -> bool:
        return True

    def _samples(self, X: Any, name: str) -> Samples:
        return self._schema().read(X, name)

    def _length_scales(self) -> list[float | Array]:
        """Those of the smooth interactions, at the median. Other columns have infinite ones."""
        features = self._features
        smooth = Weights.of(self._weights, features).smooth[len(features.cycles) :]
        lengths = np.full(len(features.schema.kinds), np.inf)
        for place, weight in enumerate(smooth):
            position, (knots, standings) = features.numbers[place], features.standings[place]
            if features.schema.kinds[position] == NUMBERS:
                middle = np.interp([0.45, 0.55], standings, knots)
                rise = np.ptp(Warp(*features.warps[:, place]).of(middle))
                lengths[position] = np.ptp(middle) / rise / weight**0.5
        return [lengths]

    def _kinds_in_use(self) -> list[str | None]:
        """What each column holds, or None if the kernel does not read it."""
        used = set(self._features.columns.tolist())
        return [kind if i in used else None for i, kind in enumerate(self._schema().kinds)]

    def _arguments(self) -> dict[str, Any]:
        return {AMPLITUDE: self.amplitude}

    def _with(self, arguments: dict[str, Any]) -> Kernel:
        return _Table(self._features, self._weights, self._doubts, **arguments)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Table):
            return NotImplemented
        ours, theirs = ([k.amplitude, k._weights, k._doubts, k._features] for k in (self, other))
        return _is_equal(ours, theirs)

    def _shown(self, amplitude: str) -> str:
        used, given = len(set(self._features.columns)), len(self._schema().kinds)
        return f"<kernel for a table, on {used} of its {given} columns, amplitude={amplitude}>"

    def __repr__(self) -> str:
        return self._shown(repr(self.amplitude))

    def __str__(self) -> str:
        return self._shown(brief(self.amplitude))
