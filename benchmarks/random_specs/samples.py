"""Models of one or a few samples, without predictors."""

import numpy as np

from random_specs.draft import SCALE_PRIORS, Draft

# A likelihood, priors for theta that make it conjugate, other priors, theta's true value, and a simulation.
_ONE_UNKNOWN = {
    "Bernoulli(theta)": (
        ["Beta(2, 3)", "Beta(between=[0.2, 0.6], mass=0.9)", "Mixture([0.5, 0.5], [Beta(8, 2), Beta(2, 8)])"],
        ["LogitNormal(meanlogit=0, sdlogit=1)", "Density(sin(pi * theta), lower=0, upper=1)"],
        0.4,
        lambda random, rows: random.binomial(1, 0.4, rows),
    ),
    "Poisson(theta)": (
        ["Gamma(2, rate=0.5)", "Exponential(rate=0.1)"],
        ["LogNormal(meanlog=1, sdlog=1)", "Uniform(0, 50)", "HalfCauchy(scale=5)"],
        4,
        lambda random, rows: random.poisson(4, rows),
    ),
    "Exponential(rate=theta)": (
        ["Gamma(1, rate=2)", "Gamma(mean=1, variance=2)"],
        ["HalfNormal(scale=2)", "Weibull(2, scale=1)"],
        0.5,
        lambda random, rows: random.exponential(2, rows).round(3) + 0.001,
    ),
    "Normal(theta, sd=2)": (
        ["Normal(0, sd=10)", "Truncated(Normal(0, sd=10), lower=0)"],
        ["Cauchy(location=0, scale=5)", "Laplace(location=0, scale=3)"],
        3,
        lambda random, rows: random.normal(3, 2, rows).round(2),
    ),
    "Normal(0, variance=theta)": (
        ["InverseGamma(shape=3, scale=6)"],
        ["HalfNormal(scale=10)"],
        4,
        lambda random, rows: random.normal(0, 2, rows).round(2),
    ),
    "Uniform(0, theta)": (
        ["Pareto(shape=3, minimum=1)"],
        ["Gamma(2, rate=0.2)"],
        7,
        lambda random, rows: random.uniform(0, 7, rows).round(3),
    ),
}
# The true values are a = 3 and b = 2.
_TWO_UNKNOWNS = {
    "Normal(a, sd=b)": lambda random, rows: random.normal(3, 2, rows),
    "Gamma(a, rate=b)": lambda random, rows: random.gamma(3, 1 / 2, rows),
    "Weibull(a, scale=b)": lambda random, rows: 2 * random.weibull(3, rows),
    "Beta(a, b)": lambda random, rows: random.beta(3, 2, rows).clip(0.001, 0.999),
    "Cauchy(location=a, scale=b)": lambda random, rows: 3 + 2 * random.standard_cauchy(rows),
    "Laplace(location=a, scale=b)": lambda random, rows: random.laplace(3, 2, rows),
    "Gumbel(location=a, scale=b)": lambda random, rows: random.gumbel(3, 2, rows),
    "Truncated(Normal(a, sd=b), lower=2)": lambda random, rows: (y := random.normal(3, 2, 9 * rows))[y > 2][:rows],
}


def conjugate(draft: Draft) -> None:
    _one_unknown(draft, is_conjugate=True)
    draft.show("derivation", probability=0.8)
    draft.questions += draft.some_of(["Formula(E(theta))", "Formula(PDF(theta))", "Posterior(theta)"], 0.25)


def one_unknown(draft: Draft) -> None:
    _one_unknown(draft, is_conjugate=False)
    draft.show("derivation", {"sampler": "importance"}, {"sampler": "rejection"}, probability=0.15)


