"""Kernel density estimation."""

import math
from typing import Any

import numpy as np
from sklearn.base import DensityMixin

from .._estimator.base import require_rows
from .._estimator.columns import Estimator, column_attributes
from .._estimator.seeds import generator_like_sklearn
from .._input.blocks import blockwise
from .._input.forms import is_sparse
from .._input.samples import as_numeric, cast, copied
from .._input.targets import as_weights
from .._input.validation import as_count, as_number, check_choice
from .._runtime.limits import allocate
from .._runtime.types import FLOAT64, Array, Samples
from .._runtime.warn import quiet
from ..engines.cpu._descent import WindowSum
from ._bandwidth import RULES, bandwidth_by_rule
from ._mixture import GREATEST_BANDWIDTH, LEAST_BANDWIDTH, Mixture
from ._windows import WINDOWS, Window

# The names that scikit-learn has for the Euclidean metric, and the parameters that keep it so.
_EUCLIDEAN: dict[str, dict[str, int]] = {
    "euclidean": {},
    "l2": {},
    "minkowski": {"p": 2},
    "p": {"p": 2},
}
_TREES = {"auto": "KDTree", "kd_tree": "KDTree", "ball_tree": "BallTree"}
_NUMBERS_AT_ONCE = 1 << 16  # In a draw, so that Ctrl-C is heard between blocks.


def _as_bandwidth(value: Any, name: str) -> float:
    bandwidth = as_number(value, name, 0, strict=True)
    if not LEAST_BANDWIDTH <= bandwidth <= GREATEST_BANDWIDTH:
        raise ValueError(
            f"{name} must lie between {LEAST_BANDWIDTH:g} and {GREATEST_BANDWIDTH:g}, not "
            f"{value!r}. Scale X."
        )
    return bandwidth


def _mixture_of(samples: Samples, weights: Array) -> Mixture:
    shares = weights / weights.max()  # Their sum may overflow.
    shares /= shares.sum()
    matters = shares >= np.finfo(float).tiny
    samples = cast(samples, FLOAT64)
    if matters.all():
        return Mixture(samples, shares)
    return Mixture(samples[np.flatnonzero(matters)], shares[matters])


