"""Random specs whose answers rounding or a search limits. Each is held to its stated error with next to no slack."""

import mpmath
import numpy as np
from generated.brute_force import Truth
from generated.case import Case, spec_of
from generated.distributions import number, pick
from scipy import optimize, special, stats

_LAST_DIGITS = 2e-15


def saturated_fractions(rng):
    """Two fractions that are often nearer to 0 or 1 than floats can tell, compared through a monotone function."""
    forms = ["log(@)", "0.1 + 0.9 * @", "sqrt(@)", "@^3", "exp(@)", "@ + 1", "sin(@)", "@^2 + @", "log(@ + 1) / 2"]
    form, shift = pick(rng, forms), rng.integers(-500, 500)
    event = f"{form.replace('@', 's')} > {form.replace('@', 't')}"
    if rng.uniform() < 0.5:
        a = number(rng, 0.001, 0.1)
        spec, chance = {"priors": {"s, t": f"Beta({a}, {a})"}}, 0.5
    else:
        priors = {"a": f"Normal({shift}, sd=600)", "b": "Normal(0, sd=800)"}
        spec, chance = (
            {"priors": priors, "derived": {"s": "invlogit(a)", "t": "invlogit(b)"}},
            special.ndtr(shift / 1000),
        )
    return Case(spec, {f"P({event})": Truth(chance), "P(0.1 + 0.9 * t == 1)": Truth(0.0)})


def exact_quantiles(rng):
    a, b, level = number(rng, 1.2, 300), number(rng, 0.2, 50), pick(rng, [1e-6, 0.025, 0.5, 0.9])
    with mpmath.workdps(30):

        def below(x):
            return mpmath.gammainc(mpmath.mpf(str(a)), 0, x, regularized=True)

        quantile = mpmath.findroot(lambda x: below(x) - mpmath.mpf(str(level)), special.gammaincinv(a, level))
        lower = optimize.minimize_scalar(
            lambda p: np.ptp(special.gammaincinv(a, [p, p + 0.9])), bounds=(0, 0.1), options={"xatol": 1e-12}
        ).x
        conditions = [
            lambda x, y: below(y) - below(x) - mpmath.mpf("0.9"),
            lambda x, y: (mpmath.mpf(str(a)) - 1) * mpmath.log(y / x) - (y - x),
        ]
        ends = mpmath.findroot(conditions, special.gammaincinv(a, [lower, lower + 0.9]).tolist())
    truths = {f"Quantile(t, {level})": Truth(float(quantile) / b), "HDI(t, 0.9)": Truth([[float(x) / b for x in ends]])}
    return Case({"priors": {"t": f"Gamma({a}, rate={b})"}}, truths, False, _LAST_DIGITS)


def states_of_a_huge_sample(rng):
    n, count = pick(rng, [10**6, 10**8]), pick(rng, [5, 200])
    y, steps = int(rng.binomial(n, 0.3)), pick(rng, [10**5, 10**7])
    with mpmath.workdps(40):
        chances = [mpmath.mpf(3) / 10 + mpmath.mpf(k) / steps for k in range(count)]
        weights = [p**y * (1 - p) ** (n - y) * mpmath.binomial(n, y) / count for p in chances]
        whole = sum(weights)
        truths = {
            "E(k)": sum(k * weight for k, weight in enumerate(weights)) / whole,
            "PDF(k, 2)": weights[2] / whole,
            "LogEvidence()": mpmath.log(whole),
        }
    spec = spec_of({"y": y}, {"k": f"DiscreteUniform(0, {count - 1})"}, {"y": f"Binomial({n}, 0.3 + k / {steps})"})
    return Case(spec, {query: Truth(float(value)) for query, value in truths.items()}, False, _LAST_DIGITS)


def empirical_bayes(rng):
    e = rng.uniform(0.5, 2, 8).round(1)
    y = (rng.normal(0, e) + number(rng, 4, 40) * np.linspace(-1, 1, 8) + rng.normal(0, 9)).round(2)

    def mean(s):
        return np.average(y, weights=1 / (e**2 + s**2))

    s = optimize.brentq(lambda s: np.sum(((y - mean(s)) ** 2 / (e**2 + s**2) - 1) / (e**2 + s**2)), 0.1, 99, xtol=1e-14)
    weight = s**2 / (s**2 + e[0] ** 2)
    law = stats.norm(weight * y[0] + (1 - weight) * mean(s), e[0] * np.sqrt(weight))
    truths = {"s": Truth(s), "E(u[0])": Truth(law.mean()), "Quantile(u[0], 0.9)": Truth(law.ppf(0.9))}
    priors = {"m": "EmpiricalBayes()", "s": "EmpiricalBayes(lower=0)", "u[row]": "Normal(m, sd=s)"}
    return Case(spec_of({"y": y, "e": e}, priors, {"y": "Normal(u, sd=e)"}), truths, False, 1e-13)


KINDS = [saturated_fractions, exact_quantiles, states_of_a_huge_sample, empirical_bayes]
