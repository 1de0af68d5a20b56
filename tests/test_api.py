"""The public names and signatures. A line of api.txt may gain an optional argument, and no more."""

import inspect
import re

import kernelcore as kc
from support import TESTS

OPERATORS = {"__call__", "__add__", "__sub__", "__mul__", "__rmul__", "__matmul__", "__rmatmul__"}


def describe(name, member):
    if not callable(member):
        return name
    parameters = inspect.signature(member).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def listing():
    for name in sorted(kc.__all__):
        yield describe(name, value := getattr(kc, name))
        owners = [c for c in getattr(value, "__mro__", []) if c.__module__.startswith("kernelcore")]
        owners = [c for c in owners if c is value or c is not kc.Kernel]
        for key in sorted({key for owner in owners for key in vars(owner)}):
            member = inspect.getattr_static(value, key)
            generated = key.startswith("set_") and key.endswith("_request")
            if (key in OPERATORS or key[0] != "_") and hasattr(member, "__get__") and not generated:
                yield describe(f"{name}.{key}", member)


def test_the_reference_has_every_name():
    page = (TESTS.parent / "docs" / "api.md").read_text()
    assert sorted(re.findall(r"::: kernelcore\.(\w+)", page)) == sorted(kc.__all__)


def test_the_public_interface_is_as_released():
    assert list(listing()) == (TESTS / "api.txt").read_text().splitlines()
