"""The products of an iteration's steps, which need only resolve the closest points."""

from ..._runtime import costs
from ...matrices._approximation import within_entry_error
from ...matrices._checked import ERROR_PER_ENTRY_ERROR, least_entry_error
from ...matrices._computed import ComputedMatrix

# The error of the entries lies between these shares of the preconditioner's resolution.
_LEAST_SHARE, _MOST_SHARE = 1e-4, 1e-2
# Between them it is this share of the tolerance times the peak, which lets smooth values end after
# one round.
_SHARE_OF_TOLERANCE = 5e-3
_SHARPENING = 100


class RoughProducts:
    """A hierarchy that can be made sharper, or all pairs if those are cheaper.

    Attributes:
        drift: What a product is taken to be off by at each point, for a vector of length 1.
    """

    def __init__(
        self, K: ComputedMatrix, peak: float, resolution: float, tol: float, vectors: int
    ) -> None:
        self._exact, self._least_error = K, least_entry_error(peak)
        self._use = costs.spline_steps(vectors)
        enough = _SHARE_OF_TOLERANCE * tol * peak
        self._plan(min(max(enough, _LEAST_SHARE * resolution), _MOST_SHARE * resolution))

    def _plan(self, error: float) -> None:
        self._error = max(error, self._least_error)
        self.K = within_entry_error(self._exact, self._error, self._use)
        self.drift = 0.0 if self.K is self._exact else ERROR_PER_ENTRY_ERROR * self._error

    def sharpen(self) -> bool:
        """Returns whether there were digits left to gain."""
        if self.K is self._exact or self._error <= self._least_error:
            return False
        self._plan(self._error / _SHARPENING)
        return True
