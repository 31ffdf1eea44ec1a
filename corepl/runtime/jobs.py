"""The jobs that the driver can do, as data that can be sent to another machine.

Each fills in its order of `stdlib/internal/inference/orders.mc`, and reads what comes back.
"""

import ctypes
import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from corepl.core import abi
from corepl.runtime.engine import Call, Driven
from corepl.runtime.image import History, RawRun
from corepl.runtime.native import Fields
from corepl.runtime.tables import Table, blank_traces, room_of, sendable, table_at, with_room

Floats = NDArray[np.float64]


@dataclass
class Schedule:
    """The levels and kernels that a pilot chose, as the driver saved them."""

    stages: bytes
    last: int  # the offset of the stage that samples the posterior


@dataclass
class Done:
    """What a job gives."""

    run: RawRun
    passes: int  # runs of the model, or particles, which is how work is counted
    statements: int = 0  # about how many those passes ran, if they were of whole traces
    traces: Table | None = None
    schedule: Schedule | None = None
    geometry: bytes | None = None  # as `geometry.mc` lays it out
    numbers: Floats | None = None  # annealed log-weights, or gradients


class Job(Protocol):
    @property
    def is_narrow(self) -> bool:
        """Whether it cannot keep many threads busy, so that several should run side by side."""

    def perform(self, call: Call) -> Done: ...


_SMALL_FILTER = 20_000  # particles


@dataclass(frozen=True)
class Filter:
    """One particle filter. A program is a filter of one particle, whose threads serve `infer`."""

    run: int
    particles: int
    resamples: bool = True
    is_alive: bool = False
    kept: int | None = None  # samples, if not all are wanted

    @property
    def is_narrow(self) -> bool:
        return self.particles <= _SMALL_FILTER

    def perform(self, call: Call) -> Done:
        is_program = call.image.is_program
        count = 1 if is_program else self.particles
        room = call.room(count)
        states = [call.states(count), call.states(count)]
        log_weights = np.zeros(count + abi.LARGEST_BLOCK)
        order = Fields.new(
            "FilterOrder",
            particles=count,
            threshold=call.resample_frac * self.resamples,
            isAlive=self.is_alive,
            states=states[0].ctypes.data,
            spareStates=states[1].ctypes.data,
            logWeights=log_weights.ctypes.data,
        )
        fields = {"run": self.run, "defaultRuns": self.particles}
        with call.drive(abi.Job.FILTER, order, room, fields, is_serial=is_program) as driven:
            history = table_at("Checkpoint", order["history"], order["historyLength"])
        log_z = -math.inf if driven.gave_up else order.real("logZ")
        died_at = None
        if log_z == -math.inf:
            log_weights.fill(log_z)
            died_at = driven.gave_up_at or call.image.places[order["diedAt"]]
        final = states[1] if order["samples"] == states[1].ctypes.data else states[0]
        columns = (history[name].copy() for name in ("place", "ess", "increment", "survivors"))
        run = RawRun(
            log_z=log_z,
            ess=order.real("ess"),
            log_weights=log_weights[:count],
            words=call.results(final[:count]),
            history=History(*columns),
            died_at=died_at,
            memory=driven.memory,
            diagnostics={},
            overflowed=driven.overflowed,
            shuffled=self.is_alive,
        )
        if self.kept is not None and self.kept < count and log_z > -math.inf:
            _thin(run, self.kept, np.random.default_rng([call.seed % 2**64, self.run]))
        return Done(run, count)


def _thin(run: RawRun, count: int, random: np.random.Generator) -> None:
    """Resamples a run systematically. A sample that is chosen again only gains weight."""
    totals = np.cumsum(np.exp(run.log_weights - run.log_weights.max()))
    points = (np.arange(count) + 1 - random.random()) * (totals[-1] / count)
    rows = np.searchsorted(totals, points.clip(max=totals[-1]))
    rows, copies = np.unique(rows, return_counts=True)
    run.log_weights, run.words = np.log(copies), run.words[rows]


class Sampling:
    """The arrays and fields that all orders on traces have."""

    def __init__(
        self, call: Call, order: Fields, particles: int, count: int, kept: int, traces: Table | None
    ) -> None:
        self._call, self._particles, self._kept, self._traces = call, particles, kept, traces
        self.room = call.room(count * kept + particles * call.threads, has_filters=particles > 0)
        self._states = call.states(count * kept)[: count * kept]
        self._fields = Fields("Sampling", order.address).update(
            particles=particles,
            threshold=call.resample_frac,
            samples=self._states.ctypes.data if kept else 0,
            kept=kept,
            traces=0 if traces is None else traces.ctypes.data,
            traceRoom=0 if traces is None else room_of(traces),
        )

    def done(self, driven: Driven, log_z: float | None, log_weights: Floats) -> Done:
        """`log_weights` has one for each trace."""
        died_at = None
        if driven.gave_up or log_z == -math.inf:
            log_z, log_weights = -math.inf, np.full(len(log_weights), -math.inf)
            died_at = driven.gave_up_at or self._call.image.places[self._fields["diedAt"]]
        run = RawRun(
            log_z=log_z,
            ess=float(np.count_nonzero(log_weights > -math.inf)),
            log_weights=np.repeat(log_weights, self._kept),
            words=self._call.results(self._states),
            history=History.empty(),
            died_at=died_at,
            memory=driven.memory,
            diagnostics={},
            overflowed=driven.overflowed,
            group=max(self._kept, 1),
        )
        passes = self._fields["evaluations"] * max(self._particles, 1)
        return Done(run, passes, self._fields["statements"], self._traces)


