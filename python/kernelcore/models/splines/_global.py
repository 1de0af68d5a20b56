"""One spline through all points."""

from dataclasses import dataclass

import numpy as np

from ..._runtime import costs
from ..._runtime.limits import allocate, require_memory
from ..._runtime.native import core
from ..._runtime.progress import Report
from ..._runtime.stored import Stored
from ..._runtime.types import FLOAT64, Array
from ...engines.cpu._points import Points
from ...engines.cpu._splines import Anchors, Monomials
from ...kernels._splines import RADIAL_FUNCTIONS
from ...matrices._checked import CheckedProducts
from ...matrices._computed import ComputedMatrix
from ...matrices._dense import transposed
from ...solvers.conditional._solve import solve_conditional
from ...solvers.conditional._system import ConditionalSystem, spatial_order
from ._faults import judge, singular, undetermined
from ._problem import Basis, Observations
from ._repeats import find_repeats, merged

_EVALUATION_SHARE = 0.5  # Of the tolerance.
_ADVICE = "Evaluate at fewer points at a time."


@dataclass(eq=False, repr=False)
class GlobalSpline(Stored):
    """A fitted spline, with the `unit`, the `peak` and the `frame` of its `Basis`.

    Attributes:
        coef: A row for each output, and a column for each centre.
        trend: A row for each output, and a column for each row of `powers`.
        spreads: For each output, what `tol` is a share of.
    """

    kernel: str
    unit: float
    peak: float
    centres: Array
    coef: Array
    powers: Array
    frame: Array
    trend: Array
    spreads: Array
    tol: float

    @property
    def _allowed_errors(self) -> Array:
        return _EVALUATION_SHARE * self.tol * self.spreads

    def _products(self, x: Array) -> CheckedProducts:
        points, centres = Points(x, FLOAT64), Points(self.centres, FLOAT64)
        profile = RADIAL_FUNCTIONS[self.kernel].profile(self.unit)
        return CheckedProducts(ComputedMatrix(profile, points, centres), self.peak)

    def values(self, x: Array) -> Array:
        """A row for each point, and a column for each output."""
        m, (outputs, n) = len(x), self.coef.shape
        out = allocate(outputs, m, FLOAT64, "result", _ADVICE)
        if m < costs.HIERARCHY_LEAST_SIDE or n < costs.HIERARCHY_LEAST_SIDE:
            function = RADIAL_FUNCTIONS[self.kernel]
            profile = function.traits.name, 1 / (self.unit * function.length)
            polynomial = self.powers, self.frame, self.trend
            core.evaluate_spline(*profile, self.centres, self.coef, *polynomial, x, out)
        else:
            with np.errstate(all="ignore"):
                out = self._products(x).multiply(self.coef, self._allowed_errors)[0]
            Monomials(self.powers, self.frame).add(self.trend, x, out)
        return transposed(out)

    def gradients(self, x: Array) -> Array:
        """A row for each point, which has the derivatives of one output after another."""
        n, features = self.centres.shape
        require_memory(2 * 8 * x.size * len(self.coef), "The gradient", _ADVICE)
        spacing = 2 * self.frame[1].max() / n ** (1 / features)
        slopes = self._products(x).differentiate(self.coef, self._allowed_errors, spacing)
        monomials = Monomials(self.powers, self.frame)
        for axis, derived in enumerate(monomials.derivatives(self.trend)):
            of_trend = np.zeros(slopes.shape[:2])
            monomials.add(derived, x, of_trend)
            slopes[:, :, axis] += of_trend
        return np.ascontiguousarray(slopes.swapaxes(0, 1)).reshape(len(x), -1)


def checked_anchors(basis: Basis, system: ConditionalSystem) -> tuple[Anchors, float]:
    """The system's anchors, and the least pivot among its linear monomials.

    Raises:
        numpy.linalg.LinAlgError: The points do not determine the polynomial.
    """
    anchors = system.anchors()
    pivots = anchors.pivots()
    if len(pivots) < len(system.monomials.powers):
        rank = int(np.count_nonzero(anchors.terms() < system.terms))
        if rank < system.terms:
            raise undetermined(basis, rank)
    return anchors, min(pivots[: 1 + system.points.shape[1]]) if basis.degree > 0 else 1.0


def fit_global(
    kernel: str, basis: Basis, data: Observations, tol: float, report: Report
) -> tuple[GlobalSpline, float]:
    """The spline, and its misfit."""
    is_large = len(data.points) > costs.DIRECT_SOLVE_ROWS
    looks_first = is_large or not basis.is_definite
    if looks_first and (repeats := find_repeats(data.points)):
        data = merged(data, repeats)
    if is_large:
        data = data.take(spatial_order(data.points, basis.frame))
    system, targets = basis.system(data.points, data.shift), data.targets()
    anchors, least_pivot = checked_anchors(basis, system)
    try:
        coef, trend, misfit, is_singular = solve_conditional(system, anchors, targets, tol, report)
    except np.linalg.LinAlgError:
        raise singular(basis) from None
    # On few points, the search for repeats would take a fifth of the time.
    may_repeat = is_singular or (misfit > tol and np.count_nonzero(data.shift))
    if may_repeat and not looks_first and (repeats := find_repeats(data.points)):
        return fit_global(kernel, basis, merged(data, repeats), tol, report)
    if not core.is_finite(coef, False):
        raise singular(basis)
    judge(basis, misfit, tol, least_pivot)
    fitted = data.points, coef, basis.powers(), basis.frame, trend, core.spreads(targets), tol
    return GlobalSpline(kernel, basis.unit, basis.peak, *fitted), misfit
