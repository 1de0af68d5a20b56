"""Which inference suits a process."""

from collections.abc import Collection
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from ...._input.validation import as_count
from ...._runtime.limits import room_for
from ...._runtime.types import Samples
from ....engines._caller import present_caller
from ....formula._series import SeriesForm
from ....matrices._sources import Source
from .._observations import Observations
from .._process import Process
from ._dense import DenseInference
from ._inference import Inference
from ._series import SeriesInference, series_form
from ._vecchia import USUAL_NEIGHBOURS, VecchiaInference
from .laplace._dense import DensePrior
from .laplace._inference import USUAL_OPTIONS, Laplace, MakePrior, Options
from .laplace._neighbours import NeighbourPrior
from .laplace._series import SeriesPrior

Neighbours: TypeAlias = int | Literal["auto"] | None

_FEW_ROWS = 2000  # On so few, a search on the dense matrix takes seconds at most.
_FEW_ROWS_OF_SERIES = 300  # On so few, it takes no longer than one on a state space.
_MOST_POLISHED_ROWS = 5000  # On so few, a dense step takes no longer than one with a basis may.
_COMFORTABLE_SHARE = 0.5  # Of the free memory, for a dense matrix that was not asked for.
# Laplace's approximation factors its matrices a dozen times. Unasked, it does so up to this size.
_MOST_LAPLACE_ROWS = 5000
# Beyond the first size of a table, a dense factor makes the error bar of a single row slow. Up to
# the second, the mean is still solved exactly, and a few neighbours give only the variances.
_MOST_DENSE_TABLE, _MOST_SOLVED_TABLE, _NEIGHBOURS_OF_VARIANCES = 4000, 12_000, 15
_MOST_DENSE_LAPLACE_TABLE = 3000


def is_exact(neighbours: int | None, rows: int) -> bool:
    """If each row has all its predecessors as neighbours, the process is the dense one."""
    return neighbours is None or neighbours >= rows - 1


def _check_for_gpu(neighbours: Neighbours, rows: int, functions: int) -> None:
    if functions:
        raise ValueError(
            'A GPU takes only likelihood="gaussian" and "lognormal". Pass NumPy arrays.'
        )
    if neighbours != "auto" and not is_exact(neighbours, rows):
        raise ValueError(
            f"A GPU fits only the exact process, and neighbors is {neighbours}. Leave it out, or "
            "pass NumPy arrays."
        )


def check_kernel_for_gpu(source: Source, samples: Samples) -> None:
    """Refuse a kernel that the call's GPU lacks, before a search starts on the CPU.

    A series stays on the CPU, so its kernel is let through.
    """
    if present_caller() and not SeriesForm.of(source.formula, samples.shape[1]):
        from ....engines.cuda._support import check_formula

        check_formula(source.formula)


class Route(NamedTuple):
    """The neighbours with which a process is tuned, and those with which it is conditioned."""

    tuning: int | None
    conditioning: int | None
    # Whether the dense matrix would have just fitted, so that a user may expect its coefficients.
    owes_exact_mean: bool = False
    may_polish_exactly: bool = False  # Whether the last steps of a search may be dense ones.

    @classmethod
    def of(
        cls,
        neighbours: Neighbours,
        source: Source,
        rows: int,
        functions: int = 0,
        *,
        may_be_series: bool = False,
    ) -> "Route":
        """Laplace's approximation is needed for so many latent `functions`.

        On a GPU the route is exact, unless the kernel that is to be chosen `may_be_series`.
        """
        if present_caller():
            _check_for_gpu(neighbours, rows, functions)
            if not may_be_series:
                return cls(None, None)
        if neighbours != "auto":
            return cls(neighbours, neighbours)
        if rows <= _FEW_ROWS or not source.is_native:
            return cls(None, None)
        if functions:
            size = 8 * (1 + functions) * rows**2
            is_quick = functions * rows**3 <= _MOST_LAPLACE_ROWS**3
            is_dense = is_quick and size <= _COMFORTABLE_SHARE * room_for(size)
            return cls(USUAL_NEIGHBOURS, None if is_dense else USUAL_NEIGHBOURS)
        size = 8 * rows**2
        room = room_for(size)
        if size <= _COMFORTABLE_SHARE * room:
            return cls(USUAL_NEIGHBOURS, None, may_polish_exactly=rows <= _MOST_POLISHED_ROWS)
        return cls(USUAL_NEIGHBOURS, USUAL_NEIGHBOURS, owes_exact_mean=size <= room)

    @classmethod
    def of_table(cls, neighbours: Neighbours, source: Source, rows: int, functions: int) -> "Route":
        """For the kernel for tables, whose search needs no neighbours."""
        count = cls.of(neighbours, source, rows, functions).conditioning
        if neighbours != "auto" or rows <= (
            _MOST_DENSE_LAPLACE_TABLE if functions else _MOST_DENSE_TABLE
        ):
            return cls(count, count)
        size = 8 * rows**2
        is_solved = rows <= _MOST_SOLVED_TABLE and size <= _COMFORTABLE_SHARE * room_for(size)
        count = _NEIGHBOURS_OF_VARIANCES if is_solved else USUAL_NEIGHBOURS
        return cls(count, count, owes_exact_mean=is_solved and not functions)


