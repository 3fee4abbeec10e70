"""The exercises of a first course that have few data or none: networks, densities, formulas and summaries."""

from random_specs.draft import Draft


def network(draft: Draft) -> None:
    """A chain of causes, and a test of the last that was repeated."""
    length, chances = draft.size("causes", 1, 8), draft.random.uniform(0.05, 0.95, (8, 2)).round(2).tolist()
    draft.priors["c0"] = "Bernoulli(0.1)"
    draft.priors |= {f"c{k + 1}": f"Bernoulli({chances[k]}[c{k}])" for k in range(length - 1)}
    draft.columns["y"] = draft.random.binomial(1, 0.6, draft.size("tests", 2, 30))
    draft.likelihood["y"] = f"Bernoulli(where(c{length - 1} == 1, 0.7, 0.4))"
    draft.questions += ["P(c0 == 1)", *draft.some_of(["BF(c0 == 1)", "P(new(y) == 1)", "Table(c0)"], 0.5)]
    draft.show("derivation", {"plot": "graph"}, probability=0.6)


def hypotheses(draft: Draft) -> None:
    """A chance that is one of a list, or that may be exactly a half."""
    trials, values = draft.size("trials"), draft.size("values", 3, 200)
    draft.data |= {"n": trials, "y": int(draft.random.binomial(trials, 0.55))}
    listed = f"Choice(range(1, {values}) / {values + 1})"
    draft.priors["theta"] = draft.one_of(listed, "Mixture([0.5, 0.5], [Point(0.5), Beta(2, 2)])")
    draft.likelihood["y"] = "Binomial(n, theta)"
    draft.questions += ["E(theta)", *draft.some_of(["BF(theta > 0.5)", "HDI(theta)", "LogEvidence()"], 0.5)]
    draft.predict("new(y, n=10)", 5)
    draft.show("derivation", {"plot": "ppc"}, probability=0.6)


def density(draft: Draft) -> None:
    """A likelihood or a joint density that is written out."""
    if draft.trait("likelihood", "joint") == "joint":
        formula = draft.trait("a + b", "a * b^2 * (a < b)", "exp(-a * b)", "(a + b < 1) * a")
        draft.priors["(a, b)"] = f"Density({formula}, lower=0, upper=1)"
        draft.ask_about(draft.one_of("a", "(a + b)", "(a * b)"), 0.4)
        asked = ["Corr(a, b)", "P(a < b)", "E(a | b == 0.5)", "Formula(PDF(a))", "Formula(PDF(a | b))"]
    else:
        draft.columns["y"] = draft.random.beta(2, 1, draft.size()).round(3).clip(0.001, 0.999)
        formula = draft.trait("y^(theta - 1)", "exp(theta * y)", "1 + theta * y", "y * exp(-theta * y^2)")
        draft.priors["theta"] = draft.trait("Gamma(2, rate=1)", "Density(1 / (1 + theta)^3, lower=0)")
        draft.likelihood["y"] = f"Density({formula}, lower=0, upper=1)"
        draft.ask_about("theta", 2)
        draft.predict("new(y)", 0.6)
        draft.check()
        asked = ["MLE(theta)", "Fisher(theta, 2)", "NormalApprox(ETI(theta))", "Formula(E(theta))"]
    draft.questions += draft.some_of(asked, 0.35)
    draft.show("derivation", probability=0.6)


def normal_sample(draft: Draft) -> None:
    """A mean and a variance, from the values or from their summaries."""
    rows = draft.size()
    draft.priors |= {
        "reference": {"m": "Flat()", "v": "Density(1 / v, lower=0)"},
        "Jeffreys": {"(m, v)": "Jeffreys()"},
        "conjugate": {"m": "Normal(70, variance=v / 2)", "v": "InverseGamma(shape=2, scale=50)"},
        "independent": {"m": "Normal(70, sd=10)", "v": "ScaledInverseChiSquared(4, s=7)"},
    }[draft.trait("reference", "Jeffreys", "conjugate", "independent")]
    draft.likelihood["y"] = "Normal(m, variance=v)"
    if draft.trait("values", "values", "summaries") == "summaries":
        draft.derived["y"] = f"summarised(n={rows}, mean=75.2, sd=7.3)"
    else:
        draft.columns["y"] = draft.random.normal(75, 7, rows).round(1)
        draft.check()
    draft.ask_about(*draft.one_of(("m", 75), ("sqrt(v)", 7), ("(m + 2 * sqrt(v))", 89)))
    draft.predict("new(y)", 80)
    draft.questions += draft.some_of(["Posterior(m)", "Formula(E(m))", "E(m | v == 50)"], 0.3)
    draft.show("derivation", "conditionals", {"sampler": "gibbs"}, {"plot": "pairs"})
