"""The errors that a search may back away from. Any other error reaches the user."""

import numpy as np

from .native import core

# A ValueError for parameters at which a result does not exist in floating point. The core raises it
# for an overflow. It pickles under this module's name, which is the same on every CPU.
Infeasible = core.Infeasible
Infeasible.__module__ = __name__


class NotDefinite(Infeasible, np.linalg.LinAlgError):
    """A matrix has no Cholesky factor."""
