"""Figures of posteriors, of a run's diagnostics, and of comparisons."""

import itertools
import math
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from corepl import files
from corepl.errors import printable
from corepl.results import text
from corepl.results.comparison import Comparison
from corepl.results.estimates import QUANTILES, Estimates
from corepl.results.evidence import ROUNDING, Estimate
from corepl.results.parts import ROOT, Part
from corepl.results.quantiles import quantiles
from corepl.results.report import method_and_size
from corepl.results.samples import MOST_VALUES
from corepl.results.trees import Branching

Panel = Callable[[Axes], None]

MOST_PANELS = 12
MOST_POINTS = 500  # of a band
MOST_RUNS = 10
LONG_SEQUENCE = 7  # from this many items, a sequence is drawn as one band
COLUMNS = 3
BLUE = "#3b6ea5"

_STYLE: Any = {
    "text.parse_math": False,  # names from users' files stay text
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "font.size": 9,
}


@contextmanager
def _figure(size: tuple[float, float], path: files.PathLike | None) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a name may have a letter the font lacks
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        if path is not None:
            with files.replacing(path) as file:
                figure.savefig(file, format=os.path.splitext(path)[1][1:].lower(), dpi=130)


def plot_result(result: Estimates, path: files.PathLike | None) -> Figure:
    posteriors = _posterior_panels(result)
    groups = [posteriors[:MOST_PANELS], _diagnostic_panels(result)]
    rows = [[partial(_tree, name, tree.root)] for name, tree in result.trees.items()]
    heights = [min(max(3, 0.2 * tree.root.tips), 40) for tree in result.trees.values()]
    lines: list[list[Panel]] = [list(row) for row in rows]
    for group in groups:
        lines += [group[start : start + COLUMNS] for start in range(0, len(group), COLUMNS)]
    lines = lines or [[partial(_note, "Nothing in this result can be drawn.")]]
    heights += [2.7] * (len(lines) - len(heights))
    width = max(6.5, 3.7 * max(map(len, lines)))
    with _figure((width, sum(heights) + 0.4), path) as figure:
        title = method_and_size(result)
        if result.log_z is not None:
            title += f", log Z {text.estimate(Estimate(result.log_z, result.log_z_se))}"
        if len(posteriors) > MOST_PANELS:
            title += f" (the first {MOST_PANELS} of {len(posteriors)} parts)"
        figure.suptitle(title)
        strips = figure.subfigures(len(lines), 1, height_ratios=heights, squeeze=False)[:, 0]
        for strip, line in zip(strips, lines, strict=True):
            for axes, panel in zip(
                strip.subplots(1, len(line), squeeze=False)[0], line, strict=True
            ):
                panel(axes)
    return figure


def _few_ticks(axes: Axes, whole: bool = False) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10), integer=whole, min_n_ticks=1))


def _note(message: str, axes: Axes) -> None:
    axes.text(0.5, 0.5, message, ha="center", transform=axes.transAxes)
    axes.set_axis_off()


