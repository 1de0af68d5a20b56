"""The layers of the package, and the direction of the imports between them."""

import ast
import inspect
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import kernelcore as kc
from support import TESTS

PACKAGE = Path(kc.__file__).parent
CPP = TESTS.parent / "cpp"

# From the bottom up. A layer imports only from itself and from those before it.
PYTHON_LAYERS = [
    *("_cpu", "_core", "_runtime", "_input", "formula", "engines", "kernels", "neighbours"),
    *("matrices", "linalg", "solvers", "optimise", "_estimator", "features", "rkhs", "stats"),
    *("models", "kernelcore", "bench"),  # The benchmark may use the package.
]
CPP_LAYERS = [
    *("runtime", "simd", "tile", "points", "kernels", "linalg"),
    *("neighbours", "series", "hierarchy", "splines", "stats", "qp", "models", "bindings"),
]


def modules():
    """The dotted name below the package, and the syntax tree, of each module in a layer."""
    for path in sorted(PACKAGE.rglob("*.py")):
        if path != PACKAGE / "__init__.py":
            name = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
            yield name, ast.parse(path.read_text(encoding="utf-8"))


def is_for_types(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def imports(choose=ast.walk):
    """Each pair of a module and something that it imports from the package, in a function too."""
    for name, tree in modules():
        parent = f"kernelcore.{name}".rpartition(".")[0]
        for node in choose(tree):
            if isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), parent)
                targets = [f"{source}.{alias.name}" for alias in node.names]
            else:
                targets = [a.name for a in node.names] if isinstance(node, ast.Import) else []
            for target in targets:
                if target.partition(".")[0] == "kernelcore":
                    yield name, target.removeprefix("kernelcore.")


def for_types(tree):
    """The statements that only a type checker reads."""
    return [line for node in ast.walk(tree) if is_for_types(node) for line in node.body]


def at_run_time(tree):
    return set(ast.walk(tree)) - set(for_types(tree))


def height(name):
    return PYTHON_LAYERS.index(name.partition(".")[0])


def test_python_imports_point_down():
    pairs = list(imports())
    assert len(pairs) > 300
    assert [(user, used) for user, used in pairs if height(used) > height(user)] == []


def test_families_of_models_are_independent():
    def family(name):
        parts = name.split(".")
        return parts[1] if parts[0] == "models" and not parts[1].startswith("_") else None

    pairs = {(family(user), family(used)) for user, used in imports() if "bench" not in user}
    assert {(user, used) for user, used in pairs if used not in (None, user)} == set()


def test_no_files_import_each_other_in_a_circle():
    files, uses = {name for name, _ in modules()}, defaultdict(set)
    for user, used in imports(at_run_time):
        uses[user].add(used if used in files else used.rpartition(".")[0])
    assert "kernels._base" in uses["kernels._algebra"]
    TopologicalSorter(uses).prepare()  # Its error lists the files of a circle.


def test_imports_for_types_alone_are_rare():
    assert sorted(imports(for_types)) == [
        ("_runtime.native", "_core"),
        ("kernels.tables._labels", "kernels._base.Kernel"),
        ("kernels.tables._reading", "kernels._base.Kernel"),
    ]


def names_in(tree):
    """Each attribute, each name in an import, and each pair such as ``core.regress``."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield from (node.attr, ast.unparse(node))
        elif isinstance(node, ast.alias):
            yield node.name


def test_only_the_engine_calls_the_tiles_of_the_core():
    stubs = ast.parse((PACKAGE / "_core.pyi").read_text(encoding="utf-8"))
    of_tiles = re.compile(r"\b(Matrix|Points|Engine|Term)\b")
    guarded = {"ENGINES", "engine", "_native", "native_of", "dense_core", "sparse_core"}
    guarded |= {"core.float32", "core.float64"}
    for node in stubs.body:
        if hasattr(node, "name") and of_tiles.search(ast.unparse(node)):
            guarded.add(f"core.{node.name}")
    assert {"core.process_likelihood", "core.Hierarchy", "core.solve_quadratic"} <= guarded
    callers = [name for name, tree in modules() if guarded.intersection(names_in(tree))]
    assert {name.rpartition(".")[0] for name in callers} == {"engines.cpu"}


def test_formulas_know_no_engine():
    uses = {used for user, used in imports() if user.startswith("formula.")}
    assert not [used for used in uses if used.startswith("_runtime.native")]


def test_cpp_includes_point_down():
    upward = []
    for path in CPP.glob("*/*.*"):
        text, folder = path.read_text(encoding="utf-8"), path.parent.name
        assert folder == "bindings" or "#include <pybind11" not in text
        for used in re.findall(r'#include "(\w+)/', text):
            if CPP_LAYERS.index(used) > CPP_LAYERS.index(folder):
                upward.append((path.name, used))
    # A thread's floating-point mode depends on the instruction set, and only simd names one.
    assert upward == [("team.cpp", "simd")]


@pytest.mark.parametrize("name", kc.__all__)
def test_the_source_of_each_public_name_is_found(name):
    assert re.search(rf"^(class|def) {name}\b", inspect.getsource(getattr(kc, name)), re.MULTILINE)
