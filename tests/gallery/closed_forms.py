"""The answers of the gallery's exact specs, from textbook formulas and SciPy."""

import numpy as np
import pandas as pd
from gallery.pinning import LeastSquares, linear_model, normalised, pinned, table, with_intercept
from scipy import integrate, optimize, special, stats


def _integral(f, low, high):
    return integrate.quad(f, low, high, epsabs=0, epsrel=1e-12)[0]


@pinned("exact")
def screening():
    ill = 0.01 * 0.95 / (0.01 * 0.95 + 0.99 * 0.05)
    return {"ill": ill, "evidence": 0.95 / 0.05, "second_test": ill * 0.95 + (1 - ill) * 0.05}


@pinned("exact")
def factories():
    rates = np.array([0.02, 0.05, 0.1])
    mass = normalised(stats.binom.logpmf(2, 20, rates), np.array([0.6, 0.3, 0.1]))
    return {"west": mass[2], "fault_rate": mass @ rates}


@pinned("exact")
def late_train():
    joint = np.outer([0.9, 0.1], [0.96, 0.04]) * [[0.05, 0.8], [0.5, 0.95]]
    return {"fault": joint[:, 1].sum() / joint.sum(), "fault_in_snow": joint[1, 1] / joint[1].sum()}


@pinned("exact")
def germination():
    theta = stats.beta(2 + 14, 2 + 6)
    return {"mean": theta.mean(), "most": theta.sf(0.5), "interval": theta.interval(0.95)}


@pinned("exact")
def horse_kicks():
    return {"rate": 123 / 201, "quiet_year": (201 / 202) ** 123}


@pinned("exact")
def weighing():
    precision = 1 / 0.5**2 + 5 / 0.2**2
    mean = (10 / 0.5**2 + 51.2 / 0.2**2) / precision
    reading = stats.norm(mean, np.sqrt(1 / precision + 0.2**2))
    return {"mean": mean, "sd": precision**-0.5, "next": reading.interval(0.9)}


@pinned("exact")
def bottling():
    y = np.array([502, 498, 505, 501, 497, 504, 503, 506])
    count, shape = 0.5 + 8, 2 + 8 / 2
    mean = (0.5 * 500 + y.sum()) / count
    rate = 18 + (8 * y.var() + 0.5 * 8 / count * (y.mean() - 500) ** 2) / 2
    return {
        "mean": stats.t(2 * shape, mean, np.sqrt(rate / shape / count)).interval(0.95),
        "spread": np.sqrt(rate) * special.gamma(shape - 0.5) / special.gamma(shape),
        "underfilled": stats.t(2 * shape, mean, np.sqrt(rate / shape * (1 + 1 / count))).cdf(495),
    }


@pinned("exact")
def poll():
    return {"shares": np.array([89, 39, 75]) / 203, "lead": stats.beta(89, 75).sf(0.5)}


@pinned("exact")
def bus_waits():
    theta = stats.pareto(1 + 5, scale=8.5)
    return {"mean": theta.mean(), "interval": [[8.5, theta.ppf(0.95)]], "record": 1 / 7}


@pinned("exact")
def beliefs():
    def answers(ends):
        a, b = np.exp(optimize.fsolve(lambda logs: stats.beta(*np.exp(logs)).ppf([0.05, 0.95]) - ends, [2, 2]))
        return {"before": a / (a + b), "after": (a + 22) / (a + b + 40)}

    return [answers([0.1, 0.4]), answers([0.5, 0.9])]


@pinned("exact")
def jeffreys():
    return [{"mean": shape / 4, "limit": stats.gamma(shape).ppf(0.95) / 4} for shape in (3.5, 4)]


@pinned("exact")
def spun_coin():
    a, b = np.array([10, 30]), np.array([30, 10])
    mass, parts = normalised(stats.betabinom.logpmf(4, 10, a, b)), stats.beta(a + 4, b + 6)

    def ends(height):
        brackets = (0, 0.27), (0.27, 0.52), (0.52, 0.69), (0.69, 1)
        return [optimize.brentq(lambda x: mass @ parts.pdf(x) - height, *each) for each in brackets]

    height = optimize.brentq(lambda h: [-1, 1, -1, 1] @ parts.cdf(np.c_[ends(h)]) @ mass - 0.95, 0.2, 0.8)
    return {"favours_tails": mass @ parts.cdf(0.5), "interval": np.reshape(ends(height), (2, 2))}


