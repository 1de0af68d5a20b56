"""Loads the build of the core that suits this CPU."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from ._cpu import instruction_sets
from ._limits import cpu_quota

__all__ = ["ISA", "SUPPORTED", "core"]

SUPPORTED = instruction_sets()
ISA = os.environ.get("KERNELCORE_ISA") or SUPPORTED[-1]
if ISA not in SUPPORTED:
    raise ImportError(
        f"KERNELCORE_ISA is {ISA!r}, and this CPU runs {', '.join(SUPPORTED)}. "
        "Choose one of those, or unset it."
    )

if TYPE_CHECKING:
    from . import _core as core
else:
    core = import_module(f"._core_{ISA}", __package__)

if quota := cpu_quota():
    core.set_cpu_quota(quota)
