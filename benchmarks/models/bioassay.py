import numpy as np
from reporting import mean, quantile

NUTPIE = {}
MONITORED = ("alpha", "beta")


def inputs(data):
    return {"n": len(data["deaths"]), **data}


def in_pymc(pm, data):
    alpha, beta = pm.Normal("alpha", 0, 2), pm.Normal("beta", 0, 10)
    pm.Binomial("deaths", data["animals"], logit_p=alpha + beta * data["log_dose"], observed=data["deaths"])


def in_bambi(bmb, frame):
    priors = {"Intercept": bmb.Prior("Normal", mu=0, sigma=2), "log_dose": bmb.Prior("Normal", mu=0, sigma=10)}
    model = bmb.Model("p(deaths, animals) ~ log_dose", frame, "binomial", priors, center_predictors=False)
    return model, {"alpha": "Intercept", "beta": "log_dose"}


def finish(draws, data, rng):
    alpha, beta = draws["alpha"], draws["beta"]
    return {"alpha": alpha, "beta": beta}, {
        "ld50": quantile(-alpha / beta, 0.5),
        "risk": mean(1 / (1 + np.exp(-alpha))),
    }