def _unit_rate(n, total, power=0, upper=1):
    def kernel(theta):
        return (1 - theta) * theta**n * np.exp(-theta * total)

    return _integral(lambda theta: theta**power * kernel(theta), 0, upper) / _integral(kernel, 0, 1)


@pinned("exact")
def unit_rate():
    return [{"mean": _unit_rate(1, x, power=1), "slow": _unit_rate(1, x, upper=0.25)} for x in (1, 3)]


@pinned("exact")
def unit_rate_sweep():
    return [{"slow": _unit_rate(n, 3 * n, upper=0.25)} for n in (1, 2, 3, 5, 10)]


@pinned("exact")
def two_proportions():
    a, b = stats.beta(13, 109), stats.beta(21, 91)
    return {"better": _integral(lambda x: a.cdf(x) * b.pdf(x), 0, 1), "gain": b.mean() - a.mean()}


@pinned("exact")
def fair_coin():
    factor = stats.binom.pmf(61, 100, 0.5) * 101
    return {"fair": factor / (1 + factor), "bayes_factor": factor}


@pinned("exact")
def lindley():
    return [
        {"bayes_factor": stats.norm.pdf(2.5) / stats.norm.pdf(2.5, 0, np.hypot(1, w)), "size": 2.5 / (1 + w**-2)}
        for w in (3, 30, 300)
    ]


@pinned("exact")
def strikes():
    y = table("strikes").duration
    shape, rate = 1 + len(y), 30 + y.sum()
    new, posterior = stats.lomax(shape, scale=rate), stats.gamma(shape, scale=1 / rate)
    shorter = _integral(lambda x: posterior.pdf(x) * (1 - np.exp(-x * y.max())) ** len(y), 0, 0.1)
    return {"median": new.median(), "long": new.sf(100), "check": 1 - shorter}


@pinned("exact")
def stock():
    demand, k = stats.nbinom(2 + 53, 6.25 / 7.25), np.arange(200)
    return {"best": demand.ppf(0.6), "profit": demand.pmf(k) @ (5 * np.minimum(k, 9) - 18)}


@pinned("exact")
def stopping_distance():
    cars = table("cars")
    fit = LeastSquares(with_intercept(cars.speed), cars.dist)
    return {"slope": fit.law([0, 1]).interval(0.95), "too_far": fit.law([1, 21], with_noise=True).sf(80)}


@pinned("exact")
def diets():
    data = table("coagulation")
    fit = LeastSquares(pd.get_dummies(data.diet), data.seconds)
    return {"contrast": fit.law([-1, 1, 0, 0]).interval(0.95), "slower": fit.law([0, -1, 1, 0]).sf(0)}


@pinned("exact")
def textbook_samplers():
    return {"mean": (2 + 5) / (1 + 5.5)}


@pinned("exact")
def bulbs():
    shape, rate = 2 + 5, 2000 + 5920
    return {"life": rate / (shape - 1), "survives": (rate / (rate + 1500)) ** shape}


@pinned("exact")
def missing_response():
    design = with_intercept([1, 2, 4, 5, 6, 7])
    _, (mean,), (covariance,) = linear_model(design, [2.3, 4.1, 8.4, 9.7, 12.2, 14.1], 0, 10, 0.3)
    return {"lost": mean @ [1, 3], "doubt": np.sqrt([1, 8] @ covariance @ [1, 8] + 0.3**2)}


@pinned("exact")
def sunspots():
    y = np.sqrt(table("sunspots").spots.to_numpy())
    fit = LeastSquares(with_intercept(y[1:-1], y[:-2]), y[2:])
    # The forecast is cubic in the coefficients, so six points with their mean and covariance average it exactly.
    steps = np.linalg.cholesky(3 * fit.scale * fit.df / (fit.df - 2))
    c, phi1, phi2 = fit.estimate[:, None] + np.hstack([steps, -steps])
    earlier, latest = y[-2:]
    for _ in range(3):
        earlier, latest = latest, c + phi1 * latest + phi2 * earlier
    return {"next_year": fit.law([1, y[-1], y[-2]], with_noise=True).interval(0.9), "in_three_years": latest.mean()}


@pinned("exact")
def exercise_coin():
    theta = stats.beta(2 + 9, 3 + 21)
    below = optimize.brentq(lambda q: theta.pdf(theta.ppf(q)) - theta.pdf(theta.ppf(q + 0.9)), 0.01, 0.09)
    return {
        "posterior": {"family": "Beta", "arguments": {"a": 11, "b": 24}},
        "mean": theta.mean(),
        "tail": theta.sf(0.5),
        "interval": [theta.ppf([below, below + 0.9])],
    }
