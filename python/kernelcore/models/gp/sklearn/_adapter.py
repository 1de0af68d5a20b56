"""What the two processes with scikit-learn's interface share: their kernel and its `theta`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels

from ...._estimator.base import Choice, KernelEstimator
from ...._input.samples import as_numeric, copied, shown_like
from ...._input.validation import as_real
from ...._runtime.types import Array, Samples
from ....kernels._base import Kernel
from ....kernels._names import require_definite
from ....kernels._translated import _Translated, for_process
from ....matrices._sources import Source
from ....optimise._space import Space
from ..inference._inference import Evidence
from ._theta_search import ThetaFunction


def check_kernel(kernel: Any) -> None:
    require_definite(kernel)
    if isinstance(kernel, kernels.CompoundKernel):
        raise ValueError("kernel cannot be a CompoundKernel.")
    if not (kernel is None or isinstance(kernel, Kernel | kernels.Kernel)):
        raise TypeError(
            f"kernel must be one of scikit-learn's kernels or of kernelcore's, not {kernel!r}."
        )


def as_choice(kernel: Any) -> Choice:
    ours = for_process(kernel)
    if isinstance(ours, _Translated):
        ours._keeps_integers = True
    return ours, {}


def check_vectors(kernel: Any, samples: Samples) -> None:
    """A kernel in Python would take anything, but scikit-learn's may ask for a table of numbers."""
    if not isinstance(kernel, Kernel) and kernel.requires_vector_input:
        as_numeric(samples, "X")


class Adapter(KernelEstimator):
    """The base of the two processes that have scikit-learn's interface.

    Each prediction reads the fitted attributes again, because scripts that were written for
    scikit-learn often edit them.
    """

    kernel_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "X_train_")

    @property
    def _choice(self) -> Choice:  # type: ignore[override]
        return as_choice(self.kernel_)

    def _start(self, kernel: Any, X: Any, default_bounds: Any) -> tuple[Source, Samples]:
        """Validate `X`, and return the source of a copy of the kernel along with the samples.

        If there is no kernel, the default one is made with `default_bounds`.
        """
        check_kernel(kernel)
        if kernel is None:
            kernel = kernels.ConstantKernel(1.0, default_bounds) * kernels.RBF(1.0, default_bounds)
        source, samples = self._training_samples(as_choice(clone(kernel)), X)
        check_vectors(kernel, samples)
        return source, samples

    def _retained(self, samples: Samples, given: Any) -> Samples:
        return shown_like(copied(samples) if self.copy_X_train else samples, given)

    def _likelihood_at(
        self,
        make: Callable[[Source, Samples], Evidence],
        theta: Any,
        eval_gradient: bool,
        clone_kernel: bool,
    ) -> Any:
        """What `log_marginal_likelihood` returns."""
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None. Pass a theta.")
            return self.log_marginal_likelihood_value_
        evidence = make(*self._resolve(self._choice, self.X_train_))
        theta = as_theta(theta, evidence.space)
        if not clone_kernel:
            self.kernel_ = as_given(self.kernel_, evidence.at(theta).source.kernel)
        return ThetaFunction(evidence)(theta, eval_gradient)


def as_theta(theta: Any, space: Space) -> Array:
    theta = as_real(theta, "theta").astype(float)
    if theta.shape != space.start.shape or np.isnan(theta).any():
        raise ValueError(
            f"theta must hold a number for each of {space.names.tolist()}, and it is {theta}."
        )
    return theta


def as_given(given: Any, kernel: Any) -> Any:
    """Return `kernel` as a scikit-learn kernel, unless the user gave one of kernelcore's."""
    return kernel if isinstance(given, Kernel) else kernel.function
