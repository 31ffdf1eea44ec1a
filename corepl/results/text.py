"""Numbers and tables for a terminal."""

import math
from collections.abc import Container, Sequence

from corepl.errors import printable
from corepl.results.evidence import ROUNDING, Estimate


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """A table whose columns are aligned right, except those in `left`."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def to_scale(value: float, scale: float, digits: int = 3) -> str:
    """A number with as many decimals as show `digits` figures of `scale`."""
    if not (math.isfinite(value) and 0 < scale < math.inf and scale > abs(value) * 1e-12):
        return f"{value:.6g}"
    decimals = digits - 1 - math.floor(math.log10(scale))
    if decimals > 8 or abs(value) >= 1e9:
        return f"{value:.{digits + 1}g}"
    return f"{value:z.{max(decimals, 0)}f}"


def estimate(found: Estimate) -> str:
    if found.error is None or not math.isfinite(found.error):
        return f"{found.value:z.4f}"
    if found.error < ROUNDING:
        return f"{found.value:z.6f} ± 0"
    return f"{to_scale(found.value, found.error, 2)} ± {to_scale(found.error, found.error, 2)}"


def rough(value: float, digits: int = 3) -> str:
    """A number to a few figures, with no exponent unless it is tiny or huge."""
    text = f"{value:.{digits}g}"
    return f"{float(text):,.0f}" if 10**digits <= float(text) < 1e9 else text


def seconds(amount: float) -> str:
    return f"{rough(amount * 1000)} ms" if amount < 0.1 else f"{rough(amount)} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_warnings(report: str, warnings: list[str]) -> str:
    shown = (printable(f"warning: {warning}", kept="\n\t") for warning in warnings)
    return "\n\n".join([report, *shown])
