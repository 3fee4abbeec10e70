"""Random specs of many kinds, each with the true answers to its questions."""

import mpmath
import numpy as np
from generated import distributions as laws
from generated import narrow_modes, rounding
from generated.brute_force import POSITIVE, REAL, UNIT, UNSURE, EvenGrid, Grid, Support, Truth
from generated.case import Case, spec_of
from generated.distributions import number, pick, rows
from scipy import special, stats


def _about(rng, grid, axis, name):
    """The usual questions about one unknown."""
    support, level = grid.supports[axis], pick(rng, [0.025, 0.5, 0.9])

    def log_size(*values):
        return values[axis].log if support.low >= 0 else np.log(np.abs(values[axis].x))

    truths = {
        f"E({name})": grid.mean(lambda *values: values[axis].x, log_size),
        f"SD({name})": grid.sd(lambda *values: values[axis].x, log_size),
        f"Quantile({name}, {level})": grid.quantile(axis, level),
    }
    threshold = float(f"{support.at(grid.free_quantile(axis, rng.uniform(0.02, 0.98))).x:.4g}")
    if support.low < threshold < support.high:
        truths[f"P({name} > {threshold})"] = grid.above(axis, support.free(threshold))
    return truths


def one_unknown(rng):
    make_prior, likelihoods = pick(rng, laws.ONE_UNKNOWN)
    prior, (text, y, log_likelihood) = make_prior(rng), pick(rng, likelihoods)(rng, pick(rng, [2, 9]))
    grid = Grid(lambda t: prior.log_density(t) + log_likelihood(t), prior.support)
    truths = _about(rng, grid, 0, "t") | {"LogEvidence()": grid.log_evidence(), "Mode(t)": grid.mode()}
    at = float(f"{grid.quantile(0, 0.4).value:.4g}")
    if prior.support.low < at < prior.support.high:
        truths[f"PDF(t, {at})"] = grid.density(at)
        before = Grid(prior.log_density, prior.support).above(0, prior.support.free(at))
        truths[f"BF(t > {at})"] = _odds_ratio(grid.above(0, prior.support.free(at)), before)
    if prior.support.low >= 0:
        truths["E(1 / t)"] = grid.mean(lambda t: 1 / t.x, lambda t: -t.log)
        truths["E(log(t))"] = grid.mean(lambda t: t.log)
    else:
        truths["E(1 / t)"] = Truth(None)
    if prior.support in (UNIT, POSITIVE):
        free, far = "logit(t)" if prior.support == UNIT else "log(t)", round(grid.free_quantile(0, 0.7), 3)
        truths[f"Median({free})"] = grid.quantile(0, 0.5, free=True)
        truths[f"P({free} > {far})"] = grid.above(0, far)
    return Case(spec_of({"y": y}, {"t": prior}, {"y": text}), truths)


def _odds_ratio(after, before):
    if not (1e-6 < before.value < 1 - 1e-6 and 1e-6 < after.value < 1 - 1e-6):
        return UNSURE
    ratio = after.value / (1 - after.value) * (1 - before.value) / before.value
    return Truth(ratio, ratio * sum(each.error / (each.value * (1 - each.value)) for each in (after, before)))


def _two_unknowns(rng, data, priors, likelihood, log_likelihood):
    first, second = priors.values()

    def log_density(a, b):
        return first.log_density(a) + second.log_density(b) + log_likelihood(a, b)

    grid = Grid(log_density, first.support, second.support)
    truths = {
        query: truth for axis, name in enumerate(priors) for query, truth in _about(rng, grid, axis, name).items()
    }
    if first.proper and second.proper:
        truths["LogEvidence()"] = grid.log_evidence()
    return Case(spec_of(data, priors, likelihood), truths)


def location_and_scale(rng):
    y = (rng.normal() + number(rng, 0.3, 3) * rng.standard_t(4, 6)).round(2)
    flat = laws.Prior("Flat()", REAL, lambda t: np.zeros_like(t.x), proper=False)
    priors = {"m": flat if rng.uniform() < 0.2 else laws.real_prior(rng), "s": laws.positive_prior(rng)}

    def log_likelihood(m, s):
        return -6 * s.log - 3 * np.log(2 * np.pi) - (6 * (m.x - y.mean()) ** 2 + 6 * y.var()) / 2 * np.exp(-2 * s.log)

    return _two_unknowns(rng, {"y": y}, priors, {"y": "Normal(m, sd=s)"}, log_likelihood)


