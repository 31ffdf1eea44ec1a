"""The models of `benchmarks/models` in JAX, called as those of `jax_examples` are."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax, random

from peers.jax_filtering import LOG_SQRT_2PI, checkpoint, log_mean_exp, run_filter, take


def logistic(n, key, groups, trials):
    keys = random.split(key)
    normals = random.normal(keys[0], (groups + 2, n))
    centre, slope, spread = normals[0], normals[1], random.exponential(keys[1], (n,)) / 2
    intercepts = centre + spread * normals[2:]

    def add(log_weights, trial):
        logit = intercepts[trial["group"]] + slope * trial["dose"]
        return log_weights - jnp.log(1 + jnp.exp(jnp.where(trial["cured"], -logit, logit))), None

    return log_mean_exp(lax.scan(add, jnp.zeros(n), trials, unroll=4)[0])


def mixture(n, key, points):
    def step(keys, state, log_weights, point):
        below, means = state
        u = random.uniform(keys[0], (n,))
        mean = jnp.where(u < below[0], means[0], jnp.where(u < below[1], means[1], means[2]))
        return checkpoint(keys[1], state, log_weights - (point - mean) ** 2 / 2)

    key, shares_key, means_key = random.split(key, 3)
    below = random.exponential(shares_key, (3, n)).cumsum(0)
    first = tuple(below[:2] / below[2]), tuple(3 * random.normal(means_key, (3, n)))
    return run_filter(key, step, first, points) - len(points) * LOG_SQRT_2PI


def bearings(n, key, bearings):
    def step(keys, ship, log_weights, bearing):
        x, y, dx, dy = ship
        push = 0.01 * random.normal(keys[0], (2, n))
        dx, dy = dx + push[0], dy + push[1]
        x, y = x + dx, y + dy
        log_weights -= ((bearing - jnp.arctan2(y, x)) / 0.05) ** 2 / 2
        return checkpoint(keys[1], (x, y, dx, dy), log_weights)

    key, first_key = random.split(key)
    x, y, dx, dy = random.normal(first_key, (4, n))
    log_z = run_filter(key, step, (20 + x, y, 0.2 + 0.05 * dx, 0.1 + 0.05 * dy), bearings)
    return log_z - len(bearings) * (np.log(0.05) + LOG_SQRT_2PI)


def amino_acids(n, key, frequencies, rates, proteins):
    """Diagonalises the rates once. Clades stay in a pool, and resampling moves their indices."""
    species, root = len(proteins), jnp.sqrt(frequencies)
    values, vectors = jnp.linalg.eigh(root[:, None] * rates / root)
    into, out_of = root[:, None] * vectors, vectors.T / root
    size = species + (species - 1) * n

    def step(carry, inputs):
        (messages, ages, scores), (age, forest), log_weights = carry
        keys, count = inputs
        left, forest = take(keys[0], forest, count)
        right, forest = take(keys[1], forest, count - 1)
        age += random.exponential(keys[2], (n,)) / 10

        def join(particle):
            age, *children = particle
            steps = [(into * jnp.exp(values * (age - ages[c]))) @ out_of for c in children]
            joined = (messages[children[0]] @ steps[0]) * (messages[children[1]] @ steps[1])
            return joined, jnp.log(jnp.maximum(joined @ frequencies, 0)).sum()

        joined, score = lax.map(join, (age, left, right), batch_size=8)
        log_weights += score - scores[left] - scores[right]
        first = species + (species - count) * n
        store = partial(lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
        pool = store(messages, joined), store(ages, age), store(scores, score)
        state = age, forest.at[:, count - 2].set(first + jnp.arange(n))
        return (pool, *checkpoint(keys[3], state, log_weights)), None

    tips, tip_scores = jnp.eye(20)[proteins], jnp.log(frequencies)[proteins].sum(1)
    pool = (
        jnp.zeros((size, *tips.shape[1:])).at[:species].set(tips),
        jnp.zeros(size),
        jnp.zeros(size).at[:species].set(tip_scores),
    )
    state = jnp.zeros(n), jnp.tile(jnp.arange(species), (n, 1))
    inputs = random.split(key, (species - 1, 4)), jnp.arange(species, 1, -1)
    (*_, log_weights), _ = lax.scan(step, (pool, state, jnp.full(n, tip_scores.sum())), inputs)
    return log_mean_exp(log_weights)
