"""Butz et al.'s experiment: Simple and Lazy Propagation beside pyAgrum, on random evidence.

    python benchmarks/networks.py FOLDER [--sets 100] [--only alarm munin4] [--update PAGE.md]

Every engine answers the same evidence sets in turn, on one thread, timed by CPU time. A time covers
setting the evidence, both passes and every unobserved variable's posterior, but not loading the
network or building its join tree. Each answer is checked against the first engine's.

pyAgrum runs in a process of its own, so that it can be stopped when it passes a limit.
"""

import argparse
import gc
import graphlib
import multiprocessing
import re
import resource
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corepl.networks import Network, read_network
from corepl.networks.choices import HEURISTICS
from corepl.networks.document import Floats
from corepl.networks.files import SUFFIXES, format_suffix

Evidence = dict[str, str]

OURS = {**{name: ("simple", name) for name in HEURISTICS}, "LP": ("lazy", HEURISTICS[0])}
PEERS = ("LazyPropagation", "ShaferShenoyInference")
TOLERANCE = 1e-8


class Limits(NamedTuple):
    seconds: float
    gigabytes: float


class Row(NamedTuple):
    name: str
    variables: int
    entries: int
    load_seconds: float
    # Seconds for each evidence set. A peer that passed a limit has fewer than the others.
    times: dict[str, list[float]]

    def mean(self, engine: str, sets: int | None = None) -> float:
        return statistics.fmean(self.times[engine][:sets])

    def speed_up(self) -> float | None:
        """Of the default engine over the faster peer, on the sets that the peer finished."""
        ratios = [
            self.mean(peer) / self.mean(HEURISTICS[0], len(self.times[peer]))
            for peer in PEERS
            if self.times[peer]
        ]
        return min(ratios, default=None)


def random_evidence(network: Network, count: int, seed: int) -> list[Evidence]:
    """Observes from none to half of the variables of a forward sample, so P(e) is never zero."""
    random = np.random.default_rng(seed)
    names = list(network.states)
    tables = {table.scope[-1]: table for table in network.tables}
    parents = {child: table.scope[:-1] for child, table in tables.items()}
    order = list(graphlib.TopologicalSorter(parents).static_order())
    sets = []
    for _ in range(count):
        sample: dict[int, int] = {}
        for child in order:
            rows = tables[child].values.reshape([network.sizes[v] for v in tables[child].scope])
            row = rows[tuple(sample[parent] for parent in parents[child])]
            sample[child] = random.choice(len(row), p=row)
        chosen = random.permutation(len(names))[: random.integers(len(names) // 2 + 1)]
        sets.append({names[v]: network.states[names[v]][sample[v]] for v in chosen})
    # Easiest first, so that a peer that passes a limit still has some sets to its name.
    return sorted(sets, key=len, reverse=True)


def serve_peer(path: Path, engine_name: str, limits: Limits, connection: Connection) -> None:
    """Answers each evidence set with its time and posteriors, until memory or time runs out."""
    import pyagrum

    network = read_network(path)
    gc.freeze()
    pyagrum.setNumberOfThreads(1)
    # pyAgrum's own readers round to float32, so it gets our tables.
    peer = pyagrum.BayesNet()
    for variable, size in enumerate(network.sizes):
        peer.add(pyagrum.RangeVariable(f"v{variable}", "", 0, size - 1))
    for table in network.tables:
        for parent in reversed(table.scope[:-1]):
            peer.addArc(parent, table.scope[-1])
        peer.cpt(table.scope[-1]).fillWith(table.values.tolist())
    engine = getattr(pyagrum, engine_name)(peer)
    engine.setNumberOfThreads(1)
    resource.setrlimit(resource.RLIMIT_AS, (int(limits.gigabytes * 1e9),) * 2)
    signal.setitimer(signal.ITIMER_PROF, limits.seconds)
    while True:
        evidence = connection.recv()
        observed, hidden = {}, []
        for variable, (name, states) in enumerate(network.states.items()):
            if name in evidence:
                observed[variable] = states.index(evidence[name])
            else:
                hidden.append(variable)
        started = time.thread_time()
        try:
            engine.setEvidence(observed)
            engine.makeInference()
            posteriors = [engine.posterior(variable) for variable in hidden]
        except (MemoryError, RuntimeError, pyagrum.GumException) as error:
            sys.exit(f"{path.name}: {engine_name} stopped: {error!r}")
        seconds = time.thread_time() - started
        connection.send((seconds, np.concatenate([each.toarray() for each in posteriors])))


def peer_answers(
    path: Path, engine_name: str, sets: list[Evidence], limits: Limits
) -> Iterator[tuple[float, Floats]]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve_peer, args=(path, engine_name, limits, theirs))
    process.start()
    theirs.close()
    try:
        for evidence in sets:
            ours.send(evidence)
            yield ours.recv()
    except (EOFError, ConnectionError):
        return
    finally:
        process.kill()
        process.join()


def our_answer(network: Network, evidence: Evidence, engine: str) -> tuple[float, Floats]:
    started = time.thread_time()
    answer = network.query(evidence, *OURS[engine])
    seconds = time.thread_time() - started
    return seconds, np.array([p for each in answer.marginals.values() for p in each.values()])


def measure(path: Path, count: int, seed: int, limits: Limits) -> Row | None:
    started = time.thread_time()
    network = read_network(path)
    entries = network.join_tree.total_size(network.sizes)
    load_seconds = time.thread_time() - started
    if not network.is_bayesian:
        return None
    sets = random_evidence(network, count, seed)
    network.query(sets[0])  # Loads the native code.
    gc.freeze()  # Or one unlucky engine pays for a collection of all that was loaded.
    times: dict[str, list[float]] = {engine: [] for engine in (*OURS, *PEERS)}
    expected: list[Floats] = []

    def record(engine: str, number: int, seconds: float, posteriors: Floats) -> None:
        times[engine].append(seconds)
        if number == len(expected):
            expected.append(posteriors)
        if not np.allclose(posteriors, expected[number], rtol=0, atol=TOLERANCE):
            sys.exit(f"{path.name}: {engine} disagrees on evidence set {number}")

    engines = list(OURS)
    for number, evidence in enumerate(sets):
        # The first to go finds cold caches, so they take turns.
        engines.append(engines.pop(0))
        for engine in engines:
            record(engine, number, *our_answer(network, evidence, engine))
    for peer in PEERS:
        for number, answer in enumerate(peer_answers(path, peer, sets, limits)):
            record(peer, number, *answer)
    return Row(network_name(path), len(network.sizes), entries, load_seconds, times)


def network_name(path: Path) -> str:
    return path.name.split(".")[0]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.2g}".rstrip(".")


