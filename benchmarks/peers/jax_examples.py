"""The examples in JAX. Each takes the particle count, a key and its data, and gives log Z."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

from peers.jax_filtering import LOG_SQRT_2PI, checkpoint, log_mean_exp, run_filter, take

TOPICS, VOCABULARY = 4, 100
POPULATION = 60
OUTBREAK_PRIORS = (2, 2), (2, 4), (4, 2)  # transmission, recovery and reporting


def regression_plain(n, key, points):
    slope, intercept = 5 * random.normal(key, (2, n))

    def add(squares, point):
        return squares + (slope * point[0] + intercept - point[1]) ** 2, None

    squares, _ = lax.scan(add, jnp.zeros(n), points, unroll=20)
    return log_mean_exp(-squares / 8) - len(points) * (np.log(2) + LOG_SQRT_2PI)


def flat_dirichlet(key, shape):
    """Sums to one along the last axis but one; the last is for particles."""
    draws = random.exponential(key, shape)
    return draws / draws.sum(-2, keepdims=True)


def topics_plain(n, key, documents):
    """One log per document."""
    key, words_key = random.split(key)
    words = flat_dirichlet(words_key, (TOPICS, VOCABULARY, n)).swapaxes(0, 1)

    def read_document(log_weights, inputs):
        keys, document = inputs
        below = flat_dirichlet(keys[0], (TOPICS, n)).cumsum(0)

        def read_word(likelihood, inputs):
            row, u = words[inputs[0]], random.uniform(inputs[1], (n,))
            chance = row[-1]
            for k in reversed(range(TOPICS - 1)):
                chance = jnp.where(u < below[k], row[k], chance)
            return likelihood * chance, None

        inputs = document, random.split(keys[1], len(document))
        return log_weights + jnp.log(lax.scan(read_word, jnp.ones(n), inputs)[0]), None

    inputs = random.split(key, (len(documents), 2)), documents
    return log_mean_exp(lax.scan(read_document, jnp.zeros(n), inputs)[0])


def topics_collapsed(n, key, documents):
    """Every count includes its prior pseudo-count. One log per document."""
    topics = jnp.arange(TOPICS, dtype=jnp.int16)[:, None]

    def read_word(carry, inputs):
        # The next word's row is read after this one's is written, or XLA copies the whole table.
        words, row, sums, below, likelihood = carry
        word, following, u = inputs
        topic = sum((u > below[k]).astype(jnp.int16) for k in range(1, TOPICS))
        count = sum(jnp.where(topic == k, row[k], 0) for k in range(TOPICS))
        out_of = sum(jnp.where(topic == k, sums[k], 0) for k in range(TOPICS))
        words = words.at[word].set(row + (topic == topics))
        sums, below = sums + (topic == topics), below + (topic < topics)
        return (words, words[following], sums, below, likelihood * count / out_of), None

    def read_document(carry, inputs):
        words, sums, log_weights = carry
        key, document = inputs
        us = random.uniform(key, (len(document), n)) * (TOPICS + jnp.arange(len(document)))[:, None]
        start = words, words[document[0]], sums, jnp.broadcast_to(topics, (TOPICS, n)), jnp.ones(n)
        end, _ = lax.scan(read_word, start, (document, jnp.roll(document, -1), us))
        words, _, sums, _, likelihood = end
        return (words, sums, log_weights + jnp.log(likelihood)), None

    words = jnp.ones((VOCABULARY, TOPICS, n), jnp.int16)
    start = words, jnp.full((TOPICS, n), VOCABULARY, jnp.int16), jnp.zeros(n)
    keys = random.split(key, len(documents))
    (*_, log_weights), _ = lax.scan(read_document, start, (keys, documents))
    return log_mean_exp(log_weights)


def nile_plain(n, key, flows):
    def step(keys, level, log_weights, flow):
        log_weights -= (flow - level) ** 2 / (2 * 123**2)
        level, log_weights = checkpoint(keys[0], level, log_weights)
        return level + 38 * random.normal(keys[1], (n,)), log_weights

    key, first_key = random.split(key)
    log_z = run_filter(key, step, 1000 + 300 * random.normal(first_key, (n,)), flows)
    return log_z - len(flows) * (np.log(123) + LOG_SQRT_2PI)


def volatility(n, key, returns):
    def step(keys, previous, log_weights, change):
        h = -1 + 0.95 * (previous + 1) + 0.25 * random.normal(keys[0], (n,))
        return checkpoint(keys[1], h, log_weights - 0.5 * (h + change**2 * jnp.exp(-h)))

    key, first_key = random.split(key)
    log_z = run_filter(key, step, -1 + 0.8 * random.normal(first_key, (n,)), returns)
    return log_z - len(returns) * LOG_SQRT_2PI


def invert(u, trials, first, ratio):
    """Counts with P(0) = `first` and P(k + 1) / P(k) = `ratio(k)`, by inverting `u`."""

    def count_on(carry):
        k, counts, left, mass = carry
        further = (left > mass) & (k < trials)
        return k + 1, counts + further, jnp.where(further, left - mass, -1), mass * ratio(k)

    start = 0.0, jnp.zeros_like(u), u, first
    return lax.while_loop(lambda carry: carry[2].max() > 0, count_on, start)[1]


def binomial(u, trials, p):
    odds = p / (1 - p)
    return invert(
        u, trials, jnp.exp(trials * jnp.log1p(-p)), lambda k: odds * (trials - k) / (k + 1)
    )


def log_factorial(counts):
    """A table is several times faster than `gammaln`."""
    table = jnp.array([math.lgamma(k + 1) for k in range(1024)])
    return table.at[counts.astype(jnp.int32)].get(mode="clip")


def log_choose(n, k):
    return jnp.where(k <= n, log_factorial(n) - log_factorial(k) - log_factorial(n - k), -jnp.inf)


def outbreak(n, key, cases, rates, draw, score):
    """`draw` and `score` each give a rate's next state too."""

    def step(keys, state, log_weights, reported):
        susceptible, infectious, (transmission, recovery, reporting) = state
        us = random.uniform(keys[0], (3, n))
        exposed = binomial(us[0], susceptible, -jnp.expm1(-3 * infectious / POPULATION))
        infected, transmission = draw(us[1], exposed, transmission)
        recovered, recovery = draw(us[2], infectious, recovery)
        log_chance, reporting = score(reported, infected, reporting)
        rates = transmission, recovery, reporting
        state = susceptible - infected, infectious + infected - recovered, rates
        return checkpoint(keys[1], state, log_weights + log_choose(infected, reported) + log_chance)

    return run_filter(key, step, (jnp.full(n, POPULATION - 3.0), jnp.full(n, 3.0), rates), cases)


