"""The kernel method for Python, on a C++ core."""

from typing import TYPE_CHECKING, Any

from ._config import show_config

# Pickles look the private classes up here too.
from .kernels._algebra import Constant, _On, _Product, _Sum  # noqa: F401
from .kernels._base import Kernel
from .kernels._chi2 import Chi2, _AdditiveChi2  # noqa: F401
from .kernels._custom import CustomKernel, FeatureMapKernel
from .kernels._dot import Cosine, Linear, Polynomial, Sigmoid, Tanimoto
from .kernels._gram import gram
from .kernels._psd import PSDResult, check_psd
from .kernels._special import _Pairwise  # noqa: F401
from .kernels._stationary import RBF, Laplacian, Matern, Periodic, RationalQuadratic
from .linalg._cholesky import Cholesky, cholesky
from .linalg._operator import KernelOperator
from .linalg._pivoted import pivoted_cholesky
from .rkhs import RKHSFunction

if TYPE_CHECKING:
    from .features._fourier import RandomFourierFeatures
    from .features._nystroem import Nystroem
    from .features._taylor import TaylorFeatures
    from .models._logistic import KernelLogisticRegression
    from .models._machine import KernelMachine
    from .models._nystroem_ridge import NystroemRidge
    from .models._one_class import OneClassSVM
    from .models._ridge import KernelRidge
    from .models._svc import SVC, NuSVC
    from .models._svr import SVR, NuSVR

__version__ = "0.1.0"

__all__ = [
    "RBF",
    "SVC",
    "SVR",
    "Chi2",
    "Cholesky",
    "Constant",
    "Cosine",
    "CustomKernel",
    "FeatureMapKernel",
    "Kernel",
    "KernelLogisticRegression",
    "KernelMachine",
    "KernelOperator",
    "KernelRidge",
    "Laplacian",
    "Linear",
    "Matern",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "NystroemRidge",
    "OneClassSVM",
    "PSDResult",
    "Periodic",
    "Polynomial",
    "RKHSFunction",
    "RandomFourierFeatures",
    "RationalQuadratic",
    "Sigmoid",
    "Tanimoto",
    "TaylorFeatures",
    "check_psd",
    "cholesky",
    "gram",
    "pivoted_cholesky",
    "show_config",
]

# These need scikit-learn, which takes a second to import.
_ESTIMATORS = {
    "KernelLogisticRegression": ".models._logistic",
    "KernelMachine": ".models._machine",
    "OneClassSVM": ".models._one_class",
    "NuSVR": ".models._svr",
    "SVR": ".models._svr",
    "NuSVC": ".models._svc",
    "SVC": ".models._svc",
    "NystroemRidge": ".models._nystroem_ridge",
    "RandomFourierFeatures": ".features._fourier",
    "Nystroem": ".features._nystroem",
    "KernelRidge": ".models._ridge",
    "TaylorFeatures": ".features._taylor",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'kernelcore' has no attribute {name!r}")
        return getattr(import_module(_ESTIMATORS[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
