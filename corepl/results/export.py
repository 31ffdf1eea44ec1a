"""Samples as CSV, JSON Lines, NetCDF, or the text that Miking CorePPL prints."""

import csv
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from corepl import files
from corepl.results.estimates import Estimates
from corepl.results.parts import ROOT, Part
from corepl.results.samples import Samples
from corepl.runtime.decode import float_text, show, show_json
from corepl.runtime.layouts import is_recursive, is_tree, reachable

CELLS_AT_ONCE = 100_000
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+@-])""")


def write_samples(result: Estimates, path: files.PathLike) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".nc":
        from corepl.results.inference_data import write_netcdf

        write_netcdf(result, path)
    elif suffix == ".jsonl":
        files.write_text(path, _json_lines(result.pool))
    elif suffix == ".csv":
        files.write_text(path, _csv_lines(result.pool))
    else:
        raise ValueError(f"{path}: samples are written as .csv, .jsonl or .nc")


def _run_numbers(samples: Samples) -> Iterator[int]:
    for run, count in enumerate(samples.counts):
        yield from itertools.repeat(run, count)


def _texts(samples: Samples, as_json: bool) -> Iterator[str]:
    if samples.layouts[samples.type_index]["kind"] != "float":
        return samples.each(show_json if as_json else show)
    numbers = map(float, samples.words[:, 0].view(np.float64))
    return map(_json_float if as_json else float_text, numbers)


def _json_float(number: float) -> str:
    return repr(number) if math.isfinite(number) else "null"


def _json_lines(samples: Samples) -> Iterator[str]:
    log_weights = map(_json_float, map(float, samples.log_weights))
    rows = zip(_run_numbers(samples), log_weights, _texts(samples, True), strict=True)
    for run, log_weight, text in rows:
        yield f'{{"run": {run}, "log_weight": {log_weight}, "result": {text}}}\n'


def cppl_lines(result: Estimates) -> Iterator[str]:
    """For each run, log Z and then each sample with a log weight normalised within the run."""
    for run in result.runs:
        if run.log_z is not None:
            yield float_text(run.log_z) + "\n"
        samples = Samples.of(result.image, [run], [0.0])
        for text, log_weight in zip(_texts(samples, False), samples.log_weights, strict=True):
            yield f"{text} {float_text(float(log_weight))}\n"


def _cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits cells at ; or a tab."""
    return _FORMULA.sub("'", text)


def _csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Rows as CSV. With another line ending, `csv` may leave a carriage return unquoted."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)


def _column(samples: Samples, part: Part) -> Any:
    if part.kind in ("float", "int"):
        values = part.values
    else:
        labels, owners = samples.labels(part)
        values = np.array(list(map(_cell, labels)), object)[owners]
    if part.rows is None:
        return values
    padded = np.full(len(samples.words), "", object)
    padded[part.rows] = values
    return padded


def _csv_lines(samples: Samples) -> Iterator[str]:
    runs = np.repeat(np.arange(len(samples.counts)), samples.counts)
    names, columns = ["run", "log_weight"], [runs, samples.log_weights]
    parts = list(samples.parts())
    numbered = {part.path for part in parts if part.kind != "constructor"}
    for part in parts:
        if part.kind == "constructor" and part.path in numbered:
            continue  # an Option is its content or an empty cell
        taken = part.path in ("run", "log_weight")
        names.append(_cell(f"{ROOT}.{part.path}" if taken else part.path))
        columns.append(_column(samples, part))
    layouts = samples.layouts
    inside = reachable(layouts, samples.type_index)
    if any(
        is_recursive(layouts, i)
        and layouts[i]["kind"] == "variant"
        and not is_tree(layouts, layouts[i])
        for i in inside
    ):
        # Columns stop where a type recurs, so the whole value goes in one more.
        names.append("value")
        columns.append(np.fromiter(map(_cell, samples.each(show)), object, len(runs)))
    yield _csv_text([names])
    rows = CELLS_AT_ONCE // len(columns) + 1
    for start in range(0, len(runs), rows):
        cells = (column[start : start + rows].tolist() for column in columns)
        yield _csv_text(zip(*cells, strict=True))
