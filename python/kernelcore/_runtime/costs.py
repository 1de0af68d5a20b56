"""The prices by which solvers, matrices and tests choose between two ways to one result.

The unit is one multiply-add of the micro-kernel in float64. The figures are rough ratios of times
on two cores. None depends on the thread count, so neither does any choice.

Every price in that unit is here. Block sizes, limits on memory and the sizes of samples are not
prices, and lie beside the code that they tune.
"""

import math
from dataclasses import dataclass

# One float64 from memory, and one to fresh memory.
READ = 20
WRITE = 40

# The core counts an entry's arithmetic, its "work". Loads and the consumer's loop add to that.
_ENTRY_PER_WORK = 1.3
_ENTRY_OVERHEAD = 8

# One operation of a large GPU's, against the CPUs that such machines have.
GPU_OPERATION = 1 / 30

# An entry of a stored matrix is read into a tile. To keep one is to write it and its mirror image.
STORED_ENTRY = 2 * READ
KEEPING_ENTRY = 2 * WRITE

# What each vector adds to an entry of a product. A few vectors run at half the micro-kernel's rate.
VECTOR_ENTRY = 2

# The same in a sum over pairs, whose vectors always run on the micro-kernel.
PAIR_VECTOR_ENTRY = 1.1

# One number that NumPy picks by its index, or takes through a product of three.
GATHER = 30

# One stored value of a sparse matrix times one vector, in SciPy's scalar loop.
SPARSE_VALUE = 50

# Cores share the memory's bandwidth and each has its own arithmetic. So reading has to beat
# computing by this factor before a matrix is kept.
KEEPING_MARGIN = 2
# A matrix is kept only if the free memory is this many times its size, since solvers need room too.
KEEPING_ROOM = 2.25

# Two products with the factors of a linear kernel have to beat its tiles by this factor, since they
# are poorly shared among threads.
FACTORED_MARGIN = 2

# A dense likelihood's curvature saves about two of three steps. It takes as long as that once there
# are this many multiply-adds in an entry for each row of the matrix, beyond those of a cheap entry.
INFORMED_WORK_OF_ROW, INFORMED_WORK = 0.25, 200

# A hierarchy has to beat all pairs by this factor, since its tiles are small.
HIERARCHY_MARGIN = 1.25
# With the hundreds of vectors of a sum over pairs, it takes 1.5 to 3 times its price.
HIERARCHY_PAIR_SUMS_SLOWDOWN = 2
# With fewer rows or columns than this, a tree costs about as much as it could save.
HIERARCHY_LEAST_SIDE = 1000
# With many vectors, all pairs run on the micro-kernel and each costs this share of VECTOR_ENTRY.
MANY_VECTORS, MANY_VECTORS_SHARE = 8, 0.4
# The share of the products over all pairs that a hierarchy may spend on couplings that fail.
# That bounds the loss where none is found. Couplings that save time earn it more to spend.
HIERARCHY_PATIENCE = 0.03


@dataclass(frozen=True)
class Use:
    """How a solver will use a symmetric matrix."""

    passes: float  # About how many times it needs each entry.
    by_products: bool  # Otherwise it reads rows and blocks.
    vectors: int = 0  # In each product, if so many that they matter.
    keeps_memory: bool = False  # Whether a hierarchy holds its working memory between products.


ITERATION = Use(passes=25, by_products=True)  # Conjugate gradients, or a descent.
OPERATOR = Use(passes=1, by_products=True, vectors=1)  # Even one product must not lose.
OPERATOR_ON_MANY = Use(passes=1, by_products=True, vectors=2 * MANY_VECTORS)
LANCZOS = Use(passes=50, by_products=True, vectors=12)
WORKING_SETS = Use(passes=4, by_products=False)  # An SVM returns to its support vectors.


def iteration_by_tree(vectors: int) -> Use:
    """Even under a good preconditioner, conjugate gradients take this many products."""
    return Use(passes=5, by_products=True, vectors=vectors)


def spline_steps(vectors: int) -> Use:
    return Use(passes=15, by_products=True, vectors=vectors, keeps_memory=True)


def direct_solves(count: int = 1) -> Use:
    """Each reads the matrix for its factor, and then for its residual."""
    return Use(passes=2 * count, by_products=True)


# An SVM of at most this many rows is one working set, whose block is the whole matrix.
SVM_WORKING_SET = 1024
# The weight vector of a pair of classes holds about this many times the values of a sparse sample.
SPARSE_WEIGHTS_GROWTH = 8

