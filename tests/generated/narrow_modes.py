"""Random specs whose mass lies in narrow modes, far from each other and from any obvious start."""

import numpy as np
from generated.brute_force import PanelGrid, Truth, edges_around
from generated.case import Case, spec_of
from generated.distributions import number, pick, rows
from scipy import special, stats


def _case(data, priors, likelihood, grid, names):
    truths = {query: truth for axis, name in enumerate(names) for query, truth in grid.moments(axis, name).items()}
    return Case(spec_of(data, priors, likelihood), truths | {"LogEvidence()": grid.log_evidence()})


def _log_t(residuals, df, scale):
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(np.pi * df) / 2
    return constant - np.log(scale) - (df + 1) / 2 * np.log1p((residuals / scale) ** 2 / df)


def _log_normal(residuals, sd):
    return -((residuals / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def far_clusters(rng):
    """A heavy-tailed location whose scale is tiny beside the gaps between clusters of data."""
    df, scale, centres = pick(rng, [1, 3]), number(rng, 0.002, 0.1), rng.uniform(-90, 90, pick(rng, [2, 3]))
    y = (np.repeat(centres, 3) + scale * rng.normal(size=3 * len(centres))).round(4)

    def log_density(m, s):
        prior = stats.norm.logpdf(m, 0, 50) + stats.lognorm.logpdf(s, 0.2, scale=scale)
        return prior + rows(_log_t(y - m[..., None], df, s[..., None]))

    grid = PanelGrid(log_density, edges_around(y, scale, -400, 400), scale * np.geomspace(0.2, 20, 14))
    priors = {"m": "Normal(0, sd=50)", "s": f"LogNormal(meanlog=log({scale}), sdlog=0.2)"}
    return _case({"y": y}, priors, {"y": f"StudentT(df={df}, location=m, scale=s)"}, grid, "ms")


def two_lines(rng):
    """A robust regression of points that lie on either of two lines."""
    scale, x = number(rng, 0.003, 0.05), np.tile([-1.0, -1, 1, 1], 2)
    ends = rng.uniform(-20, 20, (2, 2))
    y = (np.repeat(ends, 2) + scale * rng.normal(size=8)).round(4)

    def log_density(u, v):
        # In the heights of the line at x = -1 and 1, where the modes lie along the axes.
        prior = stats.norm.logpdf((u + v) / 2, 0, 10) + stats.norm.logpdf((v - u) / 2, 0, 10) - np.log(2)
        left, right = (rows(_log_t(y[x == side] - at[..., None], 1, scale)) for side, at in ((-1, u), (1, v)))
        return prior + left + right

    grid = PanelGrid(log_density, *(edges_around(y[x == side], scale, -120, 120) for side in (-1, 1)))
    priors, likelihood = {"a, b": "Normal(0, sd=10)"}, {"y": f"Cauchy(location=a + b * x, scale={scale})"}
    return _case({"x": x, "y": y}, priors, likelihood, grid, ["a - b", "a + b"])


def narrow_component(rng):
    """A few values that nearly agree, in a broad background, with an unknown share or spread."""
    sd, centre = number(rng, 0.002, 0.05), rng.uniform(-15, 15)
    y = np.append(rng.normal(0, 10, pick(rng, [2, 8])), rng.normal(centre, sd, pick(rng, [3, 6]))).round(4)
    free_share = rng.uniform() < 0.5

    def log_density(m, v):
        w, s = (v[..., None], sd) if free_share else (0.3, v[..., None])
        parts = np.log(w) + _log_normal(y - m[..., None], s), np.log1p(-w) + _log_normal(y, 10)
        prior = stats.beta.logpdf(v, 2, 2) if free_share else stats.lognorm.logpdf(v, 0.3, scale=sd)
        return prior + stats.norm.logpdf(m, 0, 10) + rows(np.logaddexp(*parts))

    other = np.linspace(0, 1, 4) if free_share else sd * np.geomspace(0.1, 10, 9)
    grid = PanelGrid(log_density, edges_around(y, sd / 2, -80, 80), other)
    priors = {"m": "Normal(0, sd=10)", "v": "Beta(2, 2)" if free_share else f"LogNormal(meanlog=log({sd}), sdlog=0.3)"}
    w, s = ("v", sd) if free_share else (0.3, "v")
    return _case({"y": y}, priors, {"y": f"Mixture([{w}, 1 - {w}], [Normal(m, sd={s}), Normal(0, sd=10)])"}, grid, "mv")


def spike_in_space(rng):
    """A standard normal density in two or three dimensions, and a narrow one beside it, which may be askew."""
    names, width, weight = pick(rng, ["xy", "xy", "xyz"]), number(rng, 1e-4, 0.05), number(rng, 0.01, 3)
    centre, shear = rng.uniform(-7, 7, len(names)).round(2), pick(rng, [0, 0.5])
    gaps = [f"({name} - ({at}))" for name, at in zip(names, centre, strict=True)]
    gaps[0] = f"({gaps[0]} + {shear} * {gaps[1]})" if shear else gaps[0]
    broad, narrow = (" + ".join(f"{each}^2" for each in parts) for parts in (names, gaps))
    formula = f"exp(-({broad}) / 2) + {weight} / {width}^{len(names)} * exp(-({narrow}) / (2 * {width}^2))"
    share = weight / (1 + weight)
    truths = {"E(x)": Truth(share * centre[0]), "E(y^2)": Truth(1 - share + share * (centre[1] ** 2 + width**2))}
    return Case({"priors": {f"({', '.join(names)})": f"Density({formula})"}}, truths)


def steep_change(rng):
    """A level that changes at a real time, at once or nearly so. Short spells make false changes."""
    x, width = np.arange(1.0, 61), pick(rng, [0, 0.05, 0.3])
    y = (2.0 * (x > rng.integers(8, 52)) * (rng.uniform(size=60) < 0.8) + rng.normal(0, 0.3, 60)).round(2)

    def log_density(c, s):
        step = special.expit((x - c[..., None]) / width) if width else 1.0 * (x > c[..., None])
        # The two coefficients are Normal(0, sd=3), and are integrated out by Cramer's rule.
        aa, ab, bb = 60 + s**2 / 9, rows(step), rows(step**2) + s**2 / 9
        ya, yb, determinant = y.sum(), step @ y, aa * bb - ab**2
        unexplained = y @ y - (bb * ya**2 - 2 * ab * ya * yb + aa * yb**2) / determinant
        fit = -30 * np.log(2 * np.pi) - 58 * np.log(s) - np.log(81 * determinant) / 2 - unexplained / (2 * s**2)
        return fit + stats.halfnorm.logpdf(s) - np.log(top)

    top = pick(rng, [60, 500])
    grid = PanelGrid(log_density, np.union1d(np.arange(0, 66, 0.125).clip(max=top), top), np.geomspace(0.15, 3, 14))
    priors = {"c": f"Uniform(0, {top})", "s": "HalfNormal(scale=1)", "a, b": "Normal(0, sd=3)"}
    step = f"invlogit((x - c) / {width})" if width else "(x > c)"
    return _case({"x": x, "y": y}, priors, {"y": f"Normal(a + b * {step}, sd=s)"}, grid, "cs")


def crossing_curves(rng):
    """Two precise measurements of a product and a square, which up to three pairs of values explain."""
    sd, roots = number(rng, 0.002, 0.03), np.array([rng.uniform(0.5, 1.5), rng.uniform(2.5, 4)])
    roots = np.append(roots, -roots.sum())
    # a * b = j and a^2 + b = k where a^3 - k a + j = 0.
    _, _, k, j = (np.poly(roots) * [1, 1, -1, 1]).round(3)

    def log_density(a, rest):
        b = k - a**2 + rest
        return _log_normal(a, 3) + _log_normal(b, 8) + _log_normal(a * b - j, sd) + _log_normal(rest, sd)

    grid = PanelGrid(log_density, edges_around(roots, sd / 30, -9, 9), sd * np.linspace(-8, 8, 33))
    likelihood = {"j": f"Normal(a * b, sd={sd})", "k": f"Normal(a^2 + b, sd={sd})"}
    prior = pick(rng, ["Normal(0, sd=8)", "Density(exp(-abs(b)^2 / 128))"])
    return _case({"j": j, "k": k}, {"a": "Normal(0, sd=3)", "b": prior}, likelihood, grid, "a")


def noisy_cycle(rng):
    """A frequency with unknown phase, amplitude and noise, as a sine and a cosine."""
    t = np.sort(rng.uniform(0, 30, 30)).round(1)
    y = (np.sin(rng.uniform(0.5, 4) * t + rng.uniform(0, 6)) + rng.normal(0, 0.4, 30)).round(2)

    def log_density(v, s):
        sine, cosine = np.sin(v[..., None] * t), np.cos(v[..., None] * t)
        aa, ab, bb = rows(sine**2) + s**2, rows(sine * cosine), rows(cosine**2) + s**2
        ya, yb, determinant = sine @ y, cosine @ y, aa * bb - ab**2
        unexplained = y @ y - (bb * ya**2 - 2 * ab * ya * yb + aa * yb**2) / determinant
        fit = -15 * np.log(2 * np.pi) - 28 * np.log(s) - np.log(determinant) / 2 - unexplained / (2 * s**2)
        return fit + stats.halfnorm.logpdf(s) - np.log(4.8)

    grid = PanelGrid(log_density, np.linspace(0.2, 5, 400), np.geomspace(0.08, 4, 16))
    priors = {"v": "Uniform(0.2, 5)", "s": "HalfNormal(scale=1)", "a, b": "Normal(0, sd=1)"}
    return _case({"t": t, "y": y}, priors, {"y": "Normal(a * sin(v * t) + b * cos(v * t), sd=s)"}, grid, "vs")


KINDS = [far_clusters, two_lines, narrow_component, spike_in_space, steep_change, crossing_curves, noisy_cycle]
