"""The state of a fitted `GaussianProcess`, as its forecasts and its checks read it."""

from typing import Any

import numpy as np

from ..._estimator.targets import MultiRegressor
from ..._runtime.migrations import migrate, recovered_training
from ..._runtime.types import FLOAT64, Array, Samples
from ...kernels.tables._reading import require_numbers
from ...matrices._sources import ScaledSource, Source, is_precomputed
from .._expansion import Expansion
from ._observations import Observations
from ._plausible import MOST_ROWS, Plausible
from ._process import Process
from ._training import Training
from .likelihoods._links import IDENTITY, LOGARITHM
from .likelihoods._tails import MOST_TRUSTED_VARIANCE, tamed
from .posterior._posterior import KernelSum, Posterior
from .prior._trend import reads_features


class FittedProcess(MultiRegressor, Expansion):
    """Its private methods give arrays a last axis for the targets."""

    _posterior: Posterior
    _training: Training

    def _require_fit(self) -> None:
        super()._require_fit()
        if "likelihood_" not in vars(self):  # A subclass has restored older attributes by itself.
            attributes = dict(vars(self))
            migrate(type(self), attributes)
            self.__dict__.update(attributes)

    def _test_samples(self, X: Any, *, will_join: bool = False) -> tuple[Source, Samples]:
        source, samples = super()._test_samples(X, will_join=will_join)
        if samples is not X and reads_features(self._training.trend):
            require_numbers(source.kernel, X, samples, self.X_fit_)
        return source if self._origin is None else source.about(self._origin), samples

    def _dual_terms(self) -> tuple[Samples, Array]:
        if not hasattr(self, "dual_coef_"):
            raise AttributeError("With neighbors, function_ and dual_coef_ need exact_mean=True.")
        return super()._dual_terms()

    def _known(self, source: Source) -> KernelSum:
        coef = self._dual_terms()[1] if hasattr(self, "dual_coef_") else None
        return KernelSum(source, self.X_fit_, self._kept, coef, self.intercept_)

    def _query(self, X: Any) -> tuple[KernelSum, Samples]:
        source, samples = self._test_samples(X)
        return self._known(source), samples

    def _shaped(self, by_target: Array) -> Array:
        """Drop the last axis if `y` was a vector."""
        return by_target if np.ndim(self.intercept_) else by_target[..., 0]

    @property
    def _has_link(self) -> bool:
        self._require_fit()
        return self._training.likelihood.kind.link is not IDENTITY

    def _tamed(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """The moments of f, without its offset, from which those of a mean should follow."""
        is_logarithmic = self._training.likelihood.kind.link is LOGARITHM
        if is_logarithmic and variances.max(initial=0) > MOST_TRUSTED_VARIANCE:
            return tamed(means, variances, self._training.log_rates().max(axis=0))
        return means, variances

    def _noise_at(self, samples: Samples) -> Array | float:
        """That of new observations of weight 1, for a target of unit scale."""
        if np.ndim(self.noise_):
            raise ValueError(
                "A new observation needs one noise for all rows, and this model has one for each. "
                "Add the noise of the new rows to the variances of f, or fit with sample_weight."
            )
        outputs = self._training.outputs
        if outputs is None or not isinstance(self.noise_, dict):
            return self.noise_
        return outputs.noises(self.noise_)[outputs.groups(samples).of_rows]

    def _training_set(self) -> tuple[Source, Samples]:
        """The fitted source and all training samples. After it, `_training` has the targets."""
        self._require_fit()
        source, samples = self._resolve(self._choice, self.X_fit_)
        if is_precomputed(self._choice[0]):
            source = ScaledSource(self._training.amplitude)
        if self._training.y is None:
            variances = source.matrix(samples, FLOAT64).diagonal()
            self._training = recovered_training(self, samples, variances)
        return source if self._origin is None else source.about(self._origin), samples

    def _posed(self) -> tuple[Observations, Process]:
        """What the model is conditioned on, and its fitted process."""
        source, samples = self._training_set()
        return self._training.pose(source, samples, self.noise_)

    def _plausible(self) -> Plausible | None:
        """None unless a Gaussian or lognormal model with a kernel was tuned on few rows."""
        training, kernel = self._training, self._choice[0]
        if training.bounds is None or training.likelihood.needs_laplace or is_precomputed(kernel):
            return None
        if np.count_nonzero(training.weights) > MOST_ROWS:
            return None

        def make() -> Plausible | None:
            observations, process = self._posed()
            return Plausible.of(observations, process, training.space(process))

        return self._derive(("plausible", kernel._description(), repr(self.noise_)), make)
