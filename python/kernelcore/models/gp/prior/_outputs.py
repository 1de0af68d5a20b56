"""The column whose labels say which variable each row has measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._input.categories import code_of, places_among
from ...._input.samples import one_column
from ...._input.validation import as_number
from ...._runtime.stored import Stored
from ...._runtime.types import Array, Samples
from ....engines._groups import Groups


@dataclass(eq=False)
class Outputs(Stored):
    column: int
    labels: list[Any]

    def groups(self, samples: Samples) -> Groups:
        """It refuses a label that is not among its own."""
        codes = np.array([code_of(label) for label in self.labels])
        places = places_among(codes, one_column(samples, self.column))
        if (is_unknown := places == len(codes)).any():
            raise ValueError(
                f"Row {is_unknown.argmax()} of X has a variable that the fit did not see, so its "
                f"level and its noise are unknown. The outputs are {self.labels}."
            )
        return Groups(places, len(codes))

    def noises(self, noise: float | Mapping[Any, Any]) -> Array:
        """One for each label, from one for all or from a dictionary by label."""
        if not isinstance(noise, Mapping):
            return np.full(len(self.labels), noise)
        if missing := [label for label in self.labels if label not in noise]:
            raise ValueError(f"noise has no variance for the output {missing[0]!r}.")
        return np.array([as_number(noise[own], f"noise[{own!r}]", 0) for own in self.labels])

    def by_label(self, values: Array | float) -> dict[Any, float]:
        return dict(zip(self.labels, np.atleast_1d(values).tolist(), strict=True))