class KernelDensity(DensityMixin, Estimator):
    """Kernel density estimation, which gives a smooth probability density from samples.

    The estimate is ``p(x) = Σ w_i K(‖x - x_i‖ / bandwidth)``. It places a bump K on each sample,
    scaled to have an integral of 1, and averages the bumps with weights w that add up to 1.

    It takes the arguments of scikit-learn's class. All arithmetic is in float64, and a log-density
    stays accurate even where the density itself is too small for a float.

    Args:
        bandwidth: The width of a bump in the units of `X`, or the name of a rule that chooses it.
            ``"scott"`` and ``"silverman"`` are multiples of the features' standard deviation, and
            suit one smooth hill. ``"loo"`` maximises the leave-one-out likelihood, in which each
            sample is left out together with any copies of it. Samples that lie far from all others
            have no say in any rule, and each rule needs two samples that differ.
        algorithm: The kind of tree that `tree_` holds, which is ``"auto"``, ``"kd_tree"`` or
            ``"ball_tree"``. It does not affect the density.
        kernel: The shape of a bump, which is ``"gaussian"``, ``"tophat"``, ``"epanechnikov"``,
            ``"exponential"``, ``"linear"`` or ``"cosine"``.
        metric: The distance between samples. Only the Euclidean one is supported, under the names
            ``"euclidean"``, ``"l2"``, ``"minkowski"`` and ``"p"``.
        atol: The absolute error to allow in exchange for speed. A density p may be wrong by
            ``atol + rtol * p``, so with the defaults it is exact apart from rounding.
        rtol: The relative error to allow. With many samples of up to three features, a small value
            such as 1e-6 saves most of the time.
        breadth_first: Has no effect. It is accepted because scikit-learn's class has it.
        leaf_size: The leaf size of `tree_`. It does not affect the density.
        metric_params: None, or ``{"p": 2}`` if `metric` is ``"minkowski"`` or ``"p"``.

    Attributes:
        bandwidth_: The bandwidth in use, as a number.
    """

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_samples")

    def _window(self) -> Window:
        check_choice(self.kernel, "kernel", *WINDOWS)
        return WINDOWS[self.kernel]

    def _tolerances(self) -> tuple[float, float]:
        return as_number(self.atol, "atol", 0), as_number(self.rtol, "rtol", 0)

    def _check_arguments(self) -> None:
        self._window()
        self._tolerances()
        if isinstance(self.bandwidth, str):
            check_choice(self.bandwidth, "bandwidth, if it is not a number,", *RULES)
        else:
            _as_bandwidth(self.bandwidth, "bandwidth")
        check_choice(self.algorithm, "algorithm", *_TREES)
        check_choice(self.breadth_first, "breadth_first", True, False)
        as_count(self.leaf_size, "leaf_size")
        is_named = isinstance(self.metric, str) and self.metric in _EUCLIDEAN
        if not is_named or self.metric_params not in (None, {}, _EUCLIDEAN[self.metric]):
            params = f" with metric_params={self.metric_params!r}" if self.metric_params else ""
            raise ValueError(
                f"metric={self.metric!r}{params} is not supported: KernelDensity has only the "
                "Euclidean metric. Transform X so that Euclidean distances suit it, or use "
                "scikit-learn's class."
            )

    @quiet
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KernelDensity":
        """Store a copy of the samples, and choose the bandwidth if it is given as a rule.

        Args:
            X: The training samples, one in each row.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        self._check_arguments()
        samples = as_numeric(X, "X")
        require_rows(samples)
        column_attributes(X, samples)  # Names that it refuses must not cost a whole fit.
        weights = as_weights(sample_weight, samples.shape[0])
        samples = copied(cast(samples, FLOAT64))
        mixture = _mixture_of(samples, weights)
        if isinstance(self.bandwidth, str):
            bandwidth = bandwidth_by_rule(self.bandwidth, mixture, self.kernel)
        else:
            bandwidth = float(self.bandwidth)
        self._record_columns(X, samples)
        self.bandwidth_, self._samples, self._weights = bandwidth, samples, weights
        self._derive("mixture", lambda: mixture)
        return self

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """Return the natural logarithm of the density at each row of `X`.

        The Gaussian and exponential kernels reach everywhere. With the others, the result is minus
        infinity at points that are more than one bandwidth from every training sample.
        """
        self._require_fit()
        queries = cast(as_numeric(X, "X"), FLOAT64)
        self._check_columns(X)
        bandwidth, (atol, rtol) = _as_bandwidth(self.bandwidth_, "bandwidth_"), self._tolerances()
        log_integral = self._window().log_integral(queries.shape[1], bandwidth)
        log_absolute = math.log(atol) + log_integral if atol else -math.inf
        mixture = self._derive("mixture", lambda: _mixture_of(self._samples, self._weights))
        logs = mixture.log_sums(queries, WindowSum(self.kernel, bandwidth, rtol, log_absolute))
        return logs - log_integral

    @quiet
    def score(self, X: Any, y: Any = None) -> float:
        """Return the total log-likelihood of `X`, the sum of `score_samples`. `y` is ignored."""
        return np.asarray(self.score_samples(X)).sum()

    @quiet
    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw random samples from the estimated density.

        Args:
            n_samples: The number of samples to draw.
            random_state: A seed or a NumPy generator. The default, None, uses NumPy's global random
                state. With the Gaussian and tophat kernels, a seed gives the same samples as it
                does in scikit-learn.

        Returns:
            An array of shape (n_samples, n_features).
        """
        self._require_fit()
        count, features = as_count(n_samples, "n_samples", 0), self._samples.shape[1]
        bandwidth = _as_bandwidth(self.bandwidth_, "bandwidth_")
        rng = generator_like_sklearn(random_state)
        window = self._window()
        draws = allocate(count, features, FLOAT64, "sample", "Draw fewer rows.")
        step = -(-_NUMBERS_AT_ONCE // features)
        starts = range(0, count, step)
        # A seed picks all centres first. Until they are used, they wait in the first column.
        for start in starts:
            quantiles = draws[start : start + step, 0]
            quantiles[:] = rng.uniform(size=len(quantiles))
        for start in starts:
            rows = slice(start, start + step)
            centres = self._rows_at(draws[rows, 0])
            draws[rows] = centres + bandwidth * window.draw(rng, len(centres), features)
        return draws

    def _rows_at(self, quantiles: Array) -> Array:
        """The samples at these shares of the running total of the weights, as dense rows."""
        totals = self._derive("totals", lambda: np.cumsum(self._weights / self._weights.max()))
        places = quantiles * totals[-1]
        are_equal = totals[-1] == len(totals)
        rows = places.astype(np.intp) if are_equal else np.searchsorted(totals, places, "right")
        samples = self._samples
        return samples[rows].toarray() if is_sparse(samples) else samples.take(rows, axis=0)

    @property
    def tree_(self) -> Any:
        """A scikit-learn `KDTree` or `BallTree` of the samples, for programs that query it.

        The density does not use it, so it is built when it is first read. Sparse samples have none.
        """
        self._require_fit()
        if is_sparse(self._samples):
            raise AttributeError("A KernelDensity of sparse samples has no tree_.")
        return self._derive("tree", self._make_tree)

    def _make_tree(self) -> Any:
        import sklearn.neighbors

        tree = getattr(sklearn.neighbors, _TREES[self.algorithm])
        weights = None if np.all(self._weights == 1) else self._weights.copy()
        return tree(self._samples.copy(), self.leaf_size, sample_weight=weights)
