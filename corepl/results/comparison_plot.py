"""The figure of a comparison: log Z beside the times."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corepl.files import PathLike
from corepl.results import text
from corepl.results.evidence import ROUNDING
from corepl.results.figures import few_ticks, styled_figure
from corepl.results.rows import Row, Rows


def plot_comparison(comparison: Rows, path: PathLike | None) -> Figure:
    rows = comparison.shown
    names = list(dict.fromkeys(row.name for row in rows))
    colours = [f"C{names.index(row.name) % 10}" for row in rows]
    with styled_figure((9, 1.3 + 0.42 * len(rows)), path) as figure:
        left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        for position, (row, colour) in enumerate(zip(rows, colours, strict=True)):
            _draw_log_z(left, row, position, colour)
        if comparison.reference and any(map(comparison.off_by, rows)):
            left.axvline(comparison.reference.log_z.value, color="grey", linestyle=":", zorder=0)
        if all(row.sd < ROUNDING for row in rows):
            low, high = left.get_xlim()
            left.set_xlim(low - 0.5, high + 0.5)
        bars = right.barh(range(len(rows)), [row.seconds for row in rows], 0.6, color=colours)
        right.bar_label(bars, [text.seconds(row.seconds) for row in rows], padding=3)
        right.margins(x=0.25)
        timed = ["for one run"] * bool(comparison.plain) + ["to settle"] * bool(rows[-1].verdict)
        right.set(title=f"time {', or '.join(timed)}", xlabel="seconds")
        left.set(title=_title(comparison), xlabel="log Z")
        left.set_yticks(range(len(rows)), [_label(comparison, row) for row in rows])
        left.set_ylim(len(rows) - 0.5, -0.5)
        for axes in left, right:
            few_ticks(axes)
    return figure


def _draw_log_z(axes: Axes, row: Row, position: int, colour: str) -> None:
    finite = [log_z for log_z in row.log_zs if math.isfinite(log_z)]
    if row.verdict:
        value, error = row.log_z
        fill = colour if row.verdict.settled else "white"
        reach = None if error is None else 2 * error
        axes.errorbar([value], [position], xerr=reach, fmt="o", color=colour, mfc=fill, capsize=3)
    elif row.sd < ROUNDING:
        axes.plot(finite[:1], [position], "D", color=colour)
    elif finite:
        box: dict[str, Any] = {"patch_artist": True, "boxprops": {"facecolor": colour}}
        box |= {"medianprops": {"color": "black"}, "flierprops": {"markersize": 3}}
        axes.boxplot(finite, positions=[position], widths=0.6, orientation="horizontal", **box)


def _label(comparison: Rows, row: Row) -> str:
    label = comparison.title(row)
    if row.verdict:
        return label + ("\n(settled)" if row.verdict.settled else "\n(not settled)")
    label += f", {row.particles:,}" * (len(comparison.counts) > 1)
    dead = sum(not math.isfinite(log_z) for log_z in row.log_zs)
    return label + f"\n({dead} died)" * bool(dead)


def _title(comparison: Rows) -> str:
    title, plain = "log Z", comparison.plain
    if plain:
        title += f" over {len(plain[0].log_zs)} runs"
    if len(comparison.counts) == 1:
        title += f" of {text.counted(plain[0].particles, 'particle')}"
    marks = ["◆ exact"] * any(row.sd < ROUNDING for row in plain)
    marks += ["● ± 2 errors"] * any(row.verdict and row.verdict.settled for row in comparison.shown)
    return title + f" ({', '.join(marks)})" * bool(marks)
