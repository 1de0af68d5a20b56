"""The empirical variogram, and its plot beside a fitted model's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._input.forms import as_dense
from ..._input.names import Names, plain_names
from ..._input.samples import as_numeric
from ..._input.validation import as_columns, as_count, as_number, as_real, check_choice
from ..._runtime.counts import MOST_BINS
from ..._runtime.plotting import add_legend, pyplot
from ..._runtime.stored import Stored
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._lags import directions_within, displaced
from ._pairs import Pairing

_CRESSIE_BIAS = 0.457, 0.494, 0.045  # The coefficients of 1, 1 / pairs and 1 / pairs².
_POINTS_OF_CURVE, _PLACES_OF_CURVE = 50, 24
_FIRST_LAG = 1e-6  # Of the reach. The curve then begins at the nugget.
_SMALLEST_DOT, _LARGEST_DOT = 8, 60  # In square points.


class Survey(NamedTuple):
    """What a variogram was made from."""

    places: Array
    values: Array
    names: Names  # Of the places' columns.


class ModelOfSurvey(NamedTuple):
    """What a fitted process says of a survey.

    Attributes:
        residuals: The values less the trend, or None if that is the same everywhere.
        semivariances: From a row of the survey and some other places, to those of each pair.
    """

    residuals: Array | None
    semivariances: Callable[[int, Array], Array]


@dataclass(eq=False, repr=False)
class Variogram(Stored):
    """An empirical variogram. Call `variogram` to make one.

    Attributes:
        distance: The mean distance of each bin's pairs, or its middle if it has none. On a sphere
            it is the arc of their mean chord.
        gamma: The semivariance of each bin, or NaN if it has no pairs.
        pairs: The number of pairs that went into each bin.
        edges: The edges of the bins.
        share: The share of each bin's pairs that went into it, which is 1 unless they were sampled.
    """

    distance: Array
    gamma: Array
    pairs: Array
    edges: Array
    share: Array
    _places: Array
    _values: Array
    _names: Names
    _direction: Array  # It is empty for all directions.
    _tolerance: float
    _estimator: str
    _is_on_sphere: bool

    @property
    def sampled(self) -> bool:
        """Whether there were too many pairs to take them all."""
        return bool((self.share < 1).any())

    def __repr__(self) -> str:
        sampled = (
            f", sampled from about {(self.pairs / self.share).sum():.2g}" if self.sampled else ""
        )
        return (
            f"Variogram({len(self.gamma)} bins up to {self.edges[-1]:.3g}, "
            f"{self.pairs.sum():,} pairs{sampled})"
        )

    def _curve(self, model: ModelOfSurvey) -> tuple[Array, Array]:
        """Distances, and the model's semivariances as a mean over some places and directions."""
        shares = np.linspace(0, 1, _POINTS_OF_CURVE) ** 1.5  # A curve bends most near zero.
        distances = self.edges[-1] * np.maximum(shares, _FIRST_LAG)
        directions = directions_within(self._direction, self._tolerance, self._places.shape[1])
        curves = []
        for row in np.random.default_rng(0).permutation(len(self._places))[:_PLACES_OF_CURVE]:
            others = displaced(
                self._places[row], distances, directions, is_on_sphere=self._is_on_sphere
            )
            curves.append(model.semivariances(row, others).reshape(len(distances), -1))
        return distances, np.mean(curves, axis=(0, 2))

    @quiet
    def plot(self, gp: Any = None, ax: Any = None) -> Any:
        """Draw the semivariances against the distances, as dots whose areas show the pairs.

        Args:
            gp: A `GaussianProcess` that was fitted to these values, whose own variogram is drawn as
                a curve, with its noise. If its trend varies, the dots are the variogram of the
                residuals from that trend. The default, None, draws the dots alone.
            ax: The Matplotlib axes to draw on. The default, None, makes a new figure.

        Returns:
            The axes.
        """
        shown, curve = self, None
        if gp is not None:
            if not hasattr(gp, "_model_of_survey"):
                raise TypeError(
                    f"gp must be a fitted GaussianProcess, not {gp!r}. Pass axes as ax=."
                )
            model = gp._model_of_survey(Survey(self._places, self._values, self._names))
            curve = self._curve(model)
            if model.residuals is not None:
                direction = self._direction if self._direction.size else None
                options = self.edges, direction, self._estimator, self._is_on_sphere
                shown = variogram(
                    self._places, model.residuals, *options, tolerance=self._tolerance
                )

        ax = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        counts = shown.pairs / shown.share
        areas = _SMALLEST_DOT + (_LARGEST_DOT - _SMALLEST_DOT) * counts / max(counts.max(), 1)
        label = "measurements" if shown is self else "residuals from the trend"
        dots = ax.scatter(shown.distance, shown.gamma, areas, label=label, zorder=3)
        if curve is not None:
            (line,) = ax.plot(*curve, color=dots.get_facecolor()[0], label="model")
            add_legend(ax, [dots, line], [label, "model"], loc="lower right")
        ax.set(xlabel="distance (km)" if self._is_on_sphere else "distance", ylabel="semivariance")
        ax.update_datalim([(0, 0)])
        dots.sticky_edges.x.append(0)
        dots.sticky_edges.y.append(0)
        ax.autoscale_view()
        return ax


