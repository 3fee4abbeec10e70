"""The clinics' own risks are integrated out, and drawn afterwards."""

from reporting import mean

NUTPIE = {}


def in_pymc(pm, data):
    centre, weight = pm.Beta("centre", 2, 2), pm.LogNormal("weight", 3, 1)
    a, b = centre * weight, (1 - centre) * weight
    pm.BetaBinomial("events", n=data["patients"], alpha=a, beta=b, observed=data["events"])


def finish(draws, data, rng):
    centre, weight = draws["centre"], draws["weight"]
    a, b = (centre * weight)[..., None], ((1 - centre) * weight)[..., None]
    risk = rng.beta(a + data["events"], b + data["patients"] - data["events"])
    return {"centre": centre, "weight": weight, "risk": risk}, {"high": mean(risk[..., 0] > 0.2)}