def logistic_regression(rng):
    x = np.array([-1.2, -0.4, 0.4, 1.2])
    y = rng.binomial(5, special.expit(rng.normal() + rng.normal(0, 1.5) * x))

    def log_likelihood(a, b):
        logit = a.x[..., None] + b.x[..., None] * x
        return rows(y * logit + 5 * special.log_expit(-logit) + np.log(special.comb(5, y)))

    priors = {"a": laws.real_prior(rng), "b": laws.real_prior(rng)}
    return _two_unknowns(rng, {"x": x, "y": y}, priors, {"y": "Binomial(5, logit=a + b * x)"}, log_likelihood)


def normal_hierarchy(rng):
    sd = rng.uniform(0.5, 2, 5).round(1)
    y = rng.normal(1, np.hypot(sd, number(rng, 0.1, 3))).round(2)

    def log_likelihood(m, s):
        variance = sd**2 + s.x[..., None] ** 2
        return -rows(np.log(2 * np.pi * variance) + (y - m.x[..., None]) ** 2 / variance) / 2

    priors = {"m": laws.real_prior(rng), "s": laws.positive_prior(rng)}
    case = _two_unknowns(rng, {"y": y, "e": sd}, priors, {"y": "Normal(u, sd=e)"}, log_likelihood)
    case.spec["priors"]["u[row]"] = "Normal(m, sd=s)"
    return case


def growth_curve(rng):
    """Under a wide uniform prior, a thin ridge toward g = 1 carries the sd of the asymptote."""
    x, top = np.array([1.0, 2, 4, 7, 11, 16]), pick(rng, [10, 100])
    y = (2 * (1 - rng.uniform(0.6, 0.95) ** x) + rng.normal(0, 0.1, 6)).round(2)

    def given(g):
        """The log likelihood with a integrated out, and the distribution of a."""
        shape = -np.expm1(g.log[:, None] * x)
        mean, sd = shape @ y / rows(shape**2), 0.1 / np.sqrt(rows(shape**2))
        inside = stats.norm.cdf(top, mean, sd) - stats.norm.cdf(0, mean, sd)
        fit = rows(stats.norm.logpdf(y, mean[:, None] * shape, 0.1))
        return fit + np.log(np.sqrt(2 * np.pi) * sd * inside / top), mean, sd, inside

    def mean_of_a(g):
        _, mean, sd, inside = given(g)
        return np.nan_to_num(mean + sd**2 * (stats.norm.pdf(0, mean, sd) - stats.norm.pdf(top, mean, sd)) / inside)

    grid = Grid(lambda g: given(g)[0], UNIT)
    truths = _about(rng, grid, 0, "g") | {"E(a)": grid.mean(mean_of_a), "LogEvidence()": grid.log_evidence()}
    priors = {"a": f"Uniform(0, {top})", "g": "Uniform(0, 1)"}
    return Case(spec_of({"x": x, "y": y}, priors, {"y": "Normal(a * (1 - g^x), sd=0.1)"}), truths)


def cycle(rng):
    """Many narrow modes, some of them aliases of each other. The amplitude may be unknown too."""
    t = np.arange(24.0) if rng.uniform() < 0.5 else np.sort(rng.uniform(0, 40, 24)).round(1)
    high, by_period, free_amplitude = pick(rng, [8, 15, 30]), rng.uniform() < 0.5, rng.uniform() < 0.4
    wave_of = (lambda v: np.sin(2 * np.pi * t / v)) if by_period else (lambda v: np.sin(v * t))
    y = (wave_of(rng.uniform(2.2, 7.5)) + rng.normal(0, 0.4, 24)).round(2)

    def log_density(v):
        wave = wave_of(v.x[:, None])
        noise = rows(stats.norm.logpdf(y, 0, 0.4)) - np.log(high - 2)
        fit, size = wave @ y / 0.16, rows(wave**2) / 0.16
        return noise + (fit**2 / (size + 1) - np.log1p(size)) / 2 if free_amplitude else noise + fit - size / 2

    grid = EvenGrid(log_density, Support(2, high))
    wave = "sin(2 * pi * t / v)" if by_period else "sin(v * t)"
    priors = {"v": f"Uniform(2, {high})"} | ({"a": "Normal(0, sd=1)"} if free_amplitude else {})
    spec = spec_of({"t": t, "y": y}, priors, {"y": f"Normal({'a * ' if free_amplitude else ''}{wave}, sd=0.4)"})
    spread = {"E(v)": grid.mean(lambda v: v.x), "SD(v)": grid.sd(lambda v: v.x)}
    return Case(spec, spread | {"LogEvidence()": grid.log_evidence()})


