"""All of a model that a search may change."""

from dataclasses import dataclass
from typing import Any

from ..._runtime.types import Array
from ...kernels._parameters import Declared
from ...matrices._sources import Source
from .likelihoods._gaussian import Gaussian
from .likelihoods._likelihood import Likelihood


@dataclass(frozen=True)
class Process:
    """The covariance of the latent function's prior, and the likelihood of its observations.

    The prior's trend needs no search, so its terms lie beside the targets in `Observations`.
    """

    source: Source
    likelihood: Likelihood

    @property
    def noise(self) -> Gaussian:
        """The likelihood, for an inference that takes no other."""
        assert isinstance(self.likelihood, Gaussian)
        return self.likelihood

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.likelihood, Gaussian)

    def parameters(self) -> dict[str, Declared]:
        return {**self.source.parameters(), **self.likelihood.parameters()}

    def with_values(self, values: dict[str, Any]) -> "Process":
        """With new values for some of the parameters, and a fresh copy of the kernel."""
        of_likelihood = self.likelihood.parameters()
        of_kernel = {name: value for name, value in values.items() if name not in of_likelihood}
        return Process(self.source.with_values(of_kernel), self.likelihood.with_values(values))

    def subset(self, rows: Array) -> "Process":
        return Process(self.source, self.likelihood.subset(rows))

    def with_jitter(self, jitter: float) -> "Process":
        return Process(self.source, self.likelihood.with_jitter(jitter))
