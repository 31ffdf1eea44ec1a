"""Starts the processes that are timed, and checks that their answers agree."""

import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from datasets import EXAMPLES
from worker import Timing
from workloads import Workload, on_few_primates

WORKER = Path(__file__).with_name("worker.py")
COREPL = sys.executable, "-m", "corepl"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
LIMIT_SECONDS = 60


class Failed(Exception):
    """A process gave no answer."""


@dataclass
class Row:
    """`timings` has "corepl", "one thread", "defaults" and each peer, less those that failed."""

    workload: Workload
    particles: int
    timings: dict[str, Timing] = field(default_factory=dict)
    command_seconds: float | None = None
    problems: list[str] = field(default_factory=list)


def is_installed(peer: str) -> bool:
    return importlib.util.find_spec(peer) is not None


def _output(*command: object) -> str:
    try:
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, timeout=LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Failed(f"was stopped after {LIMIT_SECONDS} s") from None
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise Failed(f"failed with status {done.returncode}: {last_line}")
    return done.stdout


def _wall_seconds(*command: object) -> float:
    start = time.perf_counter()
    _output(*command)
    return time.perf_counter() - start


def _flags(options: dict[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items()]


def fill_cache(workloads: list[Workload], folder: Path) -> None:
    """Compiles side by side, so that no timed process holds the compiler's memory."""
    jobs = {(w.model, *_flags(options)) for w in workloads for options in (w.options, {})}

    def compile_model(numbered: tuple[int, tuple]) -> None:
        number, job = numbered
        try:
            _output(*COREPL, "compile", *job, "-o", folder / f"{number}.cpl")
        except Failed:
            pass  # its row will fail too, and say why

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(compile_model, enumerate(jobs)))


class Bench:
    """Measures rows. A job that several rows share is run once."""

    def __init__(self, folder: Path, scale: float) -> None:
        self._folder, self._scale = folder, scale
        self._done: dict[tuple[str, str], Timing] = {}

    def measure(self, workload: Workload) -> Row:
        row = Row(workload, max(100, round(workload.particles * self._scale)))
        data, path = json.dumps(workload.data()), self._folder / "data.json"
        path.write_text(data, "utf-8")
        ours = {"engine": "corepl", "program": str(workload.model), "particles": row.particles}
        ours |= {"data": str(path), "options": workload.options, "threads": None}
        jobs = {"corepl": ours, "defaults": ours | {"options": {}}}
        if CORES > 1:
            jobs["one thread"] = ours | {"threads": 1}
        for peer in filter(is_installed, workload.peers):
            jobs[peer] = ours | {"engine": peer, "program": workload.program, "options": {}}
        for label, job in jobs.items():
            try:
                row.timings[label] = self._time(json.dumps(job), data)
            except Failed as failure:
                row.problems.append(f"{label} {failure}")
        if "corepl" in row.timings:
            self._time_command(row, path)
            row.problems += disagreements(row)
        if workload.tolerance is None:
            check = self.measure(on_few_primates(workload, self._folder))
            row.problems += [f"on little data, {problem}" for problem in check.problems]
        return row

    def _time(self, job: str, data: str) -> Timing:
        if (job, data) not in self._done:
            self._done[job, data] = Timing(*json.loads(_output(sys.executable, WORKER, job)))
        return self._done[job, data]

    def _time_command(self, row: Row, data: Path) -> None:
        command = [*COREPL, "run", row.workload.model, *_flags(row.workload.options)]
        command += ["-p", row.particles, *(["--data", data] if row.workload.has_externals else [])]
        try:
            row.command_seconds = min(_wall_seconds(*command, "--seed", seed) for seed in (1, 2))
        except Failed as failure:
            row.problems.append(f"the command {failure}")


def disagreements(row: Row) -> list[str]:
    """The tolerance follows the standard error when there are fewer particles."""
    workload, ours = row.workload, row.timings["corepl"].log_z
    if workload.tolerance is None:
        return []
    tolerance = workload.tolerance * math.sqrt(max(1, workload.particles / row.particles))
    return [
        f"log Z is {ours:.2f}, but {peer}'s is {timing.log_z:.2f}"
        for peer, timing in row.timings.items()
        if peer in workload.peers and not abs(timing.log_z - ours) <= tolerance
    ]


def edit_cycle(folder: Path) -> dict[str, float]:
    """Whole-process seconds with the library's cache warm."""
    examples = shutil.copytree(EXAMPLES, folder / "examples")

    def after_edit(command: str, name: str, number: str, *flags: object) -> float:
        edited = f"{number}{time.time_ns()}"  # more digits, which no cache has seen
        text = (EXAMPLES / name).read_text("utf-8")
        (examples / name).write_text(text.replace(number, edited, 1), "utf-8")
        return _wall_seconds(*COREPL, command, examples / name, *flags)

    return {
        "An edited `coin.mc` compiles and runs": min(
            after_edit("run", "coin.mc", "Beta 2.0") for _ in range(3)
        ),
        "An edited `phylogeny.mc` compiles": min(
            after_edit("compile", "phylogeny.mc", "make 4 1.0", "-o", folder / "edited.cpl")
            for _ in range(2)
        ),
        "An unchanged `coin.mc` runs": min(
            _wall_seconds(*COREPL, "run", examples / "coin.mc") for _ in range(5)
        ),
    }