def two_proportions(rng):
    a, n = pick(rng, [1, 0.5, 0.01, 3]), pick(rng, [8, 60, 5000])
    j, k = rng.binomial(n, rng.uniform(0.05, 0.95, 2)).clip(1, n - 1).tolist()
    p, q = stats.beta(a + j, a + n - j), stats.beta(a + k, a + n - k)
    grid = Grid(laws.beta(a + j, a + n - j).log_density, UNIT)
    truths = {
        "E(1 / (q - p))": Truth(None),
        "SD(q - p)": Truth(np.hypot(p.std(), q.std())),
        "P(q > p)": grid.mean(lambda t: q.sf(t.x)),
        "E(q / p)": Truth(q.mean() * (2 * a + n - 1) / (a + j - 1) if a + j > 1 else None),
        "E(logit(q) - logit(p))": Truth(special.digamma([a + k, a + n - k, a + j, a + n - j]) @ [1, -1, -1, 1]),
        "Posterior(p)": Truth({"family": "Beta", "arguments": {"a": a + j, "b": a + n - j}}),
    }
    likelihood = {"j": f"Binomial({n}, p)", "k": f"Binomial({n}, q)"}
    return Case(spec_of({"j": j, "k": k}, dict.fromkeys("pq", f"Beta({a}, {a})"), likelihood), truths)


def vague_rates(rng):
    """Half of each prior's mass lies below the smallest float."""
    a, (j, k) = pick(rng, [0.001, 0.01, 0.1]), rng.poisson(number(rng, 1, 300), 2) + 1
    after = special.betainc(a + k, a + j, 0.5)
    truths = {
        "Prior(P(u > v))": Truth(0.5),
        "log(BF(u > v))": Truth(np.log(after) - np.log(special.betainc(a + j, a + k, 0.5))),
        "Prior(P(log(u) < -800))": Truth(float(mpmath.gammainc(a, 0, a * mpmath.exp(-800), regularized=True))),
    }
    priors = dict.fromkeys("uv", f"Gamma({a}, rate={a})")
    return Case(spec_of({"j": j, "k": k}, priors, {"j": "Poisson(u)", "k": "Poisson(v)"}), truths)


def far_truncation(rng):
    low, y = pick(rng, [3, 9, 40, 200]), round(rng.normal(), 2)
    high = pick(rng, [np.inf, low + 0.5])
    law = stats.truncnorm((low - y / 2) * 2**0.5, (high - y / 2) * 2**0.5, y / 2, 0.5**0.5)
    grid = Grid(lambda t: law.logpdf(t.x), Support(low, high))
    prior = f"Truncated(Normal(0, sd=1), lower={low}, upper={high})"
    return Case(spec_of({"y": y}, {"t": prior}, {"y": "Normal(t, sd=1)"}), _about(rng, grid, 0, "t"))


