"""Looks for better discrete choices in a trace by beam search, with its real choices held.

Where each discrete choice alters what the later ones mean, as when pairs are picked from a pool,
no small move leads from one good arrangement to another. The search makes the choices in turn, and
keeps the prefixes that weigh most. It only proposes starts for chains, so it cannot bias Z.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import Kind
from corepl.inference.mixtures import Floats
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Batch
from corepl.runtime.tables import Table, room_of

Words = NDArray[np.int64]

_MOST_BLOCKS = 100
_PROBES, _MOST_OPTIONS = 2048, 512
_WIDTHS = (16, 512)  # the least and the most prefixes in a beam
_TIE = 1e-7  # in log density
_MOST_CHOICES_AT_ONCE = 1_000_000


class Arrangement(NamedTuple):
    """Values for each block of discrete choices. The rows for one block are equally good."""

    values: list[Words]
    score: float  # the log density so far


def blocks_of(traces: Table) -> list[slice]:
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


class Regrower:
    """Beam searches over the blocks of one shape of trace."""

    def __init__(self, workers: Workers, example: Table, blocks: list[slice], passes: int) -> None:
        """`example` is a table of one trace, and `passes` what each search may spend."""
        self._workers, self._blocks, self._random = workers, blocks, workers.new_generator()
        self._options = [self._options_of(example, block) for block in blocks]
        self._width = int(np.clip(passes // sum(map(len, self._options)), *_WIDTHS))

    def _run(self, traces: Table) -> Table:
        batch = Batch(traces, np.full(len(traces), -math.inf), 0, kept=0, are_edits=True)
        done = self._workers.evaluate(batch)
        assert done.traces is not None
        return done.traces

    def _ended_after(self, traces: Table, block: slice) -> int | None:
        """Gives the next block an impossible value, which ends each run there. Gives its place."""
        end = next((later.start for later in self._blocks if later.start > block.start), None)
        if end is not None:
            traces["choices"]["word"][:, end] = -(2**62)
        return end

    def _options_of(self, example: Table, block: slice) -> Words:
        """The values that a block most often takes under the prior."""
        traces = keyed(np.repeat(example, _PROBES), self._random)
        traces["choices"]["drawnUnder"][:, block] = traces["key"][:, None]
        self._ended_after(traces, block)
        drawn = self._run(traces)["choices"]["word"][:, block]
        options, counts = np.unique(drawn, axis=0, return_counts=True)
        commonest: Words = options[np.argsort(-counts, kind="stable")[:_MOST_OPTIONS]]
        return commonest

    def _scores(self, trace: Table, parents: list[Arrangement], index: int) -> Floats:
        """The log density up to the next block, with a row for each parent, a column each option."""
        block, options = self._blocks[index], self._options[index]
        traces = np.concatenate([self.arranged(trace, parent, 1) for parent in parents])
        traces = keyed(np.repeat(traces, len(options)), self._random)
        traces["choices"]["word"][:, block] = np.tile(options, (len(parents), 1))
        end = self._ended_after(traces, block)
        ran = self._run(traces)
        if end is None:
            scores = ran["logWeight"] + ran["logPrior"]
        else:
            choices = ran["choices"]
            scores = choices["weightBefore"][:, end] + choices["logDensity"][:, :end].sum(axis=1)
            scores[ran["length"] <= end] = -math.inf
        return np.reshape(scores, (len(parents), len(options)))

    def best_arrangements(self, trace: Table) -> list[Arrangement]:
        """The best that the beam finds for the real choices of one trace, best first."""
        beam = [Arrangement([], 0.0)]
        for index, options in enumerate(self._options):
            step = max(1, _MOST_CHOICES_AT_ONCE // (len(options) * room_of(trace)))
            pieces = [beam[first : first + step] for first in range(0, len(beam), step)]
            scores = np.vstack([self._scores(trace, piece, index) for piece in pieces])
            children: list[Arrangement] = []
            for flat in np.argsort(-scores, axis=None, kind="stable").tolist():
                parent, option = divmod(flat, len(options))
                if len(children) == self._width or scores.flat[flat] == -math.inf:
                    break
                if (score := float(scores[parent, option])) < math.inf:
                    ties = np.abs(scores[parent] - score) <= _TIE
                    children.append(Arrangement([*beam[parent].values, options[ties]], score))
                    scores[parent, ties] = math.inf  # taken
            if not (beam := children):
                break
        return beam

    def arranged(self, trace: Table, arrangement: Arrangement, count: int) -> Table:
        """Copies of a trace with these values, among which equally good ones are spread evenly."""
        traces = np.repeat(trace, count)
        for block, values in zip(self._blocks, arrangement.values, strict=False):
            rows = self._random.permutation(max(count, len(values)))[:count] % len(values)
            traces["choices"]["word"][:, block] = values[rows]
        return traces
