"""White noise that a kernel holds, as scikit-learn's do, which is noise like any other."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ....._runtime.types import FLOAT64, Array, Samples
from .....formula._fold import leaves
from .....formula._terms import summands
from .....formula._tree import Lookup, Profile, Ratio, White
from .....matrices._sources import KernelSource, Source


def _is_uniform(source: Source) -> bool:
    """Whether only numbers multiply its white noise."""
    for term in summands(source.formula):
        kinds = {type(leaf) for leaf in leaves(term)}
        if White in kinds and kinds & {Profile, Ratio, Lookup}:
            return False
    return True


@dataclass(frozen=True)
class Split:
    """A source as one without white noise, and a variance. Noise that varies stays where it is."""

    whole: Source
    smooth: Source
    white: float
    sample: Samples  # Any one.

    @classmethod
    def of(cls, source: Source, sites: Samples) -> "Split":
        sample = sites[:1]
        if not (source.traits.has_white and _is_uniform(source)):
            return cls(source, source, 0.0, sample)
        smooth = KernelSource(source.kernel._without_noise(), source.origin)
        with_white, without = (
            own.matrix(sample, FLOAT64).diagonal()[0] for own in (source, smooth)
        )
        return cls(source, smooth, float(with_white - without), sample)

    def smooth_names(self, names: Collection[str]) -> list[str]:
        """Those of the parameters that the smooth part has."""
        if self.smooth is self.whole:
            return list(names)
        whites = [leaf for leaf in leaves(self.whole.formula) if isinstance(leaf, White)]
        return [name for name in names if all(name != leaf.value.name for leaf in whites)]

    def white_slopes(self, names: Collection[str]) -> dict[str, Array]:
        """The derivatives of the variance, unless there is none."""
        if self.smooth is self.whole:
            return {}
        one = np.ones((1, 1))
        of_whole = self.whole.differentiable(self.sample, None, names).gradient(one)
        of_smooth = self.smooth.differentiable(
            self.sample, None, self.smooth_names(names)
        ).gradient(one)
        return {name: slope - of_smooth.get(name, 0) for name, slope in of_whole.items()}
