"""The models for NumPyro, each in the form that its Stan file explains."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import lax
from numpyro import deterministic, factor, sample


def _standard(name, size):
    return sample(name, dist.Normal().expand([size]))


def _flat(name, *shape):
    """A parameter whose prior is put on a linear function of it."""
    return sample(name, dist.ImproperUniform(dist.constraints.real, (), shape))


def _derived(name, value, prior):
    factor(f"{name}_prior", prior.log_prob(value).sum())
    return deterministic(name, value)


def _poisson(counts, log_rates):
    """Without the constant, and without the logarithm of an exponential."""
    factor("counts", (counts * log_rates - jnp.exp(log_rates)).sum())


def _bernoulli(flags, logits):
    sample("flags", dist.BernoulliLogits(logits), obs=flags.astype(float))


def _negative_binomial(counts, log_means, phi):
    """Without the constant, and with the gamma function taken once for each distinct count."""
    distinct, repeats = np.unique(counts, return_counts=True)
    gammas = repeats @ lax.lgamma(distinct + phi) - counts.size * lax.lgamma(phi)
    rest = counts * log_means - (counts + phi) * jnp.log(phi + jnp.exp(log_means))
    factor("counts", gammas + counts.size * phi * jnp.log(phi) + rest.sum())


def eight_schools(n, estimate, se):
    mean, spread = sample("mean", dist.Normal(0, 5)), sample("spread", dist.HalfCauchy(5))
    effects = deterministic("effects", mean + spread * _standard("z", n))
    sample("estimate", dist.Normal(effects, se), obs=estimate)


def logistic(n, width, x, y):
    q, r = np.linalg.qr(x)
    rotated = _flat("rotated", width)
    _derived("slopes", np.linalg.inv(r) @ rotated, dist.Normal(0, 5))
    _bernoulli(y, q @ rotated)


def poisson_groups(n, width, groups):
    mean, spread = sample("mean", dist.Normal(0, 5)), sample("spread", dist.HalfCauchy(1))
    log_rates = deterministic("log_rates", mean + spread * _standard("z", n))
    _poisson(groups.sum(1), log_rates + np.log(width))


def level_shift(n, counts):
    walk = 0.02 * jnp.cumsum(_standard("z", n))
    start = _derived("start", _flat("level") - walk.mean(), dist.Normal(2, 1))
    _poisson(counts, deterministic("log_rates", start + walk))


def gaussian_process(n, x, k):
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    covariance = alpha**2 * jnp.exp(-0.5 * (x[:, None] - x) ** 2 / rho**2) + 1e-10 * np.eye(n)
    _poisson(k, deterministic("f", jnp.linalg.cholesky(covariance) @ _standard("z", n)))


def regions(n, days, cases):
    mu_a, sd_a = sample("mu_a", dist.Normal(2, 2)), sample("sd_a", dist.HalfNormal(1))
    mu_r, sd_r = sample("mu_r", dist.Normal(0, 0.2)), sample("sd_r", dist.HalfNormal(0.1))
    phi = sample("phi", dist.LogNormal(np.log(10), 1))
    r = sample("r", dist.Normal(mu_r, sd_r).expand([n]))
    a = _derived("a", _flat("level", n) - (days - 1) / 2 * r, dist.Normal(mu_a, sd_a))
    _negative_binomial(cases, a[:, None] + r[:, None] * np.arange(days), phi)


def _runge_kutta(theta, start, years):
    a, b, c, d = theta
    h = 0.1

    def slope(z):
        return z * (jnp.array([a, -c]) + jnp.array([-b, d]) * z[::-1])

    def step(z, _):
        k1 = slope(z)
        k2 = slope(z + h / 2 * k1)
        k3 = slope(z + h / 2 * k2)
        z += h / 6 * (k1 + 2 * (k2 + k3) + slope(z + h * k3))
        return z, z

    return lax.scan(step, start, length=10 * years)[1][9::10]


def lotka_volterra(n, y0, y):
    centres, scales = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])
    theta = sample("theta", dist.ImproperUniform(dist.constraints.positive, (), (4,)))
    factor("theta_prior", dist.Normal(centres, scales).log_prob(theta).sum())
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))
    start = sample("z_init", dist.LogNormal(np.log(10), 1).expand([2]))
    path = jnp.vstack([start, _runge_kutta(theta, start, n)])
    sample("seen", dist.Normal(jnp.log(path), sigma), obs=np.log(np.vstack([y0, y])))


def item_response(items, people, y):
    sigma_theta, sigma_a, sigma_b = (
        sample(f"sigma_{name}", dist.HalfCauchy(2)) for name in ("theta", "a", "b")
    )
    theta = deterministic("theta", sigma_theta * _standard("z_theta", people))
    a = deterministic("a", jnp.exp(sigma_a * _standard("z_a", items)))
    b = sample("b", dist.Normal(sample("mu_b", dist.Normal(0, 5)), sigma_b).expand([items]))
    _bernoulli(y, a[:, None] * (theta - b[:, None]))


def renewal(n, lags, cases, w):
    sd = sample("sd", dist.HalfNormal(0.1))
    phi, seed = (sample(name, dist.LogNormal(np.log(20), 1)) for name in ("phi", "seed"))
    log_r = _flat("log_r", n + 1)
    factor("first", dist.Normal(0, 0.5).log_prob(log_r[0]))
    factor("steps", dist.Normal(0, sd).log_prob(jnp.diff(log_r)).sum())
    deterministic("r0", jnp.exp(log_r[0]))

    def day(recent, r):
        infections = r * (w * recent).sum()
        return jnp.append(infections, recent[:-1]), infections

    _, infections = lax.scan(day, jnp.full(lags, seed), deterministic("r", jnp.exp(log_r[1:])))
    _negative_binomial(cases, jnp.log(infections), phi)


def volatility(n, changes):
    mean, memory = sample("mean", dist.Normal(0, 5)), sample("memory", dist.Uniform(0, 1))
    shock, first = sample("shock", dist.Exponential(1)), sample("first", dist.Normal())
    deterministic("start", mean + first)

    def step(last, change):
        return (memory * last + change,) * 2

    levels = deterministic("levels", mean + lax.scan(step, first, shock * _standard("z", n))[1])
    factor("changes", -0.5 * (levels + changes**2 * jnp.exp(-levels)).sum())


def many_groups(n, groups, group, dose, cured):
    mean, spread = sample("mean", dist.Normal(0, 2)), sample("spread", dist.HalfNormal(1))
    intercepts = deterministic("intercepts", mean + spread * _standard("z", groups))
    _bernoulli(cured, intercepts[group] + sample("slope", dist.Normal(0, 2)) * dose)


def many_rows(n, width, x, y):
    slopes = sample("slopes", dist.Normal(0, 2.5).expand([width]))
    columns = np.ascontiguousarray(x.T)  # XLA vectorises along the last axis
    _bernoulli(y, sample("intercept", dist.Normal(0, 5)) + slopes @ columns)