def _posterior_panels(result: Estimates) -> list[Panel]:
    series: defaultdict[tuple[str, str], list[Part]] = defaultdict(list)
    seen: Counter[tuple[str, str]] = Counter()
    for part in result.pool.parts():
        key = re.sub(r"\[\d+\](?!.*\[)", "[i]", part.path), part.kind
        # Each time a long sequence doubles, every other item is dropped.
        stride = 1 << (seen[key] // MOST_POINTS).bit_length()
        if 0 < seen[key] == stride // 2 * MOST_POINTS:
            del series[key][1::2]
        if part.kind != "tree" and seen[key] % stride == 0:
            series[key].append(part)
        seen[key] += 1
    panels: list[Panel] = []
    for (name, _), parts in series.items():
        if len(parts) >= LONG_SEQUENCE and parts[0].is_number:
            panels.append(partial(_band, result, name, parts))
        else:
            panels += [partial(_marginal, result, part) for part in parts]
    return panels


def _marginal(result: Estimates, part: Part, axes: Axes) -> None:
    axes.set_title(printable(part.path))
    if part.kind != "float":
        found = result.pool.frequencies(part)
        if part.kind == "int" and len(found) <= MOST_VALUES:
            axes.bar(list(map(int, found)), list(found.values()), color=BLUE)
            _few_ticks(axes, whole=True)
            axes.set_ylabel("probability")
            return
        if part.kind != "int":
            common = sorted(found, key=lambda label: found[label])[-12:]
            labels = [printable(label)[:24] for label in common]
            axes.barh(range(len(common)), [found[c] for c in common], color=BLUE, tick_label=labels)
            axes.set_xlabel("probability")
            return
    values, weights = part.values, result.pool.weights_given(part)
    finite = np.isfinite(values) & (weights > 0)
    if not finite.any():
        _note("no finite values", axes)
        return
    values, weights = values[finite], weights[finite] / weights[finite].sum()
    low, *marks, high = quantiles(values, weights, (0.002, *QUANTILES, 0.998))
    if high - low <= 1e-9 * abs(high):
        axes.bar([0], [1], 0.05, color=BLUE, tick_label=[f"{high:.6g}"])
        axes.set(xlim=(-1, 1), ylabel="probability")
        return
    # Resampling leaves copies side by side, and those are worth one sample.
    merged = np.add.reduceat(weights, np.flatnonzero(np.diff(values, prepend=math.inf)))
    bins = int(np.clip(2 * float(np.square(merged).sum()) ** (-1 / 3), 10, 60))
    edges = np.linspace(low, high, bins + 1)
    if part.kind == "int":  # bins that held unequal numbers of integers would look jagged
        step = math.ceil((high - low + 1) / bins)
        edges = np.arange(low - 0.5, high + step, step)
    masses = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=weights)[0]
    axes.stairs(masses / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.75)
    for mark, style in zip(marks, (":", "-", ":"), strict=True):
        axes.axvline(mark, color="black", linestyle=style, linewidth=0.9)
    axes.set(ylabel="density", xlabel="lines: median and 90% interval")
    _few_ticks(axes)


