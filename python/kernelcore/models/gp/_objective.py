"""The dense likelihood and its gradient, as a function of the coordinates of a search."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...kernels._parameters import LOGARITHM
from ...kernels._template import Template
from ...linalg._cholesky import rounding_units
from ...matrices._dense import finite
from ...matrices._sources import KernelSource
from ._dense import DenseSolver
from ._prior import NOISE, Noise
from ._search_space import Space
from ._solver import Solver

# It raises a ValueError where the likelihood does not exist.
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]

# With more rows, making kernel objects takes only a few per cent of an evaluation.
_MOST_ROWS_FOR_TEMPLATE = 400
# Beyond this logarithm, a parameter needs the checks of its kernel.
_LARGEST_COORDINATE = 40


def objective(solver: Solver, space: Space) -> Objective:
    def by_solver(theta: Array) -> tuple[float, Array]:
        value, derivatives = solver.differentiate(space.at(theta), space.free)
        return value, space.gradient(theta, derivatives)

    if not (isinstance(solver, DenseSolver) and (template := _template(solver, space))):
        return by_solver
    n, noise, slots = solver.observations.rows, space.prior.noise, template.slots
    matrix_space, floor_units = np.empty((n, n)), solver.refuses_rounding * rounding_units(n)
    fixed = None if NOISE in space.free else noise.of_rows(n)
    transforms = [space.free[name].parameter.transform for name in space.names]
    is_logarithm = np.array([transform is LOGARITHM for transform in transforms])  # Or the value.

    def by_template(theta: Array) -> tuple[float, Array]:
        if max(map(abs, theta.tolist())) > _LARGEST_COORDINATE:
            return by_solver(theta)
        values = np.where(is_logarithm, np.exp(theta), theta)
        variances = Noise(values[-1], noise.weights).of_rows(n) if fixed is None else fixed
        found = core.process_likelihood(
            template.matrix(values.tolist()),
            slots,
            variances,
            floor_units,
            solver.targets,
            matrix_space,
        )
        if found is None or not math.isfinite(found[0]):
            return by_solver(theta)  # It names the cause.
        slopes = template.derivatives(values[:slots], found[1])
        if fixed is None:
            slopes = np.append(slopes, noise.gradient(matrix_space.diagonal()))
        return found[0], finite(np.where(is_logarithm, slopes * values, slopes))

    return by_template


def _template(solver: DenseSolver, space: Space) -> Template | None:
    source, observations = space.prior.source, solver.observations
    is_small = observations.rows <= _MOST_ROWS_FOR_TEMPLATE and not observations.terms
    if not (is_small and isinstance(source, KernelSource) and space.free):
        return None
    places = {name: place for name, place in space.places.items() if name != NOISE}
    return Template.of(
        source.formula, solver.kept.of(observations.samples, FLOAT64, observations.rows), places
    )
