"""Seeded random models from the conjugate families: every closed form must equal brute-force integration."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, assert_answers

# For each support: its ends, priors as (text, density), and likelihoods as (text, SciPy law at t).
KINDS = {
    "probability": (
        (0, 1),
        lambda a, b: [(f"Beta({a}, {b})", stats.beta(a, b).pdf)],
        lambda c: [
            ("Bernoulli(t)", stats.bernoulli),
            ("Binomial(7, t)", lambda t: stats.binom(7, t)),
            ('Geometric(t, counts="trials")', stats.geom),
            (f"NegativeBinomial(successes={c}, p=t)", lambda t: stats.nbinom(c, t)),
        ],
    ),
    "rate": (
        (0, 150),
        lambda a, b: [(f"Gamma({a}, rate={b})", stats.gamma(a, scale=1 / b).pdf)],
        lambda c: [
            (f"Poisson({c} * t)", lambda t: stats.poisson(c * t)),
            ("Exponential(rate=t)", lambda t: stats.expon(scale=1 / t)),
            (f"Gamma({c}, rate=t)", lambda t: stats.gamma(c, scale=1 / t)),
            (f"Normal({c}, precision=t)", lambda t: stats.norm(c, t**-0.5)),
            (f"Weibull({c}, rate=t)", lambda t: stats.weibull_min(c, scale=t ** (-1 / c))),
        ],
    ),
    "scale": (
        (0, 1e7),
        lambda a, b: [(f"InverseGamma(shape={a + 5}, scale={b})", stats.invgamma(a + 5, scale=b).pdf)],
        lambda c: [
            (f"Normal({c}, variance=t)", lambda t: stats.norm(c, t**0.5)),
            (f"Gamma({c}, scale=t)", lambda t: stats.gamma(c, scale=t)),
        ],
    ),
    "location": (
        (-60, 60),
        lambda a, b: [(f"Normal({a - 2}, sd={b})", stats.norm(a - 2, b).pdf)],
        lambda c: [
            (f"Normal({c} * t - 1, sd=2)", lambda t: stats.norm(c * t - 1, 2)),
            (f"LogNormal(meanlog=t, sdlog={c})", lambda t: stats.lognorm(c, scale=np.exp(t))),
        ],
    ),
}


def random_prior(rng, kind):
    """A conjugate prior as it is, truncated, mixed, or times a polynomial."""
    ends, priors, _ = KINDS[kind]
    (text, density), (other_text, other) = (priors(*np.round(rng.uniform(1, 4, 2), 2))[0] for _ in range(2))
    low, high = np.round(rng.uniform(0.1, 0.4), 2), np.round(rng.uniform(0.6, 0.9), 2)
    match rng.integers(4):
        case 0:
            return text, density, ends
        case 1:
            return f"Truncated({text}, lower={low}, upper={high})", density, (low, high)
        case 2:
            return f"Mixture([0.3, 0.7], [{text}, {other_text}])", lambda t: 0.3 * density(t) + 0.7 * other(t), ends
    return f"Density(1 + t^2 - {low} * t, lower={low}, upper={high})", lambda t: 1 + t * t - low * t, (low, high)


@pytest.mark.parametrize("seed", range(40))
def test_closed_forms_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    prior, density, ends = random_prior(rng, kind)
    options = KINDS[kind][2](np.round(rng.uniform(1, 3), 1))
    likelihood, law = options[rng.integers(len(options))]
    y = np.round(law(0.5).rvs(size=rng.integers(1, 7), random_state=rng), 3)
    analysis = analysis_of(f"data:\n  y: {y.tolist()}\npriors:\n  t: {prior}\nlikelihood:\n  y: {likelihood}")
    assert analysis.posterior.method == "exact"

    # Gauss-Legendre with its points crowded toward the ends of each panel, which smooths away powers like t^0.1.
    edges = np.unique(np.clip([-60, -8, -2, 0, 0.2, 0.5, 1, 3, 10, 30, 150, 1e3, 1e5, 1e7], *ends))
    edges = np.unique([*edges, *ends])
    u, w = np.polynomial.legendre.leggauss(80)
    s = (u + 1) / 2
    shares, slopes = stats.beta.cdf(s, 4, 4), stats.beta.pdf(s, 4, 4) * w / 2
    t = (edges[:-1, None] + np.diff(edges)[:, None] * shares).ravel()
    before = density(t) * (np.diff(edges)[:, None] * slopes).ravel()
    at = law(t[:, None])
    after = before * np.exp((at.logpmf(y) if hasattr(at.dist, "pmf") else at.logpdf(y)).sum(axis=1))
    mean = after @ t / after.sum()
    expected = {
        "E(t)": mean,
        "Var(t)": after @ (t - mean) ** 2 / after.sum(),
        "P(t > 0.5)": after @ (t > 0.5) / after.sum(),
    }
    assert_answers(analysis, expected | {"LogEvidence()": np.log(after.sum() / before.sum())})
