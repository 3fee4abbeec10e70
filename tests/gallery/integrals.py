"""The answers of the gallery's other specs: from dense grids or, where those would be too large, from JAGS."""

from itertools import product

import numpy as np
import pandas as pd
from gallery.pinning import (
    Simulated,
    grid,
    half_line,
    interval,
    line,
    linear_model,
    normalised,
    pinned,
    quantile,
    table,
    with_intercept,
)
from scipy import optimize, special, stats
from scipy.special import expit, gammaln, log_expit

log_normal = stats.norm.logpdf


@pinned("quadrature")
def lighthouse():
    x, (position, weights) = np.c_[[1.4, -3.8, 2.1, 0.9, 14.2, 2.9]], interval(-10, 10, 400)
    mass = normalised(stats.cauchy.logpdf(x, position).sum(axis=0), weights)
    return {"mean": mass @ position, "mode": optimize.brentq(lambda at: np.sum((x - at) / (1 + (x - at) ** 2)), 1, 3)}


@pinned("mcmc")
def cheese():
    data, (tau, weights), row = table("cheese"), half_line(0.01, 0.3), np.array([1, 5, 7.1, 1.5])
    design = with_intercept(data.Acetic, data.H2S, data.Lactic)
    evidence, mean, covariance = linear_model(design, data.taste, 0, 1000, tau**-0.5)
    mass = normalised(evidence + stats.gamma.logpdf(tau, 0.001, scale=1000), weights)
    new = mean @ row, np.sqrt(covariance @ row @ row + 1 / tau)

    def ends(below):
        return [quantile(lambda x: mass @ stats.norm.cdf(x, *new), below + q, -100, 200) for q in (0, 0.95)]

    shortest = optimize.minimize_scalar(lambda below: np.ptp(ends(below)), bounds=(0.02, 0.03))
    return {
        "lactic_matters": mass @ stats.norm.cdf(mean[:, 3] / np.sqrt(covariance[:, 3, 3])),
        "new_cheese": [ends(shortest.x)],
    }


@pinned("quadrature")
def penicillin():
    data, (sigma, weights) = table("penicillin"), half_line(4.5, 0.2)
    effects = [pd.get_dummies(data[name]).to_numpy() - 1 / size for name, size in (("process", 4), ("blend", 5))]
    design, contrast = with_intercept(*effects), np.eye(10)[3] - np.eye(10)[1]
    evidence, mean, covariance = linear_model(design, data["yield"], [80] + [0] * 9, [20] + [5] * 9, sigma)
    mass = normalised(evidence + log_normal(sigma, 0, 10), weights)
    positive = stats.norm.cdf(mean @ contrast / np.sqrt(covariance @ contrast @ contrast))
    return {"c_beats_a": mass @ positive, "noise": mass @ sigma}


@pinned("quadrature")
def robust_line():
    a, b, sigma, weights = grid(line(17, 0.7, 61), line(1, 0.1, 61), half_line(2.7, 0.2, 61))
    density = log_normal(a, 15, 10) + log_normal(b, 0, 2) + log_normal(sigma, 0, 5)
    for row in table("stackloss").itertuples():
        density -= np.log(sigma) + 2.5 * np.log1p(((row.loss - a - b * (row.air - 60)) / sigma) ** 2 / 4)
    mass = normalised(density, weights)
    return {"slope": mass @ b, "scale": mass @ sigma}


@pinned("quadrature")
def bioassay():
    dose, deaths = np.c_[[-0.86, -0.30, -0.05, 0.73]], np.c_[[0, 1, 3, 5]]

    def density(alpha, beta):
        logit = alpha + beta * dose
        likelihood = np.sum(deaths * log_expit(logit) + (5 - deaths) * log_expit(-logit), axis=0)
        return np.exp(likelihood - (alpha / 2) ** 2 / 2 - (beta / 10) ** 2 / 2)

    excess, slope, areas = grid(interval(0, 30, 120), interval(0, 70, 120))

    def share_below(ld50):
        above, below = (areas @ density(sign * excess - ld50 * slope, slope) for sign in (1, -1))
        return above / (above + below)

    alpha, beta, weights = grid(line(0.7, 0.8, 121), line(8, 4, 121))
    mass = normalised(0, weights * density(alpha, beta))
    return {"slope": mass @ beta, "ld50": quantile(share_below, 0.5, -0.2, 0.1), "risk": mass @ expit(alpha)}


