"""Functions in a kernel's Hilbert space."""

from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np

from ._input.forms import may_be_frame
from ._input.names import check_by_position, has_more, is_reordering, plain_names, selected
from ._input.samples import check_features, common_type, concatenate
from ._input.validation import as_finite, as_number, as_real
from ._runtime.types import FLOAT64, Array, DType, Samples
from ._runtime.warn import quiet
from .engines.cpu._row_gradients import expansion_gradient
from .kernels._base import Kernel
from .kernels._names import require_definite, select
from .kernels.tables._labels import ByColumn, Reference, kept_in, reference_for
from .kernels.tables._reading import in_order_of, read_more, read_table, with_more_originals
from .matrices._approximation import predict
from .matrices._computed import kernel_matrix
from .matrices._dense import finite
from .matrices._kept import KeepsPoints
from .matrices._sources import KernelSource
from .solvers._direct import by_cholesky, by_least_squares
from .solvers._system import RegularisedSystem

__all__ = ["RKHSFunction"]

# A squared norm may be negative by this share of its largest possible value, through rounding.
_ROUNDING = 1e-10


def _for_centers(kernel: Kernel, given: Any, centers: Samples) -> Kernel:
    """The kernel, which remembers the names of the centres' columns if they have any."""
    names = kernel._names_for(given) if may_be_frame(given) else kernel._fitted_names()
    if names is not None and (centers.shape[1:] != (len(names),) or kernel._uses_names()):
        names = None
    return kernel if names == kernel._fitted_columns else kernel._fitted_to(names)


