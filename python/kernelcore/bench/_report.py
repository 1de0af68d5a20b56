"""Results as a table, as JSON and as a plot."""

import json
from dataclasses import asdict
from pathlib import Path

from .._runtime.config import configuration
from ._harness import Result, verdict
from ._measure import Seconds

TITLES = "work", "time", "peer", "time", "speed-up", "target", "error", "/ floor", ""
WITH_TARGETS = "{0:<44}{1:>9}  {2:<13}{3:>9}{4:>9}{5:>13}{6:>9}{7:>8}  {8}"
WITHOUT_TARGETS = WITH_TARGETS.replace("{5:>13}", "")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"


def spread_line(seconds: float, cores: int) -> str:
    if not isinstance(seconds, Seconds):
        return "(no bound: the time is derived from several measurements)"
    work, path, serial, tasks, barriers = seconds.spread
    return (
        f"at most {work / path:.1f}x on {cores} cores: work {_duration(work)}, "
        f"critical path {_duration(path)} of which {_duration(serial)} serial, "
        f"{tasks:,.0f} tasks, {barriers:,.0f} barriers"
    )


def row(result: Result, layout: str) -> str:
    return layout.format(
        result.work,
        _duration(result.seconds),
        result.peer,
        _duration(result.peer_seconds),
        f"{result.speed_up:.2f}x" if result.speed_up else "",
        f"{result.target:.3g}x {verdict(result.is_met)}" if result.target else "",
        "" if result.error is None else f"{result.error:.0e}",
        f"{result.seconds / result.floor_seconds:.2f}" if result.floor_seconds else "",
        result.note,
    ).rstrip()


def write_json(path: Path, results: list[Result], *, with_spreads: bool) -> None:
    rows = [{**asdict(result), "speed_up": result.speed_up} for result in results]
    for fields, result in zip(rows, results, strict=True):
        if with_spreads and isinstance(result.seconds, Seconds):
            spread = result.seconds.spread
            fields["spread"] = {**spread._asdict(), "bound": spread.work / spread.path}
    report = {"config": configuration(), "results": rows}
    path.write_text(json.dumps(report, indent=2, default=float))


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
