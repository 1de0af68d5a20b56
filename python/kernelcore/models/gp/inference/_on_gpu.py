"""Dense inference with the covariance matrix on a GPU. Importing this imports CuPy."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from ...._runtime import limits
from ...._runtime.types import FLOAT64, Array, GpuArray
from ....engines._likelihood import ProcessData
from ....engines.cuda._likelihood import GpuLikelihood
from ....engines.cuda._lowering import lower
from ....engines.cuda._memory import allocate, download, require_memory
from ....engines.cuda._passes import Passes
from ....engines.cuda._points import GpuPoints
from ....engines.cuda._triangles import spare_bytes
from ....linalg._cholesky import Cholesky, rounding_units
from ....linalg._gpu_cholesky import GpuFactor
from ....matrices._sources import Source
from ....optimise._space import Space
from .._process import Process
from ._dense import DenseEvidence, DenseInference
from ._inference import Evidence, Inference

_Found = TypeVar("_Found")

_ADVICE = (
    "Pass NumPy arrays to approximate the process in linear time and memory, or use KernelRidge "
    "for the exact mean alone."
)
# A search judges its starts on so many rows, if there are this many times more in all. A step on
# those takes about as long as one on the CPU's small sample.
_JUDGED_ROWS, _LEAST_SAVING = 4096, 2


class GpuInference(DenseInference):
    def _new_workspace(self, rows: int) -> GpuArray:
        size, what = 8 * rows**2, f"The exact process on {rows:,} rows"
        require_memory(size + spare_bytes(rows, itemsize=8), what, _ADVICE)
        limits.require_memory(size, f"{what} keeps its factor on the CPU, which", _ADVICE)
        return allocate(rows, rows, FLOAT64, "covariance matrix", _ADVICE)

    def points(self) -> GpuPoints:
        return GpuPoints(self.observations.samples, FLOAT64)

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        return [GpuEvidence(self, process, space)]

    def part_sizes(self) -> list[int]:
        return [_JUDGED_ROWS] if self.observations.rows >= _LEAST_SAVING * _JUDGED_ROWS else []

    def on_rows(self, source: Source, rows: Array) -> Inference:
        if len(rows) not in self.part_sizes():
            return super().on_rows(source, rows)
        return GpuInference(self.observations.subset(source, rows))

    def solved(self, process: Process) -> Array:
        points, variances = self.points(), process.noise.variances(self.observations.rows)
        Passes(lower(process.source.formula, points, points)).store(self.workspace, mirror=False)
        factor = GpuFactor(self.workspace, variances, refuses_rounding=True)
        return factor.solve_rows(self.observations.values)

    def _last_factor(self) -> Cholesky:
        return Cholesky(download(self.workspace))


class GpuEvidence(DenseEvidence):
    _inference: GpuInference

    def from_each(self, search: Callable[[Array], _Found], starts: Sequence[Array]) -> list[_Found]:
        return [search(start) for start in starts]

    @cached_property
    def _in_one_call(self) -> GpuLikelihood:
        inference, formula = self._inference, self.process.source.new_formula()
        values, floor_units = inference.observations.values, rounding_units(self._rows)
        data = ProcessData(
            values,
            self._outputs,
            floor_units,
            inference.workspace,
            self._trend_prior,
        )
        return GpuLikelihood(formula, inference.points(), self._of_kernel, data)
