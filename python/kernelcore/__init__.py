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
    from .models._gaussian_process import GaussianProcess
    from .models._logistic import KernelLogisticRegression
    from .models._machine import KernelMachine
    from .models._nystroem_ridge import NystroemRidge
    from .models._one_class import OneClassSVM
    from .models._pca import KernelPCA
    from .models._ridge import KernelRidge
    from .models._ridge_cv import KernelRidgeCV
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
    "GaussianProcess",
    "Kernel",
    "KernelLogisticRegression",
    "KernelMachine",
    "KernelOperator",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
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
    "GaussianProcess": ".models._gaussian_process",
    "KernelLogisticRegression": ".models._logistic",
    "KernelMachine": ".models._machine",
    "KernelPCA": ".models._pca",
    "KernelRidge": ".models._ridge",
    "KernelRidgeCV": ".models._ridge_cv",
    "NuSVC": ".models._svc",
    "NuSVR": ".models._svr",
    "Nystroem": ".features._nystroem",
    "NystroemRidge": ".models._nystroem_ridge",
    "OneClassSVM": ".models._one_class",
    "RandomFourierFeatures": ".features._fourier",
    "SVC": ".models._svc",
    "SVR": ".models._svr",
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
