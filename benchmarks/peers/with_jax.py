"""Compiles the jit-compiled, particle-vectorised JAX programs."""

import os
from functools import partial

import jax
import numpy as np

from peers import jax_examples, jax_models

os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
jax.config.update("jax_enable_x64", True)

GENERATOR = "threefry2x32"  # rbg is no faster on a CPU


def prepare(program, particles, data):
    model = getattr(jax_examples, program, None) or getattr(jax_models, program)
    sizes = {name: value for name, value in data.items() if isinstance(value, int)}
    arrays = jax.tree.map(
        lambda items: jax.device_put(np.array(items)),
        {name: value for name, value in data.items() if name not in sizes},
        is_leaf=lambda value: isinstance(value, list),
    )
    key = partial(jax.random.key, impl=GENERATOR)
    run = jax.jit(partial(model, particles, **sizes)).lower(key(0), **arrays).compile()
    return lambda seed: float(run(key(seed), **arrays))
