"""Where a model's matrices come from: a kernel on its samples, or the samples themselves."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import as_numeric, cast, copied, shown_like
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..kernels._amplitudes import Amplitudes, amplitudes_of
from ..kernels._base import Kernel
from ..kernels._formula import decays, has_white
from ..kernels._geometry import is_native
from ..kernels._lowering import lower_with_slots
from ..kernels._parameters import Declared, Parameter, Role
from ..kernels._points import as_points
from ..kernels._scaled import AMPLITUDE
from ..kernels._shift import about
from ..kernels._sizes import Sizes, sizes_of
from ._computed import DifferentiableMatrix, formula_matrix
from ._kept import KeptPoints, fitted_points
from ._neighbours import NeighbourIndex
from ._protocol import Matrix
from ._stored import StoredMatrix

PRECOMPUTED = "precomputed"
_SYMMETRY_TOLERANCE = 1e-3  # Relative. It allows a matrix that was computed in float32.


class Source(ABC):
    """Turns validated samples into matrices.

    A fitted model refers to some of its training samples as centres. What stands for those is the
    source's business, and a model only stores it.
    """

    kernel: Any  # As a model's argument would give it.
    origin: Samples = None  # That of the kernel's linear terms, if it is not zero.

    @property
    @abstractmethod
    def decays(self) -> bool:
        """Whether the kernel is known to fall to a constant between distant samples."""

    @abstractmethod
    def samples(self, X: Any, name: str) -> Samples:
        """What the user passed, validated."""

    @abstractmethod
    def check_training(self, samples: Samples) -> None:
        """Refuse samples that cannot be fitted to."""

    @abstractmethod
    def require_kernel(self, refusal: str) -> Kernel:
        """Return the kernel, or raise ``ValueError(refusal)`` if the matrices are precomputed."""

    @abstractmethod
    def alone(self, samples: Samples, rows: Array) -> Samples:
        """`samples`, which are these rows of the training samples, as a training set of its own."""

    @abstractmethod
    def centres(self, samples: Samples, rows: Array) -> Samples:
        """What stands for `samples`, which are these rows of the training samples."""

    @abstractmethod
    def retained(self, samples: Samples, given: Any) -> Samples:
        """What stands for all training samples, safe from later changes to `given`."""

    @abstractmethod
    def entry_precision(self, samples: Samples) -> float:
        """The rounding unit of the entries of their float64 matrix."""

    @abstractmethod
    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        """The symmetric matrix of a training set."""

    @abstractmethod
    def cross(self, X: Samples, centres: Samples, dtype: DType, kept: KeptPoints) -> Matrix:
        """The matrix of `X` against the centres."""

    @abstractmethod
    def cross_transposed(self, centres: Samples, X: Samples, dtype: DType) -> Matrix:
        """The matrix of the centres against `X`."""

    def differentiable(
        self, samples: Samples, kept: KeptPoints, names: Collection[str]
    ) -> DifferentiableMatrix:
        """The float64 matrix of a training set, for derivatives in these parameters."""
        raise NotImplementedError

    def sizes(self, samples: Samples, names: Collection[str], rows: Array, distinct: int) -> Sizes:
        """What float64 samples suggest for these parameters, as `sizes_of` finds it."""
        return Sizes()

    def amplitudes(
        self, samples: Samples, names: Collection[str], variance: float, mean_square: float
    ) -> Amplitudes:
        """Those among the named ones that suit targets of these sizes, on a small training set."""
        raise NotImplementedError

    @property
    def has_white(self) -> bool:
        """Whether a native formula tells a sample apart from its copies, by white noise."""
        return False

    @property
    def is_native(self) -> bool:
        """Whether the core computes every entry from the samples, as neighbours need."""
        return False

    def fitted_index(self, centres: Samples, kept: KeptPoints) -> NeighbourIndex:
        """Of a native source: for finding the neighbours of new samples among the centres."""
        raise NotImplementedError

    @abstractmethod
    def parameters(self) -> dict[str, Declared]:
        """The parameters that a search may tune, by name."""

    @abstractmethod
    def with_values(self, values: dict[str, Any]) -> "Source":
        """A new source in which some of those parameters have the given values."""

    @abstractmethod
    def about(self, origin: Samples) -> "Source":
        """A source whose linear terms have their origin at this sample."""

    def training_subset(self, samples: Samples, rows: Array) -> Samples:
        """The training set of these rows, which are in rising order."""
        return samples if len(rows) == samples.shape[0] else self.alone(samples[rows], rows)


class KernelSource(Source):
    """Centres are samples."""

    kernel: Kernel

    def __init__(self, kernel: Kernel, origin: Samples = None) -> None:
        """The kernel must not change while this source is in use."""
        self._runs_python = kernel._runs_python()
        self.kernel, self.origin, self.formula = kernel, origin, kernel._formula()
        if origin is not None:
            self.formula = about(self.formula, origin)

    @property
    def decays(self) -> bool:
        return not self._runs_python and decays(self.formula)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends it to workers, and a formula has closures."""
        return KernelSource, (self.kernel, self.origin)

    def samples(self, X: Any, name: str) -> Samples:
        return self.kernel._samples(X, name)

    def check_training(self, samples: Samples) -> None:
        pass

    def require_kernel(self, refusal: str) -> Kernel:
        return self.kernel

    def alone(self, samples: Samples, rows: Array) -> Samples:
        return samples

    def centres(self, samples: Samples, rows: Array) -> Samples:
        return samples

    def retained(self, samples: Samples, given: Any) -> Samples:
        return shown_like(copied(samples), given)

    def entry_precision(self, samples: Samples) -> float:
        return float(np.finfo(FLOAT64).eps)

    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        points = kept.of(samples, dtype, samples.shape[0]) if kept else as_points(samples, dtype)
        return formula_matrix(self.formula, points, points)

    def cross(self, X: Samples, centres: Samples, dtype: DType, kept: KeptPoints) -> Matrix:
        if self._runs_python:  # No checksum shows that a user's function or objects have changed.
            columns = fitted_points(centres, dtype)
        else:
            columns = kept.of(centres, dtype, X.shape[0])
        return formula_matrix(self.formula, as_points(X, dtype), columns)

    def cross_transposed(self, centres: Samples, X: Samples, dtype: DType) -> Matrix:
        return formula_matrix(self.formula, as_points(centres, dtype), as_points(X, dtype))

    def differentiable(
        self, samples: Samples, kept: KeptPoints, names: Collection[str]
    ) -> DifferentiableMatrix:
        n = samples.shape[0]
        slotted = lower_with_slots(self.formula, kept.of(samples, FLOAT64, n), names)
        return DifferentiableMatrix(slotted, n)

    def sizes(self, samples: Samples, names: Collection[str], rows: Array, distinct: int) -> Sizes:
        return sizes_of(self.formula, as_points(samples, FLOAT64), names, rows, distinct)

    def amplitudes(
        self, samples: Samples, names: Collection[str], variance: float, mean_square: float
    ) -> Amplitudes:
        points = as_points(samples, FLOAT64)
        return amplitudes_of(self.formula, points, names, variance, mean_square)

    @property
    def has_white(self) -> bool:
        return has_white(self.formula)

    @property
    def is_native(self) -> bool:
        return is_native(self.formula)

    def fitted_index(self, centres: Samples, kept: KeptPoints) -> NeighbourIndex:
        if self._runs_python:
            return NeighbourIndex(self.formula, fitted_points(centres, FLOAT64))
        return kept.index(centres, self.formula, self.kernel._description())

    def parameters(self) -> dict[str, Declared]:
        return self.kernel._declared()

    def with_values(self, values: dict[str, Any]) -> Source:
        return KernelSource(self.kernel._with_values(values), self.origin)

    def about(self, origin: Samples) -> Source:
        return KernelSource(self.kernel, origin)


