# The interface of each _core_<instruction set> module. Arrays are aligned, in native byte order and
# of one float dtype, and indices are of np.intp. Vectors and right-hand sides are rows.
from collections.abc import Callable, Sequence
from enum import Enum
from typing import type_check_only

from ._runtime.types import Array

FEW_ROWS: int

@type_check_only
class Points:
    def squared_norms(self) -> Array: ...

@type_check_only
class Matrix:
    def work(self) -> float: ...
    def subset(self, indices: Array, /) -> Matrix: ...
    def store(self, out: Array, mirror: bool, /) -> None: ...
    def store_rows(self, indices: Array, out: Array, /) -> None: ...
    def store_narrow(self, scale: float, out: Array, /) -> None: ...
    def store_diagonal(self, out: Array, /) -> None: ...
    def multiply(self, vectors: Array, add_to: Array, /) -> None: ...
    def gradient(self, weights: Array, slots: int, /) -> Array: ...

class Ratio(Enum):
    cosine = ...
    tanimoto = ...

class ProfileSlots:
    def __init__(
        self,
        *,
        scales: int | None,
        per_feature: bool,
        parameters: Sequence[int | None],
        motion: int | None,
        velocities: Points | None,
    ) -> None: ...

@type_check_only
class Engine:
    """The submodule for one dtype. A matrix is symmetric if its x and y are one object."""

    def DensePoints(self, rows: Array, /) -> Points: ...
    def SparsePoints(self, starts: Array, features: Array, values: Array, cols: int) -> Points: ...
    def profile(
        self,
        x: Points,
        y: Points,
        name: str,
        scales: Sequence[float],
        parameters: Sequence[float],
        settings: Sequence[float],
        slots: ProfileSlots | None,
        /,
    ) -> Matrix: ...
    def ratio(self, x: Points, y: Points, kind: Ratio, /) -> Matrix: ...
    def constant(
        self, value: float, slot: int | None, rows: int, cols: int, symmetric: bool, /
    ) -> Matrix: ...
    def stored(self, values: Array, symmetric: bool, /) -> Matrix: ...
    def supplied(
        self,
        block: Callable[[Array, Array], Array],
        diagonal: Callable[[Array], Array],
        rows: int,
        cols: int,
        symmetric: bool,
        /,
    ) -> Matrix: ...
    def sum(self, parts: Sequence[Matrix], /) -> Matrix: ...
    def product(self, parts: Sequence[Matrix], /) -> Matrix: ...

float32: Engine
float64: Engine

class Tree:
    """Rows are int32, and all else is float64. ``cpp/neighbours/neighbours.h`` has the rest."""

    def __init__(self, points: Array, /) -> None: ...
    def rows(self) -> Array: ...
    def maximin(self, clearances: Array | None, /) -> Array: ...
    def nearest(
        self,
        points: Array,
        found: Array,
        *,
        priorities: Array | None = None,
        tree_priorities: Array | None = None,
        radii: Array | None = None,
    ) -> Array: ...

def most_correlated(
    matrix: Matrix, variances: Array, rows: Array, candidates: Array, chosen: Array, /
) -> None: ...
def regress(
    matrix: Matrix,
    noise: Array,
    rows: Array,
    neighbours: Array,
    coefficients: Array,
    variances: Array,
    /,
) -> bool: ...
def likelihood(
    matrix: Matrix,
    noise: Array,
    rows: Array,
    neighbours: Array,
    values: Array,
    whitened: Array,
    slots: int,
    differentiated_columns: int,
    /,
) -> tuple[bool, float, Array]: ...
def substitute(rows: Array, neighbours: Array, coefficients: Array, values: Array, /) -> None: ...
def accumulate_variances(
    rows: Array, neighbours: Array, coefficients: Array, own: Array, /
) -> Array: ...

MOST_GRID_AXES: int

class ProfileTerm:
    def __init__(
        self,
        name: str,
        scales: Sequence[float],
        parameters: Sequence[float],
        settings: Sequence[float],
    ) -> None: ...

class Term:
    def __init__(
        self, factors: Sequence[ProfileTerm], scales: Sequence[float], cyclic: int
    ) -> None: ...
    def at(self, differences: Array, /) -> Array: ...

class Hierarchy:
    def __init__(
        self,
        term: Term,
        rows: Array,
        columns: Array | None,
        *,
        tolerance: float,
        entry_cost: float,
        vectors: int,
        patience: float,
        room: float,
    ) -> None: ...
    def cost(self, vectors: int, /) -> float: ...
    def bytes(self, vectors: int, /) -> float: ...
    def multiply(self, scale: float, vectors: Array, out: Array, /) -> None: ...

class Ending(Enum):
    converged = ...
    no_margin = ...
    out_of_steps = ...
    stalled = ...

class Outcome:
    ending: Ending
    steps: int
    gap: float
    values: Array
    levels: list[float]

class PairFits:
    ending: Ending  # The worst, with its gap.
    gap: float
    steps: Array
    intercepts: Array
    slopes: Array
    offsets: Array

class QuadraticOptions:
    def __init__(
        self, *, tolerance: float, cache_bytes: float, most_steps: int, shrinking: bool
    ) -> None: ...

def solve_quadratic(
    matrix: Matrix,
    options: QuadraticOptions,
    report: Callable[[float], None] | None,
    *,
    groups: Array,
    limits: Array,
    start: Array,
    linear: Array,
    relative_to_margin: bool,
) -> Outcome: ...
def fit_pairs(
    matrix: Matrix,
    options: QuadraticOptions,
    report: Callable[[int, float], None] | None,
    *,
    labels: Array,
    limits: Array,
    nu: float | None,
    shuffle: Array,
    coef: Array,
) -> PairFits: ...
def add_pair_values(kernel: Array, coef: Array, counts: Array, values: Array, /) -> None: ...
def count_votes(values: Array, zero_for_first: bool, scores: Array, /) -> None: ...
def couple(values: Array, slopes: Array, offsets: Array, probabilities: Array, /) -> None: ...
def fourier_features(
    points: Points, frequencies: Array, origin: Array, phase: float, out: Array, /
) -> None: ...
def adopt_main_thread() -> None: ...
def limit_default_threads(unasked: int, most: int, /) -> None: ...
def max_threads() -> int: ...
def eigen_version() -> tuple[int, int, int]: ...
def spin_multiply_adds(count: float, single: bool, /) -> float: ...
def fill(out: Array, /) -> None: ...
def is_clean(value: object, /) -> bool: ...
def is_clean_sparse(
    starts: Array, features: Array, values: Array, rows: int, cols: int, /
) -> bool: ...
def is_finite(a: Array, lower: bool, /) -> bool: ...
def fingerprint(contiguous: Array, /) -> int: ...
def copy(source: Array, target: Array, lower: bool, /) -> None: ...
def zero_upper(a: Array, /) -> None: ...
def cholesky(a: Array, pivot_floors: Array, /) -> int: ...
def invert(factor: Array, /) -> None: ...
def solve_cholesky(factor: Array, rows: Array, /) -> None: ...
def solve_triangular(factor: Array, transposed: bool, rows: Array, /) -> None: ...
def choose_pivots(a: Array, floors: Array, most: int, /) -> list[int]: ...
def eliminate(factor: Array, columns: Array, /) -> None: ...
def multiply_add(alpha: float, a: Array, b: Array, c: Array, lower: bool, /) -> None: ...