# Up to this many rows, a direct solve takes less time than choosing a solver would.
DIRECT_SOLVE_ROWS = 2000
# Beyond this many, a spline's direct solve takes minutes, and is no rival to steps in linear time.
MOST_SPLINE_ROWS_OF_RIVAL = 30_000
# The share of a direct solve that finding out about the spectrum may cost.
PROBE_SHARE = 0.05
# The share of a direct solve that iteration may spend before its rate is held against it.
TRIAL_SHARE = 0.1
# By these prices, a low-rank factor has its best rank where the steps cost twice as much as it
# does. But the steps are priced high, and the rank grows by whole blocks. So a factor that already
# beats its rivals stops at the second ratio.
STEPS_PER_FACTOR, WINNING_STEPS_PER_FACTOR = 2, 4.5
# A low-rank factor grows for this many products before neighbours are considered. Against their
# offer it may grow for the second figure's share of the most that it could save.
GLANCE_PRODUCTS, NEIGHBOUR_PROBE_SHARE = 0.5, 0.25
# Judging neighbours takes a search. It is made only if they may cost this share of their rival.
NEIGHBOUR_LOOK_SHARE = 0.55

# Up to this many rows a matrix stays in cache, and is quicker to read than any kernel to compute.
SMALL_MATRIX_ROWS = 400

# Up to this many rows a matrix stays in the last cache, where a reordered entry costs this much.
GATHERED_MATRIX_ROWS, _GATHERED_ENTRY = 2000, 14
# The calls from Python that sum over one subset of a matrix, and those that find a pivoted factor.
_SUBSET_CALLS, PIVOTING_CALLS = 5e5, 1e7
_HALF_TILE = 96
# Sorting a row of a banded factor, and gathering it.
BAND_ROW = 2000

# Interpolation serves a density's queries if each descent costs more, by the number of features.
COSTLY_QUERY = {1: 3e4, 2: 1e5, 3: 3e5}

# Lanczos beats a whole eigendecomposition from this many rows, plus the second figure for each pair
# that it follows. Where the user asks for it, it runs from the third figure on, below which its
# basis spans everything.
LANCZOS_LEAST_ROWS, LANCZOS_ROWS_PER_VECTOR = 140, 7
LANCZOS_LEAST_ROWS_PER_VECTOR = 8

# Multiples of the multiply-adds that a step performs, for running below the micro-kernel's rate.
_CHOLESKY_SLOWDOWN = 1.2
_PIVOTING_SLOWDOWN = 4 / 3
_WOODBURY_SLOWDOWN = 10 / 9
_NORMAL_SLOWDOWN = 1.8  # With the whitening of each block.
# Each entry of a pivoted factor is written, and then read by three passes.
_PIVOTED_ENTRY = WRITE + 3 * READ

# The calls from Python in one step of Lanczos, and in one look at its Ritz pairs.
_LANCZOS_STEP_OVERHEAD, _RITZ_OVERHEAD = 1e6, 2e6
# LAPACK's eigensolver on one thread takes this many times size² (size + the second figure).
_SERIAL_EIGH, _EIGH_OVERHEAD_ROWS = 4, 600

# From this many rows, a band form saves the second figure times n³ against eigenvectors. Each shift
# then costs the third for every entry of the matrix.
_BAND_LEAST_ROWS, _BAND_SAVING, _BAND_ENTRY_PER_SHIFT = 300, 6, 100

# The steps of conjugate gradients: a start, and for each digit a floor plus a multiple of the root
# of the condition number. The classical bound has ln(10) / 2 for that multiple.
_FIRST_STEPS = 2
_STEPS_PER_DIGIT = 0.2
_STEPS_PER_DIGIT_AND_ROOT = 1.2
_WORST_CONDITION = 1e12

# The same for each digit, as a multiple of the ratio of a typical large eigenvalue to their mean.
# Beyond the second figure, that ratio says little of the smallest.
_FLAT_STEPS_PER_DIGIT, _MOST_FLAT_RATIO = 1.3, 5
SETTLED_FLAT_RATIO = 3

# The same under Vecchia's factor, for each digit: a floor, and a multiple of the root of its
# divergence. The true multiple lies between 0.08 and 1, by the kernel and the dimension.
_NEIGHBOUR_STEPS_PER_DIGIT, _NEIGHBOUR_STEPS_PER_DIGIT_AND_ROOT = 0.5, 0.3
# Finding one row's neighbours: a fixed part, and one for each neighbour. Beyond a few features the
# search reads up to so many points as well, at a fixed cost for each and one for each feature.
_SEARCH, _SEARCH_PER_NEIGHBOUR = 5e4, 2500
_FEW_FEATURES, _SEARCHED_POINTS, _SEARCHED_POINT, _SEARCHED_FEATURE = 3, 16_384, 40, 3
_LANE_CHOLESKY_SLOWDOWN = 2.5
_NEIGHBOUR_VALUE = 110  # Gathering one neighbour's value from a vector, and adding back to it.

