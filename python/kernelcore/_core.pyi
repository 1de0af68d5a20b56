# The interface of each _core_<instruction set> module. Arrays are aligned, in native byte order and
# of one float dtype, and indices are of np.intp. Vectors and right-hand sides are rows.
from collections.abc import Callable, Sequence
from enum import Enum
from typing import type_check_only

from ._runtime.types import Array

BAND_ROW: int
FEW_ROWS: int
PIECES_PER_OCTAVE: int
PIECE_TERMS: int

class Infeasible(ValueError): ...

def allow_extensions(allowed: bool, /) -> None: ...
def byte_instructions() -> str: ...
def bit_instructions() -> str: ...

@type_check_only
class Points:
    def squared_norms(self) -> Array: ...

@type_check_only
class Matrix:
    def work(self) -> float: ...
    def subset(self, indices: Array, /) -> Matrix: ...
    def store(self, out: Array, mirror: bool, /) -> None: ...
    def store_rows(self, indices: Array, out: Array, /) -> None: ...
    def store_single(self, scale: float, out: Array, /) -> None: ...
    def store_diagonal(self, out: Array, /) -> None: ...
    def multiply(self, vectors: Array, add_to: Array, /) -> None: ...
    def multiply_twice(
        self, vectors: Array, weights: Array, images: Array, out: Array, /
    ) -> None: ...
    def pair_sums(self, vectors: Array, /) -> Array: ...
    def permuted_pair_sums(self, offsets: Array, other: Matrix, flat_orders: Array, /) -> Array: ...
    def gradient(self, weights: Array, slots: int, /) -> Array: ...
    def multiply_derivatives(self, vector: Array, out: Array, /) -> None: ...
    def differentiate_rows(self, weights: Array, /) -> None: ...

class Ratio(Enum):
    cosine = ...
    tanimoto = ...

class ProfileSlots:
    def __init__(
        self,
        scales: int | None,
        per_feature: bool,
        parameters: Sequence[int | None],
        motion: int | None,
        velocities: Points | None,
    ) -> None: ...
    @staticmethod
    def of_rows(slopes: Array, /) -> ProfileSlots: ...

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
        settings: Sequence[float] | Array,
        slots: ProfileSlots | None,
        /,
    ) -> Matrix: ...
    def squared_distance(self, x: Points, y: Points, scale: float, /) -> Matrix: ...
    def ratio(self, x: Points, y: Points, kind: Ratio, slots: ProfileSlots | None, /) -> Matrix: ...
    def lookup(self, x: Points, y: Points, table: Array, slot: int | None, /) -> Matrix: ...
    def identity(self, rows: int, /) -> Matrix: ...
    def power(self, base: Matrix, exponent: float, /) -> Matrix: ...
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

class Graph:
    """``cpp/neighbours/latent.h`` has the rest. `coef` and `variances` are those of the prior."""

    def __init__(self, starts: Array, neighbours: Array, cell_starts: Array, /) -> None: ...
    def mark_ancestors(self, is_marked: Array, /) -> None: ...
    def absorb(
        self, coef: Array, variances: Array, precisions: Array, pulls: Array, informations: Array, /
    ) -> float: ...
    def spread(
        self, coef: Array, variances: Array, pulls: Array, values: Array, is_wanted: Array, /
    ) -> None: ...
    def collect(
        self, coef: Array, variances: Array, pulls: Array, values: Array, is_wanted: Array, /
    ) -> None: ...
    def posterior_mean(
        self,
        coef: Array,
        variances: Array,
        pulls: Array,
        informations: Array,
        precisions: Array,
        observed: Array,
        tolerance: float,
        means: Array,
        errors: Array,
        /,
    ) -> bool: ...
    def posterior_step(
        self,
        coef: Array,
        variances: Array,
        pulls: Array,
        informations: Array,
        start_errors: Array,
        values: Array,
        errors: Array,
        /,
    ) -> None: ...
    def differentiate(
        self, coef: Array, variances: Array, pulls: Array, informations: Array, slopes: Array, /
    ) -> None: ...
    def variances_of_sums(
        self,
        coef: Array,
        variances: Array,
        pulls: Array,
        own_variances: Array,
        points: Array,
        weights: Array,
        wanted: Array,
        /,
    ) -> Array: ...

class Series:
    """``cpp/series/series.h`` has the rest."""

    def __init__(
        self,
        terms: Sequence[tuple[int, float, float, list[float]]],
        times: Array,
        noise: Array,
        values: Array,
        /,
    ) -> None: ...
    def whiten(self, errors: Array, /) -> float | None: ...
    def differentiate(
        self, directions: Array, rows_of_run: int, slopes: Array, misfits: Array, /
    ) -> float | None: ...

