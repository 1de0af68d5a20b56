"""Loads the build of the core that suits this CPU."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .._cpu import INSTRUCTION_SETS
from .limits import cpu_quota, processors

__all__ = ["ISA", "SUPPORTED", "core"]

# The instruction sets that the CPU runs, narrowest first, and those of them that were built.
_RUNNABLE = INSTRUCTION_SETS.split(";")
SUPPORTED = [isa for isa in _RUNNABLE if find_spec(f".._core_{isa}", __package__)]
if not SUPPORTED:
    raise ImportError(
        f"This kernelcore was built for none of {', '.join(_RUNNABLE)}, which this CPU "
        "runs. Build it with baseline among KERNELCORE_ISAS."
    )
ISA = os.environ.get("KERNELCORE_ISA") or SUPPORTED[-1]
if ISA not in SUPPORTED:
    raise ImportError(
        f"KERNELCORE_ISA is {ISA!r}, and this CPU runs {', '.join(SUPPORTED)} of this build. "
        "Choose one of those, or unset it."
    )

# This is OpenMP's default thread count. Its runtime may narrow the affinity as it loads.
_PROCESSORS = processors()

# Off Linux, this wheel and PyTorch's each bring a copy of LLVM's or Intel's OpenMP runtime. The
# second to start would abort the process. scikit-learn's import allows both in the same way.
if sys.platform in ("darwin", "win32"):
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")

if TYPE_CHECKING:
    from .. import _core as core
else:
    core = import_module(f".._core_{ISA}", __package__)

if not os.environ.get("OMP_NUM_THREADS"):
    core.limit_default_threads(_PROCESSORS, cpu_quota() or _PROCESSORS)

# A child's only thread becomes its main one, which is the one that hears Ctrl-C.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=core.adopt_main_thread)