def _edges(bins: Any, pairing: Pairing) -> Array:
    if np.ndim(bins) == 0:
        count, reach = as_count(bins, "bins", high=MOST_BINS), pairing.usual_reach()
        if not 0 < reach < math.inf:
            raise ValueError("X needs at least two places, at a finite distance from each other.")
        return np.linspace(0, reach, count + 1)
    edges = as_real(bins, "bins").astype(float)
    are_rising = edges.ndim == 1 and len(edges) > 1 and (np.diff(edges) > 0).all()
    if not (are_rising and edges[0] >= 0 and edges[-1] < math.inf):
        raise ValueError(
            f"bins must be a count, or finite edges that rise from 0 or more: {bins!r}."
        )
    if len(edges) > MOST_BINS + 1:
        raise ValueError(f"bins has {len(edges):,} edges, and the limit is {MOST_BINS:,} bins.")
    return edges


def _unit_vector(direction: Any, dimensions: int) -> Array:
    if direction is None:
        return np.empty(0)
    if np.ndim(direction) == 0 and dimensions == 2:
        angle = as_number(direction, "direction")
        return np.array([math.cos(angle), math.sin(angle)])
    vector = as_real(direction, "direction").astype(float)
    if vector.shape != (dimensions,) or not 0 < np.abs(vector).max() < math.inf:
        raise ValueError(
            f"direction must be a vector of {dimensions} finite numbers that are not all 0, or in "
            f"two dimensions an angle in radians, not {direction!r}."
        )
    vector /= np.abs(vector).max()
    return vector / np.linalg.norm(vector)


@quiet
def variogram(
    X: Any,
    y: Any,
    bins: Any = 15,
    direction: Any = None,
    estimator: str = "matheron",
    sphere: bool = False,
    *,
    tolerance: float = math.pi / 8,
) -> Variogram:
    """Estimate how much values differ between places, as a function of their distance.

    The semivariance of a bin is half the mean squared difference of its pairs of values. Up to 500
    million pairs within reach are all taken. Of more it takes a random sample, to which every place
    contributes, and the result says so. It stores no pairs.

    Args:
        X: The places, one in each row.
        y: The value at each place.
        bins: The number of equal bins up to a third of the diagonal of the places' bounding box, or
            their edges. A bin includes its lower edge. There may be up to 1,000.
        direction: Only pairs along this vector count, and places that coincide. For two columns it
            may be an angle in radians, anticlockwise from the first axis, or from east on a sphere.
            The default, None, takes all directions.
        estimator: ``"matheron"`` for the mean square, or ``"cressie"`` for Cressie and Hawkins's
            estimator from the roots of the differences, which outliers sway far less.
        sphere: Whether `X` is longitude and then latitude, in degrees. Distances are then
            kilometres along great circles of the Earth.
        tolerance: The largest angle between a pair and `direction`, in radians.

    Returns:
        A `Variogram`, with the `distance`, the semivariance `gamma` and the `pairs` of each bin.
    """
    check_choice(estimator, "estimator", "matheron", "cressie")
    check_choice(sphere, "sphere", False, True)
    places = np.array(as_dense(as_numeric(X, "X")), float, order="C")
    if len(places) < 2:
        raise ValueError(f"X has {len(places)} samples, and a variogram needs at least 2.")
    if sphere and places.shape[1] != 2:
        raise ValueError(
            f"sphere=True needs longitude and latitude, and X has {places.shape[1]} columns."
        )
    values = as_columns(y, "y", len(places)).astype(float)
    if values.size != len(places):
        raise ValueError(f"y has {values.shape[1]} columns. Make a variogram of each.")
    if not 0 <= (tolerance := as_number(tolerance, "tolerance")) <= math.pi / 2:
        raise ValueError(f"tolerance must be an angle from 0 to π/2 in radians, not {tolerance!r}.")
    pairing, values = Pairing.of(places, is_on_sphere=sphere), values.ravel()
    edges, direction = _edges(bins, pairing), _unit_vector(direction, places.shape[1])

    sums = pairing.sums(values, edges, direction, tolerance, takes_roots=estimator == "cressie")
    gamma = sums.differences / 2
    if estimator == "cressie":
        gamma /= np.polynomial.polynomial.polyval(1 / sums.pairs, _CRESSIE_BIAS)
    if np.isinf(gamma).any():
        raise ValueError("The squared differences of y overflow float64. Scale it down.")
    distance = np.where(sums.pairs > 0, sums.distances, edges[:-1] / 2 + edges[1:] / 2)
    how = places, values, plain_names(X), direction, tolerance, estimator, sphere
    return Variogram(distance, gamma, sums.pairs, edges, sums.shares, *how)