# Planning a hierarchy: a fixed part on a grid of one, two or three axes and without a grid, a part
# for each point, and one for each of a point's coordinates.
_PLAN_ON_GRID, _PLAN_WITHOUT_GRID = {1: 2.5e7, 2: 3e7, 3: 3e8}, 2.5e7
_PLANNED_POINT, _PLANNED_COORDINATE = 3000, 300
# The share of all pairs that this may cost: where far pairs are interpolated, which seldom fails to
# pay, and where they can only be dropped.
_PLAN_SHARE_WITH_GRID, _PLAN_SHARE = 0.08, 0.03

# A spline's direct solve takes about so many rounds, and its iteration so many steps per feature.
_SPLINE_ROUNDS, _SPLINE_STEPS_PER_FEATURE = 2, 12
# One point of its hierarchical product, by the features, and the share that each vector adds.
_SPLINE_POINT, _SPLINE_VECTOR = {1: 1e4, 2: 3e4, 3: 1.5e5}, 0.15


def of_work(work: float) -> float:
    return _ENTRY_PER_WORK * work


def computed_entry(work: float) -> float:
    return of_work(work) + _ENTRY_OVERHEAD


def subset_pair_sum(rows: int, entry: float) -> float:
    """Of adding up a subset of a matrix. Its tiles on the diagonal are computed whole."""
    return _SUBSET_CALLS + rows * min(rows, rows / 2 + _HALF_TILE) * entry


def reordered_pair_sum(n: int, entry: float) -> float:
    """Of adding up a reordered matrix against another."""
    return n * n / 2 * (_GATHERED_ENTRY if n <= GATHERED_MATRIX_ROWS else entry)


def cross_product(n: int, fixed_rank: int, moving_rank: int) -> float:
    """Of two factors, when the rows of the second are reordered."""
    return n * (GATHER + moving_rank * (READ + PAIR_VECTOR_ENTRY * fixed_rank))


def stored_product(n: int, vectors: int, itemsize: int = 8) -> float:
    """Of a symmetric matrix in memory, of which half is read."""
    return n * n * (itemsize / 8 * READ / 2 + VECTOR_ENTRY * vectors)


def factorisation(n: int, itemsize: int) -> float:
    """Of a Cholesky factor. float32 has twice the lanes."""
    return itemsize / 8 * _CHOLESKY_SLOWDOWN * n**3 / 6


def pivoted_factor(n: int, rank: int, entry: float) -> float:
    return n * rank * (_PIVOTING_SLOWDOWN * rank / 2 + entry + _PIVOTED_ENTRY)


def woodbury_setup(n: int, rank: int) -> float:
    return _WOODBURY_SLOWDOWN * n * rank**2 / 2


def gpu_low_rank(n: int, rank: int) -> float:
    """Of a pivoted factor and Woodbury's matrix. Products run at twice a GPU's usual rate."""
    return GPU_OPERATION * n * rank**2 / 2


def normal_equations(n: int, centres: int, entry: float) -> float:
    """Of summing them over n rows, and of whitening and factoring the sums."""
    summing = n * centres * (entry + WRITE + _NORMAL_SLOWDOWN * centres / 2)
    return summing + _NORMAL_SLOWDOWN * 2 * centres**3


def normal_product(n: int, centres: int, entry: float, vectors: int) -> float:
    """Of a product with those equations, from the entries."""
    return n * centres * (entry + 2 * VECTOR_ENTRY * vectors)


def neighbour_factor(n: int, count: int, features: int, entry: float) -> float:
    search = _SEARCH + _SEARCH_PER_NEIGHBOUR * count
    if features > _FEW_FEATURES:
        search += min(n, _SEARCHED_POINTS) * (_SEARCHED_POINT + _SEARCHED_FEATURE * features)
    return n * (search + count**2 / 2 * entry + _LANE_CHOLESKY_SLOWDOWN * count**3 / 6)


def neighbour_step(n: int, count: int, vectors: int) -> float:
    """Of applying that factor and its transpose."""
    return n * count * vectors * _NEIGHBOUR_VALUE


def neighbour_steps(divergence: float, tol: float) -> float:
    per_root = _NEIGHBOUR_STEPS_PER_DIGIT_AND_ROOT * math.sqrt(divergence)
    return _FIRST_STEPS + math.log10(1 / tol) * (_NEIGHBOUR_STEPS_PER_DIGIT + per_root)


