"""Independent problems that are each too small for all threads, solved at the same time.

They run as tasks of the core's team, so they obey its limits, stop on Ctrl-C, and give the results
that they would give in turn. Their Python takes turns, and their native calls overlap and share the
threads that are left over.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from .limits import room_for
from .native import core
from .threads import serial_blas
from .warn import Held, holding_warnings, quiet, warn

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A problem with fewer rows spends most of its time in Python, and would only queue for the GIL.
_LEAST_ROWS = 350
# With this many rows, half of a problem's time can be shared out. That part grows as their square.
_ROWS_OF_HALF_SHARED = 450
_MATRICES_OF_PROBLEM = 3  # Of n x n, while it is being solved.


def each_dense_problem(
    solve: Callable[[_Item], _Result], items: Sequence[_Item], rows: int
) -> list[_Result]:
    """``[solve(item) for item in items]``, for problems that factor matrices of so many rows.

    The calls must change nothing that they share.
    """
    threads_each = 1 + (rows / _ROWS_OF_HALF_SHARED) ** 2
    is_quicker = rows >= _LEAST_ROWS and core.is_quicker_side_by_side(len(items), threads_each)
    needed = 8 * rows**2 * _MATRICES_OF_PROBLEM * min(len(items), core.max_threads())
    if not (is_quicker and needed < room_for(needed)):
        return [solve(item) for item in items]
    done: dict[int, tuple[_Result, Held]] = {}

    @quiet
    def task(number: int) -> None:
        with holding_warnings() as held:
            done[number] = solve(items[number]), held

    with serial_blas():
        core.run_side_by_side(len(items), task)
    results = []
    for _, (result, held) in sorted(done.items()):
        results.append(result)
        for message, category in held:
            warn(message, category)
    return results