@pinned("quadrature")
def salmonella():
    data, (middle, b, weights) = table("salmonella"), grid(line(3.35, 0.05), line(0.11, 0.03))
    a = middle - 4.6 * b
    rates = np.exp(a + b * np.log(np.c_[data.dose] + 10))
    likelihood = stats.poisson.logpmf(np.c_[data.colonies], rates).sum(axis=0)
    mass = normalised(likelihood + log_normal(a, 3, 2) + log_normal(b), weights)
    return {"slope": mass @ b, "count": mass @ np.exp(a + b * np.log(510))}


@pinned("quadrature")
def ratings():
    b, middle, gap, weights = grid(line(-0.09, 0.03, 49), line(-0.2, 0.25, 49), half_line(1.6, 0.2, 49))
    low = middle + 15 * b
    density = log_normal(b, 0, 0.5) + log_normal(low, 0, 5) + log_normal(low + gap, 0, 5)
    cuts = [-np.inf, low, low + gap, np.inf]
    for (wait, stars), count in table("ratings").value_counts().items():
        density += special.xlogy(count, expit(cuts[stars] - b * wait) - expit(cuts[stars - 1] - b * wait))
    mass = normalised(density, weights)
    return {"slope": mass @ b, "three_stars": mass @ expit(5 * b - cuts[2])}


def _normal_hierarchy(y, se, mu, tau, prior):
    """The posterior mass of each node (mu, tau), and there each group's mean and variance."""
    y, se = np.c_[y], np.c_[se]
    mass = normalised(log_normal(y, mu, np.hypot(se, tau)).sum(axis=0), prior)
    shrinkage = se**2 / (se**2 + tau**2)
    return mass, y + shrinkage * (mu - y), shrinkage * tau**2


@pinned("quadrature")
def eight_schools():
    mu, tau, weights = grid(line(7, 4, 121), half_line(3, 1, 161))
    prior = weights * stats.norm.pdf(mu, 0, 20) * stats.cauchy.pdf(tau, 0, 5)
    y, se = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    mass, mean, variance = _normal_hierarchy(y, se, mu, tau, prior)
    ahead = stats.norm.cdf((mean[0] - mean[2]) / np.sqrt(variance[0] + variance[2]))
    return {"spread": mass @ tau, "school_a": mass @ mean[0], "a_beats_c": mass @ ahead}


@pinned("quadrature")
def pumps():
    time = np.c_[[94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5]]
    y = np.c_[[5, 1, 5, 14, 3, 19, 1, 1, 4, 22]]
    a, b, weights = grid(half_line(0.65, 0.4, 121), half_line(0.8, 0.6, 121))
    likelihood = np.sum(gammaln(a + y) - gammaln(a) + a * np.log(b) - (a + y) * np.log(b + time), axis=0)
    mass = normalised(likelihood - a + stats.gamma.logpdf(b, 0.1), weights)
    return {"shape": mass @ a, "worst": mass @ ((a + 22) / (b + 10.5))}


@pinned("quadrature")
def hospitals():
    n = np.c_[[47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360]]
    y = np.c_[[0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24]]
    odds, kappa, weights = grid(half_line(0.08, 0.15), half_line(80, 0.6))
    mu = odds / (1 + odds)
    a, b = mu * kappa, (1 - mu) * kappa
    density = stats.betabinom.logpmf(y, n, a, b).sum(axis=0) + stats.lognorm.logpdf(kappa, 1.5, scale=np.exp(4))
    mass = normalised(density, weights / (1 + odds) ** 2)
    return {"hospital_a": mass @ (a / (kappa + 47)), "elsewhere": mass @ stats.betabinom.pmf(0, 50, a, b)}


