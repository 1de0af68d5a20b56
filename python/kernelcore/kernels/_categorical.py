"""The kernel on labels."""

from .._input.categories import category_codes
from .._input.validation import as_matrix
from .._runtime.types import Samples
from ._base import Kernel
from ._formula import Formula, Mapped, Profile
from ._points import PointMap, Points


class _Codes(PointMap):
    """Labels arrive as they are only beside a kernel in Python."""

    key = "category codes"

    def apply(self, points: Points, name: str) -> Samples:
        if points.is_numeric:
            return points.samples
        return as_matrix(category_codes(points.samples, name), name)


class Categorical(Kernel):
    """1 where two samples are equal in all of its columns, and otherwise 0.

    The columns may hold text, categories or numbers. A label that a model has not seen is unlike
    all that it has. Multiply by it for a separate function in each group, and add it for an offset.
    """

    def _reads_tables(self) -> bool:
        return True

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_Codes(), Profile("equal"))
