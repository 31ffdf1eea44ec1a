"""What the JAX programs share: resampling, filtering and growing a forest."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


def log_mean_exp(log_weights):
    return jax.nn.logsumexp(log_weights) - np.log(log_weights.size)


def cumsum(x):
    """Several times faster than `jnp.cumsum` on a CPU."""
    return lax.associative_scan(jnp.add, x)


def checkpoint(key, state, log_weights):
    """Resamples if the ESS is low. The weights keep their mean, which so carries log Z."""
    n, top = log_weights.size, log_weights.max()
    weights = jnp.exp(log_weights - top)
    total = weights.sum()

    def resample():
        ends = (cumsum(weights) * (n / total) + random.uniform(key)).astype(jnp.int32)
        ancestors = cumsum(jnp.zeros(n, jnp.int32).at[ends[:-1]].add(1, mode="drop"))
        inherited = jax.tree.map(lambda x: x.at[ancestors].get(mode="promise_in_bounds"), state)
        return inherited, jnp.full(n, top + jnp.log(total / n))

    return lax.cond(total**2 < n / 2 * (weights @ weights), resample, lambda: (state, log_weights))


def run_filter(key, step, first, observations):
    """Scans `step(keys, state, log_weights, observation)`, giving it two keys."""
    keys = random.split(key, (len(observations), 2))
    start = first, jnp.zeros(len(jax.tree.leaves(first)[0]))
    (_, log_weights), _ = lax.scan(
        lambda carry, inputs: (step(inputs[0], *carry, inputs[1]), None),
        start,
        (keys, observations),
    )
    return log_mean_exp(log_weights)


def take(key, forest, count):
    """One of each particle's first `count` clades at random, and the forest without it."""
    everyone = jnp.arange(len(forest))
    index = random.randint(key, everyone.shape, 0, count)
    return forest[everyone, index], forest.at[everyone, index].set(forest[:, count - 1])