def _one_unknown(draft: Draft, is_conjugate: bool) -> None:
    likelihood = draft.trait(*_ONE_UNKNOWN)
    conjugate_priors, other_priors, truth, simulate = _ONE_UNKNOWN[likelihood]
    priors = conjugate_priors if is_conjugate else other_priors
    y = draft.columns["y"] = simulate(draft.random, draft.size())
    draft.priors["theta"], draft.likelihood["y"] = draft.trait(*priors), likelihood
    draft.ask_about("theta", truth)
    draft.predict("new(y)", y.mean())
    draft.questions += draft.some_of(["LogEvidence()", "MLE(theta)", "MAP(theta)", "P(max(rep(y)) >= max(y))"], 0.2)
    draft.check()
    draft.plot({"kind": "posterior", "likelihood": True}, {"kind": "ppc", "of": "var(y) / mean(y)"}, probability=0.15)
    if draft.chance(0.25):
        draft.traits.append("each prior")
        draft.scenarios = {f"prior {n}": {"priors": {"theta": p}} for n, p in enumerate(priors + other_priors[:1])}
        draft.show("compare", probability=0.7)


def two_unknowns(draft: Draft) -> None:
    likelihood = draft.trait(*_TWO_UNKNOWNS)
    y = draft.columns["y"] = _TWO_UNKNOWNS[likelihood](draft.random, draft.size()).round(3)
    draft.priors |= {"a": draft.one_of("Gamma(2, rate=0.5)", "Uniform(0, 20)"), "b": draft.one_of(*SCALE_PRIORS)}
    draft.likelihood["y"] = likelihood
    draft.ask_about(*draft.one_of(("a", 3), ("b", 2), ("a / b", 1.5)))
    draft.predict("new(y)", np.median(y))
    draft.questions += draft.some_of(["Corr(a, b)", "MAP(a)", "MLE(b)", "NormalApprox(P(a > 3))", "LogEvidence()"], 0.2)
    draft.check()
    draft.plot("pairs", "laplace", probability=0.25)
    proposal = {"a": "Normal(a, sd=0.3)", "b": "LogNormal(meanlog=log(b), sdlog=0.2)"}
    draft.show({"sampler": {"kind": "metropolis", "proposal": proposal}}, probability=0.2)


def two_samples(draft: Draft) -> None:
    rows = draft.size()
    group = draft.groups("g", rows, 2)
    draft.columns["y"] = draft.random.normal(10 + group, 2 + group).round(2)
    priors = draft.trait("conjugate", "semi-conjugate", "unequal sds", "robust")
    draft.priors["mu[g]"] = f"Normal(10, sd={'3 * sigma' if priors == 'conjugate' else 10})"
    if "conjugate" in priors:
        draft.priors["v"], draft.derived["sigma"] = "InverseGamma(shape=2, scale=4)", "sqrt(v)"
        draft.likelihood["y"] = "Normal(mu[g], variance=v)"
        draft.show("derivation", "conditionals", {"sampler": "gibbs"})
    elif priors == "robust":
        draft.priors |= {"sigma[g]": draft.one_of(*SCALE_PRIORS), "nu": "Gamma(2, rate=0.1)"}
        draft.likelihood["y"] = "StudentT(df=nu, location=mu[g], scale=sigma[g])"
    else:
        draft.priors["sigma[g]"], draft.likelihood["y"] = draft.one_of(*SCALE_PRIORS), "Normal(mu[g], sd=sigma[g])"
    draft.ask_about('(mu["g1"] - mu["g0"])', 1)
    draft.questions += draft.some_of(['P(new(y, g="g1") > new(y, g="g0"))'], 0.5)
    draft.check()
    draft.plot("fit", "forest")


