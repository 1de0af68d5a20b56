"""Which formulas the engine takes. Asking costs no work on a GPU."""

from ...formula import _tree as tree
from ...formula._circle import Circle
from ...formula._fold import Fold, leaves
from ...formula._maps import PointMap

PROFILES = ("gaussian", "matern12", "matern32", "matern52", "linear")  # In `source/profiles.cuh`.
# The arguments of so many fit in the 32 KB of a launch, even beside their central differences.
_MOST_LEAVES = 100


def _lacking() -> TypeError:
    return TypeError(
        "A GPU takes only RBF, Linear, Matern with a fixed nu of 0.5, 1.5 or 2.5, and sums and "
        "products of those. For this kernel, pass NumPy arrays."
    )


class _NodeCheck(Fold[None]):
    def enter(self, map: PointMap) -> None:
        if isinstance(map, Circle):
            raise _lacking()

    def leaf(self, node: tree.Leaf) -> None:
        has_profile = isinstance(node, tree.Profile) and node.traits.name in PROFILES
        if not (has_profile or isinstance(node, tree.Level)):
            raise _lacking()

    def sum(self, node: tree.Sum, parts: list[None]) -> None:
        """Any parts may be added."""

    def product(self, node: tree.Product, parts: list[None]) -> None:
        """Any parts may be multiplied."""

    def power(self, node: tree.Power, inner: None) -> None:
        raise _lacking()


def check_formula(formula: tree.Formula) -> None:
    """Refuse one that is too large, or that has a node which the engine lacks."""
    all_leaves = leaves(formula)
    constants = sum(isinstance(leaf, tree.Level) for leaf in all_leaves)
    if max(constants, len(all_leaves) - constants) > _MOST_LEAVES:
        raise ValueError(
            f"On a GPU, a kernel has at most {_MOST_LEAVES} parts and as many constants. This one "
            f"has {len(all_leaves) - constants:,} and {constants:,}. Pass NumPy arrays."
        )
    _NodeCheck().of(formula)
