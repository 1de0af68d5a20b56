"""Kernels by name. Those that scikit-learn names have its parameters and defaults."""

from collections.abc import Callable
from functools import lru_cache, partial
from inspect import signature
from typing import Any

import numpy as np

from .._input.forms import is_process_kernel
from .._input.samples import as_floats, both
from .._input.validation import as_number
from .._runtime.types import Array, DType, Samples
from ..formula._tree import Formula
from ._algebra import Constant
from ._base import Kernel
from ._chi2 import Chi2, _AdditiveChi2
from ._dot import Cosine, Linear, Polynomial, Sigmoid
from ._splines import RADIAL_FUNCTIONS, _Spline
from ._stationary import RBF, Laplacian, Matern
from ._translated import _Translated


def _gamma(gamma: Any, features: int) -> float:
    return 1 / features if gamma is None else as_number(gamma, "gamma", 0)


def _rbf(features: int, gamma: Any = None) -> Kernel:
    gamma = _gamma(gamma, features)
    return RBF((2 * gamma) ** -0.5) if gamma else Constant()


def _laplacian(features: int, gamma: Any = None) -> Kernel:
    gamma = _gamma(gamma, features)
    return Laplacian(1 / gamma) if gamma else Constant()


def _polynomial(features: int, degree: Any = 3, gamma: Any = None, coef0: Any = 1) -> Kernel:
    return Polynomial(degree, _gamma(gamma, features), coef0)


def _spline(name: str, features: int, epsilon: Any = 1.0) -> Kernel:
    return _Spline(name, epsilon)


# SciPy's "linear" is left out, since scikit-learn has that name for the dot product.
_SPLINES = ("cubic", "multiquadric", "quintic", "thin_plate_spline")

_MAKERS: dict[str, Callable[..., Kernel]] = {
    "additive_chi2": lambda features: _AdditiveChi2(),
    "chi2": lambda features, gamma=None: Chi2(1.0 if gamma is None else gamma),
    "cosine": lambda features: Cosine(),
    "laplacian": _laplacian,
    "linear": lambda features: Linear(),
    "matern": lambda features, length_scale=1.0, nu=1.5: Matern(length_scale, nu),
    "poly": _polynomial,
    "polynomial": _polynomial,
    "rbf": _rbf,
    "sigmoid": lambda features, gamma=None, coef0=1: Sigmoid(_gamma(gamma, features), coef0),
    **{name: partial(_spline, name) for name in _SPLINES},
}


def require_definite(kernel: Any) -> None:
    """For a call that needs a definite kernel. Only a name gives one that declares otherwise."""
    if isinstance(kernel, str) and kernel in _SPLINES:
        degree = RADIAL_FUNCTIONS[kernel].traits.least_degree
        raise ValueError(
            f"kernel {kernel!r} is only conditionally positive definite: it needs a polynomial of "
            f"degree {degree} beside it, and this call needs a definite kernel. Use "
            f"RBFInterpolator(kernel={kernel!r}), or a kernel such as Matern()."
        )


@lru_cache
def parameter_names(name: str) -> tuple[str, ...]:
    if name not in _MAKERS:
        raise ValueError(f"kernel {name!r} is unknown. The names are: {', '.join(_MAKERS)}.")
    return tuple(signature(_MAKERS[name]).parameters)[1:]


def by_name(name: str, features: int, params: dict[str, Any]) -> Kernel:
    known = parameter_names(name)
    for key in params:
        if key not in known:
            raise TypeError(
                f"kernel {name!r} has no parameter {key!r}. It has: {', '.join(known) or 'none'}."
            )
    return _MAKERS[name](features, **params)


_NUMERIC = Linear()  # Every named kernel takes the samples that this one takes.
_PLAIN_NUMBERS = frozenset({float, int, np.float64, type(None)})


def as_kernel(kernel: Any, name: str) -> Kernel:
    """Of an argument that is not the name of a kernel."""
    if is_process_kernel(kernel):
        return _Translated(kernel)
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"{name} must be a name or a kernel such as RBF(), not {kernel!r}. "
            "Wrap a function in CustomKernel."
        )
    return kernel


def select_narrow(
    X: Any, Y: Any, kernel: Any, params: dict[str, Any], name: str = "X"
) -> tuple[Kernel, Samples, Samples, DType]:
    """The kernel that a public call names, its validated samples, and the dtype to compute in."""
    if isinstance(kernel, str):
        _, X, Y, dtype = _NUMERIC._pair(X, Y, name)
        return by_name(kernel, X.shape[1], params), X, Y, dtype
    kernel = as_kernel(kernel, "kernel")
    if params:
        raise TypeError(
            f"Parameters ({', '.join(params)}) go with a kernel's name. {kernel!r} has its own."
        )
    return kernel._suited_to(X, Y)._pair(X, Y, name)


def select(
    X: Any, Y: Any, kernel: Any, params: dict[str, Any], name: str = "X"
) -> tuple[Kernel, Samples, Samples, DType]:
    """As `select_narrow`, for callers that do arithmetic on the samples."""
    kernel, X, Y, dtype = select_narrow(X, Y, kernel, params, name)
    if kernel._takes_narrow():
        X, Y = both(lambda samples, _: as_floats(samples), X, Y)
    return kernel, X, Y, dtype


def select_for_gpu(X: Array, Y: Array | None, kernel: Any, params: dict[str, Any]) -> Kernel:
    """The kernel that a call on a GPU names, given samples with no rows as stand-ins."""
    if not isinstance(kernel, str):
        as_kernel(kernel, "kernel")._require_built_in()
    return select_narrow(X, Y, kernel, params)[0]


@lru_cache(64)
def _named_formula(name: str, features: int, params: tuple[tuple[str, Any], ...]) -> Formula:
    return by_name(name, features, dict(params))._formula()


def select_formula(
    X: Any, Y: Any, kernel: Any, params: dict[str, Any]
) -> tuple[Formula, Samples, Samples, DType]:
    """As `select_narrow`. A named kernel is made once, which saves a third of a small call."""
    if isinstance(kernel, str) and _PLAIN_NUMBERS.issuperset(map(type, params.values())):
        _, X, Y, dtype = _NUMERIC._pair(X, Y)
        return _named_formula(kernel, X.shape[1], tuple(params.items())), X, Y, dtype
    kernel, X, Y, dtype = select_narrow(X, Y, kernel, params)
    return kernel._formula(), X, Y, dtype