def _band(result: Estimates, name: str, parts: list[Part], axes: Axes) -> None:
    indices = [int(re.findall(r"\[(\d+)\]", part.path)[-1]) for part in parts]
    means = [result.moments[p.path].mean if p.path in result.moments else math.nan for p in parts]
    low, high = np.array([[*result.quantiles(p, (0.05, 0.95)).values()] for p in parts]).T
    axes.fill_between(indices, low, high, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(indices, means, color=BLUE)
    axes.set(title=f"{printable(name)}: mean and 90% interval", xlabel="i")
    _few_ticks(axes, whole=True)


def _tree(name: str, root: Branching, axes: Axes) -> None:
    is_dated = not math.isnan(root.age)

    def height(node: Branching) -> float:
        return node.age if is_dated else node.tips - 1

    pending = [(root, 0, height(root))]  # a subtree, the row of its first tip, its parent's height
    for node, first, above in pending:
        middle = first + (node.tips - 1) / 2
        axes.plot([above, height(node)], [middle, middle], color="black", linewidth=1)
        label = f"{node.support:.2f}" if node.children else printable(node.name)
        shift: dict[str, Any] = {"xytext": (3, 0), "textcoords": "offset points", "va": "center"}
        if node is not root:  # every tree has the root's clade
            colour = BLUE if node.children else "black"
            axes.annotate(label, (height(node), middle), color=colour, **shift)
        middles = []
        for child in node.children:
            pending.append((child, first, height(node)))
            middles.append(first + (child.tips - 1) / 2)
            first += child.tips
        axes.plot([height(node)] * len(middles), middles, color="black", linewidth=1)
    of = "" if name == ROOT else f" of {printable(name)}"
    axes.set(title=f"consensus{of}, with support", xlabel="age", yticks=[])
    if not is_dated:
        axes.set(xlabel="no branch lengths", xticks=[])
    axes.spines["left"].set_visible(False)
    axes.invert_xaxis()
    axes.invert_yaxis()


def _diagnostic_panels(result: Estimates) -> list[Panel]:
    if result.is_mcmc:
        whole = (part for part in result.pool.parts() if part.path in result.r_hats)
        return [partial(_chains, result, part) for part in itertools.islice(whole, COLUMNS)]
    if len(result.runs[0].history.places) < 2:
        return []
    titles = {"ess": "ESS", "log_z_increments": "log Z increment", "survivors": "survivors"}
    return [partial(_history, result, field, title) for field, title in titles.items()]


def _chains(result: Estimates, part: Part, axes: Axes) -> None:
    for chain in result.pool.by_chain(part)[:MOST_RUNS]:
        stride = max(len(chain) // 2000, 1)
        axes.plot(range(0, len(chain), stride), chain[::stride], linewidth=0.5, alpha=0.7)
    r_hat = result.r_hats[part.path]
    axes.set(title=f"{printable(part.path)} by chain, R-hat {r_hat:.3f}", xlabel="sample")
    _few_ticks(axes, whole=True)


def _history(result: Estimates, field: str, title: str, axes: Axes) -> None:
    runs = result.runs[:MOST_RUNS]
    for run in runs:
        values = getattr(run.history, field)
        steps = np.arange(1, len(values) + 1)
        axes.plot(steps, values, color=BLUE, linewidth=0.9, alpha=len(runs) ** -0.5)
    axes.set(title=title, xlabel="checkpoint")
    _few_ticks(axes, whole=True)
    if field != "log_z_increments":
        if np.median(getattr(runs[0].history, field)) < result.particles / 20:
            axes.set(yscale="log", ylim=(1, 1.5 * result.particles))
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.minorticks_off()
        else:
            axes.set_ylim(bottom=0)
    if field == "ess":
        history = runs[0].history
        if place := result.image.place(int(history.places[history.ess.argmin()])):
            where = f"{printable(os.path.basename(place.path))}:{place.line}"
            axes.set_title(f"ESS, least ({history.ess.min():,.0f}) at {where}")


def plot_comparison(comparison: Comparison, path: files.PathLike | None) -> Figure:
    rows = comparison.rows
    several = len(comparison.counts) > 1
    labels = [comparison.title(row) + f", {row.particles:,}" * several for row in rows]
    names = list(dict.fromkeys(row.name for row in rows))
    colours = [f"C{names.index(row.name) % 10}" for row in rows]
    with _figure((9, 1.3 + 0.42 * len(rows)), path) as figure:
        left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        for position, (row, colour) in enumerate(zip(rows, colours, strict=True)):
            finite = [log_z for log_z in row.log_zs if math.isfinite(log_z)]
            if row.sd < ROUNDING:
                left.plot(finite[:1], [position], "D", color=colour)
            elif finite:
                box: dict[str, Any] = {"patch_artist": True, "boxprops": {"facecolor": colour}}
                box |= {"medianprops": {"color": "black"}, "flierprops": {"markersize": 3}}
                left.boxplot(
                    finite, positions=[position], widths=0.6, orientation="horizontal", **box
                )
            if dead := len(row.log_zs) - len(finite):
                labels[position] += f"\n({dead} died)"
        if all(row.sd < ROUNDING for row in rows):
            low, high = left.get_xlim()
            left.set_xlim(low - 0.5, high + 0.5)
        bars = right.barh(range(len(rows)), [row.seconds for row in rows], 0.6, color=colours)
        right.bar_label(bars, [text.seconds(row.seconds) for row in rows], padding=3)
        right.margins(x=0.25)
        right.set(title="time for one run", xlabel="seconds")
        particles = "" if several else f" of {text.counted(rows[0].particles, 'particle')}"
        exact = " (◆ exact)" * any(row.sd < ROUNDING for row in rows)
        left.set(title=f"log Z over {len(rows[0].log_zs)} runs{particles}{exact}", xlabel="log Z")
        left.set_yticks(range(len(rows)), labels)
        left.set_ylim(len(rows) - 0.5, -0.5)
        for axes in left, right:
            _few_ticks(axes)
    return figure
