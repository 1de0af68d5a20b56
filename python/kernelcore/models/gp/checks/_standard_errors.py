"""The estimates of a fitted process, under the names that users know, with standard errors."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.types import Array
from ....kernels._base import Kernel
from ....kernels._columns import _On
from ....kernels._coregional import LOADINGS, VARIANCES, Coregional
from ....kernels._parameters import LOGARITHM, Role
from ....kernels._places import _OnPlaces
from ....linalg._bordered import BorderedFactor
from ....matrices._dense import lengths
from ....optimise._space import Space
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import NOISE
from ..likelihoods._names import NamedLikelihood
from ..prior._by_output import AnyDesign, DesignByOutput
from ..prior._fitted_trend import FittedTrend
from ._curvature import error_factor, is_on_bound
from ._summary import AT_BOUND, FIXED, REDUNDANT, UNDETERMINED, Line

# A parameter is not determined if the standard error of its logarithm is larger. Its 95% interval
# then spans a factor of 50. For an angle this is in radians, and for a correlation in Fisher's z.
_LARGEST_ERROR = 1.0
_NEARLY_ONE = 0.97
_DELTA = 1e-6  # The step by which what is shown is differentiated in the coordinates.


class _Shown(NamedTuple):
    """A number that users see, and the parameter that it follows from."""

    name: str
    value: float
    parameter: str
    # What the standard error is judged in.
    coordinate: Callable[[float], Any] = np.log


def _fishers_z(correlation: float) -> float:
    """It stays finite at ±1, where a correlation may be well determined."""
    return math.atanh(_NEARLY_ONE * correlation)


def _entries(name: str, values: Array, keys: list[Any] | None, **options: Any) -> Iterator[_Shown]:
    if keys is None or len(keys) != len(values):
        keys = list(range(len(values)))
    for key, value in zip(keys, values.tolist(), strict=True):
        yield _Shown(f"{name}[{key}]" if len(values) > 1 else name, value, name, **options)


def _of_kernel(kernel: Kernel, columns: list[Any] | None, prefix: str = "") -> Iterator[_Shown]:
    """`columns` are the names of those that it sees."""
    if isinstance(kernel, Coregional):
        labels = [] if kernel.labels is None else list(kernel.labels)
        correlation = kernel.correlation
        yield from _entries(prefix + VARIANCES, kernel.covariance.diagonal(), labels)
        for row, column in zip(*np.tril_indices(len(labels), -1), strict=True):
            name = f"{prefix}correlation[{labels[column]}, {labels[row]}]"
            yield _Shown(name, correlation[row, column], prefix + LOADINGS, _fishers_z)
        return
    parts = {prefix + kernel._prefix_of(name): part for name, part in kernel._parts().items()}
    of_parts = {name for start, part in parts.items() for name in part._declared(start)}
    for name, own in kernel._declared(prefix).items():
        if name not in of_parts:
            coordinate = np.log if own.parameter.transform is LOGARITHM else np.positive
            yield from _entries(name, own.value, columns, coordinate=coordinate)
    if isinstance(kernel, _On) and columns is not None:
        columns = [columns[place] for place in kernel._picked(np.arange(len(columns)))]
    for start, part in parts.items():
        yield from _of_kernel(part, None if isinstance(kernel, _OnPlaces) else columns, start)


class Naming(NamedTuple):
    """What users call the parts of a model."""

    columns: list[Any] | None
    of_labels: set[int]  # The positions of those that hold labels.
    targets: list[Any] | None  # None if y was a vector.
    outputs: list[Any] | None
    likelihood: NamedLikelihood

    def _shown(self, process: Process) -> list[_Shown]:
        source, shown = process.source, list[_Shown]()
        if isinstance(source.kernel, Kernel):
            shown += _of_kernel(source.kernel, self.columns)
        else:
            shown += [
                _Shown(name, own.value.item(), name) for name, own in source.parameters().items()
            ]
        for name, own in process.likelihood.parameters().items():
            if name != NOISE or (process.is_gaussian and not own.frozen):
                shown += _entries(name, own.value, self.outputs)
            elif not own.frozen:  # Users may know it by another name.
                public, value = next(iter(self.likelihood.shown(own.value.item()).items()))
                shown.append(_Shown(public, value, NOISE))
        return shown

    def of_parameters(
        self, observations: Observations, process: Process, space: Space, neighbours: int | None
    ) -> tuple[list[Line], bool]:
        """They come with whether the data determines all amplitudes."""
        shown = self._shown(process)
        factor = error_factor(observations, process, space, neighbours)
        of_values, of_coordinates = np.zeros((2, len(shown), len(factor)))
        for place, move in enumerate(_DELTA * np.eye(len(factor))):
            above, below = (
                self._shown(process.with_values(space.values(space.start + own)))
                for own in (move, -move)
            )
            for row, (high, low) in enumerate(zip(above, below, strict=True)):
                if high.value != low.value:
                    of_values[row, place] = high.value - low.value
                    of_coordinates[row, place] = high.coordinate(high.value) - low.coordinate(
                        low.value
                    )
        errors, doubts = (
            np.linalg.norm(own @ factor, axis=1) / (2 * _DELTA)
            for own in (of_values, of_coordinates)
        )
        is_held = [bool(row.any()) for row in of_values[:, is_on_bound(space)]]

        def line(own: _Shown, error: float, doubt: float, is_held: bool) -> Line:
            if own.parameter not in space.free or is_held:
                return Line(own.name, own.value, math.nan, AT_BOUND if is_held else FIXED)
            return Line(
                own.name, own.value, error, "" if 0 < doubt <= _LARGEST_ERROR else UNDETERMINED
            )

        lines = [line(*own) for own in zip(shown, errors, doubts, is_held, strict=True)]
        open_names = {
            own.parameter
            for own, found in zip(shown, lines, strict=True)
            if found.note == UNDETERMINED
        }
        return lines, open_names.isdisjoint(space.names[space.have(Role.AMPLITUDE)].tolist())

    def _terms(self, design: AnyDesign) -> list[str | None]:
        """Their names. A column of labels has places among the terms, which are None."""
        if isinstance(design, DesignByOutput):
            parts = zip(design.outputs.labels, design.designs, strict=True)
            return [
                term and f"{term}[{label}]" for label, own in parts for term in self._terms(own)
            ]
        if callable(design.kind):
            return [f"trend: term {place}" for place in range(design.basis.shape[1])]
        count, columns = len(design.origin), self.columns or []
        pairs = combinations_with_replacement(range(count if design.kind == "quadratic" else 0), 2)
        terms: list[tuple[int, ...]] = [(), *((place,) for place in range(count)), *pairs]
        return [
            None
            if self.of_labels.intersection(term)
            else "trend: " + (" * ".join(str(columns[place]) for place in term) or "constant")
            for term in terms
        ]

    def of_trend(self, trends: list[FittedTrend], coef: Array, scales: Array) -> Iterator[Line]:
        """The errors are the median of those of the trends. `coef` has a column for each target."""
        design = trends[0].design
        combinations = np.array(design.public(np.eye(len(trends[0].factor))).T, order="C")
        notes = np.where(combinations.any(axis=1), "", REDUNDANT).tolist()
        loadings = (BorderedFactor(own.factor).forward(combinations.copy()) for own in trends)
        errors = np.median([lengths(own) for own in loadings], axis=0)
        for target, (own, scale) in enumerate(zip(coef.T, scales, strict=True)):
            suffix = "" if self.targets is None else f"[{self.targets[target]}]"
            for name, value, error, note in zip(
                self._terms(design), own, errors, notes, strict=True
            ):
                if name is not None:
                    yield Line(name + suffix, value, math.nan if note else error * scale, note)
