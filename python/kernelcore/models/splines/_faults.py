"""What is said when the points, or the digits of float64, do not determine a spline."""

import math

import numpy as np

from ..._runtime.warn import warn
from ._problem import Basis

# A spline is called ill-conditioned if it misses its values by this share of their spread.
_MOST_MISFIT = 1e-6
# Points this close to a line or a plane, over their extent, barely fix the slope across it.
_LEAST_PIVOT = 1e-6


def undetermined(basis: Basis, rank: int, query: int | None = None) -> np.linalg.LinAlgError:
    """For all points, or for the neighbours of one query."""
    terms, features = basis.powers().shape
    points = "The points" if query is None else f"The neighbors of row {query} of `x`"
    shape = {1: "too few places", 2: "a line"}.get(features, "a line or a plane")
    if basis.degree > 1 and features > 1:
        shape += ", or on a curve or surface of that degree"
    way_out = "Drop any coordinate that is constant or follows from the others"
    if query is not None:
        shape += ", or are copies of a few points"
        way_out = f"Raise neighbors, {way_out.lower()}"
    return np.linalg.LinAlgError(
        f"Singular matrix. {points} do not determine a polynomial of degree {basis.degree}: their "
        f"matrix of monomials does not have full column rank ({rank}/{terms}). They lie on "
        f'{shape}. {way_out}, or use kernel="linear" with degree=0.'
    )


def singular(basis: Basis) -> np.linalg.LinAlgError:
    if basis.is_definite:
        return np.linalg.LinAlgError(
            "Singular matrix. The spline is beyond the range of float64 on these points. Scale the "
            "points and the values, or choose an epsilon near 1 over their spacing."
        )
    return np.linalg.LinAlgError(
        f"Singular matrix. With degree={basis.degree} this kernel has no unique spline on these "
        f"points. Use degree={basis.made_definite().degree}."
    )


def _cause_of_misfit(basis: Basis) -> str:
    cause = "Some points are too close together for their values, beside the extent of all."
    ways_out = ["Drop any far outliers", 'smooth more, as smoothing="auto" does']
    if basis.function.power is None:
        cause, ways_out[0] = (
            "The kernel is too flat for the spacing of the points.",
            "Raise epsilon",
        )
    if not basis.is_definite:
        ways_out.append(f"use degree={basis.made_definite().degree}")
    if basis.function.power != 1:
        ways_out.append('take a rougher kernel, such as "linear"')
    return f"{cause} {'; '.join(ways_out[:-1])}; or {ways_out[-1]}."


def judge(basis: Basis, misfit: float, tol: float, least_pivot: float) -> None:
    """Warn of a spline that cannot be trusted, and refuse one that is not finite."""
    if misfit <= max(_MOST_MISFIT, tol) and least_pivot >= _LEAST_PIVOT:
        return
    if not misfit < math.inf:
        raise singular(basis)
    from scipy.linalg import LinAlgWarning

    if least_pivot < _LEAST_PIVOT:
        warn(
            f"The spline is ill-conditioned: its points lie within {least_pivot:.0e} of their "
            "extent from a line or a plane, so its slope across that is unreliable. Drop any far "
            'outlier, or a coordinate that follows from the others, or use kernel="linear".',
            LinAlgWarning,
        )
    else:
        warn(
            f"The spline is ill-conditioned: it is off at its points by {misfit:.1e} of the spread "
            f"of the values. {_cause_of_misfit(basis)}",
            LinAlgWarning,
        )
