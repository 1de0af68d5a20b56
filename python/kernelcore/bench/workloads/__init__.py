"""The data and the cases that the suites work on."""

from dataclasses import dataclass

from .._harness import Array


@dataclass
class Split:
    """A data set, divided into rows to train on and rows to test on."""

    label: str
    X: Array
    y: Array
    test_X: Array
    test_y: Array

    @classmethod
    def at(cls, rows: int, label: str, X: Array, y: Array) -> "Split":
        """Train on the first rows, and test on the rest. If none are left, test on all."""
        rest = slice(rows if rows < len(y) else 0, None)
        return cls(label, X[:rows], y[:rows], X[rest], y[rest])

    def __str__(self) -> str:
        return f"{len(self.y)} {self.label}"