def outbreak_plain(n, key, cases):
    def beta(key, a, b):
        draws = random.exponential(key, (a + b, n))
        return draws[:a].sum(0) / draws.sum(0)

    def score(k, trials, p):
        return k * jnp.log(p) + (trials - k) * jnp.log1p(-p), p

    key, *keys = random.split(key, 4)
    rates = tuple(beta(key, *prior) for key, prior in zip(keys, OUTBREAK_PRIORS, strict=True))
    return outbreak(n, key, cases, rates, lambda u, m, p: (binomial(u, m, p), p), score)


def outbreak_collapsed(n, key, cases):
    def log_beta(a, b):
        return log_factorial(a - 1) + log_factorial(b - 1) - log_factorial(a + b - 1)

    def score(k, trials, prior):
        posterior = prior[0] + k, prior[1] + trials - k
        return log_beta(*posterior) - log_beta(*prior), posterior

    def draw(u, trials, prior):
        (a, b), first = prior, jnp.exp(score(0, trials, prior)[0])
        k = invert(
            u, trials, first, lambda k: (trials - k) * (a + k) / (k + 1) / (b + trials - k - 1)
        )
        return k, (a + k, b + trials - k)

    rates = tuple((jnp.full(n, a, float), jnp.full(n, b, float)) for a, b in OUTBREAK_PRIORS)
    return outbreak(n, key, cases, rates, draw, score)


