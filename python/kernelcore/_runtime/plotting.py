"""Matplotlib, which only plots need."""

from typing import Any


def pyplot() -> Any:
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError('Plots need matplotlib: pip install "kernelcore[plot]".') from error
    return matplotlib.pyplot


def add_legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """Its labels are plain text, which Matplotlib would otherwise search for formulas."""
    legend = ax.legend(handles, ["label"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)
