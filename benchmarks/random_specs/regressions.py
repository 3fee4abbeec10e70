"""Regressions: a linear predictor `eta` of some form, crossed with a response of some family."""

import numpy as np

from random_specs.draft import SCALE_PRIORS, Draft

_FAMILIES = ("normal", "normal", "normal", "logistic", "binomial", "Poisson", "negative binomial", "Student", "gamma")


def _invlogit(eta):
    return 1 / (1 + np.exp(-eta))


def _predictor(draft: Draft, rows: int, name: str = "x") -> np.ndarray:
    draft.columns[name] = draft.random.normal(size=rows).round(2)
    return draft.columns[name]


def _line(draft: Draft, rows: int) -> np.ndarray:
    """Add x, and the priors of the a and b in a + b * x. Returns that line's true values."""
    draft.priors["a, b"] = draft.one_of("Normal(0, sd=2.5)", "Normal(0, sd=10)")
    return 0.5 + 0.6 * _predictor(draft, rows)


def respond(draft: Draft, eta: np.ndarray, at: dict, families=_FAMILIES) -> None:
    """Add a response y that depends on `eta`, predictions `at` these inputs, and checks."""
    random, family = draft.random, draft.trait(*families)
    if family == "binomial":
        draft.columns["n"], at = random.integers(5, 30, len(eta)), at | {"n": 20}
    y, likelihood = {
        "normal": lambda: (random.normal(eta, 0.8).round(2), "Normal(eta, sd=s)"),
        "Student": lambda: ((eta + random.standard_t(4, len(eta))).round(2), "StudentT(df=4, location=eta, scale=s)"),
        "logistic": lambda: (random.binomial(1, _invlogit(eta)), "Bernoulli(invlogit(eta))"),
        "binomial": lambda: (random.binomial(draft.columns["n"], _invlogit(eta)), "Binomial(n, invlogit(eta))"),
        "Poisson": lambda: (random.poisson(np.exp(eta)), "Poisson(exp(eta))"),
        "negative binomial": lambda: (
            random.poisson(random.gamma(3, np.exp(eta) / 3)),
            "NegativeBinomial(mean=exp(eta), dispersion=s)",
        ),
        "gamma": lambda: (random.gamma(3, np.exp(eta) / 3).round(3) + 0.001, "Gamma(s, rate=s / exp(eta))"),
    }[family]()
    if family not in ("logistic", "binomial", "Poisson"):
        draft.priors["s"] = draft.one_of(*SCALE_PRIORS)
    draft.columns["y"], draft.likelihood["y"] = y, likelihood
    draft.predict(f"new(y, {', '.join(f'{name}={value!r}' for name, value in at.items())})", y.mean())
    draft.show({"predict": at}, {"plot": "fit"}, probability=0.5)
    if draft.chance(0.1):
        draft.traits.append("weights")
        draft.columns["w"], draft.likelihood["y"] = random.integers(1, 5, len(y)), f"Weighted({likelihood}, weights=w)"
        return
    if draft.chance(0.15):
        draft.traits.append("gaps in y")
        draft.columns["y"] = np.where(np.arange(len(y)) % 12 == 5, np.nan, y)
        draft.questions.append("E(y[5])")
    draft.show("r2")
    draft.check()


def line(draft: Draft) -> None:
    eta = _line(draft, draft.size())
    draft.derived["eta"] = "a + b * x"
    respond(draft, eta, {"x": 1.5})
    draft.ask_about("b", 0.6)
    draft.questions += draft.some_of(["Median(-a / b)", "MAP(b)", "MLE(b)", "LogEvidence()", "Corr(a, b)"], 0.15)
    draft.plot("pairs", "laplace", probability=0.2)
    if draft.chance(0.3):
        draft.traits.append("or a curve")
        curve = {"priors": {"c": "Normal(0, sd=1)"}, "derived": {"eta": "a + b * x + c * x^2"}}
        draft.scenarios = {"line": {}, "curve": curve}
        draft.outputs.append("compare")


