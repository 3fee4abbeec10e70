from reporting import mean

NUTPIE = {"target_accept": 0.9}


def in_pymc(pm, data):
    mu, tau, z = pm.Normal("mu", 0, 20), pm.HalfCauchy("tau", 5), pm.Normal("z", shape=8)
    pm.Normal("y", mu + tau * z, data["se"], observed=data["y"])


def finish(draws, data, rng):
    theta = draws["mu"][..., None] + draws["tau"][..., None] * draws["z"]
    answers = {"school_a": mean(theta[..., 0]), "a_beats_c": mean(theta[..., 0] > theta[..., 2])}
    return {"mu": draws["mu"], "tau": draws["tau"], "theta": theta}, answers
