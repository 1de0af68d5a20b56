"""Kernel density estimation."""

import math
from typing import Any

import numpy as np
from sklearn.base import DensityMixin

from .._estimator.base import Estimator, require_rows
from .._estimator.seeds import generator_like_sklearn
from .._input.blocks import blockwise
from .._input.forms import is_sparse
from .._input.samples import as_numeric, cast, copied
from .._input.targets import as_weights
from .._input.validation import as_count, as_number, check_choice
from .._runtime.limits import allocate
from .._runtime.types import FLOAT64, Array, Samples
from .._runtime.warn import quiet
from ..matrices._mixture import GREATEST_BANDWIDTH, LEAST_BANDWIDTH, Mixture, WindowSum
from ._bandwidth import RULES, bandwidth_by_rule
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


def _shares(weights: Array) -> Array:
    shares = weights / weights.max()  # Their sum may overflow.
    return shares / shares.sum()


def _mixture_of(samples: Samples, weights: Array) -> Mixture:
    shares = _shares(weights)
    matters = shares >= np.finfo(float).tiny
    samples = cast(samples, FLOAT64)
    if matters.all():
        return Mixture(samples, shares)
    return Mixture(samples[np.flatnonzero(matters)], shares[matters])


class KernelDensity(DensityMixin, Estimator):
    """A smooth estimate of a probability density: the mean of a bump on each sample.

    It takes the arguments of scikit-learn's class. All arithmetic is in float64, and a log-density
    keeps its digits where the density itself is far below the smallest float.

    Args:
        bandwidth: The width of a bump, in the unit of X, or a rule for it. "scott" and "silverman"
            depend only on the shape of X, so they suit features of unit variance. "loo" maximises
            the likelihood of each sample under the others, with all of its copies left out.
        algorithm: "auto", "kd_tree" or "ball_tree". It affects only `tree_`.
        kernel: The shape of a bump: "gaussian", "tophat", "epanechnikov", "exponential", "linear"
            or "cosine".
        metric: Only "euclidean" and its other names are accepted.
        atol: The error that each density may have.
        rtol: The further error that each density may have, as a share of itself. In up to three
            dimensions a small value, such as 1e-6, saves most of the time on many samples.
        breadth_first: It has no effect.
        leaf_size: It affects only `tree_`.
        metric_params: None, or ``{"p": 2}`` beside "minkowski".

    Attributes:
        bandwidth_: The bandwidth as a number.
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
        """Keep a copy of the samples, and settle the bandwidth. `y` is ignored."""
        self._check_arguments()
        samples = as_numeric(X, "X")
        require_rows(samples)
        self._check_names(X, samples)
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
        """The logarithm of the density at each sample. Beyond a compact kernel it is -inf."""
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
        """The log-likelihood of all samples together. `y` is ignored."""
        return np.asarray(self.score_samples(X)).sum()

    @quiet
    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Random rows from the density.

        Args:
            n_samples: How many.
            random_state: A seed, a NumPy generator, or None. Under the Gaussian and the tophat
                kernel, a seed gives the rows that it gives in scikit-learn.
        """
        self._require_fit()
        count, features = as_count(n_samples, "n_samples", 0), self._samples.shape[1]
        bandwidth = _as_bandwidth(self.bandwidth_, "bandwidth_")
        rng = generator_like_sklearn(random_state)
        draws = allocate(count, features, FLOAT64, "sample", "Draw fewer rows.")
        window, quantiles = self._window(), rng.uniform(size=count)
        step = -(-_NUMBERS_AT_ONCE // features)
        for rows in (slice(start, start + step) for start in range(0, count, step)):
            centres = self._rows_at(quantiles[rows])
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
        """scikit-learn's tree of the samples, for programs that query it. It is made when read."""
        self._require_fit()
        if is_sparse(self._samples):
            raise AttributeError("A KernelDensity of sparse samples has no tree_.")
        return self._derive("tree", self._make_tree)

    def _make_tree(self) -> Any:
        import sklearn.neighbors

        tree = getattr(sklearn.neighbors, _TREES[self.algorithm])
        weights = None if np.all(self._weights == 1) else self._weights.copy()
        return tree(self._samples.copy(), self.leaf_size, sample_weight=weights)
