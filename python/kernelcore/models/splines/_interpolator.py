"""The class that users see."""

from collections.abc import Callable
from types import GenericAlias
from typing import Any

import numpy as np

from ..._input.names import plain_names, with_columns_of
from ..._runtime.errors import Infeasible
from ..._runtime.native import core
from ..._runtime.progress import Report, part_of, progress, silent
from ..._runtime.stored import Stored
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...kernels._splines import RADIAL_FUNCTIONS
from . import _arguments
from ._global import GlobalSpline, fit_global
from ._local import LocalSpline
from ._problem import Basis, Observations
from ._repeats import find_repeats, merged, refuse_exact_repeats
from .smoothing._choice import choose_smoothing

_SHARE_OF_CHOICE = 0.85  # Of the progress bar, if the smoothing is chosen.


class RBFInterpolator(Stored):
    """A smooth function through scattered points, with the interface and the results of SciPy's.

    It is ``Σ a[j] φ(epsilon |x - y[j]|)`` plus a polynomial. In up to three dimensions, the time
    and the memory of a fit and of an evaluation grow linearly with the number of points.

    | `kernel` | φ(r) | least `degree` |
    |---|---|---|
    | ``"linear"`` | -r | 0 |
    | ``"thin_plate_spline"`` | r² log r | 1 |
    | ``"cubic"`` | r³ | 1 |
    | ``"quintic"`` | -r⁵ | 2 |
    | ``"multiquadric"`` | -√(1 + r²) | 0 |
    | ``"inverse_multiquadric"`` | 1 / √(1 + r²) | -1 |
    | ``"inverse_quadratic"`` | 1 / (1 + r²) | -1 |
    | ``"gaussian"`` | exp(-r²) | -1 |

    Args:
        y: The points, with a row for each and a column for each dimension.
        d: The value at each point, along the first axis. A value may be an array, and complex.
        neighbors: If it is given, each result comes from a spline through so many of the nearest
            points. That function has small jumps. By default one spline goes through all points.
        smoothing: What is added to the diagonal of the kernel's matrix: one number, or one for each
            point. At 0 the function passes through the values. ``"auto"`` chooses one number by
            cross-validation.
        kernel: One of the names above.
        epsilon: What multiplies the distances. The last four kernels need it. With the others it
            only changes the scale of `smoothing`, and is 1 by default.
        degree: Of the polynomial, or -1 for none. By default it is the kernel's least, or 0.
        tol: The `misfit` at which an iterative fit ends, and the accuracy of large evaluations. By
            default it is 1e-10 on up to 20,000 points, and 1e-8 on more.
        verbose: Whether to show a progress bar for the fit, and for evaluations with `neighbors`.

    Attributes:
        smoothing: The smoothing at each point, whether given or chosen.
        misfit: By how much the solution misses its equations: the root mean square over the
            standard deviation of the values, for the worst output. It is None with `neighbors`.

    Raises:
        numpy.linalg.LinAlgError: Points are repeated and have no smoothing, or they do not
            determine the polynomial.

    Warns:
        scipy.linalg.LinAlgWarning: The fit is ill-conditioned.
    """

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __init__(
        self,
        y: Any,
        d: Any,
        neighbors: int | None = None,
        smoothing: Any = 0.0,
        kernel: str = "thin_plate_spline",
        epsilon: float | None = None,
        degree: int | None = None,
        *,
        tol: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.y = _arguments.as_points(y, "y", copy=True)
        n, features = self.y.shape
        if not (n and features):
            raise ValueError(
                f"`y` needs a point and a dimension, and its shape is {(n, features)}."
            )
        self.d, self.d_shape, self.d_dtype = _arguments.as_values(d, n)
        given_smoothing = _arguments.as_smoothing(smoothing, n)
        self.kernel = _arguments.as_kernel_name(kernel)
        self.epsilon = _arguments.as_epsilon(epsilon, self.kernel)
        self.degree = _arguments.as_degree(degree, self.kernel)
        self.neighbors = _arguments.as_neighbours(neighbors, n)
        self.tol, self.verbose = _arguments.as_tolerance(tol, n), verbose
        _arguments.require_points(n, self.neighbors, features, self.degree)
        self.powers = _arguments.monomial_powers(features, self.degree)
        self._names = None if type(y) is np.ndarray else plain_names(y)
        if verbose:
            with progress(verbose, "RBFInterpolator") as report:
                self._fit(given_smoothing, report)
        else:  # A fit of 50 points would notice the time that the block above takes.
            self._fit(given_smoothing, silent)

    def _fit(self, smoothing: Array | None, report: Report) -> None:
        basis = Basis.of(self.y, RADIAL_FUNCTIONS[self.kernel], abs(self.epsilon), self.degree)
        n, is_chosen = len(self.y), smoothing is None
        neighbours = None if self.neighbors == n else self.neighbors
        if smoothing is None:
            of_choice = part_of(report, 0, _SHARE_OF_CHOICE)
            smoothing = np.full(n, choose_smoothing(basis, self.y, self.d, neighbours, of_choice))
            report = part_of(report, _SHARE_OF_CHOICE, 1)
        self.smoothing = smoothing
        data = Observations(self.y, self.d, basis.shift(smoothing))
        if neighbours is not None and (repeats := find_repeats(self.y)):
            refuse_exact_repeats(repeats, data.shift)
            data = merged(data, repeats) if is_chosen else data

        self._spline: GlobalSpline | LocalSpline | None = None  # It stays so if d has no columns.
        self.misfit: float | None = None
        if self.d.size and neighbours is not None and neighbours < len(data.points):
            known = data.points, data.values, data.shift
            of_basis = self.kernel, basis.epsilon, basis.degree
            self._spline = LocalSpline(*known, *of_basis, neighbours, self.tol, self.verbose)
        elif self.d.size:
            self._spline, self.misfit = fit_global(self.kernel, basis, data, self.tol, report)

    def _queries(self, x: Any) -> Array:
        if self._names:
            x = with_columns_of(self._names, x, ("x", "y"))
        points = _arguments.as_points(x, "x", copy=False)
        if points.shape[1] != self.y.shape[1]:
            raise ValueError(
                f"Expected the second axis of `x` to have length {self.y.shape[1]}. Its shape is "
                f"{points.shape}."
            )
        return points

    def __call__(self, x: Any) -> Array:
        """The values at some points.

        Args:
            x: A row for each point. A frame that has the columns of `y` may have them in any order.

        Returns:
            An array of shape ``(len(x), *d.shape[1:])``, in float64 or complex128.
        """
        x = self._queries(x)
        if not (len(x) and self._spline):
            return np.empty((len(x), *self.d_shape), self.d_dtype)
        values = _finite(self._spline.values, x)
        return values.view(self.d_dtype).reshape(len(x), *self.d_shape)

    @quiet
    def gradient(self, x: Any) -> Array:
        """The derivatives of the values along each dimension.

        The linear kernel has a kink at each point of `y`, which adds nothing to the gradient there.
        With `neighbors`, it is the gradient of the spline through those of each point.

        Args:
            x: As in a call.

        Returns:
            An array of shape ``(len(x), *d.shape[1:], x.shape[1])``.
        """
        x = self._queries(x)
        m, features = x.shape
        if not (m and self._spline):
            return np.empty((m, *self.d_shape, features), self.d_dtype)
        slopes = _finite(self._spline.gradients, x)
        if self.d_dtype is np.complex128:
            parts = slopes.reshape(m, -1, 2, features)
            slopes = parts[:, :, 0] + 1j * parts[:, :, 1]
        return slopes.reshape(m, *self.d_shape, features)


def _finite(evaluate: Callable[[Array], Array], x: Array) -> Array:
    try:
        results = evaluate(x)
        if core.is_finite(results, False):
            return results
        row = np.isfinite(results).all(axis=1).argmin()
    except Infeasible:
        row = np.abs(x).max(axis=1).argmax()
    raise ValueError(f"The result at row {row} of `x` overflows float64. It lies too far out.")