def textbook(draft: Draft) -> None:
    """Predictors in their own units, under the vague priors of older books."""
    rows, width = draft.size(least=20), draft.size("predictors", 1, 4)
    eta = 0.5 + sum(0.5 * _predictor(draft, rows, f"x{k}") for k in range(width))
    at = {name: 50 * (1 + k) for k, name in enumerate(draft.columns)}
    draft.columns |= {name: (middle * (1 + draft.columns[name] / 8)).round(1) for name, middle in at.items()}
    draft.derived |= {"X": f"columns(1, {', '.join(at)})", "eta": "X @ beta"}
    draft.priors["beta[X]"] = draft.trait("Flat()", "Normal(0, sd=1000)", "Normal(0, sd=100)")
    respond(draft, eta, at, ("normal", "normal", "logistic", "Poisson"))
    if "s" in draft.priors and draft.trait("reference", "precision") == "reference":
        draft.priors["s"] = "Density(1 / s, lower=0)"
    elif draft.priors.pop("s", None):
        draft.priors["tau"], draft.derived["s"] = "Gamma(0.001, rate=0.001)", "1 / sqrt(tau)"
    draft.ask_about('beta["x0"]', 0.08)
    draft.plot("pairs", "laplace", probability=0.15)


def growth(draft: Draft) -> None:
    """Each subject is measured at the same times, and has a line of its own."""
    subjects, times = draft.size("subjects", 8, 200), draft.size("times", 3, 10)
    subject, x = np.divmod(np.arange(subjects * times), times)
    draft.columns |= {"g": subject, "x": x}
    lines = draft.random.multivariate_normal([1, 0.3], [[0.5, 0.05], [0.05, 0.04]], subjects)[subject]
    draft.priors |= {"m[2]": "Normal(0, sd=5)", "tau[2]": draft.one_of(*SCALE_PRIORS)}
    if draft.trait("independent", "correlated") == "correlated":
        draft.priors |= {"R[2, 2]": "LKJ(2)", "u[g, 2]": "MvNormal(m, covariance=diag(tau) @ R @ diag(tau))"}
        draft.derived["eta"] = "u[g, 0] + u[g, 1] * x"
    else:
        draft.priors |= {"u[g]": "Normal(m[0], sd=tau[0])", "v[g]": "Normal(m[1], sd=tau[1])"}
        draft.derived["eta"] = "u[g] + v[g] * x"
    respond(draft, lines[:, 0] + lines[:, 1] * x, {"g": 0, "x": times}, ("normal",))
    draft.ask_about("m[1]", 0.3)


