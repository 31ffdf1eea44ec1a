"""The style that all figures share, and how they are saved."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from corepl import files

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
def styled_figure(size: tuple[float, float], path: files.PathLike | None) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a name may have a letter the font lacks
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        if path is not None:
            with files.replacing(path) as file:
                figure.savefig(file, format=os.path.splitext(path)[1][1:].lower(), dpi=130)


def few_ticks(axes: Axes, whole: bool = False) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10), integer=whole, min_n_ticks=1))
