import numpy as np
from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    a, b, c, d = (pm.Normal(name, 0, 2) for name in "abcd")
    active, rate = pm.math.invlogit(-c - d * data["z"]), pm.math.exp(a + b * data["x"])
    pm.ZeroInflatedPoisson("y", active, rate, observed=data["y"])


def finish(draws, data, rng):
    return {name: draws[name] for name in "abcd"}, {"ratio": mean(np.exp(draws["b"]))}
