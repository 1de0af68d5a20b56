"""Exact inference under Gaussian noise, on one Cholesky factor of the whole covariance matrix C."""

import math
import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...._runtime import costs
from ...._runtime.counts import MOST_NEIGHBOURS
from ...._runtime.limits import allocate
from ...._runtime.side_by_side import each_dense_problem
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines._likelihood import ExactLikelihood, ProcessData
from ....engines._protocol import all_entries
from ....linalg._bordered import BorderedFactor
from ....linalg._cholesky import Cholesky, factor_in_place, rounding_floors, rounding_units
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ....optimise._objective import Point, Residuals
from ....optimise._space import Space
from ....solvers._polynomial import eliminate
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import NOISE
from ..posterior._dense import DensePosterior
from ..posterior._neighbours import NeighbourPosterior
from ..posterior._posterior import Posterior
from ._inference import MOST_INFORMED_COORDINATES, Evidence, Fit, Inference
from ._restricted import trend_prior

_Found = TypeVar("_Found")

_FIT_ADVICE = (
    "Pass neighbors=30 to GaussianProcess to approximate the process in linear time and memory, "
    "or use KernelRidge for the exact mean alone."
)
_UPDATE_ADVICE = "Add fewer rows at once."
_INFORMING_TARGETS = 4  # The information is estimated from at most this many targets.
# The gain in evidence that is worth a step on so few rows that a step takes no time, and on more.
# For comparison, moving a parameter by its standard error loses 0.5.
_FEW_ROWS, _LEAST_GAIN_ON_FEW, _LEAST_GAIN = 300, 1e-6, 1e-3


def least_dense_gain(rows: int) -> float:
    return _LEAST_GAIN_ON_FEW if rows <= _FEW_ROWS else _LEAST_GAIN


def is_worth_informing(
    source: Source, samples: Samples, kept: KeptPoints, names: Collection[str]
) -> bool:
    """Whether the products with the matrix's derivatives cost less than they save."""
    if not source.traits.is_native:
        return False
    K = source.differentiable(samples, kept, names)
    most_work = costs.INFORMED_WORK + costs.INFORMED_WORK_OF_ROW * K.shape[0]
    return K.derivative_count <= MOST_INFORMED_COORDINATES and K.entry_work < most_work


def _fit(
    observations: Observations,
    process: Process,
    factor: BorderedFactor,
    solved: Array,
    neighbours: int | None = None,
) -> Fit:
    """Given the factor of C, and C⁻¹ times each row of the observations' values."""
    coef, estimate = eliminate(solved, observations.terms)
    residuals = estimate.residuals(observations.values)
    misfits = finite(row_dots(coef, residuals))
    posterior = DensePosterior(
        observations.scales,
        observations.fitted_trend(estimate),
        observations.own_centres,
        factor.base,
        factor.border,
        solved_terms=solved[len(coef) :].copy(),
    )
    if neighbours is not None:
        posterior.approximation = NeighbourPosterior(
            posterior.scales,
            posterior.trend,
            posterior.centres,
            count=min(neighbours, MOST_NEIGHBOURS),
            noise=process.noise.variances(observations.rows),
            values=np.vstack([residuals, observations.terms]).T,
        )
    volume = len(coef) * factor.logdet() + coef.size * math.log(2 * math.pi)
    return Fit(process, -0.5 * float(misfits.sum() + volume), posterior, coef)


def extend(earlier: Posterior, observations: Observations, process: Process) -> Fit:
    """Condition on more rows than an earlier dense posterior has, in quadratic time.

    It raises `NotDefinite` if the new rows make the matrix singular.
    """
    assert isinstance(earlier, DensePosterior)
    factor, source = earlier.whole_factor, process.source
    old, new = observations.samples[: len(factor)], observations.samples[len(factor) :]
    noise = process.noise.variances(observations.rows)[len(factor) :]
    cross = all_entries(source.cross(new, old, FLOAT64, KeptPoints()), _UPDATE_ADVICE)
    corner = all_entries(source.matrix(new, FLOAT64), _UPDATE_ADVICE)
    floors = rounding_floors(corner.diagonal(), noise, observations.rows)
    np.einsum("ii->i", corner)[:] += noise
    factor, halfway = factor.extended(cross, corner, floors, observations.values)
    return _fit(observations, process, factor, factor.backward(halfway))