@pinned("quadrature")
def seedlings():
    """The days are centred, so the plants' means and slopes are two separate hierarchies."""
    height, day = table("seedlings").iloc[:, 1:].to_numpy(), np.arange(-14, 15, 7)
    mu, tau, weights = grid(line(20, 1), half_line(3, 0.3))
    prior = weights * stats.norm.pdf(mu, 20, 10) * stats.norm.pdf(tau, 0, 5)
    mass, a, _ = _normal_hierarchy(height.mean(axis=1), [5**-0.5], mu, tau, prior)
    level = mass @ a[0]
    mu, tau, weights = grid(line(0.8, 0.03), half_line(0.09, 0.8, 161))
    prior = weights * stats.norm.pdf(mu, 0, 2) * stats.norm.pdf(tau, 0, 0.5)
    mass, b, _ = _normal_hierarchy(height @ day / (day @ day), [(day @ day) ** -0.5], mu, tau, prior)
    return {"growth": mass @ mu, "variation": mass @ tau, "plant_a": level + 21 * mass @ b[0]}


def _over_designs(designs, y, prior_mean, prior_sd, sigma_rule, sigma_scale):
    """The log evidence of each design at each node of a half-normal sd, and the coefficients' means there."""
    sigma, weights = sigma_rule
    evidence, mean, _ = zip(*(linear_model(each, y, prior_mean, prior_sd, sigma) for each in designs), strict=True)
    return np.array(evidence) + stats.halfnorm.logpdf(sigma, scale=sigma_scale) + np.log(weights), np.array(mean)


@pinned("quadrature")
def nile():
    data = table("nile")
    designs = [np.c_[data.year <= last, data.year > last] for last in range(1871, 1970)]
    evidence, mean = _over_designs(designs, data.volume, 1000, 300, half_line(130, 0.1), 300)
    mass = normalised(evidence)
    return {"year": mass[1898 - 1871].sum(), "drop": np.sum(mass * (mean @ [1, -1]))}


@pinned("quadrature")
def selection():
    data, switches = table("stackloss"), np.array([*product([0, 1], repeat=3)])
    designs = [with_intercept(stats.zscore(data[["air", "water", "acid"]].to_numpy(), ddof=1) * on) for on in switches]
    evidence, _ = _over_designs(designs, data.loss, [15, 0, 0, 0], [10, 5, 5, 5], half_line(3.5, 0.2), 5)
    inclusion = normalised(evidence).sum(axis=1) @ switches
    return {"inclusion": inclusion, "acid": inclusion[2] / (1 - inclusion[2])}


@pinned("quadrature")
def remission():
    k, middle, beta, weights = grid(half_line(1.3, 0.15, 49), line(0.1, 0.2, 49), line(-1.7, 0.4, 49))
    alpha = middle - k * np.log(10)
    density = stats.lognorm.logpdf(k, 0.5) + log_normal(alpha, -3, 2) + log_normal(beta, 0, 2)
    for row in table("remission").itertuples():
        log_hazard = alpha + beta * (row.arm == "drug") + k * np.log(row.weeks)
        density += (1 - row.censored) * (log_hazard + np.log(k)) - np.exp(log_hazard)
    mass = normalised(density, weights)
    return {"hazard_ratio": mass @ np.exp(beta), "half_year": mass @ np.exp(-np.exp(alpha + beta) * 26**k)}


@pinned("quadrature")
def anglers():
    idle, rate, weights = grid(interval(0, 1), interval(0, 8))
    zero = idle + (1 - idle) * np.exp(-rate)
    caught = [13, 11, 16, 7, 5, 1, 1] @ (np.log1p(-idle) + stats.poisson.logpmf(np.c_[1:8], rate))
    mass = normalised(46 * np.log(zero) + caught + stats.gamma.logpdf(rate, 2), weights)
    return {"idle": mass @ idle, "unlucky": mass @ zero}


@pinned("quadrature")
def line_or_curve():
    def answers(prior_sd):
        cars, powers = table("cars"), np.arange(len(prior_sd))
        evidence, mean = _over_designs([np.c_[cars.speed] ** powers], cars.dist, 0, prior_sd, half_line(15, 0.1), 30)
        return {"evidence": special.logsumexp(evidence), "fast": normalised(evidence[0]) @ mean[0] @ 30**powers}

    return [answers([20, 5]), answers([20, 5, 0.2])]