def decision(draft: Draft) -> None:
    """How much to stock, or whether to open."""
    mean = draft.size("a day", 3, 60)
    draft.columns["y"] = draft.random.poisson(mean, draft.size(most=1000))
    draft.priors["r"] = draft.trait("Gamma(2, rate=0.1)", "LogNormal(meanlog=2, sdlog=1.5)")
    draft.likelihood["y"] = "Poisson(r)"
    choice = draft.trait("stock", "action", "real amount", "LINEX")
    draft.decisions["d"], draft.derived["gain"] = {
        "stock": (f"range(0, {2 * mean})", "5 * min(r, d) - 2 * d"),
        "action": (["open", "close"], f'where(d == "open", 5 * (r - {mean}), 0)'),
        "real amount": ({"between": [0, "inf"]}, "5 * min(r, d) - 2 * d"),
        "LINEX": ({"between": [0, 200]}, "1 + (d - r) / 2 - exp((d - r) / 2)"),
    }[choice]
    draft.questions += ["ArgMax(E(gain))", *draft.some_of(["Max(E(gain))", "EVPI(gain)"], 0.6)]
    if choice in ("stock", "real amount"):
        draft.questions.append("ArgMax(E(5 * min(new(y), d) - 2 * d))")
    draft.plot({"kind": "answer", "of": "q0"}, probability=0.6)


def sweep(draft: Draft) -> None:
    trials = draft.data["n"] = draft.size("trials", 10, 60)
    draft.priors["theta"] = draft.trait("Beta(4, 8)", "Jeffreys()", "LogitNormal(meanlogit=0, sdlogit=1)")
    draft.likelihood["k"], draft.sweep["k"] = "Binomial(n, theta)", f"range(0, {trials})"
    draft.questions += ["P(theta > 0.5)", *draft.some_of(["E(theta)", "HDI(theta)"], 0.5)]
    draft.outputs = [{"plot": {"kind": "answer", "of": "q0"}}]


def mixture(draft: Draft) -> None:
    rows, random = draft.size(least=40), draft.random
    second = random.random(rows) < 0.35
    draft.priors["w"] = "Beta(2, 2)"
    kind = draft.trait("normals", "classes", "zero-inflated", "Poissons", "outliers")
    if kind in ("normals", "classes"):
        y = random.normal(5 * second, 1).round(2)
        draft.priors |= {"m[2]": "Ordered(Normal(2, sd=5))", "s": draft.one_of(*SCALE_PRIORS)}
        parts = "Normal(m[0], sd=s), Normal(m[1], sd=s)"
    elif kind == "outliers":
        y, parts = random.normal(2, 1 + 4 * second).round(2), "Normal(m, sd=s), Normal(m, sd=5 * s)"
        draft.priors |= {"m": "Normal(0, sd=10)", "s": draft.one_of(*SCALE_PRIORS)}
    elif kind == "Poissons":
        y, parts = random.poisson(2 + 9 * second), "Poisson(m[0]), Poisson(m[1])"
        draft.priors["m[2]"] = "Ordered(Gamma(2, rate=0.3))"
    else:
        y, parts, draft.priors["m"] = random.poisson(4 * second), "Point(0), Poisson(m)", "Gamma(2, rate=0.5)"
    draft.columns["y"], draft.likelihood["y"] = y, f"Mixture([1 - w, w], [{parts}])"
    if kind == "classes":
        draft.priors["z[row]"], draft.likelihood["y"] = "Bernoulli(w)", "Normal(m[z], sd=s)"
        draft.questions.append("P(z[0] == 1)")
    draft.ask_about("w", 0.35)
    draft.check()


