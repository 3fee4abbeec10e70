from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    ability = pm.Normal("ability", 0, pm.HalfNormal("spread", 2), shape=int(data["person"].max()) + 1)
    difficulty = pm.Normal("difficulty", 0, 2, shape=int(data["item"].max()) + 1)
    pm.Bernoulli("right", logit_p=ability[data["person"]] - difficulty[data["item"]], observed=data["right"])


def finish(draws, data, rng):
    shown = {name: draws[name] for name in ("spread", "ability", "difficulty")}
    return shown, {"gap": mean(draws["difficulty"][..., 1] - draws["difficulty"][..., 0])}
