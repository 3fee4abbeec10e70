"""Simulation-based calibration of `method: mcmc` (Talts et al., 2018), with default settings.

Unknowns are drawn from the prior and data from the likelihood, by NumPy alone. If sampling is right, each true value
is equally likely to fall anywhere among its posterior draws, and 90% intervals cover it nine times in ten.

    python benchmarks/calibration.py [--runs 100] [FAMILY ...]
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy import special, stats

from specrunner.backends.mcmc.sample import sample_posterior
from specrunner.backends.preparation.prepare import prepare
from specrunner.data.load import load_data
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand

X, GROUP = np.linspace(-1.5, 1.5, 40), np.arange(40) % 8


def robust_regression(rng):
    """
    priors:
      a, b: Normal(0, sd=3)
      s: HalfNormal(scale=2)
    likelihood:
      y: StudentT(df=4, location=a + b * x, scale=s)
    """
    (a, b), s = rng.normal(0, 3, 2), abs(rng.normal(0, 2))
    return {"a": a, "b": b, "s": s}, {"x": X, "y": a + b * X + s * rng.standard_t(4, len(X))}


def hierarchical_logistic(rng):
    """
    priors:
      m, b: Normal(0, sd=1)
      s: HalfNormal(scale=1)
      u[g]: Normal(m, sd=s)
    likelihood:
      y: Binomial(5, logit=u[g] + b * x)
    """
    (m, b), s = rng.normal(size=2), abs(rng.normal())
    u = rng.normal(m, s, 8)
    return {"m": m, "b": b, "s": s, "u": u[0]}, {
        "x": X,
        "g": GROUP,
        "y": rng.binomial(5, special.expit(u[GROUP] + b * X)),
    }


def negative_binomial(rng):
    """
    priors:
      a, b: Normal(0.5, sd=0.7)
      k: Gamma(3, rate=1)
    likelihood:
      y: NegativeBinomial(mean=exp(a + b * x), dispersion=k)
    """
    (a, b), k = rng.normal(0.5, 0.7, 2), rng.gamma(3)
    return {"a": a, "b": b, "k": k}, {"x": X, "y": rng.poisson(np.exp(a + b * X) * rng.gamma(k, 1 / k, len(X)))}


def censored_weibull(rng):
    """
    priors:
      k: Gamma(6, rate=4)
      a, b: Normal(0, sd=0.5)
    likelihood:
      t: Censored(Weibull(k, scale=exp(a + b * x)), right=t >= 2)
    """
    (a, b), k = rng.normal(0, 0.5, 2), rng.gamma(6, 1 / 4)
    return {"a": a, "b": b, "k": k}, {"x": X, "t": np.minimum(np.exp(a + b * X) * rng.weibull(k, len(X)), 2)}


def latent_classes(rng):
    """
    priors:
      m[2]: Ordered(Normal(0, sd=2))
      w: Beta(4, 4)
      z[row]: Bernoulli(w)
    likelihood:
      y: Normal(m[z], sd=1)
    """
    m, w = np.sort(rng.normal(0, 2, 2)), rng.beta(4, 4)
    return {"m": m[0], "w": w}, {"y": rng.normal(m[rng.binomial(1, w, 40)])}


def varying_slopes(rng):
    """
    derived:
      X: columns(1, x)
      r: R["Intercept", "x"]
    priors:
      s[X]: HalfNormal(scale=1)
      R[X, X]: LKJ(2)
      B[g, X]: MvNormal([0, 0], covariance=diag(s) @ R @ diag(s))
    likelihood:
      y: Normal(B[g, "Intercept"] + B[g, "x"] * x, sd=1)
    """
    s, r = np.abs(rng.normal(size=2)), 2 * rng.beta(2, 2) - 1
    effects = s * rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 8)
    y = rng.normal(effects[GROUP, 0] + effects[GROUP, 1] * X)
    return {"s": s[0], "r": r, "B": effects[0, 0]}, {"x": X, "g": GROUP, "y": y}


def many_groups(rng):
    """
    priors:
      a: Normal(0, sd=5)
      b: Normal(0, sd=0.1)
      s: Exponential(rate=0.5)
      u[g]: Normal(0, sd=s)
    likelihood:
      y: StudentT(df=5, location=a + b * x + u[g], scale=1)
    """
    a, b, s, x, g = (
        rng.normal(0, 5),
        rng.normal(0, 0.1),
        rng.exponential(2),
        np.linspace(40, 60, 120),
        np.arange(120) % 40,
    )
    u = rng.normal(0, s, 40)
    return {"a": a, "b": b, "s": s, "u": u[0]}, {"x": x, "g": g, "y": a + b * x + u[g] + rng.standard_t(5, 120)}


def variable_selection(rng):
    """
    derived:
      X: columns(x1, x2, x3, x4, x5, x6)
    priors:
      a: Normal(0, sd=10)
      w: Beta(2, 2)
      z[X]: Bernoulli(w)
      b[X]: Normal(0, sd=1)
      s: HalfNormal(scale=3)
    likelihood:
      y: Normal(a + X @ (z * b), sd=s)
    """
    a, w, b, s = rng.normal(0, 10), rng.beta(2, 2), rng.normal(size=6), abs(rng.normal(0, 3))
    columns = 10 + X + rng.normal(size=(6, len(X)))
    y = rng.normal(a + (b * rng.binomial(1, w, 6)) @ columns, s)
    return {"a": a, "w": w, "b": b[0], "s": s}, {"y": y} | {f"x{i}": x for i, x in enumerate(columns, 1)}


def selection_among_counts(rng):
    """
    derived:
      X: columns(x1, x2, x3)
    priors:
      a: Normal(1, sd=0.5)
      w: Beta(2, 2)
      z[X]: Bernoulli(w)
      b[X]: Normal(0, sd=0.3)
      s: HalfNormal(scale=0.6)
      u[g]: Normal(0, sd=s)
      present[row]: Bernoulli(0.8)
    likelihood:
      y: Poisson(present * exp(a + X @ (z * b) + u[g]))
    """
    a, w, b, s = rng.normal(1, 0.5), rng.beta(2, 2), rng.normal(0, 0.3, 3), abs(rng.normal(0, 0.6))
    g, u = np.arange(220) % 110, rng.normal(0, s, 110)
    columns = rng.normal(size=110)[g] + np.outer([0, 0.5, 1], rng.normal(size=220))
    y = rng.poisson(rng.binomial(1, 0.8, 220) * np.exp(a + (b * rng.binomial(1, w, 3)) @ columns + u[g]))
    data = {"y": y, "g": g} | {f"x{i}": x for i, x in enumerate(columns, 1)}
    return {"a": a, "w": w, "b": b[0], "s": s, "u": u[0]}, data


def latent_process(rng):
    """
    priors:
      a: HalfNormal(scale=1)
      r: Gamma(8, rate=8)
      f[row]: GP(mean=1, covariance=a^2 * squared_exponential(x, length=r))
    likelihood:
      y: Poisson(exp(f))
    """
    a, r, x = abs(rng.normal()), rng.gamma(8, 1 / 8), X[::3]
    f = 1 + a * rng.multivariate_normal(0 * x, np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * r**2)), method="svd")
    return {"a": a, "r": r, "f": f[0]}, {"x": x, "y": rng.poisson(np.exp(f))}


def hidden_markov(rng):
    """
    priors:
      T[2, 2]: Dirichlet([2, 2])
      r[2]: Ordered(Gamma(2, rate=0.4))
      z[row]: Chain(Categorical([0.5, 0.5]), Categorical(T[lag(z)]))
    likelihood:
      y: Poisson(r[z])
    """
    moves, r, z = rng.dirichlet([2, 2], 2), np.sort(rng.gamma(2, 2.5, 2)), [rng.integers(2)]
    for _ in range(79):
        z.append(rng.choice(2, p=moves[z[-1]]))
    return {"T": moves[0, 0], "r": r[0]}, {"y": rng.poisson(r[z])}


def state_space(rng):
    """
    priors:
      c: Normal(0, sd=0.5)
      phi: Uniform(0, 1)
      s, t: HalfNormal(scale=1)
      level[row]: Chain(Normal(0, sd=2), Normal(c + phi * lag(level), sd=s))
    likelihood:
      y: Normal(level, sd=t)
    """
    c, phi, (s, t), level = rng.normal(0, 0.5), rng.random(), np.abs(rng.normal(size=2)), [rng.normal(0, 2)]
    for _ in range(39):
        level.append(rng.normal(c + phi * level[-1], s))
    return {"c": c, "phi": phi, "s": s, "t": t, "level": level[0]}, {"y": rng.normal(level, t)}


FAMILIES = (
    robust_regression,
    hierarchical_logistic,
    negative_binomial,
    censored_weibull,
    latent_classes,
    varying_slopes,
    many_groups,
    variable_selection,
    latent_process,
    hidden_markov,
    state_space,
    selection_among_counts,
)


def places_of_truths(family, seed):
    """The share of draws below each true value (of a vector, its first element); None if the answers are withheld."""
    truths, data = family(np.random.default_rng([FAMILIES.index(family), seed]))
    values = json.dumps({name: column.tolist() for name, column in data.items()})
    spec = load_text(f"    data: {values}\n    inference: {{seed: {seed}}}{family.__doc__}", "calibration.yaml", Path())
    (scenario,) = expand(spec)
    model = prepare(build_model(scenario, load_data(scenario.data, spec.folder, data_needed(scenario))))
    posterior = sample_posterior(model, spec.inference)
    if not posterior.trusted:
        return None
    draws = posterior.draws([model.values[name] for name in truths])
    return [np.mean(x.reshape(len(x), -1)[:, 0] < truth) for x, truth in zip(draws, truths.values(), strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("families", nargs="*", choices=[family.__name__ for family in FAMILIES])
    options = parser.parse_args()
    print("| Family | Runs | Withheld | Coverage of 90% intervals | Uniform ranks, p |\n|---|---|---|---|---|")
    for family in (each for each in FAMILIES if not options.families or each.__name__ in options.families):
        places = np.array([found for seed in range(options.runs) if (found := places_of_truths(family, seed))])
        covered = (np.abs(places - 0.5) < 0.45).mean(axis=1)
        # Kolmogorov and Smirnov's test for each unknown, with Bonferroni's correction.
        p = min(1, places.shape[1] * stats.kstest(places, "uniform").pvalue.min())
        coverage = f"{covered.mean():.1%} ± {stats.sem(covered):.1%}"
        name = family.__name__.replace("_", " ")
        print(f"| {name} | {options.runs} | {options.runs - len(places)} | {coverage} | {p:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SPECRUNNER_CACHE"]:
        main()