def markdown(rows: list[Row], columns: dict[str, Callable[[Row], str]]) -> str:
    lines = [["Network", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[row.name, *(cell(row) for cell in columns.values())] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def milliseconds(engine: str) -> Callable[[Row], str]:
    def cell(row: Row) -> str:
        finished = len(row.times[engine])
        note = f" ({finished} sets)" if finished < len(row.times["LP"]) else ""
        return (figure(1000 * row.mean(engine)) if finished else "-") + note

    return cell


def report(rows: list[Row]) -> str:
    default = HEURISTICS[0]
    overview = {
        "Variables": lambda row: f"{row.variables:,}",
        "Tree entries": lambda row: f"{row.entries:,}",
        "Load and plan, s": lambda row: f"{row.load_seconds:.2f}",
        "SP, ms": milliseconds(default),
        "LP, ms": milliseconds("LP"),
        "pyAgrum Lazy, ms": milliseconds(PEERS[0]),
        "pyAgrum Shafer-Shenoy, ms": milliseconds(PEERS[1]),
        "SP's speed-up": lambda row: figure(ratio) if (ratio := row.speed_up()) else "-",
    }
    ratios = [ratio for row in rows if (ratio := row.speed_up())]
    lazy = [row.mean("LP") / row.mean(default) for row in rows]
    orders = [sorted(map(row.mean, HEURISTICS)) for row in rows]
    spreads = [means[-1] / means[0] for means in orders]
    findings = [
        f"- SP is faster than LP on {sum(ratio > 1 for ratio in lazy)} of {len(rows)} networks. "
        f"LP takes {min(lazy):.2f} to {max(lazy):.2f} times as long.",
        f"- The slowest order takes {statistics.median(spreads):.2f} times as long as the fastest "
        f"on the median network, and at most {max(spreads):.2f} times.",
    ]
    if ratios:
        findings.append(
            f"- SP's speed-up over pyAgrum's faster engine is at least {figure(min(ratios))}, "
            f"and {figure(statistics.geometric_mean(ratios))} in geometric mean."
        )
    return "\n\n".join(
        [
            f"Means over {len(rows[0].times['LP'])} evidence sets:",
            markdown(rows, overview),
            "SP under each order, in ms:",
            markdown(rows, {name: milliseconds(name) for name in HEURISTICS}),
            "\n".join(findings),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder of Bayesian network files")
    parser.add_argument("--sets", type=int, default=100, help="evidence sets per network")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="networks, without suffixes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--peer-seconds", type=float, default=600, help="CPU limit per network and pyAgrum engine"
    )
    parser.add_argument("--peer-gigabytes", type=float, default=8, help="pyAgrum's memory limit")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="rewrite this page's tables")
    arguments = parser.parse_args()
    paths = [
        path
        for path in sorted(arguments.folder.glob("*"))
        if format_suffix(path) in SUFFIXES
        and (not arguments.only or network_name(path) in arguments.only)
    ]
    if arguments.sets < 1 or not arguments.peer_seconds > 0:
        parser.error("--sets and --peer-seconds must be positive")
    limits = Limits(arguments.peer_seconds, arguments.peer_gigabytes)
    rows = []
    for path in paths:
        print(path.name, file=sys.stderr)
        if row := measure(path, arguments.sets, arguments.seed, limits):
            rows.append(row)
    if not rows:
        parser.error(f"found no such Bayesian networks in {arguments.folder}")
    text = report(rows)
    print(text)
    if arguments.update:
        between_markers = re.compile(r"(?<=<!-- benchmark -->\n).*(?=<!-- end -->)", re.DOTALL)
        page, found = between_markers.subn(lambda _: text + "\n", arguments.update.read_text())
        if not found:
            sys.exit(f"{arguments.update} has no <!-- benchmark --> and <!-- end --> lines")
        arguments.update.write_text(page)


if __name__ == "__main__":
    main()
