"""What a fit is asked to do."""

from dataclasses import dataclass
from typing import Any

from .inference._choice import Route
from .inference.laplace._inference import USUAL_OPTIONS, Options
from .search._problem import Effort

EXACT = Route(None, None)


@dataclass
class Settings:
    route: Route = EXACT
    exact_mean: bool = False
    effort: Effort | None = None  # Of the search, or None to take the process as it is.
    bounds: Any = None
    chooses_kernel: bool = False  # Whether the search replaces the kernel by one that suits.
    laplace: Options = USUAL_OPTIONS  # For the final fit.
    was_tuned: bool = False  # Whether an earlier search has given the process.
