"""Models of a fixed size that are hard to solve quickly. Only their data are drawn."""

import numpy as np

from random_specs.draft import Draft


def _normal_groups(draft: Draft, rows: int, count: int) -> np.ndarray:
    """Add a one-way normal hierarchy but for its response. Returns each row's true mean."""
    draft.priors |= {"mu": "Normal(0, sd=10)", "tau, s": "HalfNormal(scale=3)", "u[g]": "Normal(mu, sd=tau)"}
    draft.questions += ["E(tau)", "P(mu > 1)", 'ETI(u["g0"])']
    return draft.random.normal(1, 1, count)[draft.groups("g", rows, count)]


def crossed(draft: Draft) -> None:
    mean = _normal_groups(draft, 400, 50) + draft.random.normal(0, 0.7, 10)[draft.groups("h", 400, 10)]
    draft.priors |= {"omega": "HalfNormal(scale=3)", "v[h]": "Normal(0, sd=omega)"}
    draft.columns["y"], draft.likelihood["y"] = draft.random.normal(mean).round(2), "Normal(u[g] + v[h], sd=s)"


def slopes(draft: Draft) -> None:
    mean = _normal_groups(draft, 64, 16)
    x = draft.columns["x"] = draft.random.normal(size=64).round(2)
    mean += draft.random.normal(1, 0.5, 16)[np.unique(draft.columns["g"], return_inverse=True)[1]] * x
    draft.priors |= {"b": "Normal(0, sd=10)", "omega": "HalfNormal(scale=3)", "v[g]": "Normal(b, sd=omega)"}
    draft.columns["y"], draft.likelihood["y"] = draft.random.normal(mean, 0.5).round(2), "Normal(u[g] + v[g] * x, sd=s)"


def far_forecast(draft: Draft) -> None:
    draft.columns["y"] = np.convolve(draft.random.normal(size=100), 0.7 ** np.arange(20))[:100].round(2)
    draft.priors |= {"c, phi": "Normal(0, sd=1)", "s": "Uniform(0, 10)"}
    draft.likelihood["y"] = "Normal(c + phi * lag(y), sd=s)"
    draft.questions.append("HDI(new(y, ahead=10))")


def many_groups(draft: Draft) -> None:
    mean = _normal_groups(draft, 40_000, 10_000)
    draft.columns["y"], draft.likelihood["y"] = draft.random.normal(mean).round(2), "Normal(u[g], sd=s)"


def _counts(draft: Draft, predictors: int) -> np.ndarray:
    """Add 300 random effects and some predictors, of which two matter. Returns counts that follow them."""
    x = draft.random.normal(size=(predictors, 1200)).round(2)
    draft.columns |= {f"x{k}": column for k, column in enumerate(x)}
    draft.derived["X"] = f"columns({', '.join(draft.columns)})"
    draft.priors |= {"a, beta[X]": "Normal(0, sd=2)", "tau": "HalfNormal(scale=1)", "u[g]": "Normal(0, sd=tau)"}
    effects = draft.random.normal(0, 0.5, 300)[draft.groups("g", 1200, 300)]
    draft.questions.append("E(tau)")
    return draft.random.poisson(np.exp(1 + 0.4 * x[0] + 0.05 * x[1] + effects))


def selected_counts(draft: Draft) -> None:
    draft.columns["y"], draft.priors["included[X]"] = _counts(draft, 5), "Bernoulli(0.5)"
    draft.likelihood["y"] = "Poisson(exp(a + X @ (included * beta) + u[g]))"
    draft.questions.append("E(included)")


def inflated_counts(draft: Draft) -> None:
    draft.columns["y"], draft.priors["w"] = _counts(draft, 2) * (draft.random.random(1200) > 0.25), "Beta(1, 1)"
    draft.likelihood["y"] = "Mixture([w, 1 - w], [Point(0), Poisson(exp(a + X @ beta + u[g]))])"
    draft.questions.append("HDI(w)")
