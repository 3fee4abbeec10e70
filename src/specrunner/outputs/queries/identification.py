"""Naming a distribution that was integrated numerically, by finding a family whose CDF is the same."""

from collections.abc import Iterator, Mapping

import numpy as np

from specrunner import budgets
from specrunner.geometry.tails.rays import evenly_spread
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, Symbol, array, number, positions, unknown
from specrunner.model.distributions import Standard, standard
from specrunner.posterior.interface import Posterior

type _Guesses = Iterator[tuple[str, dict[str, float]]]

_LEVELS = np.array([0.001, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
_ANY_SIGN = {"mean", "location", "meanlog", "lower", "upper"}
_MOST_COUNTS = 40
_WHOLE = {"n"}


def identified_family(posterior: Posterior, f: Node) -> tuple[Standard, dict[str, float]] | None:
    """The simplest family that has the CDF of a scalar to about seven digits, and the error of each parameter."""
    found = _listed(posterior, f) if all(v.symbol.discrete for v in f.unknowns) else _continuous(posterior, f)
    if found is None:
        return None
    places, levels, guesses = found
    low, high = value_bounds(f)
    for name, start in guesses:
        if fitted := _fitted(name, start, places, levels):
            ends = [value_bounds(end)[0] for end in fitted[0].support()]
            if low <= ends[0] and ends[1] <= high:
                return fitted
    return None


def _continuous(posterior: Posterior, f: Node) -> tuple[np.ndarray, np.ndarray, _Guesses] | None:
    marginal = posterior.marginal(f)
    if marginal.quantile(0.5).drawn:
        return None
    places = np.array([float(marginal.quantile(q).value) for q in _LEVELS.tolist()])
    return (places, _LEVELS, _continuous_guesses(places)) if (np.diff(places) > 0).all() else None


def _continuous_guesses(places: np.ndarray) -> _Guesses:
    """Families with rough values of their parameters, each special case before the family that holds it."""
    centre, spread = places[4], (places[5] - places[3]) / 1.35
    yield "Uniform", {"lower": places[0] - spread, "upper": places[-1] + spread}
    yield "Normal", {"mean": centre, "sd": spread}
    for name in ("Cauchy", "Laplace", "Logistic"):
        yield name, {"location": centre, "scale": spread}
    yield "StudentT", {"df": 5, "location": centre, "scale": spread}
    if places[0] <= 0:
        return
    log_spread = np.log(places[5] / places[3]) / 1.35
    shape = 1 / log_spread**2 + 0.5 / (1 + log_spread)
    if places[-1] < 1:
        size = 1 / (np.ptp(_logit(places[[3, 5]])) / 1.35) ** 2
        yield "Beta", {"a": size / (1 - centre) + 0.3, "b": size / centre + 0.3}
    yield "Exponential", {"rate": 1 / centre}
    yield "HalfNormal", {"scale": centre}
    yield "HalfCauchy", {"scale": centre}
    yield "Gamma", {"shape": shape, "rate": shape / centre}
    yield "InverseGamma", {"shape": shape, "scale": shape * centre}
    yield "LogNormal", {"meanlog": np.log(centre), "sdlog": log_spread}
    yield "Pareto", {"shape": 1 / log_spread, "minimum": places[0] * np.exp(-log_spread / 100)}
    power = 1.165 / log_spread
    yield "Weibull", {"shape": power, "rate": np.exp(np.clip(-power * np.log(centre), -700, 700)) * np.log(2)}


def _listed(posterior: Posterior, f: Node) -> tuple[np.ndarray, np.ndarray, _Guesses] | None:
    values, masses = posterior.table(f)
    if masses.drawn or len(values) < 2 or (values % 1).any() or values[0] < 0:
        return None
    mean = masses.value @ values
    levels = np.cumsum(masses.value)
    inside = np.flatnonzero((levels > 1e-6) & (levels < 1 - 1e-6))
    inside = inside[evenly_spread(len(inside), _MOST_COUNTS)] if len(inside) else inside
    # The value after each is checked too, which shows any gaps.
    places = np.union1d(values[inside], values[inside] + 1)
    levels = levels[np.searchsorted(values, places, side="right") - 1]
    guesses = _count_guesses(mean, masses.value @ (values - mean) ** 2, value_bounds(f)[1])
    return (places[levels < 1 - 1e-6], levels[levels < 1 - 1e-6], guesses) if len(inside) else None


def _count_guesses(mean: float, variance: float, most: float) -> _Guesses:
    if most == 1:
        yield "Bernoulli", {"p": mean}
    elif most < np.inf:
        yield "Binomial", {"n": most, "p": mean / most}
        excess = variance / (mean * (1 - mean / most))
        if 1 < excess < most:
            size = (most - excess) / (excess - 1)
            yield "BetaBinomial", {"n": most, "a": size * mean / most, "b": size * (1 - mean / most)}
    else:
        yield "Poisson", {"rate": mean}
        if variance > mean:
            yield "NegativeBinomial", {"successes": mean**2 / (variance - mean), "p": mean / variance}


def _logit(p: np.ndarray) -> np.ndarray:
    p = np.clip(p, 1e-300, 1 - 1e-16)
    return np.log(p) - np.log1p(-p)


def _member(name: str, parameters: dict[str, Node]) -> Standard:
    if name == "NegativeBinomial":
        parameters = parameters | {"q": op.sub(1, parameters["p"])}
    return standard(name, None, **parameters)


def _cdf(law: Standard, places: np.ndarray) -> Node:
    at = array(places, (fresh_axis(len(places)),))
    if tail := law.tail(at, above=False):
        return tail
    counts = positions(fresh_axis(int(places[-1]) + 1))
    return dot(op.compare("<=", counts, at), op.exp(law.log_density(counts)), counts.axes[0])


def _fitted(
    name: str, start: Mapping[str, float], places: np.ndarray, levels: np.ndarray
) -> tuple[Standard, dict[str, float]] | None:
    """The member of a family whose CDF takes these levels at these places, with its errors; None if there is none."""
    from scipy.optimize import least_squares

    free = {key: unknown(Symbol(key)) for key in start if key not in _WHOLE}
    fixed = {key: number(int(start[key])) for key in start if key in _WHOLE}
    cdf = _cdf(_member(name, fixed | free), places)
    evaluator, first = Evaluator([cdf]), np.array([start[key] for key in free], dtype=float)
    signed, unit = np.array([key in _ANY_SIGN for key in free]), 1 if name == "LogNormal" else np.ptp(places) / 6

    @np.errstate(all="ignore")
    def parameters(z: np.ndarray) -> np.ndarray:
        return np.where(signed, first + unit * z, first * np.exp(z))

    def misfit(values: np.ndarray) -> np.ndarray:
        (found,) = evaluator.over(dict(zip(free.values(), values[:, None], strict=True)), 1)
        return np.nan_to_num(_logit(found[0]), nan=700) - _logit(levels)

    def agrees(values: np.ndarray) -> bool:
        return bool(np.abs(misfit(values) * np.sqrt(levels * (1 - levels))).max() < budgets.FAMILY_AGREEMENT)

    weights = np.sqrt(levels * (1 - levels))
    fit = least_squares(lambda z: misfit(parameters(z)) * weights, 0 * first, xtol=1e-13, ftol=1e-6, gtol=None)
    best = parameters(fit.x)
    if not agrees(best):
        return None
    noise = 3 * max(np.abs(fit.fun).max(), 1e-12)
    errors = noise * np.abs(np.linalg.pinv(fit.jac)).sum(axis=1) * np.where(signed, unit, best)
    # A parameter is given as the shortest decimal within its error.
    short = [float(np.round(x, -int(np.ceil(np.log10(e))))) for x, e in zip(best, errors, strict=True)]
    values = short if agrees(np.array(short)) else best.tolist()
    named = {key: op.apply("named", value, attr=op.APPROXIMATE) for key, value in zip(free, values, strict=True)}
    return _member(name, fixed | named), dict(zip(free, (errors + np.abs(best - values)).tolist(), strict=True))
