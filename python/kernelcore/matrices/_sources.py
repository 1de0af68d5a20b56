"""Where a model's matrices come from: a kernel on its samples, or the samples themselves."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import as_numeric, cast, copied, shown_like
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..engines._caller import present_caller
from ..engines._likelihood import ProcessData
from ..engines._protocol import Matrix
from ..engines.cpu._likelihood import DenseLikelihood
from ..engines.cpu._points import Points, as_points
from ..engines.cpu._tiled import DifferentiableMatrix
from ..formula._linear import about
from ..formula._traits import FormulaTraits, traits_of
from ..formula._tree import Formula, Level, Precomputed, Product
from ..formula._values import Value
from ..kernels._base import Kernel
from ..kernels._parameters import Declared, Parameter, Role
from ..kernels._scaled import AMPLITUDE
from ..kernels.starts._amplitudes import Amplitudes, amplitudes_of
from ..kernels.starts._sizes import Sizes, sizes_of
from ..neighbours._index import NeighbourIndex
from ._computed import formula_matrix
from ._kept import KeptPoints, fitted_points
from ._stored import StoredMatrix

PRECOMPUTED = "precomputed"
_SYMMETRY_TOLERANCE = 1e-3  # Relative. It allows a matrix that was computed in float32.


class Source(ABC):
    """Turns validated samples into matrices.

    A fitted model refers to some of its training samples as centres. What stands for those is the
    source's business, and a model only stores it. By default they are the samples themselves.
    """

    kernel: Any  # As a model's argument would give it.
    formula: Formula
    origin: Samples = None  # That of the kernel's linear terms, if it is not zero.
    _traits: FormulaTraits | None = None

    @property
    def traits(self) -> FormulaTraits:
        if self._traits is None:
            self._traits = traits_of(self.formula)
        return self._traits

    @property
    def decays(self) -> bool:
        """Whether the kernel is known to fall to a constant between distant samples."""
        return False

    @property
    def is_native(self) -> bool:
        """Whether the engine computes every entry from the samples, as neighbours need."""
        return False

    @abstractmethod
    def samples(self, X: Any, name: str) -> Samples:
        """What the user passed, validated."""

    def check_training(self, samples: Samples) -> None:  # noqa: B027
        """Refuse samples that cannot be fitted to."""

    def require_kernel(self, refusal: str) -> Kernel:
        """Return the kernel, or raise ``ValueError(refusal)`` if the matrices are precomputed."""
        if not isinstance(self.kernel, Kernel):
            raise ValueError(refusal)
        return self.kernel

    def require_device(self) -> None:
        """Refuse a kernel that the device of the present call lacks."""
        if present_caller():
            refusal = "A GPU computes a kernel from samples. Pass a precomputed X as a NumPy array."
            self.require_kernel(refusal)._require_built_in()

    def alone(self, samples: Samples, rows: Array) -> Samples:
        """`samples`, which are these rows of the training samples, as a training set of its own."""
        return samples

    def centres(self, samples: Samples, rows: Array) -> Samples:
        """What stands for `samples`, which are these rows of the training samples."""
        return samples

    def retained(self, samples: Samples, given: Any) -> Samples:
        """What stands for all training samples, safe from later changes to `given`."""
        return shown_like(copied(samples), given)

    def entry_precision(self, samples: Samples) -> float:
        """The rounding unit of the entries of their float64 matrix."""
        return float(np.finfo(FLOAT64).eps)

    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        """The symmetric matrix of a training set."""
        points = self._training_points(samples, dtype, kept)
        return formula_matrix(self.formula, points, points)

    @abstractmethod
    def cross(self, X: Samples, centres: Samples, dtype: DType, kept: KeptPoints) -> Matrix:
        """The matrix of `X` against the centres."""

    @abstractmethod
    def cross_transposed(self, centres: Samples, X: Samples, dtype: DType) -> Matrix:
        """The matrix of the centres against `X`."""

    def new_formula(self) -> Formula:
        """One whose numbers nothing else holds."""
        return self.formula

    def _training_points(self, samples: Samples, dtype: DType, kept: KeptPoints | None) -> Points:
        return as_points(samples, dtype)

    def differentiable(
        self, samples: Samples, kept: KeptPoints | None, names: Collection[str]
    ) -> DifferentiableMatrix:
        """The float64 matrix of a training set, for derivatives in these parameters."""
        points = self._training_points(samples, FLOAT64, kept)
        return DifferentiableMatrix(self.formula, points, names)

    def dense_likelihood(
        self, samples: Samples, kept: KeptPoints, places: Mapping[str, slice], data: ProcessData
    ) -> DenseLikelihood:
        """As a function of one vector, in which each free parameter has its place."""
        points = self._training_points(samples, FLOAT64, kept)
        return DenseLikelihood(self.new_formula(), points, places, data)

    def sizes(self, samples: Samples, names: Collection[str], rows: Array, distinct: int) -> Sizes:
        """What float64 samples suggest for these parameters, as `sizes_of` finds it."""
        return sizes_of(self.formula, as_points(samples, FLOAT64), names, rows, distinct)

    def amplitudes(
        self, samples: Samples, names: Collection[str], variance: float, mean_square: float
    ) -> Amplitudes:
        """Those among the named ones that suit targets of these sizes, on a small training set."""
        points = as_points(samples, FLOAT64)
        return amplitudes_of(self.formula, points, names, variance, mean_square)

    def fitted_index(self, centres: Samples, kept: KeptPoints) -> NeighbourIndex:
        """Of a native source: for finding the neighbours of new samples among the centres."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Declared]:
        """The parameters that a search may tune, by name."""
        return {}

    def with_values(self, values: dict[str, Any]) -> "Source":
        """A source in which some of those parameters have the given values."""
        return self

    def about(self, origin: Samples) -> "Source":
        """A source whose linear terms have their origin at this sample."""
        return self

    def training_subset(self, samples: Samples, rows: Array) -> Samples:
        """The training set of these rows, which are in rising order."""
        return samples if len(rows) == samples.shape[0] else self.alone(samples[rows], rows)


