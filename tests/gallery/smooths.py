"""The answers of the gallery's smooth curves, from the textbook formulas on dense grids."""

import numpy as np
import yaml
from gallery.pinning import SPECS, grid, half_line, linear_model, normalised, pinned, table
from scipy import interpolate, stats


@pinned("quadrature")
def spline():
    data, (sigma, weights) = table("nile"), half_line(130, 0.08)
    knots = np.r_[[1871] * 3, np.linspace(1871, 1970, 6), [1970] * 3]
    basis = interpolate.BSpline(knots, np.eye(8), 3)
    evidence, mean, _ = linear_model(basis(data.year), data.volume, 1000, 300, sigma)
    mass = normalised(evidence + stats.halfnorm.logpdf(sigma, scale=300), weights)
    return {"fall": mass @ mean @ (basis(1880) - basis(1920)), "scatter": mass @ sigma}


@pinned("quadrature")
def gaussian_process():
    data = yaml.safe_load((SPECS / "gaussian-process.yaml").read_bytes())["data"]
    x, y = np.array([*data["x"], 5, 5.5, 6]), np.array(data["y"])
    height, length, weights = grid(half_line(0.9, 0.2), half_line(1.4, 0.2))
    k = height[:, None, None] ** 2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * length[:, None, None] ** 2))
    marginal, across = k[:, :-3, :-3] + 0.04 * np.eye(len(y)), k[:, -3:, :-3]
    precision = np.linalg.inv(marginal)
    log_prior = stats.halfnorm.logpdf(height) + stats.gamma.logpdf(length, 6, scale=1 / 4)
    mass = normalised(log_prior - (precision @ y @ y + np.linalg.slogdet(marginal)[1]) / 2, weights)
    mean, covariance = across @ precision @ y, k[:, -3:, -3:] - across @ precision @ across.mT
    rise = np.array([-1, 0, 1])
    return {
        "length": mass @ length,
        "gap": np.sqrt(mass @ (covariance[:, 1, 1] + mean[:, 1] ** 2) - (mass @ mean[:, 1]) ** 2),
        "rises": mass @ stats.norm.cdf(mean @ rise / np.sqrt(np.abs(covariance @ rise @ rise))),
    }