class PrecomputedSource(Source):
    """A sample is its row of kernel values against the training samples.

    Centres are the indices of training samples, or the training matrix for all of them.
    """

    kernel = PRECOMPUTED
    decays = False

    def samples(self, X: Any, name: str) -> Samples:
        return as_numeric(X, name)

    def check_training(self, samples: Samples) -> None:
        K, n = samples, samples.shape[0]
        if K.shape[1] != n:
            raise ValueError(
                f"A precomputed X must be a square matrix, and its shape is {K.shape}."
            )
        # One random vector shows an asymmetry without a transposed copy.
        probe = np.random.default_rng(0).uniform(-1, 1, n).astype(K.dtype) / n
        right, left = K @ probe, probe @ K
        size = max(np.abs(right).max(), abs(K[0, 0]) / n)
        if np.abs(right - left).max() > _SYMMETRY_TOLERANCE * size:
            raise ValueError("A precomputed X must be symmetric: the Gram matrix of the samples.")

    def require_kernel(self, refusal: str) -> Kernel:
        raise ValueError(refusal)

    def alone(self, samples: Samples, rows: Array) -> Samples:
        if np.array_equal(rows, np.arange(samples.shape[1])):
            return samples
        return samples[:, rows] if is_sparse(samples) else samples.take(rows, 1)

    def centres(self, samples: Samples, rows: Array) -> Samples:
        return rows

    def retained(self, samples: Samples, given: Any) -> Samples:
        return shown_like(samples, given)  # Its entries are never read again.

    def entry_precision(self, samples: Samples) -> float:
        return float(np.finfo(samples.dtype).eps)

    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        return StoredMatrix(cast(samples, dtype), symmetric=True)

    def cross(self, X: Samples, centres: Samples, dtype: DType, kept: KeptPoints) -> Matrix:
        indices = centres if centres.ndim == 1 else np.arange(centres.shape[0])
        return StoredMatrix(cast(self.alone(X, indices), dtype), symmetric=False)

    def cross_transposed(self, centres: Samples, X: Samples, dtype: DType) -> Matrix:
        values = as_numeric(self.alone(X, centres).T, "X")
        return StoredMatrix(cast(values, dtype), symmetric=False)

    def parameters(self) -> dict[str, Declared]:
        return {}

    def with_values(self, values: dict[str, Any]) -> Source:
        return self

    def about(self, origin: Samples) -> Source:
        return self


