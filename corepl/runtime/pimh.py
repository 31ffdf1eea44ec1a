"""Particle independent Metropolis-Hastings (Andrieu et al., 2010).

No proposal depends on the chain, so all the filters run first, in parallel.
"""

import math

import numpy as np

from corepl.options import RunSettings
from corepl.runtime import batches
from corepl.runtime.batches import Order, RunBatch
from corepl.runtime.image import Image, RawRun

ITERATIONS = 2000


def run_pimh(
    image: Image, settings: RunSettings, random: np.random.Generator, run_batch: RunBatch
) -> RawRun:
    count = settings.iterations or ITERATIONS
    kept = batches.samples_per_filter(count, settings.particles)
    draws = batches.blank_draws(count)
    batch = run_batch(Order(draws, settings.particles, kept, batches.new_key(random)))
    log_zs = batch.column("logZ").tolist()
    # The chain begins at the first filter that lives.
    current = next((index for index, log_z in enumerate(log_zs) if log_z > -math.inf), 0)
    is_dead = log_zs[current] == -math.inf
    held = []
    for index, slack in enumerate(random.standard_exponential(count).tolist()):
        if log_zs[index] + slack > log_zs[current]:
            current = index
        held.append(current)
    rows = (kept * np.array(held)[:, None] + np.arange(kept)).ravel()
    return RawRun(
        log_z=-math.inf if is_dead else None,
        ess=0.0 if is_dead else float(len(rows)),
        log_weights=np.full(len(rows), -math.inf if is_dead else 0.0),
        words=batch.words[rows],
        history=batches.no_history(),
        died_at=batch.died_at(image) if is_dead else None,
        memory=batch.memory,
        diagnostics={} if is_dead else {"acceptance": len(set(held)) / count, "iterations": count},
        group=kept,
    )
