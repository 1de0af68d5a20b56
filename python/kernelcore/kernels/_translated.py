"""The kernels of scikit-learn's Gaussian processes, as formulas.

Only an object of exactly a built-in class is translated, since a subclass may change anything. Any
other is a leaf that runs its own code, within native sums, products and powers. Parameters keep
the names that scikit-learn gives them, and such a leaf has the one parameter ``theta``.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.forms import is_plain_numbers, is_process_kernel
from .._input.validation import as_number
from .._runtime.types import Array, Samples
from ..formula._profiles import GAUSSIAN, Metric, Traits
from ..formula._tree import (
    DOT_PRODUCT,
    Callback,
    Formula,
    Level,
    Power,
    ProcessCallback,
    Product,
    Profile,
    Sum,
    White,
)
from ..formula._values import Lengths, PowerLaw, Value, as_scales
from ._base import Forwarding, Kernel
from ._chi2 import Chi2, _AdditiveChi2
from ._custom import CustomKernel
from ._dot import Cosine, Linear, Polynomial, Sigmoid
from ._parameters import IDENTITY, Declared, Parameter, Role
from ._stationary import Laplacian, RationalQuadratic, matern_profile

_MODULE = "sklearn.gaussian_process.kernels"
DEFAULT_BOUNDS = 1e-5, 1e5  # Of each of scikit-learn's parameters.
_ROLES = {
    "constant_value": Role.AMPLITUDE,
    "length_scale": Role.LENGTH,
    "noise_level": Role.NOISE,
    "periodicity": Role.PERIOD,
}
_EXP_SINE_SQUARED = Traits("exp_sine_squared", Metric.EUCLIDEAN, at_zero=1, is_periodic=True)
# The attributes that hold the parts of each composite.
_PARTS = {"Sum": ("k1", "k2"), "Product": ("k1", "k2"), "Exponentiation": ("kernel",)}


def _squeezed(value: Any) -> Any:
    return value if isinstance(value, float) else np.squeeze(value)


def _value(kernel: Any, name: str, prefix: str, *, strict: bool = False) -> Value:
    return Value(prefix + name, as_number(_squeezed(getattr(kernel, name)), name, 0, strict=strict))


def _lengths(kernel: Any, prefix: str) -> Lengths:
    scales = as_scales(_squeezed(kernel.length_scale), "length_scale")
    return Lengths(prefix + "length_scale", scales)


def _exp_sine_squared(kernel: Any, prefix: str) -> Formula:
    values = [_value(kernel, name, prefix, strict=True) for name in ("length_scale", "periodicity")]
    return Profile(_EXP_SINE_SQUARED, parameters=values)


def _dot_product(kernel: Any, prefix: str) -> Formula:
    sigma = Level(Value(prefix + "sigma_0", abs(as_number(kernel.sigma_0, "sigma_0"))))
    return Sum([DOT_PRODUCT, Power(sigma, 2)])


def _of_gamma(traits: Traits, gamma: Value, law: PowerLaw) -> Formula:
    """A profile whose length scale follows from gamma."""
    lengths = Lengths(gamma.name, math.nan, law)
    lengths.follow(gamma.number)
    return Profile(traits, lengths)


def _unmoved(name: str, number: float) -> Level:
    """A level of 0 or 1, which stands for a parameter that has no effect."""
    law = PowerLaw(factor=1, power=0) if number else PowerLaw(factor=0, power=1)
    return Level(Value(name, number, law, slope=0))


def _pairwise(kernel: Any, prefix: str) -> Formula:
    gamma, options = _value(kernel, "gamma", prefix), kernel.pairwise_kernels_kwargs or {}
    degree, coef0 = options.get("degree", 3), options.get("coef0", 1)
    match kernel.metric:
        case "rbf":
            return _of_gamma(GAUSSIAN, gamma, PowerLaw(factor=2, power=-0.5))
        case "laplacian":
            return _of_gamma(Laplacian._profile, gamma, PowerLaw(factor=1, power=-1))
        case "poly" | "polynomial":
            return Polynomial(degree, gamma.number, coef0)._formula(prefix)
        case "sigmoid":
            return Sigmoid(gamma.number, coef0)._formula(prefix)
        case "chi2":
            return Chi2(gamma.number)._formula(prefix)
    return Product([_unmoved(gamma.name, 1.0), _WITHOUT_GAMMA[kernel.metric]._formula()])


_WITHOUT_GAMMA = {"linear": Linear(), "cosine": Cosine(), "additive_chi2": _AdditiveChi2()}
_METRICS = ("rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2", *_WITHOUT_GAMMA)

_LEAVES: dict[str, Callable[[Any, str], Formula]] = {
    "ConstantKernel": lambda k, prefix: Level(_value(k, "constant_value", prefix)),
    "WhiteKernel": lambda k, prefix: White(_value(k, "noise_level", prefix)),
    "RBF": lambda k, prefix: Profile(GAUSSIAN, _lengths(k, prefix)),
    "Matern": lambda k, prefix: matern_profile(_lengths(k, prefix), k.nu),
    "RationalQuadratic": lambda k, p: RationalQuadratic(k.length_scale, k.alpha)._formula(p),
    "ExpSineSquared": _exp_sine_squared,
    "DotProduct": _dot_product,
    "PairwiseKernel": _pairwise,
}


def _native_kind(kernel: Any) -> str | None:
    """The name of its class, if the core has its equal."""
    kind = type(kernel).__name__
    if type(kernel).__module__ != _MODULE:
        return None
    if kind == "Exponentiation":
        return kind if kernel.exponent >= 0 else None
    if kind == "ConstantKernel":
        if isinstance(kernel.constant_value, Kernel):
            raise TypeError(
                f"scikit-learn has taken {kernel.constant_value!r} for a constant. To combine the "
                "two libraries' kernels, put kernelcore's first, as in kc.RBF() + WhiteKernel()."
            )
        return kind if kernel.constant_value >= 0 else None
    if kind == "PairwiseKernel":
        return kind if kernel.metric in _METRICS and kernel.gamma else None
    return kind if kind in _LEAVES or kind in _PARTS else None


def _leaves(kernel: Any, prefix: str = "") -> Iterator[tuple[Any, str]]:
    """Each with the prefix of its parameters, in the order of `theta`."""
    if not (parts := _PARTS.get(_native_kind(kernel) or "")):
        yield kernel, prefix
    for part in parts or ():
        yield from _leaves(getattr(kernel, part), f"{prefix}{part}__")


def _terms(kernel: Any) -> Iterator[Any]:
    if _native_kind(kernel) == "Sum":
        yield from (*_terms(kernel.k1), *_terms(kernel.k2))
    else:
        yield kernel


def _translate(kernel: Any, prefix: str, noisy: bool) -> Formula:
    kind = _native_kind(kernel)
    if kind is None:
        return ProcessCallback(kernel, prefix + "theta") if noisy else Callback(kernel)
    if kind == "WhiteKernel" and not noisy:
        return _unmoved(prefix + "noise_level", 0.0)
    if kind in _LEAVES:
        return _LEAVES[kind](kernel, prefix)
    parts = [_translate(getattr(kernel, k), f"{prefix}{k}__", noisy) for k in _PARTS[kind]]
    if kind == "Exponentiation":
        return Power(parts[0], as_number(kernel.exponent, "exponent"))
    return Sum(parts) if kind == "Sum" else Product(parts)


def _declarations(leaf: Any) -> Iterator[tuple[str, Declared]]:
    if _native_kind(leaf) is None:
        if (theta := np.asarray(leaf.theta, float)).size:
            parameter, limits = Parameter(transform=IDENTITY), np.asarray(leaf.bounds, float)
            yield "theta", Declared(parameter, theta, limits=limits, is_bounded_by_user=True)
        return
    for own in leaf.hyperparameters:
        value, role = np.array(getattr(leaf, own.name), float).ravel(), _ROLES.get(own.name)
        parameter = Parameter(role or Role.SHAPE, on_request=own.fixed)
        if own.fixed:
            yield own.name, Declared(parameter, value)
        else:
            limits, is_own = np.log(own.bounds), bool((own.bounds != DEFAULT_BOUNDS).any())
            yield own.name, Declared(parameter, value, limits=limits, is_bounded_by_user=is_own)


def _with_values(kernel: Any, values: dict[str, Any], prefix: str) -> Any:
    """Copy the kernel with new values, bypassing `set_params`, which is slower than a small fit."""
    if (kind := _native_kind(kernel)) is None:
        theta = values.get(prefix + "theta")
        return kernel if theta is None else kernel.clone_with_theta(np.atleast_1d(theta))
    twin = object.__new__(type(kernel))
    vars(twin).update({name: values.get(prefix + name, old) for name, old in vars(kernel).items()})
    for part in _PARTS.get(kind, ()):
        setattr(twin, part, _with_values(getattr(kernel, part), values, f"{prefix}{part}__"))
    return twin


@dataclass(eq=False, repr=False)
class _Translated(Forwarding, CustomKernel):
    """Its `function` is scikit-learn's kernel, whose attributes and parameters it has as well."""

    function: Any
    _forwarded = "function"
    _noisy = True
    _keeps_integers = False  # For a kernel in Python, which may use them as indices.

    def _samples(self, X: Any, name: str) -> Samples:
        samples = super()._samples(X, name)
        if self._keeps_integers and not is_plain_numbers(X) and self._takes_objects:
            with suppress(ValueError):  # Samples of many shapes are no array of numbers.
                if (given := np.asarray(X)).dtype.kind in "iu":
                    return given
        return samples

    @property
    def _takes_objects(self) -> bool:
        kinds = {_native_kind(leaf) for leaf, _ in _leaves(self.function)}
        return None in kinds or kinds <= {"ConstantKernel", "WhiteKernel"}

    def _formula(self, prefix: str = "") -> Formula:
        return _translate(self.function, prefix, self._noisy)

    def _declared(self, prefix: str = "") -> dict[str, Declared]:
        leaves = _leaves(self.function, prefix)
        return {own + name: found for leaf, own in leaves for name, found in _declarations(leaf)}

    def _with_values(self, values: dict[str, Any], prefix: str = "") -> Kernel:
        twin = super()._with_values(values, prefix)
        vars(twin)["function"] = _with_values(self.function, values, prefix)
        return twin

    def _without_noise(self) -> Kernel:
        twin = super()._without_noise()
        vars(twin)["_noisy"] = False
        return twin

    def _after_amplitude(self, show: Callable[[Any], str]) -> str:
        terms = [*_terms(self.function)]
        noise = [repr(term) for term in terms if _native_kind(term) == "WhiteKernel"]
        signal = " + ".join(repr(term) for term in terms if _native_kind(term) != "WhiteKernel")
        return " + ".join([f"({signal})", *noise]) if noise else show(self)

    def _length_scales(self) -> list[float | Array]:
        leaves = (leaf for leaf, _ in _leaves(self.function) if hasattr(leaf, "length_scale"))
        return [_lengths(leaf, "").number for leaf in leaves]

    def _description(self) -> str:
        return repr([(type(leaf), vars(leaf)) for leaf, _ in _leaves(self.function)])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params() | (self.function.get_params() if deep else {})

    def set_params(self, **params: Any) -> Kernel:
        from sklearn.base import clone

        function = params.pop("function", self.function)
        return super().set_params(
            function=clone(function).set_params(**params) if params else function
        )

    def __repr__(self) -> str:
        is_operation = _native_kind(self.function) in _PARTS
        return f"({self.function!r})" if is_operation else repr(self.function)

    __str__ = __repr__


def for_process(kernel: Any) -> Kernel:
    """Convert a kernel of either library for use in a Gaussian process.

    scikit-learn's kernels are translated even where they are wrapped in a `CustomKernel`.
    """

    def translated(_: str, part: Kernel) -> Kernel:
        if type(part) is CustomKernel and is_process_kernel(part.function):
            return _Translated(part.function)
        return part._with_parts(translated)

    if not isinstance(kernel, Kernel):
        return _Translated(kernel)
    kernel._runs_python()  # It refuses a kernel that is nested too deeply.
    return translated("", kernel)
