"""Models of a series: lags, recursions, chains and change points."""

import numpy as np

from random_specs.draft import SCALE_PRIORS, Draft


def _autoregressive(draft: Draft, rows: int, phi: float) -> np.ndarray:
    values = draft.random.normal(size=rows)
    for row in range(1, rows):
        values[row] += phi * values[row - 1]
    return values


def _forecast(draft: Draft, y: np.ndarray) -> None:
    draft.columns["y"] = y.round(2)
    draft.predict(f"new(y, ahead={draft.one_of(1, 3, 10)})", y[-1])
    draft.show({"plot": "forecast"}, {"predict": {"ahead": "range(1, 6)"}}, probability=0.5)
    draft.show("loo", {"plot": "ppc"}, "sensitivity", probability=0.25)


def autoregression(draft: Draft) -> None:
    draft.priors |= {"c": "Normal(0, sd=5)", "s": draft.trait(*SCALE_PRIORS)}
    draft.priors["phi"] = draft.trait("Normal(0, sd=1)", "Uniform(-1, 1)")
    draft.likelihood["y"] = "Normal(c + phi * lag(y), sd=s)"
    if draft.trait("one lag", "two lags") == "two lags":
        draft.priors["phi2"], draft.likelihood["y"] = (
            "Normal(0, sd=1)",
            "Normal(c + phi * lag(y) + phi2 * lag(y, 2), sd=s)",
        )
    _forecast(draft, 2 + _autoregressive(draft, draft.size(least=20), 0.6))
    draft.ask_about("phi", 0.6)


def recursion(draft: Draft) -> None:
    y, kind = _autoregressive(draft, draft.size(least=50, most=2000), 0.6), draft.trait("ARMA", "GARCH", "smoothing")
    draft.priors |= {"phi": "Beta(2, 2)", "s": "HalfNormal(scale=2)"}
    draft.likelihood["y"] = "Normal(m, sd=s)"
    if kind == "ARMA":
        draft.priors |= {"c": "Normal(0, sd=2)", "theta": "Uniform(-1, 1)"}
        draft.derived |= {"m": "c + phi * lag(y, first=0) + theta * lag(e, first=0)", "e": "y - m"}
    elif kind == "GARCH":
        draft.priors["share"], draft.likelihood["y"] = "Beta(2, 2)", "Normal(0, variance=v)"
        draft.derived["v"] = "s + phi * share * lag(y, first=0)^2 + phi * (1 - share) * lag(v, first=1)"
    else:
        draft.derived["m"] = "where(row == 0, 0, phi * lag(y) + (1 - phi) * lag(m))"
    _forecast(draft, y)
    draft.ask_about("phi", 0.6)


def chain(draft: Draft) -> None:
    rows, kind = draft.size(least=30, most=2000), draft.trait("local level", "hidden Markov", "drifting rate")
    walk = 0.2 * _autoregressive(draft, rows, 0.98)
    if kind == "hidden Markov":
        draft.priors |= {"stay[2]": "Beta(8, 2)", "m[2]": "Ordered(Normal(1, sd=3))", "s": "HalfNormal(scale=2)"}
        draft.priors["z[row]"] = "Chain(Bernoulli(0.5), Bernoulli(where(lag(z) == 1, stay[1], 1 - stay[0])))"
        draft.likelihood["y"] = "Normal(m[z], sd=s)"
        y = draft.random.normal(3 * (np.cumsum(draft.random.random(rows) < 0.12) % 2))
    else:
        draft.priors |= {"s": "HalfNormal(scale=0.5)", "z[row]": "Chain(Normal(0, sd=3), Normal(lag(z), sd=s))"}
        y, draft.likelihood["y"] = draft.random.poisson(np.exp(1 + walk)), "Poisson(exp(z))"
        if kind == "local level":
            draft.priors["noise"] = draft.one_of(*SCALE_PRIORS)
            y, draft.likelihood["y"] = draft.random.normal(walk, 0.5), "Normal(z, sd=noise)"
    _forecast(draft, y)
    draft.ask_about("s", 1 if kind == "hidden Markov" else 0.2)
    draft.questions.append("E(z[10])")


def change_point(draft: Draft) -> None:
    rows = draft.size(least=20, most=1000)
    t = draft.columns["t"] = np.arange(rows)
    mean, written = np.where(t <= rows // 3, 6, 3), "where(t <= last, before, after)"
    draft.priors["last"] = f"DiscreteUniform(0, {rows - 2})"
    if draft.trait("Poisson", "normal") == "Poisson":
        draft.columns["y"], draft.likelihood["y"] = draft.random.poisson(mean), f"Poisson({written})"
        draft.priors["before, after"] = "Gamma(2, rate=0.5)"
    else:
        draft.columns["y"], draft.likelihood["y"] = draft.random.normal(mean, 2).round(2), f"Normal({written}, sd=s)"
        draft.priors |= {"before, after": "Normal(5, sd=5)", "s": draft.one_of(*SCALE_PRIORS)}
    draft.questions += draft.some_of(["Mode(last)", "HDI(last)", f"P(last <= {rows // 3})"], 0.6)
    draft.ask_about("(before - after)", 3)
    draft.plot("fit")
    draft.check()
