"""With 25 rows in each group, the centred form gives PyMC and Stan more effective draws than the other."""

import numpy as np
from reporting import mean

NUTPIE = {}
MONITORED = ("mu", "b", "c", "tau", "a")


def inputs(data):
    return {**data, "n": len(data["y"]), "k": data["group"].max() + 1, "group": data["group"] + 1}


def in_pymc(pm, data):
    mu, b, c = (pm.Normal(name, 0, 2) for name in ("mu", "b", "c"))
    a = pm.Normal("a", mu, pm.HalfNormal("tau", 1), shape=int(data["group"].max()) + 1)
    pm.Bernoulli("y", logit_p=a[data["group"]] + b * data["x"] + c * data["z"], observed=data["y"])


def in_bambi(bmb, frame):
    priors = {name: bmb.Prior("Normal", mu=0, sigma=2) for name in ("Intercept", "x", "z")}
    priors["1|group"] = bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=1))
    model = bmb.Model("y ~ x + z + (1|group)", frame, "bernoulli", priors, center_predictors=False)
    return model, {"mu": "Intercept", "b": "x", "c": "z", "tau": "1|group_sigma", "offsets": "1|group"}


def finish(draws, data, rng):
    if "offsets" in draws:
        draws["a"] = draws["mu"][..., None] + draws["offsets"]
    return {name: draws[name] for name in MONITORED}, {"odds_ratio": mean(np.exp(draws["b"]))}
