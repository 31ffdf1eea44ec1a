"""Looks for better discrete choices in a trace by beam search, with its real choices held.

Where each discrete choice alters what the later ones mean, as when pairs are picked from a pool,
no small move leads from one good arrangement to another. The search makes the choices in turn. The
prefixes that weigh most often end badly, so it keeps rather those that make likely choices and soon
weigh again about as much as the trace itself did: they have probably reached the same state.

It only proposes starts for chains, so it cannot bias Z.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import Kind
from corepl.inference.mixtures import Floats
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Batch, Schedule, Tempering
from corepl.runtime.tables import Table, room_of

Words = NDArray[np.int64]

_MOST_BLOCKS = 100
_PROBES, _MOST_OPTIONS = 2048, 512
_WIDTH = 48  # prefixes in the beam
_RANK_COST = 2.0  # in nats of distance from the trace, for each better choice that is passed over
_MOST_CHILDREN = 8
_TIE = 1e-7  # in log density
_MOST_CHOICES_AT_ONCE = 1_000_000
_MOST_BEAMS, _MOST_NEW, _MOST_MODES = 16, 10, 64
# How far in log density an arrangement may lie below the best, and still be sampled, kept, regrown.
_SAMPLED, _KEPT, _REGROWN = 20.0, 10.0, 3.5
_CHAINS, _SAMPLES, _BURN_IN = 4, 16, 4  # for each arrangement, and of each chain


class Arrangement(NamedTuple):
    """Values for each block of discrete choices. The rows for one block are equally good."""

    values: list[Words]
    score: float  # the log density so far
    distance: float = 0.0  # from the trace that is being regrown

    @property
    def name(self) -> bytes:
        return b"".join(np.unique(rows, axis=0)[0].tobytes() for rows in self.values)


class Mode(NamedTuple):
    """Samples of the posterior from the starts of one arrangement."""

    traces: Table
    log_density: float  # their mean


def log_densities(traces: Table) -> Floats:
    """The logarithm of each trace's prior times its weight."""
    densities: Floats = traces["logWeight"] + traces["logPrior"]
    return densities


def _blocks_of(traces: Table) -> list[slice]:
    """The runs of discrete choices that weights part, if there are a few and all traces agree."""
    length = int(traces["length"][0])
    if length > room_of(traces) or (traces["length"] != length).any():
        return []
    choices = traces["choices"][:, :length]
    if (choices["kind"] != choices["kind"][0]).any():
        return []
    blocks: list[slice] = []
    weights = choices["weightBefore"][0]
    for place in np.flatnonzero(np.isin(choices["kind"][0], (Kind.LABEL, Kind.COUNT))).tolist():
        if blocks and blocks[-1].stop == place and weights[place] == weights[place - 1]:
            blocks[-1] = slice(blocks[-1].start, place + 1)
        else:
            blocks.append(slice(place, place + 1))
    is_weighed_between = len({weights[block.start] for block in blocks}) > 1
    return blocks if is_weighed_between and len(blocks) <= _MOST_BLOCKS else []


