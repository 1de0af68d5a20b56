"""Loads the build of the core that suits this CPU."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from .._cpu import instruction_sets
from .limits import cpu_quota, processors

__all__ = ["ENGINES", "ISA", "SUPPORTED", "core"]

SUPPORTED = instruction_sets()
ISA = os.environ.get("KERNELCORE_ISA") or SUPPORTED[-1]
if ISA not in SUPPORTED:
    raise ImportError(
        f"KERNELCORE_ISA is {ISA!r}, and this CPU runs {', '.join(SUPPORTED)}. "
        "Choose one of those, or unset it."
    )

# This is OpenMP's default thread count. Its runtime may narrow the affinity as it loads.
_PROCESSORS = processors()

if TYPE_CHECKING:
    from .. import _core as core
else:
    core = import_module(f".._core_{ISA}", __package__)

if not os.environ.get("OMP_NUM_THREADS"):
    core.limit_default_threads(_PROCESSORS, cpu_quota() or _PROCESSORS)

# The parts of the core that make points and matrices, by the bytes of their float type.
ENGINES = {4: core.float32, 8: core.float64}
