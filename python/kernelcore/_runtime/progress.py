"""The progress bar behind every `verbose`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

# Takes the share that is done, and a word on what is happening.
Report: TypeAlias = Callable[[float, str], None]


def silent(share: float, note: str) -> None:
    pass


@contextmanager
def progress(verbose: Any, name: str) -> Iterator[Report]:
    if not verbose:
        yield silent
        return
    from tqdm import tqdm

    with tqdm(desc=name, total=1, miniters=0, bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:

        def report(share: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(min(max(share, 0), 1) - bar.n)

        yield report
        bar.update(1 - bar.n)


def part_of(report: Report, start: float, end: float) -> Report:
    """A report that maps the progress of one stage to its interval of the whole progress bar."""
    return lambda share, note: report(start + (end - start) * min(max(share, 0), 1), note)


def share_of_digits(error: float, tol: float) -> float:
    """How far an error has come from 1 to `tol`, on a logarithmic scale."""
    return math.log(max(error, 1e-300)) / math.log(min(max(tol, 1e-300), 0.5))
