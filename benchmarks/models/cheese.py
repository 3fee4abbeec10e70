import numpy as np
from reporting import hdi, mean, summary

NUTPIE = {"adaptation": "low_rank", "target_accept": 0.95}
MONITORED = ("beta", "tau")


def inputs(data):
    design = np.column_stack([np.ones(len(data["taste"])), data["Acetic"], data["H2S"], data["Lactic"]])
    return {"n": len(design), "X": design, "taste": data["taste"]}


def in_pymc(pm, data):
    beta, tau = pm.Normal("beta", 0, 1000, shape=4), pm.Gamma("tau", 0.001, 0.001)
    pm.Normal("taste", inputs(data)["X"] @ beta, tau=tau, observed=data["taste"])


def finish(draws, data, rng):
    beta, sigma = draws["beta"], draws["tau"] ** -0.5
    fitted, expected = beta @ inputs(data)["X"].T, beta @ [1, 5.0, 7.1, 1.5]
    new = rng.normal(expected, sigma)
    r2 = [f.var(-1) / (f.var(-1) + (data["taste"] - f).var(-1)) for f in (fitted, rng.normal(fitted, sigma[..., None]))]
    print([summary(each) for each in (*r2, expected, new)])
    answers = {"lactic_matters": mean(beta[..., 3] > 0), "new_cheese": hdi(new)}
    return {"beta": beta, "tau": draws["tau"], "sigma": sigma}, answers
