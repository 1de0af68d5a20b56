"""The base of all kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from .._input.devices import is_on_gpu
from .._input.forms import is_plain_numbers, may_be_frame
from .._input.names import Names, is_reordering, plain_names
from .._input.samples import (
    as_anything,
    as_narrow_or_numeric,
    as_numeric,
    cast,
    check_features,
    common_type,
    is_narrow,
)
from .._runtime.stored import Stored
from .._runtime.types import Array, DType, Samples
from ..engines._gpu import Chosen, call_on
from ..engines.cpu._lowering import evaluate, evaluate_diagonal
from ..engines.cpu._points import Points
from ..formula._tree import Formula
from ._parameters import Declared, Parameter
from .tables import _reading
from .tables._schema import Schema

# What copies of a kernel share: values of these types, and these attributes, which may be large.
_UNCHANGING = frozenset({float, int, bool, str, type(None)})
_NEVER_EDITED = frozenset({"_fitted_columns", "_names", "_originals"})

_TOO_DEEP = (
    "The kernel is nested too deeply for Python's recursion limit, whose default allows at least "
    "100 levels. A flat sum or product is one level, however many parts it has."
)


# The class that each operator or method of a kernel makes. They derive from `Kernel`, so this
# module cannot import them, and each enters itself here as it is defined.
_MADE_BY: dict[str, Any] = {}


@dataclass(eq=False, repr=False)
class Kernel(Stored, ABC):
    """The base class of every kernel, which is a similarity k(x, y) between two samples.

    Call a kernel on samples to get their matrix, or pass it to a model. Kernels can be added to and
    multiplied by each other and by non-negative numbers, and raised to whole powers, as in
    ``2.0 * RBF(0.5) + Linear() ** 2``. The parts of a sum or a product are its attributes ``k1``,
    ``k2`` and so on, and have the same names as parameters.

    `print` shows a kernel with its numbers rounded, and `repr` shows every digit. To write your own
    kernel, use `CustomKernel` or `FeatureMapKernel` instead of a subclass.
    """

    __array_ufunc__ = None  # Makes a NumPy number defer to our operators.
    # The fields that a search may tune. The formula gives each under the same name.
    _parameters: ClassVar[dict[str, Parameter]] = {}
    _is_operation: ClassVar[bool] = False  # Whether it prints with an operator.
    # The names of the columns that it was fitted to, if it reads them by position.
    _fitted_columns: ClassVar[Names] = None

    _made_by: ClassVar[str]  # The operator or the method that gives a kernel of this class.
    _calls_python: ClassVar[bool] = False  # Whether it hands the samples to a user's function.
    _reads_labels: ClassVar[bool] = False

    def __init_subclass__(cls, made_by: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if made_by:
            cls._made_by = made_by
            _MADE_BY[made_by] = cls

    def __post_init__(self) -> None:
        self._check()

    def _check(self) -> Any:
        """Validate the parameters, which may have been set since, and return them checked."""

    @abstractmethod
    def _formula(self, prefix: str = "") -> Formula:
        """What it computes. `prefix` leads the names of its parameters, as in `get_params`."""

    def _declared(self, prefix: str = "") -> dict[str, Declared]:
        """The parameters that a search may tune, with those of its parts."""
        declared = {
            prefix + name: Declared(parameter, np.array(getattr(self, name), float, ndmin=1))
            for name, parameter in self._parameters.items()
        }
        for name, part in self._parts().items():
            declared |= part._declared(prefix + self._prefix_of(name))
        return declared

    def _parts(self) -> dict[str, "Kernel"]:
        """The kernels whose formulas its own is made of, by their names as parameters."""
        return {}

    def _prefix_of(self, part: str) -> str:
        """What leads the names of that part's parameters."""
        return f"{part}__"

    def _with_parts(self, change: Callable[[str, "Kernel"], "Kernel"]) -> "Kernel":
        """An unchecked shallow copy, with ``change(name, part)`` for each part."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        for name, part in self._parts().items():
            vars(twin)[name] = change(name, part)
        return twin

    def _with_values(self, values: dict[str, Any], prefix: str = "") -> "Kernel":
        """A copy with new values for some declared parameters. Its formula will check them."""
        twin = self._with_parts(
            lambda name, part: part._with_values(values, prefix + self._prefix_of(name))
        )
        for name in self._parameters:
            if prefix + name in values:
                setattr(twin, name, values[prefix + name])
        return twin

    def _after_amplitude(self, show: Callable[[Any], str]) -> str:
        """The text that follows ``amplitude * `` in a fitted kernel."""
        return show(self)

    def _without_noise(self) -> "Kernel":
        """A copy whose symmetric matrices have no white noise. Its other matrices are the same."""
        return self._with_parts(lambda _, part: part._without_noise())

    # The next methods let a kernel read data frames and labels, as `tables/_reading.py` explains.

    def _uses_names(self) -> bool:
        parts = self._parts()
        return bool(parts) and any(part._uses_names() for part in parts.values())

    def _reads_tables(self) -> bool:
        parts = self._parts()
        return any(part._reads_tables() for part in parts.values()) if parts else self._reads_labels

    def _schema(self) -> Schema | None:
        """That of a kernel for tables among its parts, which then reads the table for all."""
        return next(filter(None, (part._schema() for part in self._parts().values())), None)

    def _bound(self, names: Names) -> "Kernel":
        """A copy for samples whose columns have these names."""
        return self._with_parts(lambda _, part: part._bound(names))

    def _bindings(self) -> set[Names]:
        """The column names to which its outermost `on` calls are bound.

        There can be several sets of names, since the parts may come from different fits.
        """
        return {names for part in self._parts().values() for names in part._bindings()}

    def _known_names(self) -> Names:
        """The column names to which the whole kernel is bound, or None if there is no one set."""
        return bindings.pop() if len(bindings := self._bindings()) == 1 else None

    def _fitted_to(self, names: Names) -> "Kernel":
        """A copy that remembers these columns, as does each part that sees all of them."""
        twin = self._with_parts(lambda _, part: part._fitted_to(names))
        vars(twin)["_fitted_columns"] = names
        return twin

    def _fitted_names(self) -> Names:
        """The columns that it remembers, or else those that its parts agree on."""
        parts = self._parts()
        if self._fitted_columns is not None or not parts:
            return self._fitted_columns
        found = {part._fitted_names() for part in parts.values()} - {None}
        return found.pop() if len(found) == 1 else None

    def _names_for(self, X: Any) -> Names:
        """The names of the columns of `X` once it is validated, if they are read by position."""
        if self._uses_names():
            return None
        given, fitted = plain_names(X), self._fitted_names()
        return fitted if given is None or is_reordering(given, fitted) else given

    def _readers(self, positions: Array) -> Iterator[tuple["Kernel", Array]]:
        """Each innermost kernel, and which of these columns it reads."""
        if not (parts := self._parts()):
            yield self, positions
        for part in parts.values():
            yield from part._readers(positions)

    def _length_scales(self) -> list[float | Array]:
        """The length scales of an innermost kernel. Each is a number, or one for each column."""
        return []

    @property
    def _takes_objects(self) -> bool:
        return self._calls_python

    def _runs_python(self) -> bool:
        """Whether any part is written in Python. It also refuses a kernel nested too deeply.

        Every use of a kernel starts with this walk of its parts, which needs the deepest stack.
        """
        try:
            return self._takes_objects
        except RecursionError:
            raise ValueError(_TOO_DEEP) from None

    def _samples(self, X: Any, name: str) -> Samples:
        is_plain = is_plain_numbers(X)
        if is_plain and X.ndim == 2:  # Every kernel takes these alike, so no part need be asked.
            return as_numeric(X, name)
        if not is_plain and self._reads_tables():
            return _reading.read_table(self, X, name).samples
        return (as_anything if self._takes_objects else as_numeric)(X, name)

    def _takes_narrow(self) -> bool:
        return not (self._runs_python() or self._reads_tables())

    def _suited_to(self, X: Any, Y: Any) -> "Kernel":
        """The kernel that a call with these arguments means."""
        if Y is not X and not (may_be_frame(X) or may_be_frame(Y)):
            return self
        self._runs_python()
        kernel = self._without_noise() if Y is X else self
        return kernel if kernel._known_names() else _reading.bound_to_frame(kernel, X, Y)

    def _pair(self, X: Any, Y: Any, name: str = "X") -> tuple["Kernel", Samples, Samples, DType]:
        """The kernel that knows their labels, validated samples, and the dtype to compute in.

        Without `Y`, both samples are one object. Either may be narrow.
        """
        symmetric, takes_objects = Y is None or Y is X, self._runs_python()
        are_plain = is_plain_numbers(X) and (symmetric or is_plain_numbers(Y))
        if are_plain and (symmetric or X.dtype == Y.dtype or not self._reads_tables()):
            validate = as_anything if takes_objects else as_numeric
            kernel, X = self, validate(X, name)
            Y = X if symmetric else validate(Y, "Y")
        elif is_narrow(X) and (symmetric or is_narrow(Y)) and self._takes_narrow():
            kernel, X = self, as_narrow_or_numeric(X, name)
            Y = X if symmetric else as_narrow_or_numeric(Y, "Y")
        else:
            kernel, X, Y = _reading.read_pair(self, X, X if symmetric else Y, name)
        check_features(X, Y)
        if X.dtype is Y.dtype and X.dtype.kind == "f" and not takes_objects:
            return kernel, X, Y, X.dtype
        X = cast(X, dtype := common_type(X, Y))
        return kernel, X, X if symmetric else cast(Y, dtype), dtype

    def _require_built_in(self) -> None:
        if self._runs_python():
            raise TypeError(
                "This kernel calls a function in Python, which a GPU cannot do. Pass NumPy arrays."
            )

    def _for_gpu(self, X: Array, Y: Array | None) -> Chosen:
        """Given samples with no rows, which stand for those on the GPU."""
        self._require_built_in()
        kernel, _, _, dtype = self._suited_to(X, Y)._pair(X, Y)
        return Chosen(kernel._formula(), dtype)

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the matrix of ``k(X[i], Y[j])``, or that of `X` against itself without `Y`."""
        if is_on_gpu(X) or is_on_gpu(Y):
            with call_on(X=X, Y=Y):
                from ..engines.cuda import _calls

                return _calls.evaluate(X, Y, self._for_gpu)
        kernel, X, Y, dtype = self._suited_to(X, Y)._pair(X, Y)
        return evaluate(kernel._formula(), X, Y, dtype)

    def diag(self, X: Any) -> Array:
        """Return the vector of ``k(X[i], X[i])``, without computing the rest of the matrix."""
        if is_on_gpu(X):
            with call_on(X=X):
                from ..engines.cuda import _calls

                return _calls.evaluate_diagonal(X, self._for_gpu)
        kernel, X, _, dtype = self._suited_to(X, None)._pair(X, None)
        return evaluate_diagonal(kernel._formula(), Points(X, dtype))

    def length_scales(self, columns: Sequence[Any] | None = None) -> dict[Any, list[float]]:
        """List the length scales that apply to each column, to show which columns matter.

        Under `rotated` and `on_sphere`, a length scale is listed only if it is the same in every
        direction.

        Args:
            columns: The names of all the columns, such as a model's `feature_names_in_`. You can
                leave it out for a kernel that was fitted to a data frame.

        Returns:
            A dictionary from each column's name to the length scales of the parts that read it, in
                the order in which the kernel prints them.
        """
        return _reading.length_scales(self, columns)

    def on(self, columns: Any) -> "Kernel":
        """Return a kernel that applies this one to some of the columns only.

        Args:
            columns: A name, a position, a list of either, a slice of positions, or a Boolean mask.
                Names are looked up in the data frame that the kernel is called on or fitted to. A
                fitted kernel remembers their positions, and so accepts plain arrays too.
        """
        return _MADE_BY["on"](self, columns)

    def on_sphere(self, radius: float = 6371.0) -> "Kernel":
        """Return a kernel that applies this one to places on a sphere.

        The samples must have two columns: longitude and then latitude, in degrees. This kernel sees
        each place as a point in three dimensions, so distances are straight chords through the
        sphere.

        Args:
            radius: The radius of the sphere, which sets the unit of distances and length scales.
                The default is the Earth's radius in kilometres.
        """
        return _MADE_BY["on_sphere"](self, radius)

    def rotated(self, angle: float = 0.0) -> "Kernel":
        """Return a kernel that applies this one to two columns along rotated axes.

        The first length scale then applies along the direction ``(cos angle, sin angle)``, and the
        second at right angles to it.

        Args:
            angle: The anticlockwise rotation of the axes, in radians. `GaussianProcess` tunes it,
                starting from this value.
        """
        return _MADE_BY["rotated"](self, angle)

    def __add__(self, other: Any) -> "Kernel":
        return _MADE_BY["+"]._of(self, other)

    def __radd__(self, other: Any) -> "Kernel":
        starts_sum = type(other) is int and other == 0  # As the built-in sum() does.
        return self if starts_sum else _MADE_BY["+"]._of(other, self)

    def __mul__(self, other: Any) -> "Kernel":
        return _MADE_BY["*"]._of(self, other)

    def __rmul__(self, other: Any) -> "Kernel":
        return _MADE_BY["*"]._of(other, self)

    def __pow__(self, exponent: int) -> "Kernel":
        return _MADE_BY["**"](self, exponent)

    def _arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _with(self, arguments: dict[str, Any]) -> "Kernel":
        return type(self)(**arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the kernel's parameters, as a dictionary by name.

        Args:
            deep: Whether to include the parameters of its parts, under names such as
                ``k1__length_scale``.
        """
        params = self._arguments()
        for name, part in list(params.items()):
            if deep and isinstance(part, Kernel):
                params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> "Kernel":
        """Change parameters in place, and return the kernel.

        Args:
            **params: The new values, under the names that `get_params` gives. If any of them is
                invalid, no parameter changes.
        """
        arguments = self._arguments()
        for key in sorted(params, key=len):  # A new part comes before its parameters.
            name, _, rest = key.partition("__")
            if name not in arguments or (rest and not isinstance(arguments[name], Kernel)):
                raise ValueError(
                    f"{self!r} has no parameter {key!r}. "
                    f"It has: {', '.join(self.get_params()) or 'none'}."
                )
            value = params[key]
            arguments[name] = copy(arguments[name]).set_params(**{rest: value}) if rest else value
        vars(self).update(vars(self._with(arguments)))
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Kernel":
        """Copy the attributes directly, which needs under half the stack of the default copy."""
        twin = object.__new__(type(self))
        try:
            for name, value in vars(self).items():
                is_shared = type(value) in _UNCHANGING or name in _NEVER_EDITED
                vars(twin)[name] = value if is_shared else deepcopy(value, memo)
        except RecursionError:
            raise ValueError(_TOO_DEEP) from None
        return twin

    def __sklearn_clone__(self) -> "Kernel":
        return deepcopy(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or type(other) is not type(self):
            return NotImplemented
        ours, theirs = self._arguments(), other._arguments()
        are_equal = (ours[k] is theirs[k] or np.array_equal(ours[k], theirs[k]) for k in ours)
        return len(ours) == len(theirs) and all(are_equal)

    def __repr__(self) -> str:
        arguments = (f"{name}={plain(value)!r}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _description(self) -> str:
        """It changes whenever a parameter does."""
        return repr(self)

    def __str__(self) -> str:
        arguments = [f"{name}={brief(value)}" for name, value in self._arguments().items()]
        return f"{type(self).__name__}({', '.join(arguments).removeprefix('length_scale=')})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))


class Forwarding(Kernel):
    """A kernel that also has the public attributes of the object in its field `_forwarded`."""

    _forwarded: ClassVar[str]

    def __getattr__(self, name: str) -> Any:
        if name in self.__dataclass_fields__ or name.startswith("_"):
            raise AttributeError(f"This kernel has no attribute {name!r}.")
        return getattr(getattr(self, self._forwarded), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__ or name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(getattr(self, self._forwarded), name, value)


def plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def brief(value: Any) -> str:
    """Numbers to three digits, and a function by its name."""
    if isinstance(value := plain(value), list | tuple):
        return f"[{', '.join(map(brief, value))}]"
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):g}"
    return getattr(value, "__name__", None) or repr(value)


def has_part(kernel: Any, kind: type) -> bool:
    """Whether it is a kernel of that kind, or is made with one."""
    if not isinstance(kernel, Kernel):
        return False
    return isinstance(kernel, kind) or any(has_part(own, kind) for own in kernel._parts().values())
