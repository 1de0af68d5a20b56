"""Random numbers for the draws that follow scikit-learn's."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def generator_like_sklearn(random_state: Any) -> Any:
    """A generator that draws what scikit-learn would. A NumPy `Generator` is used as it is."""
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)