def multiply(a, b):
    return sum(a[..., :, k, None] * b[..., None, k, :] for k in range(4))


def gtr_rates(frequencies, exchange):
    pair = np.array([[0, 0, 1, 2], [0, 0, 3, 4], [1, 3, 0, 5], [2, 4, 5, 0]])
    rates = exchange[pair] * frequencies * (1 - np.eye(4))
    leaving = rates.sum(1)
    return (rates - jnp.diag(leaving)) / (frequencies @ leaving)


def transitions(rates, duration):
    """Taylor series with a fixed number of squarings: far faster in a batch than `expm`."""
    small = rates * (duration / 2**10)
    p = lax.fori_loop(0, 6, lambda k, p: np.eye(4) + multiply(small, p) / (6 - k), jnp.eye(4))
    return lax.fori_loop(0, 10, lambda _, p: multiply(p, p), p)


def join(frequencies, steps, left, right):
    """The parent's messages (base by site) and their log-likelihood, one log per 8 sites."""
    messages = multiply(steps[0], left) * multiply(steps[1], right)
    likelihoods = sum(frequencies[i] * messages[i] for i in range(4))
    return messages, jnp.log(math.prod(likelihoods.reshape(8, -1))).sum()


def phylogeny(n, key, alignment):
    """Clades stay in a pool, and resampling moves only their indices."""
    species, everyone = len(alignment), jnp.arange(n)
    alignment = jnp.pad(alignment, ((0, 0), (0, -alignment.shape[1] % 8)), constant_values=4)
    tips = (alignment[:, None] == jnp.arange(4)[:, None]) | (alignment[:, None] == 4)
    counts = (alignment[:, None] == jnp.arange(4)[:, None]).sum(2)
    size = species + (species - 1) * n

    def step(carry, inputs):
        (messages, ages, scores), (frequencies, rates, age, forest), log_weights = carry
        keys, count = inputs
        left, forest = take(keys[0], forest, count)
        right, forest = take(keys[1], forest, count - 1)
        age += random.exponential(keys[2], (n,)) / 10
        durations = age[:, None] - ages[jnp.stack([left, right], 1)]
        steps = jax.vmap(jax.vmap(transitions, (None, 0)))(rates, durations)
        joined, score = lax.map(
            lambda x: join(x[0], x[1], messages[x[2]], messages[x[3]]),
            (frequencies, steps, left, right),
            batch_size=8,  # keeps the temporaries in cache
        )
        log_weights += score
        for child in left, right:
            tip_score = (counts[child % species] * jnp.log(frequencies)).sum(1)
            log_weights -= jnp.where(child < species, tip_score, scores[child])
        first = species + (species - count) * n
        store = partial(lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
        pool = store(messages, joined), store(ages, age), store(scores, score)
        state = frequencies, rates, age, forest.at[:, count - 2].set(first + everyone)
        return (pool, *checkpoint(keys[3], state, log_weights)), None

    key, prior_key = random.split(key)
    draws = random.exponential(prior_key, (n, 10))
    frequencies = draws[:, :4] / draws[:, :4].sum(1, keepdims=True)
    rates = jax.vmap(gtr_rates)(frequencies, draws[:, 4:])
    pool = (
        jnp.zeros((size, *tips.shape[1:])).at[:species].set(tips),
        jnp.zeros(size),
        jnp.zeros(size),
    )
    state = frequencies, rates, jnp.zeros(n), jnp.tile(jnp.arange(species), (n, 1))
    inputs = random.split(key, (species - 1, 4)), jnp.arange(species, 1, -1)
    log_weights = jnp.log(frequencies) @ counts.sum(0)
    (*_, log_weights), _ = lax.scan(step, (pool, state, log_weights), inputs)
    return log_mean_exp(log_weights)