@dataclass(frozen=True)
class Batch:
    """Evaluates traces, with filters of `particles` if there are any, and keeps results of each."""

    traces: Table
    least_priors: Floats  # below these, no filter is run
    particles: int
    kept: int
    are_edits: bool = False  # of earlier runs' traces, and not just kinds and values
    is_narrow = False

    def piece(self, rows: slice) -> "Batch":
        return replace(self, traces=self.traces[rows], least_priors=self.least_priors[rows])

    def perform(self, call: Call) -> Done:
        traces, least_priors = sendable(self.traces), np.ascontiguousarray(self.least_priors)
        order = Fields.new(
            "BatchOrder",
            count=len(traces),
            areEdits=self.are_edits,
            leastPriors=least_priors.ctypes.data,
        )
        sampling = Sampling(call, order, self.particles, len(traces), self.kept, traces)
        with call.drive(abi.Job.BATCH, order, sampling.room, {}) as driven:
            if driven.gave_up:
                traces["logWeight"] = -math.inf
        top = float(traces["logWeight"].max())
        return sampling.done(driven, top, traces["logWeight"])


@dataclass(frozen=True)
class Chain:
    """One Markov chain. It warms up, unless it is given a trace and a schedule to go on from."""

    run: int
    steps: int
    particles: int = 0
    kept: int = 1
    start: Table | None = None
    schedule: Schedule | None = None
    is_narrow = True

    def perform(self, call: Call) -> Done:
        order = Fields.new("ChainOrder", steps=self.steps)
        if self.start is not None and self.schedule is not None:
            stage = np.frombuffer(self.schedule.stages, np.int64, offset=self.schedule.last)
            start = sendable(self.start)
            order.update(start=start.ctypes.data, stage=stage.ctypes.data)
        sampling = Sampling(call, order, self.particles, self.steps, self.kept, None)
        with call.drive(
            abi.Job.CHAIN, order, sampling.room, {"run": self.run}, is_serial=True
        ) as driven:
            done = sampling.done(driven, None, np.zeros(self.steps))
        if not driven.gave_up:
            done.run.diagnostics["acceptance"] = order["accepted"] / self.steps
        return done


@dataclass(frozen=True)
class Tempering:
    """One tempered run: a replica if it has a schedule, and otherwise a pilot that makes one."""

    run: int
    chains: int
    samples_per_chain: int
    effort: float = 1.0
    particles: int = 0
    kept: int = 1
    trace_room: int = 0  # if there is any, the samples' traces come back too
    schedule: Schedule | None = None
    most_steps: int = 20_000  # of a chain at one stage, or between two samples
    flattening: float = 0.0  # of the prior that a pilot starts from; see `orders.mc`
    most_statements: int = 0
    uses_gradient: bool = False
    starts: Table | None = None  # of the posterior, or for a pilot of one stratum; see `orders.mc`
    switches: tuple[int, ...] = ()  # the sites whose values are part of that stratum
    is_narrow = False

    def perform(self, call: Call) -> Done:
        count = self.chains * self.samples_per_chain
        starts = None if self.starts is None else sendable(with_room(self.starts, self.trace_room))
        switches = np.array(self.switches, np.int64)
        order = Fields.new(
            "TemperingOrder",
            chains=self.chains,
            samplesPerChain=self.samples_per_chain,
            effort=self.effort,
            flattening=self.flattening,
            mostStatements=self.most_statements,
            mostSteps=self.most_steps,
            usesGradient=self.uses_gradient,
            starts=0 if starts is None else starts.ctypes.data,
            switches=switches.ctypes.data,
            switchCount=len(switches),
        )
        if schedule := self.schedule:
            first = 0 if self.starts is None else schedule.last
            order["schedule"] = np.frombuffer(schedule.stages, np.int64, offset=first).ctypes.data
        call.room(count)
        traces = blank_traces(count, self.trace_room) if self.trace_room else None
        sampling = Sampling(call, order, self.particles, count, self.kept, traces)
        with call.drive(abi.Job.TEMPERING, order, sampling.room, {"run": self.run}) as driven:
            if self.schedule is None and order["schedule"]:
                stages = ctypes.string_at(order["schedule"], order["scheduleBytes"])
                schedule = Schedule(stages, order["lastStage"] - order["schedule"])
        done = sampling.done(driven, order.real("logZ"), np.zeros(count))
        if done.run.log_z != -math.inf:
            done.schedule = schedule
            done.run.diagnostics |= {
                "acceptance": order["accepted"] / order["steps"],
                "stages": order["stages"],
                "least_chain_ess": order.real("leastEss"),
                "log_z_by_jump": order.real("logZByJump"),
            }
        return done