def multiple(draft: Draft) -> None:
    rows = draft.size(least=30)
    names = [f"x{k}" for k in range(draft.size("predictors", 2, min(20, rows // 8)))]
    eta = 0.5 + sum(0.6 / (1 + k) * _predictor(draft, rows, name) for k, name in enumerate(names))
    eta += 0.3 * draft.groups("g", rows, 3)
    draft.derived |= {"X": f"columns({', '.join(names)}, g)", "eta": "a + X @ beta"}
    prior = draft.trait("Normal(0, sd=2.5)", "Normal(0, sd=2.5)", "Normal(0, sd=tau)", "Laplace(location=0, scale=1)")
    draft.priors |= {"a": "Normal(0, sd=5)", "beta[X]": prior} | ({"tau": SCALE_PRIORS[0]} if "tau" in prior else {})
    respond(draft, eta, dict.fromkeys(names, 0.5) | {"g": "g1"})
    draft.ask_about('beta["x0"]', 0.6)
    draft.plot("forest")


def selection(draft: Draft) -> None:
    rows = draft.size(least=40, most=1000)
    names = [f"x{k}" for k in range(draft.size("predictors", 3, 15))]
    eta = 0.5 + sum(0.6 * (k < 2) * _predictor(draft, rows, name) for k, name in enumerate(names))
    draft.derived |= {"X": f"columns({', '.join(names)})", "eta": "a + X @ (included * beta)"}
    draft.priors |= {"a": "Normal(0, sd=5)", "beta[X]": "Normal(0, sd=1)", "included[X]": "Bernoulli(0.5)"}
    respond(draft, eta, dict.fromkeys(names, 0.5), ("normal", "normal", "logistic", "Poisson"))
    draft.questions.append("E(included)")


def anova(draft: Draft) -> None:
    rows = draft.size(least=24)
    levels = draft.size("levels", 3, min(12, rows // 6))
    eta = draft.random.normal(0.5, 0.5, levels)[draft.groups("g", rows, levels)] + 0.4 * draft.groups("h", rows, 3)
    draft.priors |= {"a": "Normal(0, sd=5)", "u[g]": "ZeroSumNormal(sd=2)", "v[h]": "ZeroSumNormal(sd=2)"}
    draft.derived["eta"] = "a + u[g] + v[h]"
    respond(draft, eta, {"g": "g0", "h": "h1"})
    draft.ask_about('(u["g1"] - u["g0"])', 0)
    draft.questions += draft.some_of(["P(contrasts(u) > 0)", 'P(u["g0"] == max(u))'], 0.4)
    draft.plot({"kind": "forest", "of": "contrasts(u)"})


def multilevel(draft: Draft) -> None:
    rows = draft.size(least=40)
    eta, count = _line(draft, rows), draft.size("groups", 5, min(300, rows // 4))
    group = draft.groups("g", rows, count)
    eta += draft.random.normal(0, 0.6, count)[group]
    draft.priors |= {"tau": draft.one_of(*SCALE_PRIORS), "u[g]": "Normal(a, sd=tau)"}
    draft.derived["eta"], at = "u[g] + b * x", {"x": 1, "g": "g0"}
    effects = draft.trait("intercepts", "intercepts", "slopes", "crossed")
    if effects == "slopes":
        eta += draft.random.normal(0, 0.3, count)[group] * draft.columns["x"]
        draft.priors |= {"omega": SCALE_PRIORS[0], "v[g]": "Normal(b, sd=omega)"}
        draft.derived["eta"] = "u[g] + v[g] * x"
    elif effects == "crossed":
        eta += draft.random.normal(0, 0.4, 8)[draft.groups("h", rows, 8)]
        draft.priors |= {"omega": SCALE_PRIORS[0], "v[h]": "Normal(0, sd=omega)"}
        draft.derived["eta"], at["h"] = "u[g] + v[h] + b * x", "h0"
    respond(draft, eta, at)
    draft.ask_about(*draft.one_of(("b", 0.6), ("tau", 0.6), ('u["g0"]', 0.5)))
    draft.questions += draft.some_of(["ETI(new(u, g=unseen))"], 0.4)
    draft.plot({"kind": "forest", "of": "u"})


def smooth(draft: Draft) -> None:
    form = draft.trait("spline", "penalised spline", "Gaussian process", "saturation")
    rows = draft.size(least=20, most=120 if form == "Gaussian process" else 4000)
    x = draft.columns["x"] = draft.random.uniform(0, 10, rows).round(2)
    eta = 1 + np.sin(x)
    if form == "Gaussian process":
        kernel = draft.one_of("squared_exponential(x, length=r)", "matern(x, length=r, nu=3/2)")
        draft.priors |= {"r": "Gamma(6, rate=4)", "amplitude": "HalfNormal(scale=2)"}
        draft.priors["f[row]"], draft.derived["eta"] = f"GP(mean=0, covariance=amplitude^2 * {kernel})", "1 + f"
    elif form == "saturation":
        eta, draft.derived["eta"] = 3 * x / (2 + x), "top * x / (half + x)"
        draft.priors["top, half"] = "LogNormal(meanlog=1, sdlog=0.7)"
    else:
        draft.derived |= {"B": f"bspline(x, knots={draft.size('knots', 3, min(20, rows // 5))})", "eta": "a + B @ c"}
        draft.priors |= {"a": "Normal(0, sd=3)", "c[B]": "Normal(0, sd=2)"}
        if form == "penalised spline":
            draft.priors |= {"tau": SCALE_PRIORS[0], "c[B]": "Normal(0, sd=tau)"}
    respond(draft, eta, {"x": float(np.median(x))}, ("normal", "normal", "normal", "Poisson", "binomial"))
    draft.questions.append(f"E(new(eta, x={np.quantile(x, [0.2, 0.5, 0.8]).round(2).tolist()}))")


def categories(draft: Draft) -> None:
    rows = draft.size(least=40)
    x = _predictor(draft, rows)
    draft.columns["y"] = np.digitize(x + draft.random.logistic(size=rows), [-1, 0.3, 1.5][: draft.one_of(2, 3)])
    if draft.trait("ordered", "multinomial logit") == "ordered":
        draft.priors |= {"b": "Normal(0, sd=2)", f"c[{max(draft.columns['y'])}]": "Ordered(Normal(0, sd=3))"}
        draft.likelihood["y"] = "OrderedLogistic(location=b * x, cutpoints=c)"
        draft.ask_about("b", 1)
    else:
        draft.priors["u[levels(y)], v[levels(y)]"] = "Normal(0, sd=2)"
        draft.likelihood["y"] = "Categorical(logit=u + v * x)"
    draft.questions.append("Table(new(y, x=1))")
    draft.show({"plot": "fit"}, {"plot": "ppc"}, "loo", {"predict": {"x": [0, 1]}}, probability=0.5)


def survival(draft: Draft) -> None:
    rows = draft.size(least=20)
    time = np.exp(1 + 0.5 * draft.groups("g", rows, 2)) * draft.random.weibull(1.3, rows) + 0.01
    draft.priors["a, b"], draft.derived["eta"] = "Normal(0, sd=3)", 'a + b * (g == "g1")'
    law = draft.trait("Exponential(rate=exp(-eta))", "Weibull(k, scale=exp(eta))", "LogNormal(meanlog=eta, sdlog=k)")
    if "(rate" not in law:
        draft.priors["k"] = "LogNormal(meanlog=0, sdlog=0.5)"
    if draft.trait("right-censored", "right-censored", "in intervals") == "in intervals":
        draft.columns |= {"y": np.floor(time) + 0.001, "top": np.floor(time) + 1}
        draft.likelihood["y"] = f"Censored({law}, until=top)"
    else:
        end = draft.random.uniform(2, 10, rows)
        draft.columns |= {"y": np.minimum(time, end).round(2), "alive": (time > end).astype(int)}
        draft.likelihood["y"] = f"Censored({law}, right=alive)"
    draft.ask_about("exp(b)", 1.6)
    draft.predict('new(y, g="g1")', 4)
    draft.plot("survival", "hazard", probability=0.6)
    draft.check()


def uncertain_predictor(draft: Draft) -> None:
    rows = draft.size(least=20, most=1000)
    eta, x = _line(draft, rows), draft.columns["x"]
    draft.columns["y"] = draft.random.normal(eta, 0.8).round(2)
    draft.priors |= {"s": draft.one_of(*SCALE_PRIORS), "m": "Normal(0, sd=3)"}
    if draft.trait("gaps in x", "measurement error") == "gaps in x":
        draft.columns["x"] = np.where(np.arange(rows) % 10 == 3, np.nan, x)
        draft.likelihood |= {"x": "Normal(m, sd=1)", "y": "Normal(a + b * x, sd=s)"}
    else:
        draft.columns["x"], draft.priors["truth[row]"] = draft.random.normal(x, 0.4).round(2), "Normal(m, sd=1)"
        draft.likelihood |= {"x": "Normal(truth, sd=0.4)", "y": "Normal(a + b * truth, sd=s)"}
    draft.ask_about("b", 0.6)
    draft.plot("ppc", "pairs")