class ScaledSource(PrecomputedSource):
    """A precomputed training matrix times an amplitude, which a search may tune."""

    def __init__(self, amplitude: float = 1.0) -> None:
        self.amplitude = amplitude

    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        return self.differentiable(samples, kept, ())

    def differentiable(
        self, samples: Samples, kept: KeptPoints | None, names: Collection[str]
    ) -> DifferentiableMatrix:
        stored = StoredMatrix(cast(samples, FLOAT64), symmetric=True)
        slotted = stored.with_factor(AMPLITUDE, self.amplitude, has_slot=AMPLITUDE in names)
        return DifferentiableMatrix(slotted, samples.shape[0])

    def amplitudes(
        self, samples: Samples, names: Collection[str], variance: float, mean_square: float
    ) -> Amplitudes:
        if AMPLITUDE not in names:
            return Amplitudes(scale_wholly=False)
        diagonal = float(np.abs(samples.diagonal()).mean()) or 1
        return Amplitudes({AMPLITUDE: mean_square / diagonal}, {AMPLITUDE: 1})

    def parameters(self) -> dict[str, Declared]:
        return {AMPLITUDE: Declared(Parameter(Role.AMPLITUDE), np.array([self.amplitude]))}

    def with_values(self, values: dict[str, Any]) -> Source:
        return ScaledSource(values.get(AMPLITUDE, self.amplitude))


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == PRECOMPUTED