class KernelSource(Source):
    kernel: Kernel

    def __init__(self, kernel: Kernel, origin: Samples = None) -> None:
        """The kernel must not change while this source is in use."""
        self._runs_python = kernel._runs_python()
        self.kernel, self.origin = kernel, origin
        self.formula = self.new_formula()

    def new_formula(self) -> Formula:
        formula = self.kernel._formula()
        return formula if self.origin is None else about(formula, self.origin)

    @property
    def decays(self) -> bool:
        return not self._runs_python and self.traits.decays

    @property
    def is_native(self) -> bool:
        return self.traits.is_native

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends it to workers, and a formula has closures."""
        return KernelSource, (self.kernel, self.origin)

    def samples(self, X: Any, name: str) -> Samples:
        return self.kernel._samples(X, name)

    def _training_points(self, samples: Samples, dtype: DType, kept: KeptPoints | None) -> Points:
        return kept.of(samples, dtype, samples.shape[0]) if kept else as_points(samples, dtype)

    def cross(self, X: Samples, centres: Samples, dtype: DType, kept: KeptPoints) -> Matrix:
        if self._runs_python:  # No checksum shows that a user's function or objects have changed.
            columns = fitted_points(centres, dtype)
        else:
            columns = kept.of(centres, dtype, X.shape[0])
        return formula_matrix(self.formula, as_points(X, dtype), columns)

    def cross_transposed(self, centres: Samples, X: Samples, dtype: DType) -> Matrix:
        return formula_matrix(self.formula, as_points(centres, dtype), as_points(X, dtype))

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
    formula: Formula = Precomputed()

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


class ScaledSource(PrecomputedSource):
    """A precomputed training matrix times an amplitude, which a search may tune."""

    def __init__(self, amplitude: float = 1.0) -> None:
        self.amplitude = amplitude
        self.formula = self.new_formula()

    def new_formula(self) -> Formula:
        return Product([Level(Value(AMPLITUDE, self.amplitude)), Precomputed()])

    def matrix(self, samples: Samples, dtype: DType, kept: KeptPoints | None = None) -> Matrix:
        return self.differentiable(samples, kept, names=())

    def parameters(self) -> dict[str, Declared]:
        return {AMPLITUDE: Declared(Parameter(Role.AMPLITUDE), np.array([self.amplitude]))}

    def with_values(self, values: dict[str, Any]) -> Source:
        return ScaledSource(values.get(AMPLITUDE, self.amplitude))


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == PRECOMPUTED
