import numpy as np
from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    centre = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * data["load"]
    logs, law = np.log(data["hours"]), pm.Normal.dist(centre, pm.HalfNormal("sigma", 2))
    pm.Censored("hours", law, lower=None, upper=np.where(data["running"], logs, np.inf), observed=logs)


def finish(draws, data, rng):
    return {name: draws[name] for name in ("a", "b", "sigma")}, {"factor": mean(np.exp(draws["b"]))}
