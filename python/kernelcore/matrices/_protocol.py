"""A kernel matrix as solvers see it: blocks, a diagonal and products."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from .._runtime import costs
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import Array, DType
from ._neighbours import NeighbourIndex


@dataclass
class QuadraticProgramme:
    """Minimise ``bᵀ K b / 2 + linear · b``, keeping the sum of b in each group as it is at `start`.

    Each array has an entry for each variable, and variable i belongs to row i modulo the number of
    rows. ``cpp/qp/qp.h`` states the problem in full.
    """

    limits: Array  # Each b lies between 0 and its limit, which may be negative.
    linear: Array
    start: Array
    groups: Array  # 0 or 1.
    relative_to_margin: bool = False  # Whether the tolerance is a share of the solution's margin.


@dataclass
class PairProgrammes:
    """A classifier's programme for each pair of classes, as ``cpp/models/pairs.h`` states them."""

    labels: Array  # The class of each row, counted from 0.
    limits: Array  # On the size of each row's coefficients.
    weights: Array  # Of each row in the calibration of probabilities.
    nu: float | None
    shuffle: Array  # A permutation of the rows if probabilities are wanted, and else empty.
    are_counts: bool  # Whether the weights count cases of samples that recur in several classes.
    coef: Array  # For the result: a row for each sample, and a column for each other class.


class Matrix(ABC):
    """Vectors are rows. Costs are in the unit of `_runtime/costs.py`."""

    shape: tuple[int, int]
    dtype: DType
    symmetric: bool
    # Whether sums without the diagonal may include it and take it away, which rounds small entries.
    subtracts_diagonal = False

    @property
    @abstractmethod
    def entry_cost(self) -> float:
        """Of getting one entry into a tile."""

    def product_cost(self, vectors: int) -> float:
        """Of `multiply`. An entry of a symmetric matrix serves for its mirror image too."""
        share = 0.5 if self.symmetric else 1
        each = share * self.entry_cost + costs.VECTOR_ENTRY * vectors
        return self.shape[0] * self.shape[1] * each

    @abstractmethod
    def store(self, out: Array, *, mirror: bool = True) -> None:
        """Write every entry. Without `mirror`, a symmetric matrix's upper triangle is undefined."""

    @abstractmethod
    def store_rows(self, indices: Array, out: Array) -> None:
        """Write those rows, whole."""

    def rows(self, indices: Array) -> Array:
        """As `store_rows`, in a new array."""
        out = allocate(len(indices), self.shape[1], self.dtype, "block", "Fit on fewer rows.")
        self.store_rows(indices, out)
        return out

    @abstractmethod
    def multiply(self, vectors: Array) -> Array:
        """K v for each row v of `vectors`, as rows."""

    @abstractmethod
    def multiply_twice(self, vectors: Array, weights: Array, images: Array) -> Array:
        """Replace each row u of `images` by ``weights * (u + K v)``, and return ``Kᵀ`` times those.

        All is in float64, and each entry is computed once.
        """

    @abstractmethod
    def widened(self) -> "Matrix":
        """The same matrix in float64."""

    def dense(self, advice: str, *, mirror: bool = True) -> Array:
        """As `store`, in a new array. If there is no room, the MemoryError gives `advice`."""
        out = allocate(*self.shape, self.dtype, "Gram matrix", advice)
        self.store(out, mirror=mirror)
        return out

    # The rest are for symmetric matrices.

    @abstractmethod
    def diagonal(self) -> Array: ...

    @abstractmethod
    def subset(self, indices: Array) -> "Matrix":
        """Some rows, and the same columns."""

    def block(self, indices: Array) -> Array:
        """The entries of a subset."""
        return self.subset(indices).dense("Fit on fewer rows.")

    @abstractmethod
    def pair_sums(self, vectors: Array) -> Array:
        """``Σ v[i] K[i, j] v[j]`` over i ≠ j, for each row v of `vectors`. All is in float64."""

    @abstractmethod
    def row_sums(self) -> Array:
        """Without the diagonal, in float64."""

    def pair_sums_cost(self, vectors: int) -> float:
        return self.shape[0] ** 2 / 2 * (self.entry_cost + costs.PAIR_VECTOR_ENTRY * vectors)

    @abstractmethod
    def permuted_pair_sums(self, offsets: Array, other: "Matrix", orders: Array) -> Array:
        """``Σ (K[i, j] - offsets[i] - offsets[j]) other[p[i], p[j]]`` over i ≠ j, for each row p.

        All is in float64.
        """

    @abstractmethod
    def store_narrow(self, scale: float, out: Array) -> None:
        """Write the lower triangle of ``scale K`` to a float32 array."""

    @abstractmethod
    def minimise(
        self,
        programme: QuadraticProgramme,
        options: "core.QuadraticOptions",
        report: Callable[[float], None] | None,
    ) -> "core.Outcome":
        """In float64. `report` hears the gap."""

    @abstractmethod
    def minimise_pairs(
        self,
        programmes: PairProgrammes,
        options: "core.QuadraticOptions",
        report: Callable[[int, float], None] | None,
    ) -> "core.PairFits":
        """In float64. `report` hears how many pairs are done, and the gap of another."""

    def neighbour_index(self) -> NeighbourIndex | None:
        """For a float64 matrix that the core computes from its points."""
        return None

    def factor_rank(self) -> int | None:
        """The number of rows of `factor`, if the matrix has one at hand."""
        return None

    def factor(self) -> Array:
        """New dense rows F for which the matrix is ``Fᵀ F``."""
        raise NotImplementedError

    def scaled(self, factors: Array, advice: str) -> Array:
        """Every entry, times the factors of its row and of its column."""
        out = self.dense(advice)
        out *= factors
        out *= factors[:, None]
        return out
