from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    a, b, sigma = pm.Normal("a", 15, 10), pm.Normal("b", 0, 2), pm.HalfNormal("sigma", 5)
    pm.StudentT("loss", nu=4, mu=a + b * (data["air"] - 60), sigma=sigma, observed=data["loss"])


def finish(draws, data, rng):
    return {name: draws[name] for name in ("a", "b", "sigma")}, {"steep": mean(draws["b"] > 1)}