@pinned("quadrature")
def galapagos():
    """Given b and both sds, the data are linear in (a, c, d), also once a missing height is integrated out."""
    data = table("galapagos")
    x, height, y = np.log(data.area), np.log(data.elevation / 200), np.log(data.species)
    seen = height.notna()
    b, sigma, tau, weights = grid(line(1, 0.17, 45), half_line(1, 0.15, 45), half_line(0.6, 0.15, 45))
    variance, zero, one = sigma**2 + (b * tau) ** 2, 0 * b, 1 + 0 * b
    rows = [([zero, one, at * one], h, tau**2) for at, h in zip(x[seen], height[seen], strict=True)]
    rows += [([one, zero, zero], at - b * h, sigma**2) for at, h in zip(y[seen], height[seen], strict=True)]
    rows += [([one, b, b * at], response, variance) for at, response in zip(x[~seen], y[~seen], strict=True)]
    precision, shift = np.eye(3) / 25, 0
    density = log_normal(b, 0, 5) + log_normal(sigma, 0, 2) + log_normal(tau, 0, 2)
    for row, response, noise in rows:
        precision = precision + np.einsum("in,jn,n->nij", row, row, 1 / noise)
        shift += np.transpose(np.array(row) * response / noise)
        density -= (response**2 / noise + np.log(noise)) / 2
    mean = np.linalg.solve(precision, shift[..., None])[..., 0]
    mass = normalised(density + (np.sum(mean * shift, axis=1) - np.linalg.slogdet(precision)[1]) / 2, weights)
    guess = mean @ [0, 1, x[0]]
    first = guess + b * tau**2 / variance * (y[0] - mean[:, 0] - b * guess)
    return {"slope": mass @ b, "first_island": mass @ first}


@pinned("quadrature")
def exercise_regression():
    (tau, weights), row = half_line(1, 0.4), np.array([1, 10])
    design, length = with_intercept(range(1, 9)), [11.9, 12.4, 14.8, 15.1, 17.9, 18.2, 20.6, 21.3]
    evidence, mean, covariance = linear_model(design, length, [10, 1], [2, 0.3], tau**-0.5)
    mass = normalised(evidence + stats.gamma.logpdf(tau, 3, scale=1 / 4), weights)
    new = mean @ row, np.sqrt(covariance @ row @ row + 1 / tau)
    ends = [quantile(lambda x: mass @ stats.norm.cdf(x, *new), level, 0, 50) for level in (0.025, 0.975)]
    return {"slope": mass @ mean[:, 1], "precision": mass @ tau, "longer": ends}


@pinned("quadrature")
def exercise_schools():
    y, se = [24, 6, -2, 11, 1, 17], [7, 5, 8, 6, 4, 5]

    def split_at(cut):
        halves = zip(interval(0, cut, 40), interval(cut, 100, 100), strict=True)
        mu, tau, weights = grid(line(8, 4, 601), [np.concatenate(each) for each in halves])
        prior = weights * stats.norm.pdf(mu, 0, 10) * stats.gamma.pdf(tau, 2, scale=4)
        return mu, tau < cut, *_normal_hierarchy(y, se, mu, tau, prior)

    def below(cut):
        _, inside, mass, *_ = split_at(cut)
        return mass @ inside

    mu, _, mass, mean, variance = split_at(7)
    above = stats.norm.sf(10, mean[0], np.sqrt(variance[0]))
    return {"overall": mass @ mu, "spread": quantile(below, 0.5, 2, 15), "best": mass @ above}


@pinned("mcmc")
def practice():
    """From JAGS 4.3.1: 200,000 iterations, with the errors of 100 batch means."""
    return {"learning": Simulated(-3.0348, 0.0023), "correlation": Simulated(-0.5573, 0.0015)}


@pinned("mcmc")
def two_cohorts():
    """From JAGS 4.3.1: 50,000 iterations, with the errors of 100 batch means."""
    return {"young": Simulated(0.4264, 0.0007), "growth": Simulated(6.9050, 0.0040)}
