"""Writes the measurements as Markdown."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil
from llvmlite import binding
from measure import CORES, Row, is_installed

PEERS = {"jax": "JAX", "numba": "Numba", "particles": "`particles`"}
BETWEEN_MARKERS = re.compile(r"(?<=<!-- benchmark -->\n).*(?=<!-- end -->)", re.DOTALL)


def table(headings: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, rule, *rows])


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{1000 * seconds:,.{int(seconds < 0.01)}f}"


def _time(row: Row, label: str) -> str:
    return _milliseconds(row.timings[label].seconds) if label in row.timings else ""


def _ratio(row: Row, label: str | None, measure: str = "seconds") -> str:
    if label not in row.timings or "corepl" not in row.timings:
        return ""
    return f"{getattr(row.timings[label], measure) / getattr(row.timings['corepl'], measure):.2f}"


def _fastest_peer(row: Row) -> str | None:
    peers = [peer for peer in PEERS if peer in row.timings]
    return min(peers, key=lambda peer: row.timings[peer].seconds, default=None)


def _speed(row: Row) -> list[str]:
    peer = _fastest_peer(row)
    times = [_time(row, label) for label in ("corepl", *PEERS)]
    return [f"{row.particles:,}", *times, _ratio(row, peer), _ratio(row, peer, "cpu_seconds")]


def _ways(row: Row) -> list[str]:
    one_thread = [_time(row, "one thread"), _ratio(row, "one thread")]
    return [_milliseconds(row.command_seconds), *one_thread, _time(row, "defaults")]


def _memory_and_answers(row: Row) -> list[str]:
    ours, peer, defaults = map(row.timings.get, ("corepl", _fastest_peer(row), "defaults"))
    memory = [f"{t.peak_bytes / 1e6:,.0f}" if t else "" for t in (ours, peer)]
    return memory + [f"{t.log_z:.2f}" if t else "" for t in (ours, peer, defaults)]


def _hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    processor = named[1] if named else platform.processor()
    packages = ", ".join(f"{PEERS[p]} {version(p)}" for p in PEERS if is_installed(p))
    return (
        f"{processor} (`{binding.get_host_cpu_name()}`), cores used: {CORES}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}.\n"
        f"Python {platform.python_version()}, llvmlite {version('llvmlite')}, {packages}."
    )


def notes(rows: list[Row]) -> list[str]:
    wanted = {peer for row in rows for peer in row.workload.peers}
    missing = [PEERS[peer] for peer in sorted(wanted) if not is_installed(peer)]
    return [f"{peer} is not installed, and was skipped." for peer in missing] + [
        f"{row.workload.name}: {problem}." for row in rows for problem in row.problems
    ]


def markdown(rows: list[Row], cycle: dict[str, float]) -> str:
    speed = ["Particles", "corepl", *PEERS.values(), "Lead", "Lead in CPU time"]
    ways = ["Command line", "One thread", "Gain from threads", "Default options"]
    memory = ["corepl, MB", "Peer, MB", "log Z", "Peer's log Z", "Default options' log Z"]
    tables = [
        ("Beside the peers, in milliseconds", speed, _speed),
        ("Other ways to run corepl, in milliseconds", ways, _ways),
        ("Peak memory and answers, beside the fastest peer", memory, _memory_and_answers),
    ]
    parts = [_hardware()]
    for title, headings, cells in tables if rows else ():
        body = [[row.workload.name, *cells(row)] for row in rows]
        parts += [f"### {title}", table(["Workload", *headings], body)]
    if cycle:
        body = [[step, f"{seconds:.2f}"] for step, seconds in cycle.items()]
        parts += ["### Editing and running", table(["Whole process", "Seconds"], body)]
    parts.append("\n".join(f"- {note}" for note in notes(rows)))
    return "\n\n".join(filter(None, parts)) + "\n"
