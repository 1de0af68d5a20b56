"""The names of a table's columns, and how those of two tables are paired."""

import math
from collections import Counter
from collections.abc import Collection
from numbers import Integral
from typing import Any

from .frames import Names as Names
from .frames import names_of, with_columns

_MOST_NAMES_SHOWN = 12


def _plain(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, Integral):
        return int(name)
    return float(name) if isinstance(name, float) and math.isfinite(name) else str(name)


def plain_names(X: Any) -> Names:
    """The names as plain values, which a pickle can hold without the frame's library."""
    names = names_of(X)
    if not names or set(map(type, names)) <= {str, int}:
        return names or None
    return tuple(map(_plain, names))


def _are_text(names: tuple[Any, ...]) -> bool:
    return set(map(type, names)) == {str}


def _are_positions(names: tuple[Any, ...]) -> bool:
    """pandas numbers the columns that were given no names."""
    return names == tuple(range(len(names)))


def has_moved_name(given: tuple[Any, ...], wanted: tuple[Any, ...]) -> bool:
    """Whether a name that both have is in another place."""
    shared = set(given) & set(wanted)
    pairs = zip(given, wanted, strict=False)
    return any(one != other and (one in shared or other in shared) for one, other in pairs)


def _shown(names: tuple[Any, ...]) -> str:
    more = ", ..." if len(names) > _MOST_NAMES_SHOWN else ""
    return f"[{', '.join(map(repr, names[:_MOST_NAMES_SHOWN]))}{more}]"


def _unlike_columns(
    given: tuple[Any, ...], wanted: tuple[Any, ...], tables: tuple[str, str]
) -> ValueError:
    """`tables` names the table of the given columns, and then that of the wanted ones."""
    pairs = [pair for pair in zip(given, wanted, strict=False) if pair[0] != pair[1]]
    first = " The first difference is {1!r} against {0!r}.".format(*pairs[0]) if pairs else ""
    return ValueError(
        f"{tables[1]} has the columns {_shown(wanted)} and {tables[0]} has {_shown(given)}.{first} "
        "Select the same ones in the same order, or pass an array to match them by position."
    )


def is_reordering(given: Names, wanted: Names) -> bool:
    """Whether they are the same distinct names in another order."""
    if not (given and wanted) or given == wanted:
        return False
    return len(given) == len(wanted) == len(set(wanted)) and set(given) == set(wanted)


def has_more(given: Names, wanted: Names) -> bool:
    """Whether the given names are text, and hold each of the wanted ones once among others."""
    if not (given and wanted) or len(given) <= len(wanted) or not _are_text(given):
        return False
    is_distinct = len(set(given)) == len(given) and len(set(wanted)) == len(wanted)
    return is_distinct and set(wanted) < set(given)


def check_by_position(
    given: Names, wanted: Names, tables: tuple[str, str], *, may_be_unrelated: bool
) -> None:
    """Refuse to pair two tables' columns by position, if their names say otherwise.

    Names that are not text say so only where one of them is in two different places. Wholly
    different names say nothing if the tables `may_be_unrelated`.
    """
    if not (given and wanted) or given == wanted:
        return
    if _are_positions(given) or _are_positions(wanted):
        disagree = is_reordering(given, wanted)
    elif _are_text(given) and _are_text(wanted):
        disagree = not (may_be_unrelated and set(given).isdisjoint(wanted))
    else:
        disagree = has_moved_name(given, wanted)
    if disagree:
        raise _unlike_columns(given, wanted, tables)


def selected(X: Any, given: Names, wanted: Names) -> Any:
    """The wanted columns of a frame with the given names, among which they all are."""
    places = {name: place for place, name in enumerate(given or ())}
    return with_columns(X, [places[name] for name in wanted or ()])


def reordered(X: Any, wanted: Names) -> Any:
    """`X` in the wanted order if it has just those columns, and otherwise as it is."""
    given = plain_names(X)
    return selected(X, given, wanted) if is_reordering(given, wanted) else X


def with_columns_of(
    wanted: Names, X: Any, tables: tuple[str, str], *, may_be_unrelated: bool = True
) -> Any:
    """`X`, with its columns in the wanted order, or else as `check_by_position` allows."""
    given = None if wanted is None else plain_names(X)
    if is_reordering(given, wanted):
        return selected(X, given, wanted)
    check_by_position(given, wanted, tables, may_be_unrelated=may_be_unrelated)
    return X


def positions_of(labels: Collection[Any], names: tuple[Any, ...], name: str) -> list[int]:
    """Of each label, which must be among the names exactly once."""
    counts, places = Counter(names), {label: place for place, label in enumerate(names)}
    for label in labels:
        if (count := counts[label]) != 1:
            found = f"{count} columns" if count else "no column"
            raise ValueError(f"{name} has {found} named {label!r}. Its columns are {list(names)}.")
    return [places[label] for label in labels]