def change_point(rng):
    y = rng.poisson(np.where(np.arange(12) < rng.integers(1, 12), *rng.uniform(0.3, 6, 2)))
    m, before = np.arange(1, 12), np.cumsum(y)[:-1]
    shapes, rates = np.array([2 + before, 2 + y.sum() - before]), np.array([1 + m, 13 - m])
    weights = special.softmax((special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    truths = {
        "E(m)": Truth(weights @ m),
        "P(m <= 4)": Truth(weights[:4].sum()),
        "E(a / b)": Truth(weights @ (shapes[0] / rates[0] * rates[1] / (shapes[1] - 1))),
        "P(a > 2)": Truth(weights @ stats.gamma.sf(2, shapes[0], scale=1 / rates[0])),
    }
    priors = {"m": "DiscreteUniform(1, 11)", "a": "Gamma(2, rate=1)", "b": "Gamma(2, rate=1)"}
    return Case(spec_of({"y": y}, priors, {"y": "Poisson(where(row < m, a, b))"}), truths)


def wide_count(rng):
    """The highest-density set of a count with up to 100,001 values is one piece."""
    a, b, n = number(rng, 1.5, 20), number(rng, 1.5, 20), pick(rng, [20, 1000, 100_000])
    masses = stats.betabinom.pmf(np.arange(n + 1), n, a + 3, b + 7)
    order = np.argsort(-masses)
    inside = order[: np.searchsorted(np.cumsum(masses[order]), 0.9) + 1]
    truths = {
        f"HDI(new(y, n={n}), 0.9)": Truth([[inside.min(), inside.max()]], 0.25 if n > 20 else 0),
        f"P(new(y, n={n}) <= {n // 4})": Truth(masses[: n // 4 + 1].sum(), 1e-9),
    }
    return Case(spec_of({"n": 10, "y": 3}, {"t": f"Beta({a}, {b})"}, {"y": "Binomial(n, t)"}), truths)


def given_density(rng):
    """The marginals of x^a y^b on a triangle are beta distributions, and those of 1 + c x y on a square are flat."""
    a, b, c = *rng.integers(1, 4, 2).tolist(), number(rng, 0.1, 1)
    if rng.uniform() < 0.3:
        truths = {"HDI(x)": Truth(None), "Mode(x)": Truth(None), "E(x * y)": Truth(c / 9), "PDF(x, 1)": Truth(0.5)}
        return Case({"priors": {"(x, y)": f"Density(1 + {c} * x * y, lower=-1, upper=1)"}}, truths, False)
    law = stats.beta(a + 1, b + 2)
    truths = {
        "Posterior(x)": Truth({"family": "Beta", "arguments": {"a": a + 1, "b": b + 2}}),
        "PDF(x, 0.3)": Truth(law.pdf(0.3)),
        "Mode(x)": Truth(a / (a + b + 1)),
        "SD(x)": Truth(law.std()),
    }
    return Case({"priors": {"(x, y)": f"Density(x^{a} * y^{b} * (x + y <= 1), lower=0, upper=1)"}}, truths, False)


def polynomial_far_from_zero(rng):
    """Least squares in 80 digits. A perfect fit leaves the sd's posterior improper."""
    origin, step, degree = pick(rng, [0, 1000, 2020, 1_700_000_000]), pick(rng, [1, 60, 3600]), pick(rng, [1, 2])
    x, perfect = origin + step * np.arange(9), rng.uniform() < 0.2
    y = 2 + 0.5 * np.arange(9) if perfect else rng.normal(0, 1, 9).round(2)
    mean = " + ".join(f"b{power} * x^{power}" for power in range(degree + 1))
    priors = {f"b{power}": "Flat()" for power in range(degree + 1)} | {"s": "Density(1 / s, lower=0)"}
    spec = spec_of({"x": x, "y": y}, priors, {"y": f"Normal({mean}, sd=s)"})
    if perfect:
        return Case(spec, None)
    with mpmath.workdps(80):
        design = mpmath.matrix([[int(value) ** power for power in range(degree + 1)] for value in x])
        response = mpmath.matrix([mpmath.mpf(str(value)) for value in y])
        inverse = (design.T * design) ** -1
        fitted = inverse * design.T * response
        variance = mpmath.norm(response - design * fitted) ** 2 / (8 - degree - 2)
        sd = mpmath.sqrt(variance * inverse[degree, degree])
        truths = {"E(s^2)": variance, f"E(b{degree})": fitted[degree], f"SD(b{degree})": sd}
    return Case(spec, {query: Truth(float(value)) for query, value in truths.items()})


# One unknown takes the most forms, so it comes round most often.
_QUICK_KINDS = [
    *[one_unknown] * 9,
    location_and_scale,
    logistic_regression,
    normal_hierarchy,
    growth_curve,
    cycle,
    two_proportions,
    vague_rates,
    far_truncation,
    change_point,
    wide_count,
    given_density,
    polynomial_far_from_zero,
]
KINDS = [*_QUICK_KINDS * 2, *rounding.KINDS, *narrow_modes.KINDS]


def kind_of(seed):
    return KINDS[seed % len(KINDS)]


def case_of(seed, kind=None):
    with np.errstate(all="ignore"):
        return (kind or kind_of(seed))(np.random.default_rng(seed))
