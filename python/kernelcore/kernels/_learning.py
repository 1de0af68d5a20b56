"""How each `Coregional` of a kernel comes to know the labels of the training samples."""

from typing import Any

import numpy as np

from .._runtime.types import Array, Samples
from ._base import Kernel, has_part
from ._columns import _On
from ._coregional import Coregional, needs_one_column
from .tables._reading import distinct_labels


def with_labels(kernel: Kernel, X: Any, samples: Samples) -> Kernel:
    """A copy for the table `X`, which the kernel has read as these samples."""

    def knowing(part: Kernel, positions: Array) -> Kernel:
        if not has_part(part, Coregional):
            return part
        if isinstance(part, Coregional):
            if len(positions) != 1:
                raise needs_one_column("X")
            twin = part._knowing(distinct_labels(kernel, X, samples, positions.item()))
            vars(twin).update(vars(part), labels=twin.labels)
            return twin
        if isinstance(part, _On):
            positions = part._picked(positions)
        return part._with_parts(lambda _, inner: knowing(inner, positions))

    return knowing(kernel, np.arange(samples.shape[1] if samples.ndim == 2 else 0))
