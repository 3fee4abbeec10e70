"""Priors and likelihoods drawn at random: the spec's text, and the log density written out apart."""

from dataclasses import dataclass

import numpy as np
from generated.brute_force import POSITIVE, REAL, UNIT, Support
from scipy import special, stats


@dataclass(frozen=True)
class Prior:
    text: str
    support: Support
    log_density: object
    proper: bool = True


def number(rng, low, high):
    """Three digits, uniform on the log scale."""
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")


def pick(rng, options):
    return options[rng.integers(len(options))]


def _from_scipy(text, law, support):
    return Prior(text, support, lambda t: law.logpdf(t.x))


def beta(a, b):
    return Prior(f"Beta({a}, {b})", UNIT, lambda t: (a - 1) * t.log + (b - 1) * t.log_complement - special.betaln(a, b))


def gamma(a, b):
    constant = a * np.log(b) - special.gammaln(a)
    return Prior(f"Gamma({a}, rate={b})", POSITIVE, lambda t: (a - 1) * t.log - b * t.x + constant)


def normal(mean, sd):
    return _from_scipy(f"Normal({mean}, sd={sd})", stats.norm(mean, sd), REAL)


def _truncated(prior, law, low, high):
    mass = law.cdf(high) - law.cdf(low)
    text = f"Truncated({prior.text}, lower={low}, upper={high})"
    return Prior(text, Support(low, high), lambda t: prior.log_density(t) - np.log(mass))


def _mixed(first, second):
    def log_density(t):
        return np.logaddexp(np.log(0.3) + first.log_density(t), np.log(0.7) + second.log_density(t))

    return Prior(f"Mixture([0.3, 0.7], [{first.text}, {second.text}])", first.support, log_density)


def probability_prior(rng):
    a, b, low = number(rng, 0.4, 9), number(rng, 0.4, 9), number(rng, 0.05, 0.4)
    options = [
        beta(a, b),
        beta(0.01, 0.01),
        beta(0.5, 0.5),
        _mixed(beta(a, b), beta(40 * b, 10 * a)),
        _truncated(beta(a, b), stats.beta(a, b), low, 0.9),
        Prior(f"Density(exp(-{a} * @), lower=0, upper=1)", UNIT, lambda t: np.log(a / -np.expm1(-a)) - a * t.x),
        Prior("Density(sin(pi * @), lower=0, upper=1)", UNIT, lambda t: np.log(np.pi / 2 * np.sin(np.pi * t.x))),
    ]
    return pick(rng, options)


def positive_prior(rng):
    a, b, low = number(rng, 0.4, 9), number(rng, 0.2, 5), number(rng, 0.05, 0.8)

    def inverse_gamma(t):
        return a * np.log(b) - special.gammaln(a) - (a + 1) * t.log - b * np.exp(-t.log)

    def half_cauchy(t):
        return np.log(2 / np.pi / b) - np.logaddexp(0, 2 * (t.log - np.log(b)))

    options = [
        gamma(a, b),
        gamma(0.001, 0.001),
        Prior(f"InverseGamma(shape={a}, scale={b})", POSITIVE, inverse_gamma),
        Prior(f"HalfCauchy(scale={b})", POSITIVE, half_cauchy),
        Prior(f"LogNormal(meanlog=0, sdlog={low})", POSITIVE, lambda t: stats.norm.logpdf(t.log, 0, low) - t.log),
        _from_scipy(f"HalfNormal(scale={b})", stats.halfnorm(0, b), POSITIVE),
        Prior("Uniform(0, 100)", Support(0, 100), lambda t: np.full_like(t.x, -np.log(100))),
        _mixed(gamma(a, b), gamma(30 * a, 10 * b)),
        _truncated(gamma(a, 1), stats.gamma(a), low, 12),
    ]
    return pick(rng, options)


