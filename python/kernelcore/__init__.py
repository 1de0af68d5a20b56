"""The kernel method for Python, on a C++ core."""

import sys
from typing import TYPE_CHECKING, Any

from ._runtime import migrations as _migrations
from ._runtime.config import __version__ as __version__
from ._runtime.config import show_config
from ._runtime.stored import _restore as _restore  # Pickles call it by this name.
from .kernels import _columns, _places  # noqa: F401  They add Kernel.on and its like.
from .kernels._algebra import Constant
from .kernels._base import Kernel
from .kernels._categorical import Categorical
from .kernels._chi2 import Chi2
from .kernels._coregional import Coregional
from .kernels._custom import CustomKernel, FeatureMapKernel
from .kernels._dot import Cosine, Linear, Polynomial, Sigmoid, Tanimoto
from .kernels._periodic import Periodic
from .kernels._stationary import RBF, Laplacian, Matern, RationalQuadratic
from .linalg._cholesky import Cholesky
from .linalg._factorise import cholesky
from .linalg._pivoted import pivoted_cholesky
from .matrices._gram import gram
from .matrices._operator import KernelOperator
from .matrices._psd import PSDResult, check_psd
from .models.splines._interpolator import RBFInterpolator
from .rkhs import RKHSFunction
from .stats._hsic import HSICResult, hsic_test
from .stats._mmd import MMDResult, mmd_test
from .stats.variogram._variogram import Variogram, variogram

if TYPE_CHECKING:
    from .features._fourier import RandomFourierFeatures
    from .features._nystroem import Nystroem
    from .features._taylor import TaylorFeatures
    from .models.gp._gaussian_process import GaussianProcess
    from .models.gp.checks._cross_validation import CrossValidation
    from .models.gp.checks._summary import Summary
    from .models.gp.sklearn._classifier import GaussianProcessClassifier
    from .models.gp.sklearn._regressor import GaussianProcessRegressor
    from .models.machine._logistic import KernelLogisticRegression
    from .models.machine._machine import KernelMachine
    from .models.pca._pca import KernelPCA
    from .models.ridge._nystroem_ridge import NystroemRidge
    from .models.ridge._ridge import KernelRidge
    from .models.ridge._ridge_cv import KernelRidgeCV
    from .models.svm._one_class import OneClassSVM
    from .models.svm._svc import SVC, NuSVC
    from .models.svm._svr import SVR, NuSVR
    from .stats._density import KernelDensity

__all__ = [
    "RBF",
    "SVC",
    "SVR",
    "Categorical",
    "Chi2",
    "Cholesky",
    "Constant",
    "Coregional",
    "Cosine",
    "CrossValidation",
    "CustomKernel",
    "FeatureMapKernel",
    "GaussianProcess",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "HSICResult",
    "Kernel",
    "KernelDensity",
    "KernelLogisticRegression",
    "KernelMachine",
    "KernelOperator",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "Laplacian",
    "Linear",
    "MMDResult",
    "Matern",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "NystroemRidge",
    "OneClassSVM",
    "PSDResult",
    "Periodic",
    "Polynomial",
    "RBFInterpolator",
    "RKHSFunction",
    "RandomFourierFeatures",
    "RationalQuadratic",
    "Sigmoid",
    "Summary",
    "Tanimoto",
    "TaylorFeatures",
    "Variogram",
    "check_psd",
    "cholesky",
    "gram",
    "hsic_test",
    "mmd_test",
    "pivoted_cholesky",
    "show_config",
    "variogram",
]

# A stored model may have it as its kernel. Classes keep their true modules, which `inspect` needs.
gram.__module__ = __name__
sys.modules.update(
    {f"{__name__}.{name}": sys.modules[__name__] for name in _migrations.FORMER_MODULES}
)

# These need scikit-learn, which takes a second to import.
_ESTIMATORS = {
    "CrossValidation": ".models.gp.checks._cross_validation",
    "GaussianProcess": ".models.gp._gaussian_process",
    "GaussianProcessClassifier": ".models.gp.sklearn._classifier",
    "GaussianProcessRegressor": ".models.gp.sklearn._regressor",
    "KernelDensity": ".stats._density",
    "KernelLogisticRegression": ".models.machine._logistic",
    "KernelMachine": ".models.machine._machine",
    "KernelPCA": ".models.pca._pca",
    "KernelRidge": ".models.ridge._ridge",
    "KernelRidgeCV": ".models.ridge._ridge_cv",
    "NuSVC": ".models.svm._svc",
    "NuSVR": ".models.svm._svr",
    "Nystroem": ".features._nystroem",
    "NystroemRidge": ".models.ridge._nystroem_ridge",
    "OneClassSVM": ".models.svm._one_class",
    "RandomFourierFeatures": ".features._fourier",
    "SVC": ".models.svm._svc",
    "SVR": ".models.svm._svr",
    "Summary": ".models.gp.checks._summary",
    "TaylorFeatures": ".features._taylor",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if name.startswith("_") and name in _migrations.PRIVATE_CLASSES:  # As in format 1.
            return _migrations.stored_class(name)
        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'kernelcore' has no attribute {name!r}")
        return getattr(import_module(_ESTIMATORS[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
