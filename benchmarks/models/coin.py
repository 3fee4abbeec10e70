from reporting import hdi, mean

NUTPIE = {}


def in_pymc(pm, data):
    pm.Binomial("heads", len(data["heads"]), pm.Beta("theta", 2, 3), observed=data["heads"].sum())


def finish(draws, data, rng):
    return {"theta": draws["theta"]}, {"mean": mean(draws["theta"]), "interval": hdi(draws["theta"])}