def real_prior(rng):
    mean, scale, df = round(rng.normal(), 2), number(rng, 0.3, 30), number(rng, 0.7, 8)
    options = [
        normal(mean, scale),
        normal(0, 1000),
        _from_scipy(f"StudentT(df={df}, location={mean}, scale={scale})", stats.t(df, mean, scale), REAL),
        _from_scipy(f"Cauchy(location={mean}, scale={scale})", stats.cauchy(mean, scale), REAL),
        _from_scipy(f"Logistic(location={mean}, scale={scale})", stats.logistic(mean, scale), REAL),
        _mixed(normal(mean - 2, 0.3), normal(mean + 1, scale)),
        _truncated(normal(mean, scale), stats.norm(mean, scale), -3, 4),
        Prior("Uniform(-50, 50)", Support(-50, 50), lambda t: np.full_like(t.x, -np.log(100))),
    ]
    return pick(rng, options)


def _binomial(rng, size):
    n = pick(rng, [1, 5, 40, 100_000])
    y = rng.binomial(n, rng.beta(0.6, 0.6), size)
    constant = np.sum(special.gammaln(n + 1) - special.gammaln(y + 1) - special.gammaln(n - y + 1))
    return f"Binomial({n}, t)", y, lambda t: y.sum() * t.log + (n - y).sum() * t.log_complement + constant


def _geometric(rng, size):
    y = rng.geometric(rng.uniform(0.05, 0.95), size)
    return 'Geometric(t, counts="trials")', y, lambda t: size * t.log + (y - 1).sum() * t.log_complement


def _misclassified(rng, size):
    y = rng.binomial(20, rng.uniform(0, 1), size)
    return "Binomial(20, 0.1 + 0.7 * t)", y, lambda t: rows(stats.binom.logpmf(y, 20, 0.1 + 0.7 * t.x[..., None]))


def _poisson(rng, size):
    y = rng.poisson(number(rng, 0.1, 9), size)
    return "Poisson(t)", y, lambda t: y.sum() * t.log - size * t.x - special.gammaln(y + 1).sum()


def _censored(rng, size):
    y = np.minimum(rng.exponential(number(rng, 0.3, 3), size).round(2) + 0.01, 2)
    return "Censored(Exponential(rate=t), right=y >= 2)", y, lambda t: (y < 2).sum() * t.log - y.sum() * t.x


def _spread(rng, size):
    y = rng.normal(0, number(rng, 0.3, 3), size).round(2) + 0.005
    constant = -size * np.log(2 * np.pi) / 2
    return "Normal(0, sd=t)", y, lambda t: constant - size * t.log - (y @ y) / 2 * np.exp(-2 * t.log)


def _shape(rng, size):
    y = rng.gamma(number(rng, 0.8, 5), 1, size).round(2) + 0.01

    def log_likelihood(t):
        return (t.x - 1) * np.log(y).sum() - y.sum() - size * (special.gammaln(t.x + 1) - t.log)

    return "Gamma(t, rate=1)", y, log_likelihood


def _located(text, law):
    def likelihood(rng, size):
        y = (rng.normal() + pick(rng, [1, 1, 4]) * law.rvs(size, random_state=rng).clip(-9, 9)).round(2)
        return text, y, lambda t: rows(law.logpdf(y - t.x[..., None]))

    return likelihood


def _logit(rng, size):
    y = rng.binomial(6, rng.uniform(), size)
    constant = np.log(special.comb(6, y)).sum()

    def log_likelihood(t):
        return y.sum() * special.log_expit(t.x) + (6 - y).sum() * special.log_expit(-t.x) + constant

    return "Binomial(6, logit=t)", y, log_likelihood


def _squared(rng, size):
    y = rng.normal(number(rng, 0.2, 6), 0.5, size).round(2)
    return "Normal(t^2, sd=0.5)", y, lambda t: rows(stats.norm.logpdf(y, t.x[..., None] ** 2, 0.5))


def rows(terms):
    return terms.sum(axis=-1)


# For each support, its priors and the likelihoods of one unknown t, as (text, data, log likelihood).
ONE_UNKNOWN = [
    (probability_prior, [_binomial, _geometric, _misclassified]),
    (positive_prior, [_poisson, _censored, _spread, _shape]),
    (
        real_prior,
        [
            _located("Normal(t, sd=1)", stats.norm()),
            _located("Cauchy(location=t, scale=0.5)", stats.cauchy(0, 0.5)),
            _located("StudentT(df=3, location=t, scale=1)", stats.t(3)),
            _logit,
            _squared,
        ],
    ),
]
