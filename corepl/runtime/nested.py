"""Nested SMC: importance sampling of the parameters, with a filter for each draw's likelihood.

This is importance sampling squared (Tran et al., 2013). The proposal is adapted by the
cross-entropy method and then frozen, so Z is unbiased however well the adaptation went.
"""

import math

import numpy as np

from corepl.options import RunSettings
from corepl.runtime import batches
from corepl.runtime.adaptation import adapt_to_filters, adapt_to_modes
from corepl.runtime.batches import RunBatch
from corepl.runtime.image import Image, RawRun
from corepl.runtime.importance import Sampler, ess_of
from corepl.runtime.proposals import Proposal

ITERATIONS = 1000
# Without particles to simulate, a draw costs one pass over the data.
_EXACT_ITERATIONS = 20_000


def run_nested(
    image: Image, settings: RunSettings, random: np.random.Generator, run_batch: RunBatch
) -> RawRun:
    sampler = Sampler(random, run_batch)
    is_exact = not image.sizes["needsParticles"]
    count = settings.iterations or (_EXACT_ITERATIONS if is_exact and sampler.size else ITERATIONS)
    kept = batches.samples_per_filter(count, settings.particles)
    proposal, rounds = Proposal(), 0
    # A heavy tail may overflow a density, and infinities then do what they should.
    with np.errstate(all="ignore"):
        if sampler.size:
            proposal, rounds = (
                adapt_to_modes(sampler, random)
                if is_exact
                else adapt_to_filters(sampler, settings.particles)
            )
        drawn, batch = sampler.sample(
            proposal, count, kept if is_exact else settings.particles, kept
        )
        log_weights = drawn.log_weights()
    diagnostics: dict[str, float] = {
        "parameters": sampler.size,
        "adaptation_rounds": rounds,
        "iterations": count,
    }
    log_z, ess = float(np.logaddexp.reduce(log_weights)) - math.log(count), 0.0
    if log_z > -math.inf:
        ess = diagnostics["draws_ess"] = ess_of(log_weights)
        if count > 1:
            diagnostics["log_z_se"] = math.sqrt(max(count / ess - 1, 0) / (count - 1))
    return RawRun(
        log_z=log_z,
        ess=ess,
        log_weights=np.repeat(log_weights, kept),
        words=batch.words,
        history=batches.no_history(),
        died_at=batch.died_at(image) if log_z == -math.inf else None,
        memory=batch.memory,
        diagnostics=diagnostics,
        group=kept,
    )
