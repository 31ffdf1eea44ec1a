"""Runs in a form that can be copied, or sent to another process."""

import dataclasses

from corepl.runtime.image import Image, RawRun
from corepl.runtime.memory import Parcel, pack


def parcelled(image: Image, run: RawRun) -> tuple[RawRun, Parcel]:
    """A run's living samples, free of all else that its particles allocated."""
    alive = run.log_weights > -float("inf")
    parcel = pack(image.layouts, image.result, run.words[alive])
    bare = dataclasses.replace(run, log_weights=run.log_weights[alive], memory=None)
    bare.words = parcel.memory[:0]
    return bare, parcel


def unparcelled(run: RawRun, parcel: Parcel) -> RawRun:
    run.words, run.memory = parcel.unpack()
    return run