def suits_series(observations: Observations, process: Process, neighbours: int | None) -> bool:
    """Whether a state space should condition the process."""
    if observations.rows <= _FEW_ROWS and is_exact(neighbours, observations.rows):
        return False
    return series_form(observations, process) is not None


def tunes_as_series(
    observations: Observations, process: Process, neighbours: int | None, names: Collection[str]
) -> bool:
    """Whether it should tune these parameters. Without harmonics, that pays on fewer rows."""
    if observations.rows <= _FEW_ROWS_OF_SERIES and is_exact(neighbours, observations.rows):
        return False
    form = series_form(observations, process)
    if form is None or not {*names} <= {*form.names, *process.likelihood.parameters()}:
        return False
    return not form.is_periodic or suits_series(observations, process, neighbours)


def _make_prior(observations: Observations, process: Process, neighbours: int | None) -> MakePrior:
    if neighbours is None or is_exact(neighbours, observations.rows):
        return partial(DensePrior, functions=process.likelihood.functions)
    return partial(NeighbourPrior, source=process.source, count=neighbours)


def inference_for(
    observations: Observations,
    process: Process,
    neighbours: int | None = None,
    *,
    may_polish_exactly: bool = False,
    laplace: Options = USUAL_OPTIONS,
) -> Inference:
    """One that takes any kernel on the same columns."""
    if not process.is_gaussian:
        make_prior = _make_prior(observations, process, neighbours)
        return Laplace(observations, process.likelihood, make_prior, laplace)
    if neighbours is None or is_exact(neighbours, observations.rows):
        if present_caller():
            from ._on_gpu import GpuInference

            return GpuInference(observations)
        return DenseInference(observations, neighbours=neighbours)
    return VecchiaInference(observations, neighbours, process.source, may_polish_exactly)


def series_inference(
    observations: Observations, process: Process, laplace: Options = USUAL_OPTIONS
) -> Inference:
    if process.is_gaussian:
        return SeriesInference(observations, process.source)
    make_prior = partial(SeriesPrior, source=process.source)
    return Laplace(observations, process.likelihood, make_prior, laplace)


def tuning_inference(observations: Observations, process: Process, route: Route) -> Inference:
    return inference_for(
        observations, process, route.tuning, may_polish_exactly=route.may_polish_exactly
    )


def final_inference(
    observations: Observations,
    process: Process,
    neighbours: int | None,
    laplace: Options = USUAL_OPTIONS,
) -> Inference:
    """The one that conditions this very process."""
    if suits_series(observations, process, neighbours):
        return series_inference(observations, process, laplace)
    return inference_for(observations, process, neighbours, laplace=laplace)


def as_neighbours(argument: Any) -> Neighbours:
    if isinstance(argument, str):
        if argument != "auto":
            raise ValueError(f'neighbors must be "auto", None or a count, not {argument!r}.')
        return "auto"
    return None if argument is None else as_count(argument, "neighbors")