class Smoother:
    def __init__(self, series: Series, solved: Array, diagonal: Array | None, /) -> None: ...
    def is_definite(self) -> bool: ...
    def forecast(
        self, times: Array, places: Array, moments: Array, slopes: Array | None, /
    ) -> None: ...
    def covariance(self, times: Array, places: Array, out: Array, /) -> None: ...
    def deviations(self, times: Array, places: Array, normals: Array, /) -> None: ...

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
        is_exhaustive: bool = False,
    ) -> Array: ...

def most_correlated(
    matrix: Matrix,
    basis: Array | None,
    variances: Array,
    rows: Array,
    candidates: Array,
    chosen: Array,
    /,
) -> None: ...
def regress(
    matrix: Matrix,
    basis: Array | None,
    noise: Array,
    rows: Array,
    neighbours: Array,
    coefficients: Array,
    variances: Array,
    /,
) -> bool: ...
def differentiate_regressions(
    matrix: Matrix,
    basis: Array | None,
    noise: Array,
    rows: Array,
    neighbours: Array,
    of_coefficients: Array,
    of_variances: Array,
    slots: int,
    noise_groups: tuple[Array, int] | None,
    /,
) -> Array: ...
def rows_of_run(rows: int, /) -> int: ...
def gather_links(
    factor: float, table: Array, weights: Array, of_points: Array, of_rows: Array, /
) -> None: ...
def scatter_links(
    factor: float, table: Array, weights: Array, of_rows: Array, of_points: Array, /
) -> None: ...
def add_link_dots(table: Array, of_rows: Array, of_points: Array, weights: Array, /) -> None: ...
def likelihood(
    matrix: Matrix,
    basis: Array | None,
    noise: Array,
    rows: Array,
    neighbours: Array,
    values: Array,
    whitened: Array,
    slots: int,
    noise_groups: tuple[Array, int] | None,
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
        settings: Sequence[float] | Array,
    ) -> None: ...

class Term:
    def __init__(
        self, factors: Sequence[ProfileTerm], scales: Sequence[float], cyclic: int, grows: bool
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
        keeps_memory: bool = False,
    ) -> None: ...
    def cost(self, vectors: int, /) -> float: ...
    def bytes(self, vectors: int, /) -> float: ...
    def multiply(self, scale: float, vectors: Array, out: Array, /) -> None: ...
    def differentiate(self, vector: Array, out: Array, /) -> None: ...

class Anchors:
    """As ``cpp/splines/anchors.h`` defines them. `solve` is that of ``dense.h`` beside it."""

    def __init__(
        self,
        kernel: Matrix,
        points: Array,
        powers: Array,
        frame: Array,
        shift: Array,
        peak: float,
        /,
    ) -> None: ...
    def rows(self) -> Array: ...
    def terms(self) -> Array: ...
    def pivots(self) -> list[float]: ...
    def nuggets(self) -> Array: ...
    def in_monomials(self) -> Array: ...
    def halves(self) -> Array: ...
    def lagrange(self) -> Array: ...
    def expand(self, vectors: Array, /) -> None: ...
    def reduce(self, vectors: Array, /) -> Array: ...
    def solve(
        self, kernel: Matrix, shift: Array, targets: Array, /
    ) -> tuple[Array, Array, float, bool]: ...

def measure_frame(points: Array, /) -> tuple[Array, float]: ...
def add_polynomials(
    powers: Array, frame: Array, points: Array, trend: Array, out: Array, /
) -> None: ...
def evaluate_spline(
    profile: str,
    scale: float,
    centres: Array,
    coef: Array,
    powers: Array,
    frame: Array,
    trend: Array,
    points: Array,
    out: Array,
    /,
) -> None: ...
def spreads(rows: Array, /) -> Array: ...
def interpolate_locally(
    profile: ProfileTerm,
    points: Array,
    values: Array,
    spreads: Array,
    shift: Array,
    powers: Array,
    is_definite: bool,
    queries: Array,
    neighbours: Array,
    wants_gradients: bool,
    out: Array,
    /,
) -> tuple[float, float, int, int]: ...

class Window(Enum):
    gaussian = ...
    tophat = ...
    epanechnikov = ...
    exponential = ...
    linear = ...
    cosine = ...

class SumOptions:
    def __init__(
        self,
        *,
        window: Window,
        bandwidth: float,
        relative: float,
        log_absolute: float,
        without_copies: bool,
    ) -> None: ...

class Mixture:
    """All is float64. ``cpp/stats/mixture.h`` has the rest."""

    def __init__(self, points: Points, weights: Array, /) -> None: ...
    def log_sums(self, queries: Points, options: SumOptions, out: Array, /) -> float: ...

def permuted_cross_norms(fixed: Array, moving: Array, flat_orders: Array, /) -> Array: ...

BAND_STRIP: int