class RKHSFunction(KeepsPoints):
    """A function in a kernel's Hilbert space, ``f(x) = Σ coef[i] kernel(centers[i], x)``.

    Call it on samples to get its values. A fitted model gives one as its `function_`. Functions
    with the same kernel can be added, subtracted, and multiplied or divided by numbers. Functions
    with different kernels lie in different spaces, so combining them raises a ValueError.

    If the centres are a data frame, or the model was fitted to one, then any later frame is read by
    the same names.

    Args:
        kernel: A kernel object, or a name that `gram` accepts.
        centers: The samples at which the kernels are centred, one in each row.
        coef: The coefficient of each centre.
        **params: The parameters of a named kernel, such as ``gamma``.

    Attributes:
        kernel: A copy of the kernel, as an object.
        centers: A copy of the centres.
        coef: A copy of the coefficients.
    """

    __array_ufunc__ = None  # Makes a NumPy number defer to our operators.

    @quiet
    def __init__(self, kernel: str | Kernel, centers: Any, coef: Any, **params: Any) -> None:
        require_definite(kernel)
        given = centers
        kernel, centers, _, _ = select(given, None, kernel, params, "centers")
        coef = as_real(coef, "coef")
        if coef.shape != centers.shape[:1]:
            raise ValueError(
                f"coef must have shape {centers.shape[:1]}, and its shape is {coef.shape}."
            )
        self.kernel = _for_centers(deepcopy(kernel)._without_noise(), given, centers)
        self.centers = centers.copy()
        self.coef = as_finite(coef, "coef")
        self.coef = self.coef.astype(common_type(self.centers, self.coef))

    def _reference(self) -> Reference | None:
        """None unless the kernel reads labels."""
        return self._derive("labels", lambda: reference_for(self.kernel, self.centers, "centers"))

    def _originals(self) -> ByColumn:
        reference = self._reference()
        return {} if reference is None else reference.originals

    def _in_own_order(self, X: Any, name: str) -> Any:
        wanted, given = self.kernel._fitted_columns, plain_names(X)
        if is_reordering(given, wanted) or has_more(given, wanted):
            return selected(X, given, wanted)
        check_by_position(given, wanted, (name, "centers"), may_be_unrelated=False)
        return X

    def _samples(self, X: Any, name: str) -> Samples:
        if self.kernel._fitted_columns is not None and may_be_frame(X):
            X = self._in_own_order(X, name)
        reference = self._reference()
        if reference is None:
            samples = self.kernel._samples(X, name)
        else:
            samples = read_table(self.kernel, X, name, reference).samples
        check_features(samples, self.centers, (name, "centers"))
        return samples

    def _new_centers(self, points: Any) -> tuple[Kernel, Samples]:
        """The kernel that knows their labels too, and the points as samples."""
        reference = self._reference()
        if reference is None:
            return self.kernel, self._samples(points, "points")
        points = self._in_own_order(points, "points")
        kernel, samples = read_more(self.kernel, points, "points", reference)
        check_features(samples, self.centers, ("points", "centers"))
        return kernel, samples

    def _centers_of(self, other: "RKHSFunction") -> Samples:
        """Those of another function in the same space, with the codes that its labels have here."""
        reference = None if other is self else self._reference()
        if reference is None:
            return other.centers
        return reference.matched(other.centers, "the other function's centers", other._originals())

    def _values(self, samples: Samples, dtype: DType) -> Array:
        matrix = KernelSource(self.kernel).cross(samples, self.centers, dtype, self._kept)
        return finite(predict(matrix, self.coef[None]))[0]

    def _check_space(self, other: Any) -> None:
        if not isinstance(other, RKHSFunction):
            raise TypeError(f"The other function must be an RKHSFunction, not {other!r}.")
        if other.kernel != self.kernel:
            raise ValueError(
                "Functions of different kernels lie in different spaces and do not combine: "
                f"{self.kernel!r} and {other.kernel!r}."
            )
        if other.kernel._known_names() != self.kernel._known_names():
            raise ValueError(
                "The centers of the functions must have the same columns in the same order: "
                f"{self.kernel._known_names()} and {other.kernel._known_names()}."
            )
        # A kernel that reads columns by position is not the same kernel in another order.
        ours, theirs = self.kernel._fitted_columns, other.kernel._fitted_columns
        check_by_position(theirs, ours, ("the other", "One function"), may_be_unrelated=False)
        check_features(self.centers, other.centers, ("One function", "the other"))

    @quiet
    def __call__(self, X: Any) -> Array:
        """Return the value of the function at each row of `X`."""
        samples = self._samples(X, "X")
        return self._values(samples, common_type(samples, self.coef))

    @quiet
    def gradient(self, X: Any) -> Array:
        """Return the gradient of the function at each row of `X`, computed in float64.

        The result has a row for each sample and a column for each feature. The Laplacian and Matérn
        1/2 kernels have a kink at each centre, and the gradient there is the mean of the slopes on
        both sides. A kernel written in Python has no gradient, and raises a ValueError.
        """
        samples = self._samples(X, "X")
        slopes = expansion_gradient(self.kernel._formula(), samples, self.centers, self.coef)
        slopes = finite(slopes.astype(common_type(samples, self.coef), copy=False))
        return in_order_of(X, self.kernel, slopes)

    @quiet
    def inner(self, other: "RKHSFunction") -> float:
        """Return the inner product with another function of the same kernel.

        For this function f and the other g, it is ``⟨f, g⟩ = Σ f.coef[i] g(f.centers[i])``. It is
        computed in float64.
        """
        self._check_space(other)
        return float(self.coef @ other._values(other._centers_of(self), FLOAT64))

    @quiet
    def norm(self) -> float:
        """Return the norm ``√⟨f, f⟩``, which is the quantity that ridge penalties keep small.

        Raises:
            ValueError: ``⟨f, f⟩`` is negative by more than rounding error, which shows that the
                kernel is not positive semi-definite.
        """
        square = self.inner(self)
        if square < 0:
            diagonal = kernel_matrix(self.kernel, FLOAT64, self.centers).diagonal()
            if square < -_ROUNDING * (np.abs(self.coef) @ np.sqrt(np.abs(diagonal))) ** 2:
                raise ValueError(f"⟨f, f⟩ is {square:g}: {self.kernel!r} is not positive definite.")
        return max(square, 0.0) ** 0.5

    @quiet
    def project(self, points: Any) -> "RKHSFunction":
        """Return the function with the given centres that is closest to this one in the norm.

        The result has the same values as this function at those centres. It is computed in float64.

        Args:
            points: The centres of the new function, one in each row.
        """
        kernel, points = self._new_centers(points)
        values = self._values(points, FLOAT64)[None]
        K = kernel_matrix(self.kernel, FLOAT64, points)
        if values.size == 0:
            return RKHSFunction(kernel, points, values[0])
        n, advice = values.size, "Use fewer rows."
        system = RegularisedSystem(K, 0, np.ones(n), values, terms=np.empty((0, n)))
        try:
            coef = by_cholesky(system, advice).coef
        except np.linalg.LinAlgError:  # The coefficients are not unique, but the function is.
            coef = by_least_squares(system, advice).coef
        return RKHSFunction(kernel, points, coef[0])

    @quiet
    def __add__(self, other: Any) -> "RKHSFunction":
        if not isinstance(other, RKHSFunction):
            return NotImplemented
        self._check_space(other)
        kernel, ours, theirs = self.kernel, self.centers, self._centers_of(other)
        reference = self._reference()
        if reference is not None:
            kernel = with_more_originals(kernel, reference, kept_in(theirs, other._originals()))
        if kernel._fitted_columns is None and other.kernel._fitted_columns is not None:
            kernel = kernel._fitted_to(other.kernel._fitted_columns)
        # With shared centres the coefficients cancel exactly, so a small difference keeps its norm.
        if ours.shape == theirs.shape and ours.dtype.kind == "f" and not (ours != theirs).sum():
            centers, coef = ours, self.coef + other.coef
        else:
            centers, coef = concatenate([ours, theirs]), np.r_[self.coef, other.coef]
        return RKHSFunction(kernel, centers, coef)

    def __radd__(self, other: Any) -> "RKHSFunction":
        return self if type(other) is int and other == 0 else NotImplemented

    @quiet
    def __mul__(self, factor: Any) -> "RKHSFunction":
        if not isinstance(factor, Real):
            return NotImplemented
        return RKHSFunction(self.kernel, self.centers, as_number(factor, "A factor") * self.coef)

    __rmul__ = __mul__

    @quiet
    def __truediv__(self, divisor: float) -> "RKHSFunction":
        return self * (1 / divisor)

    def __neg__(self) -> "RKHSFunction":
        return self * -1

    def __sub__(self, other: "RKHSFunction") -> "RKHSFunction":
        return self + -other

    def __repr__(self) -> str:
        return f"<RKHSFunction of {self.kernel!r} with {len(self.coef):,} centers>"
