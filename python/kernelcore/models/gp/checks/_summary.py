"""A table of estimates, for a terminal or a notebook."""

import html
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._runtime.stored import Stored
from ...._runtime.types import Array

FIXED, AT_BOUND, UNDETERMINED, REDUNDANT = "fixed", "at a bound", "not determined", "redundant"
_HEADS = "", "estimate", "std. error", ""
_USUAL_DIGITS, _MOST_DIGITS = 4, 15


class Line(NamedTuple):
    name: str
    estimate: float
    std_error: float
    note: str = ""


def _printable(text: str) -> str:
    """A line break or an escape in a name must not act on the terminal."""
    return "".join(own if own.isprintable() else repr(own)[1:-1] for own in text)


def _cells(line: Line) -> tuple[str, ...]:
    """An estimate gets the digits that its standard error calls for."""
    digits, ratio = _USUAL_DIGITS, abs(line.estimate) / (line.std_error or math.inf)
    if 1 < ratio < math.inf:
        digits = min(max(digits, math.ceil(math.log10(ratio)) + 2), _MOST_DIGITS)
    error = "" if math.isnan(line.std_error) else f"{line.std_error:.3g}"
    return _printable(line.name), f"{line.estimate:.{digits}g}", error, line.note


@dataclass(eq=False, repr=False)
class Summary(Stored):
    """The estimates of a fitted process. `GaussianProcess.summary` makes one.

    Print it, or look a name up, as in ``estimate, std_error = summary["noise"]``.

    Attributes:
        names: Those of the kernel's parameters, the likelihood's, and the trend's coefficients.
        estimate: The value of each.
        std_error: Its standard error, or NaN if it has none.
        notes: For each, an empty string, or else ``"fixed"`` if it was not tuned, ``"at a bound"``,
            ``"not determined"``, or ``"redundant"`` for a term that is a combination of the others.
            For the importance of a table's column, it is what the column holds, or ``"unused"``.
    """

    names: list[str]
    estimate: Array
    std_error: Array
    notes: list[str]
    _heading: list[str]

    @classmethod
    def _of(cls, heading: list[str], lines: list[Line]) -> "Summary":
        estimates, errors = np.array([line[1:3] for line in lines], float).reshape(-1, 2).T.copy()
        return cls(
            [line.name for line in lines], estimates, errors, [line.note for line in lines], heading
        )

    @property
    def undetermined(self) -> list[str]:
        """The names of those that were to be estimated, and that the data does not determine."""
        notes = zip(self.names, self.notes, strict=True)
        return [name for name, note in notes if note in (AT_BOUND, UNDETERMINED, REDUNDANT)]

    def __getitem__(self, name: str) -> tuple[float, float]:
        if name not in self.names:
            raise KeyError(f"There is no estimate named {name!r}. The names are {self.names}.")
        place = self.names.index(name)
        return float(self.estimate[place]), float(self.std_error[place])

    def _rows(self) -> list[tuple[str, ...]]:
        columns = self.names, self.estimate.tolist(), self.std_error.tolist(), self.notes
        return [_cells(Line(*line)) for line in zip(*columns, strict=True)]

    def __repr__(self) -> str:
        rows = [_HEADS, *self._rows()]
        of_name, of_estimate, of_error = (
            max(len(row[place]) for row in rows) for place in range(3)
        )
        lines = (
            f"{name:<{of_name}}  {estimate:>{of_estimate}}  {error:>{of_error}}  {note}".rstrip()
            for name, estimate, error, note in rows
        )
        return "\n".join([*map(_printable, self._heading), "", *lines])

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            sides = zip(cells, ("left", "right", "right", "left"), strict=True)
            tagged = (
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for cell, side in sides
            )
            return f"<tr>{''.join(tagged)}</tr>"

        heading = "<br>".join(html.escape(_printable(line)) for line in self._heading)
        body = "".join(row(cells, "td") for cells in self._rows())
        # The classes keep a notebook from taking dollar signs for a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
            f"<table><thead>{row(_HEADS, 'th')}</thead><tbody>{body}</tbody></table></div>"
        )