def many_rates(draft: Draft) -> None:
    """A hierarchy with one unknown for each row."""
    rows, random = draft.size(least=8, most=1000), draft.random
    n = draft.columns["n"] = random.integers(10, 200, rows)
    kind = draft.trait("beta-binomial", "gamma-Poisson", "known errors", "empirical Bayes")
    if kind == "beta-binomial":
        y, likelihood = random.binomial(n, random.beta(4, 16, rows)), "Binomial(n, theta)"
        draft.priors |= {"m": "Beta(1, 1)", "k": "LogNormal(meanlog=3, sdlog=1.5)"}
        draft.priors["theta[row]"] = "Beta(m * k, (1 - m) * k)"
    elif kind == "gamma-Poisson":
        y, likelihood = random.poisson(n * random.gamma(4, 0.05, rows)), "Poisson(n * theta)"
        draft.priors |= {"m": "Exponential(rate=1)", "k": "Gamma(1, rate=0.1)", "theta[row]": "Gamma(k, rate=k / m)"}
    else:
        y, likelihood = random.normal(0.2, np.sqrt(1 + 25 / n)).round(2), "Normal(theta, sd=5 / sqrt(n))"
        draft.priors |= {"m": "Normal(0, sd=5)", "k": draft.one_of(*SCALE_PRIORS), "theta[row]": "Normal(m, sd=k)"}
        if kind == "empirical Bayes":
            draft.priors |= {"m": "EmpiricalBayes()", "k": "EmpiricalBayes(lower=0)"}
    draft.columns["y"], draft.likelihood["y"] = y, likelihood
    draft.ask_about("theta[0]", 0.2)
    draft.questions += draft.some_of(["P(theta[0] > theta[1])", "P(theta[2] == max(theta))", "E(m)"], 0.4)
    draft.plot({"kind": "forest", "of": "theta"}, probability=0.6)
    draft.check()


def table(draft: Draft) -> None:
    """Counts in categories, or a frequency table with an open last class."""
    total, kinds = draft.size("counted", 30), draft.size("classes", 3, 12)
    if draft.trait("multinomial", "frequencies") == "multinomial":
        counts = draft.random.multinomial(total, draft.random.dirichlet(np.full(kinds, 4)))
        draft.data["y"] = {f"c{kind}": int(count) for kind, count in enumerate(counts)}
        draft.priors["p[y]"], draft.likelihood["y"] = f"Dirichlet({[1] * kinds})", f"Multinomial({total}, p)"
        draft.ask_about(draft.one_of('p["c0"]', '(p["c0"] - p["c1"])'), 1 / kinds)
        draft.show("derivation", {"plot": "forest"})
        return
    counts = np.bincount(draft.random.poisson(kinds / 2, total).clip(0, kinds), minlength=kinds + 1)
    draft.columns |= {"y": range(kinds + 1), "top": [*range(kinds), np.inf], "count": counts}
    draft.priors["r"], draft.likelihood["y"] = "Gamma(1, rate=0.2)", "Weighted(Censored(Poisson(r), until=top), count)"
    draft.ask_about("r", kinds / 2)
    draft.predict("new(y)", kinds / 2)


def multivariate(draft: Draft) -> None:
    rows, width = draft.size(), draft.size("columns", 2, 5)
    shared = draft.random.normal(size=rows)
    draft.columns |= {f"y{k}": (k + shared + draft.random.normal(size=rows)).round(2) for k in range(width)}
    draft.derived["Y"], draft.priors["mu[Y]"] = f"columns({', '.join(draft.columns)})", "Normal(0, sd=10)"
    if draft.trait("inverse Wishart", "LKJ") == "LKJ":
        draft.priors |= {"R[Y, Y]": "LKJ(2)", "s[Y]": "HalfNormal(scale=3)"}
        draft.derived["S"] = "diag(s) @ R @ diag(s)"
    else:
        draft.priors["S[Y, Y]"] = f"InverseWishart(df={width + 2}, scale={np.eye(width, dtype=int).tolist()})"
    draft.likelihood["Y"] = "MvNormal(mu, covariance=S)"
    draft.ask_about('(mu["y1"] - mu["y0"])', 1)
    draft.questions.append('E(S["y0", "y1"] / sqrt(S["y0", "y0"] * S["y1", "y1"]))')
    draft.show("loo", {"plot": "ppc"})


def population(draft: Draft) -> None:
    """An unknown whole number, by capture and recapture."""
    size = draft.size("animals", 50, 3000)
    marked = size // 4
    draft.data |= {"marked": marked, "y": int(draft.random.hypergeometric(marked, size - marked, marked))}
    draft.priors["N"] = draft.trait(f"DiscreteUniform({2 * marked}, {5 * size})", f"Poisson({size})")
    draft.likelihood["y"] = "Binomial(marked, min(1, marked / N))"
    draft.ask_about("N", size)
