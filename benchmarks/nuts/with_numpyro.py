"""Runs NumPyro's NUTS kernel, compiled ahead of time so that the JIT is timed apart."""

import os
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer import NUTS, init_to_uniform, init_to_value

from nuts import numpyro_models
from nuts.cases import Case, Plan
from nuts.chains import Chain, Chains, timed
from nuts.simulated import flattened

XLA_FLAGS = (
    "--xla_cpu_multi_thread_eigen=false",
    "--xla_cpu_prefer_vector_width=512",
    # Makes one native function of each loop over less than a megabyte, instead of dispatching
    # its operations one by one.
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000",
)
os.environ.setdefault("XLA_FLAGS", " ".join(XLA_FLAGS))
if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core that it may use
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_enable_compilation_cache", False)
numpyro.enable_validation(False)


def _kernel(case: Case, data: dict) -> NUTS:
    start = {name: np.array(value) for name, value in (case.start or {}).items()}
    return NUTS(
        partial(getattr(numpyro_models, case.name), **data),
        dense_mass=case.dense,
        init_strategy=init_to_value(values=start) if start else init_to_uniform,
    )


def _compile(case: Case, data: dict, plan: Plan) -> tuple:
    """The programs that start a chain, advance it, and give its quantities.

    The kernel knows when warm-up ends, so one loop serves both phases and is compiled once.
    """
    kernel, rows = _kernel(case, data), max(plan.warm_up, plan.draws)

    def start(key):
        return kernel.init(key, plan.warm_up, None, (), {})

    def advance(state, count):
        def step(index, carried):
            state = kernel.sample(carried[0], (), {})
            kept = state.z, state.diverging
            return state, jax.tree.map(lambda old, new: old.at[index].set(new), carried[1], kept)

        kept = state.z, state.diverging
        empty = jax.tree.map(lambda one: jnp.zeros((rows, *one.shape), one.dtype), kept)
        return jax.lax.fori_loop(0, count, step, (state, empty))

    def quantities(points):
        values = jax.vmap(kernel.postprocess_fn((), {}))(points)
        return {name: values[name][: plan.draws] for name in case.quantities.split()}

    starting = jax.jit(start).lower(jax.random.key(0))
    advancing = jax.jit(advance).lower(starting.out_info, 0)
    finishing = jax.jit(quantities).lower(advancing.out_info[1][0])
    return starting.compile(), advancing.compile(), finishing.compile()


def sample(case: Case, data: dict, plan: Plan) -> Chains:
    keys = [jax.random.key(seed) for seed in plan.seeds]  # which also starts the backend, untimed
    (start, advance, quantities), compile_seconds = timed(_compile, case, flattened(data), plan)

    def warm_up(key):
        return jax.block_until_ready(advance(start(key), plan.warm_up)[0])

    def draw(state):
        points, diverging = advance(state, plan.draws)[1]
        return jax.device_get((quantities(points), diverging))

    # A program's first call finishes loading it, which is part of compiling.
    compile_seconds += timed(lambda: jax.block_until_ready(advance(start(keys[0]), 0)))[1]
    chains = []
    for key in keys:
        state, warm_up_seconds = timed(warm_up, key)
        (draws, diverging), seconds = timed(draw, state)
        chains.append(Chain(draws, warm_up_seconds, seconds, int(diverging[: plan.draws].sum())))
    version = f"NumPyro {numpyro.__version__} on JAX {jax.__version__}"
    return Chains(version, compile_seconds, chains)
