"""Kernel ridge regression on a few centres, for more rows than an exact fit can take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._estimator.base import has_gamma_rule, settle_gamma
from ..._estimator.distances import draw_places
from ..._estimator.targets import records_targets
from ..._estimator.width import ROWS_FOR_WIDTH, WidthFromSamples, lacks_width, settle_width
from ..._input.blocks import is_memmap, row_blocks, row_slices, tree_sum
from ..._input.forms import is_dask
from ..._input.origins import shifted
from ..._input.samples import common_type, concatenate, largest_in_rows, shown_like
from ..._input.targets import as_alphas, as_targets, as_weights
from ..._input.validation import check_choice, contiguous
from ..._runtime.progress import Report, progress
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import quiet
from ...engines._protocol import Matrix
from ...features._centres import Candidates
from ...matrices._sources import KernelSource, Source, is_precomputed
from .._centring import centred_if_far, has_linear_terms, reduction_of
from .._expansion import Regression
from ._normal_equations import NormalEquations
from ._sketched import SketchedEquations


@quiet
def _block_sums(equations: NormalEquations, X: Array, y: Any, weights: Any, offset: Array) -> Array:
    targets = as_targets(y, len(X)).reshape(len(X), -1) - offset
    return equations.sums(X, targets, np.ones(len(X)) if weights is None else weights)


def _distributed_sums(
    equations: NormalEquations, X: Any, y: Any, weights: Any, offset: Array
) -> Array:
    import dask
    import dask.array as da

    def blocks(array: Any) -> Any:
        return da.asarray(array).rechunk((X.chunks[0], *array.shape[1:])).to_delayed().ravel()

    shared, task = dask.delayed(equations, traverse=False), dask.delayed(_block_sums)
    weights = [None] * X.numblocks[0] if weights is None else blocks(weights)
    parts = zip(X.chunks[0], blocks(X), blocks(y), weights, strict=True)
    sums = tree_sum([task(shared, *part, offset) for rows, *part in parts if rows])
    return contiguous(sums, FLOAT64)  # It may lie at any offset of a worker's message.


def _centred_with_constant(source: Source, rows: Samples) -> Source:
    """As `NormalEquations` needs it, if these rows lie far from zero."""
    centred = centred_if_far(source, rows)
    if centred.origin is None:
        return source
    level = float(np.median(centred.matrix(rows, FLOAT64).diagonal())) or 1.0
    return KernelSource(source.kernel + level, centred.origin)


def _lie_about(centres: Samples, origin: Samples) -> bool:
    """Whether most are nearer to it than to zero. Other centres are directions, not samples."""
    return bool(np.mean(largest_in_rows(shifted(centres, origin)) < largest_in_rows(centres)) > 0.5)


def _chosen_about_origin(
    candidates: Candidates,
    source: Source,
    take: Callable[[Array], Samples],
    penalty: float,
    surveyed: Samples,
) -> tuple[Source, Samples, Matrix]:
    """The source to fit with, the centres and their matrix, under a kernel with linear terms."""
    centred = _centred_with_constant(source, surveyed)
    centres, rows, K = candidates.choose(centred, take, penalty)
    if (origin := centred.origin) is None:
        return source, centres, K
    if rows is None and not _lie_about(centres, origin):
        return source, centres, source.matrix(centres, FLOAT64)
    if centres.shape[0] <= centres.shape[1]:  # A sum of zero would cost these a direction.
        centres = concatenate([centres, origin])
        K = centred.matrix(centres, FLOAT64)
    return centred, centres, K


def _surveyed_rows(n: int, eligible: Array | None) -> Array:
    """Those that a fit in memory would draw for its width, if no sample is repeated."""
    if eligible is None:
        return np.sort(draw_places(n, ROWS_FOR_WIDTH))
    return np.sort(eligible[draw_places(len(eligible), ROWS_FOR_WIDTH)])


def _fetch(source: Source, X: Samples, wanted: Array) -> Callable[[Array], Samples]:
    """Read the wanted rows in one go, and return a function that gives any of them."""
    rising = np.unique(wanted)  # Disks and Dask prefer this order.
    samples = source.samples(X[rising], "X")
    return lambda rows: samples[np.searchsorted(rising, rows)]


class NystroemRidge(Regression, WidthFromSamples):
    """Approximate kernel ridge regression, for more samples than an exact fit can take.

    The fitted function is a weighted sum of kernels at m centres, instead of at all n samples. Its
    coefficients a minimise ``‖K_nm a - y‖² + alpha aᵀ K_mm a``, where K_nm is the kernel matrix of
    the samples against the centres and K_mm is that of the centres.

    The fit reads the samples in blocks and needs O(m²) memory, so `X` may be a memmap or a Dask
    array that is larger than memory. With many centres and many samples in memory, it iterates
    where that is quicker, until the fitted values are within about 1e-8 of their length.

    Args:
        alpha: The strength of the penalty, as one number or as one for each target. A larger value
            gives a smoother function.
        kernel: Any kernel that `KernelRidge` takes. It must be positive semi-definite.
        n_components: The number of centres, m. More centres are slower and come closer to the exact
            fit. If there are fewer samples than this, all of them are used.
        centers: How to choose the centres. The default, ``"uniform"``, draws samples at random.
            ``"pivoted"`` prefers samples that the centres so far represent badly. You can also pass
            the centres themselves, and `n_components` is then ignored.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, None, follows the median distance d between distinct rows of
            `X`, so it suits any unit. It is 2 / d² for ``"rbf"``, and 1 / d in the kernel's own
            distance for ``"laplacian"`` and ``"chi2"``. For other kernels it is 1 / n_features.
            You can also pass a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()).
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none. Without a
            ``length_scale``, ``"matern"`` takes half the median distance between distinct rows.
        fit_intercept: Whether to fit an intercept, which is not penalised.
        random_state: A seed or a NumPy generator for the choice of centres. The default, None, uses
            NumPy's global random state.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        centers_: The centres. If a kernel with linear terms has no more of them than features, and
            `X` lies far from zero, the median of `X` is added as the last.
        dual_coef_: The coefficients of the centres, which are always float64. A centre that adds
            nothing to the others has a coefficient of zero.
        intercept_: The intercept of each target.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        kernel: Any = "rbf",
        n_components: int = 1000,
        centers: Any = "uniform",
        *,
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.n_components = n_components
        self.centers = centers
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.verbose = verbose

    @quiet
    @records_targets
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NystroemRidge":
        """Choose the centres, and fit their coefficients to one or several targets.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets).
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        choice = self._choose()
        is_streamed = (is_dask(X) or is_memmap(X)) and not is_precomputed(choice[0])
        if is_streamed:
            rows = row_blocks(X, "X") if is_dask(X) else X
            if has_gamma_rule(choice):
                settle_gamma(choice, rows, sample_weight)
            source, first = self._training_samples(choice, np.asarray(rows[:1]))
            for part in row_slices(rows) if is_memmap(rows) else ():
                source.samples(rows[part], f"X[{part.start}:]")
        else:
            source, rows = self._training_samples(choice, X, sample_weight)
            first = rows
        n, distributed = rows.shape[0], is_dask(rows)
        y = _lazy_targets(y, n) if distributed and is_dask(y) else as_targets(y, n)
        weights = None if sample_weight is None else as_weights(sample_weight, n)
        eligible = None if weights is None else np.flatnonzero(weights)
        # Any one target value takes a large offset out of the sums.
        example = as_targets(y[[0 if eligible is None else eligible[0]]], 1).astype(float).ravel()
        offset, alphas = example * self.fit_intercept, as_alphas(self.alpha, len(example))

        candidates = Candidates(self, X, rows, eligible)
        needs_width = is_streamed and lacks_width(choice)  # The first row alone has shown none.
        may_centre = self.fit_intercept and has_linear_terms(source)
        surveyed = _surveyed_rows(n, eligible) if needs_width or may_centre else candidates.rows[:0]
        take = _fetch(source, rows, np.r_[candidates.rows, surveyed])
        if needs_width:
            settle_width(choice, take(surveyed))
            source, _ = self._resolve(choice, first)
        penalty = alphas.min() / (n if weights is None else weights.sum())
        if may_centre:
            source, centres, K = _chosen_about_origin(
                candidates, source, take, penalty, take(surveyed)
            )
        else:
            centres, _, K = candidates.choose(source, take, penalty)
        equations = NormalEquations(source, centres, K, penalty)
        with progress(self.verbose, "NystroemRidge") as report:
            if distributed:
                sums = _distributed_sums(equations, rows, y, weights, offset)
                solution = equations.solve(sums, alphas, self.fit_intercept)
            else:
                weights = np.broadcast_to(1.0, n) if weights is None else weights
                targets = y.reshape(n, -1) - offset
                may_reread = source.is_native and not is_memmap(X)
                solution = self._solve(
                    equations, rows, targets, weights, alphas, may_reread, report
                )
        coef = np.zeros((len(alphas), K.shape[0]))
        coef[:, equations.used], intercept = solution
        reduction = reduction_of(source, centres, coef)
        intercept = intercept + offset - reduction.lift

        self._record(choice, first if distributed else X, first)
        self._adopt(reduction)
        self.centers_, self._dtype = shown_like(centres, X), common_type(first, y)
        self.dual_coef_ = coef.T if y.ndim == 2 else coef[0]
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        return self

    def _solve(
        self,
        equations: NormalEquations,
        X: Samples,
        y: Array,
        weights: Array,
        alphas: Array,
        may_reread: bool,
        report: Report,
    ) -> tuple[Array, Array]:
        """By iteration where that is quicker, and else from the sums of one pass over the rows."""
        is_free = equations.source.origin is None  # Iteration knows no constraint.
        if may_reread and is_free and alphas.min() == alphas.max() > 0:
            sketched = SketchedEquations(equations, X, weights, alphas[0], bool(self.fit_intercept))
            if sketched.pays(len(alphas)) and (solution := sketched.solve(y.T, report)):
                return solution
        return equations.solve(equations.sums(X, y, weights, report), alphas, self.fit_intercept)

    def _dual_terms(self) -> tuple[Samples, Array]:
        return self.centers_, np.atleast_2d(self.dual_coef_.T)

    def _regress(self, source: Source, samples: Samples) -> Array:
        values = super()._regress(source, samples)
        return values.astype(np.result_type(common_type(samples), self._dtype), copy=False)


def _lazy_targets(y: Any, n: int) -> Any:
    if np.isnan(y.shape).any():
        y = y.copy().compute_chunk_sizes()
    if y.ndim not in (1, 2) or len(y) != n:
        raise ValueError(f"y must have shape ({n},) or ({n}, k), and its shape is {y.shape}.")
    return y
