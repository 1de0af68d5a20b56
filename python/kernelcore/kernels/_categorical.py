"""The kernel on labels."""

from .._input.categories import Originals, read_labels
from .._input.validation import as_matrix
from .._runtime.types import Samples
from ..formula._maps import PointMap, PointSet
from ..formula._profiles import EQUAL
from ..formula._tree import Formula, Mapped, Profile
from ._base import Kernel


class _Codes(PointMap):
    """Labels arrive as they are only beside a kernel in Python."""

    key = "category codes"

    def apply(self, points: PointSet, name: str) -> Samples:
        if points.is_numeric:
            return points.stored
        return as_matrix(read_labels(points.samples, name).codes, name)


class Categorical(Kernel):
    """The kernel for labels, which is 1 if two samples are equal in every column, and else 0.

    The columns may hold text, categories or numbers, and `Kernel.on` chooses them. A label that a
    model did not see in training is treated as different from all those that it saw. One that has
    only changed its type, as from ``"7"`` to ``7``, is still the same label.

    Multiply another kernel by this one to fit a separate function for each group. Add it to another
    kernel to fit an offset for each group.
    """

    # Once it is fitted, those of each column that it reads. They are replaced, and never edited.
    _originals: tuple[Originals, ...] = ()
    _reads_labels = True

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_Codes(), Profile(EQUAL))
