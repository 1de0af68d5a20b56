"""A trend that has coefficients of its own for each output."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ...._runtime.limits import allocate
from ...._runtime.stored import Stored
from ...._runtime.types import FLOAT64, Array, Samples
from ._outputs import Outputs
from ._trend import Design


@dataclass(eq=False)
class DesignByOutput(Stored):
    """A `Design` for each label, which is zero at the samples of the others."""

    outputs: Outputs
    designs: list[Design]

    kind: ClassVar = "by output"

    @classmethod
    def fitted(cls, kind: Any, samples: Samples, kernel: Any, outputs: Outputs) -> "DesignByOutput":
        of_rows, designs = outputs.groups(samples).of_rows, []
        for group, label in enumerate(outputs.labels):
            try:
                designs.append(Design.fitted(kind, samples[of_rows == group], kernel))
            except ValueError as error:
                raise ValueError(f"For the output {label!r}: {error}") from error
        return cls(outputs, designs)

    def _places(self) -> list[slice]:
        """Those of each design's columns."""
        ends = accumulate((len(design.basis) for design in self.designs), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    def _parts(self, samples: Samples) -> Iterator[tuple[Design, Array, slice]]:
        """Each design that has any of the samples, with their rows and its columns."""
        of_rows = self.outputs.groups(samples).of_rows
        for group, (design, place) in enumerate(zip(self.designs, self._places(), strict=True)):
            if (rows := np.flatnonzero(of_rows == group)).size:
                yield design, rows, place

    def columns(self, samples: Samples) -> Array:
        count = self._places()[-1].stop
        columns = allocate(samples.shape[0], count, FLOAT64, "design matrix", "Use fewer outputs.")
        columns.fill(0)
        for design, rows, place in self._parts(samples):
            columns[rows, place] = design.columns(samples[rows])
        return columns

    def gradient(self, samples: Samples, coef: Array) -> Array:
        slopes = np.zeros(samples.shape)
        coef = np.broadcast_to(coef, (samples.shape[0], coef.shape[1]))
        for design, rows, place in self._parts(samples):
            slopes[rows] = design.gradient(samples[rows], coef[rows, place])
        return slopes

    def public(self, coef: Array) -> Array:
        """As `Design.public`, with the terms of one output after those of another."""
        parts = zip(self.designs, self._places(), strict=True)
        return np.hstack([design.public(coef[:, place]) for design, place in parts])


AnyDesign: TypeAlias = Design | DesignByOutput
