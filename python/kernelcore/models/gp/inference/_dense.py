"""Exact inference under Gaussian noise, on one Cholesky factor of the whole covariance matrix C."""

import math
from functools import cached_property

import numpy as np

from ...._runtime import costs
from ...._runtime.counts import MOST_NEIGHBOURS
from ...._runtime.errors import Infeasible, NotDefinite
from ...._runtime.limits import allocate
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array
from ....kernels._template import Template
from ....linalg._bordered import BorderedFactor
from ....linalg._cholesky import Cholesky, factor_in_place, rounding_floors, rounding_units
from ....matrices._computed import DifferentiableMatrix
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeptPoints
from ....matrices._sources import KernelSource, Source
from ....optimise._objective import Point, Residuals
from ....optimise._space import Space
from ....solvers._polynomial import eliminate
from .._observations import Observations
from .._process import Process
from ..likelihoods._gaussian import NOISE, Gaussian
from ..posterior._dense import DensePosterior
from ..posterior._neighbours import NeighbourPosterior
from ..posterior._posterior import Posterior
from ._inference import MOST_INFORMED_COORDINATES, Evidence, Fit, Inference

_FIT_ADVICE = (
    "Pass neighbors=30 to GaussianProcess to approximate the process in linear time and memory, "
    "and exact_mean=True as well for the exact mean, which KernelRidge also gives."
)
_UPDATE_ADVICE = "Add fewer rows at once."
# With more rows, making kernel objects takes only a few per cent of an evaluation.
_MOST_ROWS_FOR_TEMPLATE = 400
_INFORMING_TARGETS = 4  # The information is estimated from at most this many targets.
# The gain in evidence that is worth a step on so few rows that a step takes no time, and on more.
# For comparison, moving a parameter by its standard error loses 0.5.
_FEW_ROWS, _LEAST_GAIN_ON_FEW, _LEAST_GAIN = 300, 1e-6, 1e-3


def least_dense_gain(rows: int) -> float:
    return _LEAST_GAIN_ON_FEW if rows <= _FEW_ROWS else _LEAST_GAIN


def is_worth_informing(K: DifferentiableMatrix) -> bool:
    """Whether the products with a native matrix's derivatives cost less than they save."""
    most_work = costs.INFORMED_WORK + costs.INFORMED_WORK_OF_ROW * K.shape[0]
    return K.slotted.slots <= MOST_INFORMED_COORDINATES and K.slotted.matrix.work() < most_work


def _evidence(misfit: float, log_determinant: float, targets: Array) -> float:
    return -(misfit + (len(targets) * log_determinant + targets.size * math.log(2 * math.pi))) / 2


def _fit(
    observations: Observations,
    process: Process,
    factor: BorderedFactor,
    solved: Array,
    neighbours: int | None = None,
) -> Fit:
    """Given the factor of C, and C⁻¹ times each row of the observations' values."""
    coef, estimate = eliminate(solved, observations.terms)
    misfits = finite(row_dots(coef, estimate.residuals(observations.values)))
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
            values=np.vstack([estimate.residuals(observations.values), observations.terms]).T,
        )
    evidence = _evidence(float(misfits.sum()), factor.logdet(), observations.targets)
    return Fit(process, evidence, posterior, coef)


def extend(earlier: Posterior, observations: Observations, process: Process) -> Fit:
    """Condition on more rows than an earlier dense posterior has, in quadratic time.

    It raises `NotDefinite` if the new rows make the matrix singular.
    """
    assert isinstance(earlier, DensePosterior)
    factor, source = earlier.whole_factor, process.source
    old, new = observations.samples[: len(factor)], observations.samples[len(factor) :]
    noise = process.noise.variances(observations.rows)[len(factor) :]
    cross = source.cross(new, old, FLOAT64, KeptPoints()).dense(_UPDATE_ADVICE)
    corner = source.matrix(new, FLOAT64).dense(_UPDATE_ADVICE)
    floors = rounding_floors(corner, noise, observations.rows)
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
        n = observations.rows
        self.workspace = allocate(n, n, FLOAT64, "covariance matrix", _FIT_ADVICE)

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        return [DenseEvidence(self, process, space)]

    def on_rows(self, source: Source, rows: Array) -> Inference:
        some = self.observations.subset(source, rows)
        return DenseInference(some, refuses_rounding=self.refuses_rounding)

    def factor(self, process: Process) -> Cholesky:
        variances = process.noise.variances(self.observations.rows)
        K = process.source.matrix(self.observations.samples, FLOAT64, self.kept)
        K.store(self.workspace, mirror=False)
        floors = rounding_floors(self.workspace, variances) if self.refuses_rounding else None
        return factor_in_place(self.workspace, variances, floors)

    def condition(self, process: Process) -> Fit:
        factor = self.factor(process)
        solved = factor._solve_rows(self.observations.values)
        return _fit(self.observations, process, BorderedFactor(factor.L), solved, self._neighbours)


