"""The jobs that need a model's gradient; see `jobs.py`."""

import ctypes
from dataclasses import dataclass

import numpy as np

from corepl.core import abi
from corepl.core.structs import struct
from corepl.runtime.engine import Call
from corepl.runtime.jobs import Done, Floats, Sampling
from corepl.runtime.native import Fields
from corepl.runtime.tables import Table, blank_table, blank_traces, sendable

LONGEST_TRAJECTORY = 2**10 - 1


def with_scaled_steps(geometry: bytes, factor: float) -> bytes:
    words = np.frombuffer(geometry, np.int64).copy()
    fields = Fields("Geometry", words.ctypes.data)
    fields["stepSize"] = factor * fields.real("stepSize")
    return words.tobytes()


@dataclass(frozen=True)
class Nuts:
    """One chain of NUTS; see `NutsOrder`."""

    run: int
    steps: int
    longest_window: int = abi.NUTS_WINDOW
    descents: int = abi.NUTS_DESCENTS
    is_flattened: bool = False
    redraws: int = 0
    kept: int = 1
    trace_room: int = 0  # if there is any, the samples' traces come back too
    start: Table | None = None
    geometry: bytes | None = None
    annealed: int = 0  # samples from the geometry's Gaussian, at one of which it then starts
    returns: int = 0  # of its samples, from which it anneals back
    levels: int = 0
    is_narrow = True

    def perform(self, call: Call) -> Done:
        call.room(self.steps)
        transitions = blank_table("Transition", self.steps)
        log_weights = np.zeros(self.annealed + self.returns)
        order = Fields.new(
            "NutsOrder",
            steps=self.steps,
            annealed=self.annealed,
            returns=self.returns,
            levels=self.levels,
            transitions=transitions.ctypes.data,
            logWeights=log_weights.ctypes.data,
        )
        Fields("WarmUp", order.address + struct("NutsOrder").fields["warmUp"].offset).update(
            longestWindow=self.longest_window,
            descents=self.descents if self.start is None else 0,
            mayHold=not call.image.sizes["isSmooth"],
            isFlattened=self.is_flattened,
            redraws=self.redraws,
        )
        if self.start is not None:
            start = sendable(self.start)
            order["start"] = start.ctypes.data
        if self.geometry is not None:
            order["geometry"] = np.frombuffer(self.geometry, np.int64).ctypes.data
        traces = blank_traces(self.steps, self.trace_room) if self.trace_room else None
        sampling = Sampling(call, order, 0, self.steps, self.kept, traces)
        fields = {"run": self.run}
        with call.drive(abi.Job.NUTS, order, sampling.room, fields, is_serial=True) as driven:
            done = sampling.done(driven, None, np.zeros(self.steps))
            if driven.gave_up:
                return done
            done.geometry = ctypes.string_at(order["geometry"], order["geometryBytes"])
            geometry = Fields("Geometry", order["geometry"])
            if geometry["size"]:
                done.run.diagnostics |= {
                    "acceptance": float(transitions["acceptance"].mean()),
                    "step_size": geometry.real("stepSize"),
                    "leapfrogs": float(transitions["leapfrogs"].mean()),
                    "divergences": int(np.count_nonzero(transitions["divergence"])),
                    "cut_short": int((transitions["leapfrogs"] == LONGEST_TRAJECTORY).sum()),
                }
        blamed, image = transitions["divergence"][transitions["divergence"] != 0], call.image
        done.run.divergences = [image.sites[~n] if n < 0 else image.place(n) for n in blamed]
        done.numbers = log_weights[: self.annealed]
        if self.returns:
            back = log_weights[self.annealed :]
            done.run.diagnostics |= {
                "log_z_back": float(np.log(self.returns) - np.logaddexp.reduce(-back)),
                "highest_log_z_back": float(back.max()),
            }
        return done


@dataclass(frozen=True)
class Gradients:
    """Differentiates at points. Its `numbers` have rows of a position, gradient and log density."""

    held: Table  # a living trace, for the choices that are not coordinates
    points: Floats
    precision: float = 0.0  # of each located choice's pseudo-observation, which lies at 0
    are_values: bool = False  # of the choices, and not positions
    is_narrow = True

    def perform(self, call: Call) -> Done:
        held, (count, size) = self.held.copy(), self.points.shape
        numbers = np.hstack([self.points, np.zeros((count, size + 1))])
        order = Fields.new(
            "GradientsOrder",
            held=held.ctypes.data,
            count=count,
            numbers=numbers.ctypes.data,
            precision=self.precision,
            areValues=self.are_values,
        )
        sampling = Sampling(call, order, 0, 0, 0, None)
        with call.drive(abi.Job.GRADIENTS, order, sampling.room, {}, is_serial=True) as driven:
            done = sampling.done(driven, None, np.zeros(0))
        done.numbers = numbers
        return done
