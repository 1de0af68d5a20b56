"""What a Gaussian process needs of a solver. The search and the model see no more than this."""

from collections.abc import Collection
from typing import Protocol

from ..._runtime.types import Array, Samples
from ._prior import Prior


class Solver(Protocol):
    """Conditions one set of samples and targets on one prior after another.

    Attributes:
        targets: A row for each independent output.
        coef: Those of the mean, shaped like `targets`, under the last prior.
    """

    targets: Array
    coef: Array

    def condition(self, prior: Prior) -> float:
        """The log marginal likelihood, or a LinAlgError if the covariance is not definite."""

    def gradient(self, names: Collection[str]) -> dict[str, Array]:
        """Its derivatives in the named parameters of the last prior. It may use up the state."""

    def state(self) -> Array:
        """What a fitted model stores for its `Posterior`, under the last prior."""


class Posterior(Protocol):
    """The spread of f at new samples, for a target of unit scale."""

    def variances(self, samples: Samples) -> Array: ...

    def covariance(self, samples: Samples) -> Array: ...