class DenseEvidence(Evidence):
    """The exact evidence, which it works out in the inference's memory.

    With ``a = C⁻¹ y``, its derivative along any parameter is ``½ Σ_ij (a aᵀ - C⁻¹)_ij ∂C_ij``. Its
    information is ``½ (∂ᵢC a)ᵀ C⁻¹ (∂ⱼC a)``, about the mean of the observed and the expected one.
    Unlike either of those, it needs no product of two matrices.
    """

    def __init__(self, inference: DenseInference, process: Process, space: Space) -> None:
        super().__init__(process, space, inference.observations.targets.size)
        self._inference, self._rows = inference, inference.observations.rows
        self._outputs = len(inference.observations.targets)
        self._floor_units = inference.refuses_rounding * rounding_units(self._rows)
        self._of_kernel = [name for name in space.free if name != NOISE]
        self._fixed_noise = None if NOISE in space.free else process.noise.variances(self._rows)
        self._weights = process.noise.weights
        self.least_gain = least_dense_gain(self._rows)

    def _matrix(self, process: Process, names: list[str]) -> DifferentiableMatrix:
        samples, kept = self._inference.observations.samples, self._inference.kept
        return process.source.differentiable(samples, kept, names)

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        source = self.process.source
        runs_python = isinstance(source, KernelSource) and not source.is_native
        return not runs_python and is_worth_informing(self._matrix(self.process, self._of_kernel))

    @cached_property
    def _template(self) -> Template | None:
        source, samples = self.process.source, self._inference.observations.samples
        if self._rows > _MOST_ROWS_FOR_TEMPLATE or not isinstance(source, KernelSource):
            return None
        places = {name: self.space.places[name] for name in self._of_kernel}
        points = self._inference.kept.of(samples, FLOAT64, self._rows)
        return Template.of(source.formula, points, places)

    def _evaluate(
        self, matrix: "core.Matrix", numbers: Array, slopes: Array, scores: Array
    ) -> tuple[float, Array]:
        """The value and the misfits. ``cpp/models/likelihood.h`` defines what else it writes."""
        noise, misfits = self._fixed_noise, np.empty(self._outputs)
        if noise is None:
            noise = Gaussian(numbers[-1], self._weights).variances(self._rows)
        observations, workspace = self._inference.observations, self._inference.workspace
        log_determinant = core.process_likelihood(
            matrix,
            noise,
            self._floor_units,
            observations.values,
            workspace,
            misfits,
            slopes,
            scores,
        )
        if log_determinant is None:
            raise NotDefinite("The covariance matrix is not positive definite.")
        value = _evidence(sum(misfits.tolist()), log_determinant, observations.targets)
        if not math.isfinite(value):
            raise Infeasible("The likelihood overflows float64. Scale the target.")
        return value, misfits

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        numbers = self.space.numbers(theta)
        # A template would ask a kernel in Python for derivatives as well.
        if self.process.source.is_native and self._template:
            matrix = self._template.matrix(numbers.tolist())
        else:
            matrix = self._matrix(self.at(theta), []).slotted.matrix
        return self._evaluate(matrix, numbers, np.empty(0), np.empty((0, self._rows)))

    def _point(self, theta: Array, informing_targets: int) -> Point:
        numbers, template = self.space.numbers(theta), self._template
        if template:
            matrix, slots = template.matrix(numbers.tolist()), template.slots
        else:
            slotted = self._matrix(self.at(theta), self._of_kernel).slotted
            matrix, slots = slotted.matrix, slotted.slots
        slopes, scores = np.empty(slots + 1), np.empty((informing_targets, slots + 1, self._rows))
        value = self._evaluate(matrix, numbers, slopes, scores.reshape(-1, self._rows))[0]

        def in_coordinates(sums: Array) -> Array:
            """The last axis has the slots, and then the logarithm of the noise."""
            if template:
                parts = [sums[..., :slots] * template.factors(numbers[:slots])]
            else:
                parts = [*slotted.read(sums[..., :slots]).values()]
            if self._fixed_noise is None:
                parts.append(sums[..., slots:] / numbers[-1])
            return np.concatenate(parts or [sums[..., :0]], axis=-1) * self.space.chain(numbers)

        point = Point(theta, value, finite(in_coordinates(slopes)))
        if informing_targets:
            rows = in_coordinates(scores.transpose(0, 2, 1)).reshape(-1, len(theta))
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
        solved = self._inference.factor(self.at(theta))._solve_rows(observations.values)
        return Residuals(np.arange(self._rows), finite(eliminate(solved, observations.terms)[0]))