def spline_factorisation(n: int, entry: float, vectors: int) -> float:
    """Of a spline's direct solve, with its rounds of refinement."""
    each_round = entry / 2 + 2 * VECTOR_ENTRY * vectors
    return factorisation(n, itemsize=8) + n * n * (entry / 2 + WRITE + _SPLINE_ROUNDS * each_round)


def spline_iteration(n: int, count: int, features: int, entry: float, vectors: int) -> float:
    """Of the same by conjugate gradients, with `count` neighbours in the preconditioner."""
    product = n * n * (entry / 2 + VECTOR_ENTRY * vectors)
    if features in _SPLINE_POINT:
        product = min(product, n * _SPLINE_POINT[features] * (1 + _SPLINE_VECTOR * vectors))
    steps = _SPLINE_STEPS_PER_FEATURE * max(features, 2)
    step = product + neighbour_step(n, count, vectors)
    return neighbour_factor(n, count, features, entry) + steps * step


def tree_is_worth_trying(points: int, axes: int, all_pairs: float) -> bool:
    by_points = points * (_PLANNED_POINT + _PLANNED_COORDINATE * axes)
    if axes in _PLAN_ON_GRID:
        return _PLAN_ON_GRID[axes] + by_points < _PLAN_SHARE_WITH_GRID * all_pairs
    return _PLAN_WITHOUT_GRID + by_points < _PLAN_SHARE * all_pairs


def lanczos_step(n: int, size: int, block: int) -> float:
    """Of adding a block to a basis of this size, without the product."""
    return _LANCZOS_STEP_OVERHEAD + 2 * n * size * (READ / 4 + VECTOR_ENTRY * block)


def ritz_pairs(n: int, size: int, pairs: int) -> float:
    """Of decomposing a matrix on a basis of this size, and forming some pairs and residuals."""
    decomposing = _SERIAL_EIGH * size**2 * (size + _EIGH_OVERHEAD_ROWS)
    return _RITZ_OVERHEAD + decomposing + 2 * thin_product(n * size, pairs)


def band_beats_eigenvectors(n: int, shifts: int) -> bool:
    """For the diagonal of the inverse, under this many shifts of a matrix."""
    return n >= _BAND_LEAST_ROWS and shifts * _BAND_ENTRY_PER_SHIFT <= _BAND_SAVING * n


def thin_product(entries: float, vectors: int) -> float:
    """Of a dense float64 matrix with some vectors."""
    return entries * (READ + vectors)


def expected_steps(condition: float, tol: float) -> float:
    """Of conjugate gradients, if the preconditioned matrix has about 1 + this condition number."""
    root = math.sqrt(min(condition, _WORST_CONDITION))
    per_digit = _STEPS_PER_DIGIT + _STEPS_PER_DIGIT_AND_ROOT * root
    return _FIRST_STEPS + math.log10(1 / tol) * per_digit


def flat_steps(ratio: float, tol: float) -> float:
    """Of conjugate gradients, if the large eigenvalues are only this many times the mean one."""
    if not ratio <= _MOST_FLAT_RATIO:
        return math.inf
    return _FIRST_STEPS + math.log10(1 / tol) * _FLAT_STEPS_PER_DIGIT * max(ratio, 1)


# A process from neighbours also solves for its exact mean, on up to so many rows. Where its own
# mean is measured to be off, it does so on up to the second number.
_CHEAP_MEAN_ROWS, _NEEDED_MEAN_ROWS = 12_000, 100_000
# That may cost this many factorisations of the whole matrix, between these two limits.
_MEAN_FACTORISATIONS, _LEAST_MEAN_BUDGET, _MOST_MEAN_BUDGET = 6, 1e10, 1e13


def exact_mean_budget(n: int, is_needed: bool) -> float:
    """It is zero where that mean is not worth a try."""
    if n > (_NEEDED_MEAN_ROWS if is_needed else _CHEAP_MEAN_ROWS):
        return 0
    budget = _MEAN_FACTORISATIONS * factorisation(n, itemsize=8)
    return min(max(budget, _LEAST_MEAN_BUDGET), _MOST_MEAN_BUDGET)


# Exact steps that correct an approximate search may cost this much in all, and be at most so many.
_EXACT_STEPS_BUDGET, _MOST_EXACT_STEPS = 1.5e13, 4


def exact_steps(n: int) -> int:
    """Each factors the matrix and inverts it, which is the work of three factorisations."""
    return min(int(_EXACT_STEPS_BUDGET / (3 * factorisation(n, itemsize=8))), _MOST_EXACT_STEPS)