class _Regrower:
    """Beam searches over the blocks of one shape of trace."""

    def __init__(self, workers: Workers, example: Table, blocks: list[slice]) -> None:
        """`example` is a table of one trace."""
        self._workers, self._blocks, self._random = workers, blocks, workers.new_generator()
        self._options = [self._options_of(example, block) for block in blocks]

    def _run(self, traces: Table) -> Table:
        batch = Batch(traces, np.full(len(traces), -math.inf), 0, kept=0, are_edits=True)
        done = self._workers.evaluate(batch)
        assert done.traces is not None
        return done.traces

    def best_of(self, traces: Table) -> Table:
        """The likeliest trace, run again so that its weights are those of its own values."""
        return self._run(keyed(traces[[log_densities(traces).argmax()]], self._random))

    def _end_of(self, block: slice) -> int | None:
        """Where the next block starts, if there is one."""
        return next((later.start for later in self._blocks if later.start > block.start), None)

    def _stop_after(self, traces: Table, block: slice) -> None:
        """Gives the next block an impossible value, which ends each run there."""
        if (end := self._end_of(block)) is not None:
            traces["choices"]["word"][:, end] = -(2**62)

    def _scores(self, traces: Table, block: slice) -> Floats:
        """The log densities of traces that have been run, up to the next block."""
        end, choices = self._end_of(block), traces["choices"]
        if end is None:
            return log_densities(traces)
        scores = choices["weightBefore"][:, end] + choices["logDensity"][:, :end].sum(axis=1)
        return np.where(traces["length"] > end, scores, -math.inf)

    def _options_of(self, example: Table, block: slice) -> Words:
        """The values that a block most often takes under the prior."""
        traces = keyed(np.repeat(example, _PROBES), self._random)
        traces["choices"]["drawnUnder"][:, block] = traces["key"][:, None]
        self._stop_after(traces, block)
        drawn = self._run(traces)["choices"]["word"][:, block]
        options, counts = np.unique(drawn, axis=0, return_counts=True)
        commonest: Words = options[np.argsort(-counts, kind="stable")[:_MOST_OPTIONS]]
        return commonest

    def _children(
        self, trace: Table, parents: list[Arrangement], block: slice, options: Words
    ) -> Iterator[Arrangement]:
        """The best few ways for each parent to go on."""
        traces = np.concatenate([self.arranged(trace, parent) for parent in parents])
        traces = keyed(np.repeat(traces, len(options)), self._random)
        traces["choices"]["word"][:, block] = np.tile(options, (len(parents), 1))
        self._stop_after(traces, block)
        rows = self._scores(self._run(traces), block).reshape(len(parents), -1)
        own = float(self._scores(trace, block)[0])
        for parent, scores in zip(parents, rows, strict=True):
            for rank in range(_MOST_CHILDREN):
                if (score := float(scores.max())) == -math.inf:
                    break
                ties = scores >= score - _TIE
                scores[ties] = -math.inf
                distance = min(abs(score - own), parent.distance + _RANK_COST)
                if abs(score - own) > _TIE:
                    distance += _RANK_COST * rank
                yield Arrangement([*parent.values, options[ties]], score, distance)

    def arrangements_near(self, trace: Table) -> list[Arrangement]:
        """What the beam finds for the real choices of one trace, best first."""
        beam = [Arrangement([], 0.0)]
        for block, options in zip(self._blocks, self._options, strict=True):
            # A quarter of the beam is for those that weigh most.
            beam.sort(key=lambda each: -each.score)
            beam[_WIDTH // 4 :] = sorted(beam[_WIDTH // 4 :], key=lambda each: each.distance)
            step = max(1, _MOST_CHOICES_AT_ONCE // (len(options) * room_of(trace)))
            pieces = [beam[:_WIDTH][first:][:step] for first in range(0, _WIDTH, step)]
            beam = [
                child
                for piece in filter(None, pieces)
                for child in self._children(trace, piece, block, options)
            ]
        return sorted(beam, key=lambda each: -each.score)

    def arranged(self, traces: Table, arrangement: Arrangement) -> Table:
        """Copies of traces with these values, among which equally good ones are spread evenly."""
        traces, count = traces.copy(), len(traces)
        for block, values in zip(self._blocks, arrangement.values, strict=False):
            rows = self._random.permutation(max(count, len(values)))[:count] % len(values)
            traces["choices"]["word"][:, block] = values[rows]
        return traces

    def _has(self, traces: Table, arrangement: Arrangement) -> NDArray[np.bool_]:
        words = traces["choices"]["word"]
        matches = [
            (words[:, None, block] == values).all(axis=2).any(axis=1)
            for block, values in zip(self._blocks, arrangement.values, strict=True)
        ]
        return np.asarray(np.all(matches, axis=0))

    def sampled(self, trace: Table, found: list[Arrangement], schedule: Schedule) -> list[Mode]:
        """Runs short chains from each arrangement, with the real choices of one trace."""
        starts = np.concatenate([self.arranged(np.repeat(trace, _CHAINS), each) for each in found])
        room, run = room_of(trace), self._workers.new_run()
        job = Tempering(run, len(starts), _BURN_IN + _SAMPLES, kept=0, trace_room=room)
        done = self._workers.do(replace(job, schedule=schedule, most_steps=room, starts=starts))
        assert done.traces is not None
        modes = []
        for own, each in zip(done.traces.reshape(len(found), _CHAINS, -1), found, strict=True):
            traces = own[:, _BURN_IN:].flatten()
            # Chains seldom move between equally good values, so those are dealt out afresh.
            stayed = self._has(traces, each)
            traces[stayed] = self.arranged(traces[stayed], each)
            modes.append(Mode(traces, float(log_densities(traces).mean())))
        return modes


def regrown_modes(workers: Workers, traces: Table, schedule: Schedule) -> list[Mode]:
    """The best arrangements that can be reached from a pilot's samples, if they have any blocks.

    Each beam search starts from the best arrangement that none has started from yet.
    """
    if not (blocks := _blocks_of(traces)):
        return []
    trace = traces[[log_densities(traces).argmax()]]
    regrower = _Regrower(workers, trace, blocks)
    modes: dict[bytes, Mode] = {}
    regrown: set[bytes] = set()
    for _ in range(_MOST_BEAMS):
        found = regrower.arrangements_near(trace)
        found = [each for each in found if each.score > found[0].score - _SAMPLED]
        if new := [each for each in found if each.name not in modes][:_MOST_NEW]:
            sampled = regrower.sampled(trace, new, schedule)
            modes.update(zip((each.name for each in new), sampled, strict=True))
        ranked = sorted(modes, key=lambda name: -modes[name].log_density)
        if not ranked:
            return []
        top = modes[ranked[0]].log_density
        name = next((name for name in ranked if name not in regrown), None)
        if name is None or modes[name].log_density < top - _REGROWN:
            break
        regrown.add(name)
        trace = regrower.best_of(modes[name].traces)
    return [modes[name] for name in ranked[:_MOST_MODES] if modes[name].log_density > top - _KEPT]
