"""The kernel method for Python, on a C++ core."""

from typing import TYPE_CHECKING, Any

from ._config import show_config
from .kernels._base import Kernel
from .kernels._dot import Linear, Polynomial
from .kernels._gram import gram
from .kernels._stationary import RBF, Laplacian, Matern
from .linalg._cholesky import Cholesky, cholesky

if TYPE_CHECKING:
    from .models._ridge import KernelRidge

__version__ = "0.1.0"

__all__ = [
    "RBF",
    "Cholesky",
    "Kernel",
    "KernelRidge",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "cholesky",
    "gram",
    "show_config",
]

# These need scikit-learn, which takes a second to import.
_ESTIMATORS = {"KernelRidge": ".models._ridge"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'kernelcore' has no attribute {name!r}")
        return getattr(import_module(_ESTIMATORS[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