def permuted_band_norms(
    fixed_values: Array,
    fixed_starts: Array,
    moving_values: Array,
    moving_starts: Array,
    flat_orders: Array,
    /,
) -> Array: ...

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
        self,
        *,
        tolerance: float,
        cache_bytes: float,
        spare_bytes: Callable[[], float],
        most_steps: int,
        shrinking: bool,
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
    weights: Array,
    nu: float | None,
    shuffle: Array,
    are_counts: bool,
    coef: Array,
) -> PairFits: ...
def add_pair_values(kernel: Array, coef: Array, counts: Array, values: Array, /) -> None: ...
def count_votes(values: Array, zero_for_first: bool, scores: Array, /) -> None: ...
def couple(values: Array, slopes: Array, offsets: Array, probabilities: Array, /) -> None: ...
def process_likelihood(
    matrix: Matrix,
    noise: Array,
    noise_groups: tuple[Array, int] | None,
    floor_units: float,
    trend_prior: Array | None,
    values: Array,
    space: Array,
    misfits: Array,
    slopes: Array,
    scores: Array,
    /,
) -> float | None: ...
def add_variogram_sums(
    points: Array,
    values: Array,
    squared_edges: Array,
    direction: Array,
    least_squared_cosine: float,
    on_sphere: bool,
    takes_roots: bool,
    sums: Array,
    /,
) -> None: ...
def fourier_features(
    points: Points, frequencies: Array, origin: Array, phase: float, out: Array, /
) -> None: ...
def adopt_main_thread() -> None: ...
def limit_default_threads(unasked: int, most: int, /) -> None: ...
def max_threads() -> int: ...
def pin_threads() -> None: ...
def unpin_threads() -> None: ...

@type_check_only
class Tally:
    tasks: int
    barriers: int
    task_seconds: float
    path_seconds: float
    elapsed_seconds: float

def tally_for_threads(threads: int, /) -> None: ...
def take_tally() -> Tally: ...
def eigen_version() -> list[int]: ...
def spin_multiply_adds(count: float, single: bool, /) -> float: ...
def fill(out: Array, /) -> None: ...
def is_clean(value: object, /) -> bool: ...
def is_clean_sparse(
    starts: Array, features: Array, values: Array, rows: int, cols: int, /
) -> bool: ...
def is_finite(a: Array, lower: bool, /) -> bool: ...
def raise_two_to(array: Array, /) -> None: ...
def vector_math(name: str, a: Array, b: Array, /) -> None: ...
def fingerprint(contiguous: Array, /) -> int: ...
def copy(source: Array, target: Array, lower: bool, /) -> None: ...
def scale_lower(alpha: float, factors: Array, source: Array, target: Array, /) -> None: ...
def zero_upper(a: Array, /) -> None: ...
def cholesky(a: Array, pivot_floors: Array, /) -> int: ...
def invert(factor: Array, /) -> None: ...
def solve_cholesky(factor: Array, rows: Array, /) -> None: ...
def solve_triangular(factor: Array, transposed: bool, rows: Array, /) -> None: ...
def choose_pivots(a: Array, floors: Array, most: int, /) -> list[int]: ...
def eliminate(factor: Array, columns: Array, /) -> None: ...
def multiply_add(alpha: float, a: Array, b: Array, c: Array, lower: bool, /) -> None: ...
def gather_columns(source: Array, indices: Array, target: Array, /) -> None: ...
def subtract_squares(a: Array, totals: Array, /) -> None: ...
def reduce_to_band(a: Array, band: Array, rotation: Array, /) -> None: ...
def factor_bands(band: Array, shifts: Array, factors: Array, /) -> Array: ...
def solve_band(factor: Array, rows: Array, /) -> None: ...
def whiten(factor: Array, rotation: Array, columns: Array | None, /) -> Array: ...
def copy_single(scale: float, source: Array, target: Array, /) -> None: ...
def add_lower(source: Array, target: Array, /) -> None: ...
def column_moments(a: Array, means: Array, /) -> float: ...
def multiply_lower(a: Array, vectors: Array, add_to: Array, /) -> None: ...
def extend_basis(basis: Array, newest: int, rows: Array, coordinates: Array, /) -> int: ...
def is_quicker_side_by_side(problems: int, threads_each: float, /) -> bool: ...
def run_side_by_side(count: int, task: Callable[[int], None], /) -> None: ...
def precision_pieces(width: int, /) -> int: ...
def multiply_by_precision(
    rows: Array,
    neighbours: Array,
    coef: Array,
    variances: Array,
    vectors: Array,
    sums: Array,
    out: Array,
    /,
) -> None: ...
def row_squares(a: Array, /) -> Array: ...
def scale_columns(source: Array, offsets: Array, factors: Array, target: Array, /) -> None: ...
