"""Results as a table, as JSON and as a plot."""

import json
from dataclasses import asdict
from pathlib import Path

from ._measure import Result, verdict

_ROW = "{:<44}{:>9}  {:<13}{:>9}{:>9}{:>13}{:>9}{:>8}  {}"
HEADER = _ROW.format("work", "time", "peer", "time", "speed-up", "target", "error", "/ floor", "")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def spread_row(result: Result, cores: int) -> str:
    """A second line for the result, on how its work would spread over this many cores."""
    if (spread := result.spread) is None:
        return "    (no bound: the time is derived from several measurements)"
    return (
        f"    at most {spread.bound:.1f}x on {cores} cores: work {_duration(spread.work)}, "
        f"critical path {_duration(spread.path)} of which {_duration(spread.serial)} serial, "
        f"{spread.tasks:,.0f} tasks, {spread.barriers:,.0f} barriers"
    )


def row(result: Result) -> str:
    ratio, target = result.speed_up, result.target
    return _ROW.format(
        result.work,
        _duration(result.seconds),
        result.peer,
        _duration(result.peer_seconds),
        f"{ratio:.2f}x" if ratio else "",
        f"{target:.3g}x {verdict(result.is_met)}" if ratio and target else "",
        "" if result.error is None else f"{result.error:.0e}",
        f"{result.seconds / result.floor_seconds:.2f}" if result.floor_seconds else "",
        result.note,
    ).rstrip()


def write_json(path: Path, config: dict[str, str], results: list[Result], spreads: bool) -> None:
    rows = [{**asdict(result), "speed_up": result.speed_up} for result in results]
    for fields, result in zip(rows, results, strict=True):
        if spreads and result.spread:
            fields["spread"] = {**asdict(result.spread), "bound": result.spread.bound}
    path.write_text(json.dumps({"config": config, "results": rows}, indent=2, default=float))


def write_plot(path: Path, results: list[Result]) -> None:
    from matplotlib.figure import Figure

    compared = [result for result in reversed(results) if result.speed_up]
    figure = Figure(figsize=(9, 1 + 0.3 * len(compared)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{result.work} / {result.peer}" for result in compared]
    bars = axes.barh(labels, [result.speed_up or 0 for result in compared], color="#3b76af")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="speed-up over the peer")
    axes.margins(x=0.08, y=0.01)
    figure.savefig(path, dpi=120)