class DenseInference(Inference):
    is_dense = True

    def __init__(
        self,
        observations: Observations,
        *,
        refuses_rounding: bool = True,
        neighbours: int | None = None,
    ) -> None:
        """If it `refuses_rounding`, a pivot that may be rounding error counts as zero.

        With a count of `neighbours`, its posterior can draw from those at very many rows.
        """
        self.observations, self.refuses_rounding = observations, refuses_rounding
        self._neighbours, self.kept = neighbours, KeptPoints()
        self.workspace = self._new_workspace(observations.rows)

    def _new_workspace(self, rows: int) -> Array:
        return allocate(rows, rows, FLOAT64, "covariance matrix", _FIT_ADVICE)

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        return [DenseEvidence(self, process, space)]

    def on_rows(self, source: Source, rows: Array) -> Inference:
        some = self.observations.subset(source, rows)
        return DenseInference(some, refuses_rounding=self.refuses_rounding)

    def _factor(self, process: Process) -> Cholesky:
        variances = process.noise.variances(self.observations.rows)
        K = process.source.matrix(self.observations.samples, FLOAT64, self.kept)
        K.store(self.workspace, mirror=False)
        diagonal = self.workspace.diagonal()
        floors = rounding_floors(diagonal, variances) if self.refuses_rounding else None
        return factor_in_place(self.workspace, variances, floors)

    def solved(self, process: Process) -> Array:
        """C⁻¹ times each row of the observations' values. The factor stays in the workspace."""
        return self._factor(process)._solve_rows(self.observations.values)

    def _last_factor(self) -> Cholesky:
        return Cholesky(self.workspace)

    def condition(self, process: Process) -> Fit:
        solved = self.solved(process)
        factor = BorderedFactor(self._last_factor().L)
        return _fit(self.observations, process, factor, solved, self._neighbours)


class DenseEvidence(Evidence):
    """The exact evidence, which it works out in the inference's memory.

    With ``a = C⁻¹ y``, its derivative along any parameter is ``½ Σ_ij (a aᵀ - C⁻¹)_ij ∂C_ij``. Its
    information is ``½ (∂ᵢC a)ᵀ C⁻¹ (∂ⱼC a)``, about the mean of the observed and the expected one.
    Unlike either of those, it needs no product of two matrices.
    """

    def __init__(self, inference: DenseInference, process: Process, space: Space) -> None:
        observations = inference.observations
        super().__init__(process, space, observations.size)
        self._inference, self._rows = inference, observations.rows
        self._outputs, self.least_gain = len(observations.targets), least_dense_gain(self._rows)
        self._of_kernel = {name: place for name, place in space.places.items() if name != NOISE}
        self._fixed_noise = None if NOISE in space.free else process.noise.variances(self._rows)
        self._trend_prior = trend_prior(observations)
        self._first_thread, self._of_thread = threading.get_ident(), threading.local()

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        samples, kept = self._inference.observations.samples, self._inference.kept
        return is_worth_informing(self.process.source, samples, kept, self._of_kernel)

    def from_each(self, search: Callable[[Array], _Found], starts: Sequence[Array]) -> list[_Found]:
        if not self.process.source.is_native:
            return super().from_each(search, starts)
        return each_dense_problem(search, starts, self._rows)

    @property
    def _in_one_call(self) -> ExactLikelihood[Any]:
        """Each thread has its own. Only the first works in the inference's memory."""
        if not hasattr(self._of_thread, "likelihood"):
            inference, observations = self._inference, self._inference.observations
            space, kept = inference.workspace, inference.kept
            if threading.get_ident() != self._first_thread:
                space, kept = np.empty_like(space), KeptPoints()
            floor_units = inference.refuses_rounding * rounding_units(self._rows)
            data = ProcessData(
                observations.values,
                self._outputs,
                floor_units,
                space,
                self._trend_prior,
                self.process.noise.groups,
            )
            self._of_thread.likelihood = self.process.source.dense_likelihood(
                observations.samples, kept, self._of_kernel, data
            )
        likelihood: ExactLikelihood[Any] = self._of_thread.likelihood
        return likelihood

    def _noise(self, numbers: Array) -> Array:
        if self._fixed_noise is not None:
            return self._fixed_noise
        own = numbers[self.space.places[NOISE]]
        return self.process.noise.with_values({NOISE: own}).variances(self._rows)

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        numbers = self.space.numbers(theta)
        return self._in_one_call.value(numbers, self._noise(numbers))

    def _point(self, theta: Array, informing_targets: int) -> Point:
        numbers = self.space.numbers(theta)
        found = self._in_one_call.derivatives(numbers, self._noise(numbers), informing_targets)
        chain = self.space.chain(numbers)
        if self._fixed_noise is None:
            chain[self.space.places[NOISE]] = 1  # That derivative is in the logarithm already.
        point = Point(theta, found.value, finite(found.slopes[: len(theta)] * chain))
        if found.scores is not None:
            rows = (found.scores[..., : len(theta)] * chain).reshape(-1, len(theta))
            columns = np.ascontiguousarray(rows.T)
            share = self._outputs / informing_targets / 2
            point.information = finite(share * inner(columns, columns))
        return point

    def sloped(self, theta: Array) -> Point:
        return self._point(theta, informing_targets=0)

    def informed(self, theta: Array) -> Point:
        return self._point(theta, informing_targets=min(self._outputs, _INFORMING_TARGETS))

    def residuals(self, theta: Array) -> Residuals:
        observations = self._inference.observations
        solved = self._inference.solved(self.at(theta))
        return Residuals(np.arange(self._rows), finite(eliminate(solved, observations.terms)[0]))
