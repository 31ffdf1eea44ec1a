"""Times corepl beside hand-written JAX, Numba and the `particles` package.

With no arguments it measures everything and rewrites the tables in docs/performance.md. With
names or --scale it only prints them, unless given --update.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import report
from measure import Bench, Failed, edit_cycle, fill_cache
from workloads import WORKLOADS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
EDITING = "editing"


def _arguments() -> argparse.Namespace:
    names = [workload.name for workload in WORKLOADS] + [EDITING]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"rows, or their first letters: {' '.join(names)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the particle counts")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="the page to write tables in")
    arguments = parser.parse_args()
    for start in arguments.names:
        if not any(name.startswith(start) for name in names):
            parser.error(f"no row starts with {start!r}")
    if not 0 < arguments.scale <= 1000:
        parser.error("--scale must be above 0 and at most 1000")
    if not arguments.names and arguments.scale == 1:
        arguments.update = arguments.update or PAGE
    page = arguments.update
    if page and not (page.is_file() and report.BETWEEN_MARKERS.search(page.read_text("utf-8"))):
        parser.error(f"{page} has no <!-- benchmark --> and <!-- end --> lines")
    arguments.names = [name for name in names if name.startswith(tuple(arguments.names) or "")]
    return arguments


def main() -> int:
    arguments = _arguments()
    workloads = [workload for workload in WORKLOADS if workload.name in arguments.names]
    rows, cycle, failed = [], {}, False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("compiling", file=sys.stderr)
        fill_cache(workloads, folder)
        bench = Bench(folder, arguments.scale)
        for workload in workloads:
            rows.append(row := bench.measure(workload))
            times = ", ".join(f"{who} {t.cpu_seconds:.3f}" for who, t in row.timings.items())
            print(
                f"{workload.name}, CPU seconds: {times}", *row.problems, sep="; ", file=sys.stderr
            )
        if EDITING in arguments.names:
            try:
                cycle = edit_cycle(folder)
            except Failed as failure:
                print(f"{EDITING}: the command {failure}", file=sys.stderr)
                failed = True
    tables = report.markdown(rows, cycle)
    print(tables, end="")
    if page := arguments.update:
        text = report.BETWEEN_MARKERS.sub(lambda _: tables, page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    return int(failed or any(row.problems for row in rows))


if __name__ == "__main__":
    sys.exit(main())
