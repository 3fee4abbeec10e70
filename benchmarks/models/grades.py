from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    b, c = pm.Normal("b", 0, 2), pm.Normal("c", 0, 2)
    cuts = pm.Normal("cuts", 0, 3, shape=3, transform=pm.distributions.transforms.ordered, initval=[-1, 0, 1])
    pm.OrderedLogistic("y", b * data["x"] + c * data["z"], cuts, observed=data["y"], compute_p=False)


def finish(draws, data, rng):
    return {name: draws[name] for name in ("b", "c", "cuts")}, {"stronger": mean(draws["b"] > draws["c"])}
