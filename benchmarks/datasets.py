"""The data of each model in models/, from the gallery or simulated.

    python datasets.py MODEL FILE.csv [ROWS] [--earlier]

`--earlier` gives other data of the same size, for a run that is to leave the model's structure in the cache.
"""

import sys
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter
from scipy.special import expit

GALLERY = Path(__file__).resolve().parents[1] / "specs"
# The gallery's spec, and its response.
BORROWED = {
    "cheese": ("cheese", "taste"),
    "schools": ("eight-schools", "y"),
    "bioassay": ("bioassay", "deaths"),
    "robust": ("robust-line", "loss"),
}


def coin(rng, rows=30):
    return {"heads": rng.binomial(1, 0.3, rows)}


def line(rng, rows=30):
    x, z = rng.normal(size=(2, rows)).round(3)
    return {"x": x, "z": z, "y": rng.normal(1 + 2 * x - z, 1.5).round(3)}


def groups(rng, rows=5000, count=200):
    group, (x, z) = np.arange(rows) % count, rng.normal(size=(2, rows)).round(3)
    effects = rng.normal(-0.5, 0.8, count)
    return {"group": group, "x": x, "z": z, "y": rng.binomial(1, expit(effects[group] + 0.7 * x - 0.4 * z))}


def logistic(rng, rows=100_000):
    x, z, w = rng.normal(size=(3, rows)).round(3)
    return {"x": x, "z": z, "w": w, "y": rng.binomial(1, expit(-0.5 + x - 0.5 * z + 0.2 * w))}


def series(rng, rows=300):
    return {"y": (5 + lfilter([1], [1, -0.9, 0.25], rng.normal(size=rows))).round(3)}


def clinics(rng, rows=40):
    patients = rng.integers(20, 200, rows)
    return {"patients": patients, "events": rng.binomial(patients, rng.beta(5, 25, rows))}


def lifetimes(rng, rows=150):
    load = rng.uniform(-1, 1, rows).round(2)
    hours = rng.lognormal(3 - 0.8 * load, 0.7).round(2)
    return {"load": load, "hours": np.minimum(hours, 40), "running": (hours > 40).astype(int)}


def catches(rng, rows=2000):
    x, z = rng.normal(size=(2, rows)).round(3)
    return {"x": x, "z": z, "y": rng.poisson(np.exp(1 + 0.4 * x)) * rng.binomial(1, expit(0.8 - z))}


def grades(rng, rows=400):
    x, z = rng.normal(size=(2, rows)).round(3)
    return {"x": x, "z": z, "y": np.searchsorted([-1.5, 0, 1.2], rng.logistic(0.7 * x + 0.5 * z))}


def items(rng, people=150, count=20):
    person, item = np.divmod(np.arange(people * count), count)
    chances = expit(rng.normal(0, 1.2, people)[person] - rng.normal(size=count)[item])
    return {"person": person, "item": item, "right": rng.binomial(1, chances)}


def arma(rng, rows=200):
    return {"y": lfilter([1, -0.05], [1, -0.95], rng.normal(0, 0.17, rows)).round(4)}


def garch(rng, rows=200):
    variance, errors = 0.25, [0.0]
    for shock in rng.normal(size=rows):
        variance = 1.5 + 0.5 * errors[-1] ** 2 + 0.3 * variance
        errors.append(shock * np.sqrt(variance))
    return {"y": np.round(np.add(5, errors[1:]), 4)}


def _states(rng, rows, leaving):
    """A chain of 0 and 1, with the chance of leaving each."""
    return np.array(list(accumulate(rng.random(rows - 1), lambda z, u: z ^ int(u < leaving[z]), initial=0)))


def regimes(rng, rows=100):
    return {"y": rng.normal(3 + 6 * _states(rng, rows, (0.3, 0.08))).round(4)}


def drives(rng, rows=416):
    z = _states(rng, rows, (0.02, 0.04))
    return {"u": rng.exponential(np.where(z, 1 / 6, 1 / 1.8)), "v": rng.exponential(np.where(z, 12, 40))}


def latent(rng, rows=11):
    x = np.linspace(-10, 10, rows)
    return {"x": x, "k": rng.poisson(np.exp(2.8 + 1.5 * np.sin(x / 2.5 - 2)))}


def basis(rng, rows=133):
    """The mean and the log sd are drawn from the model, whose sines are Solin and Särkkä's."""
    curves = np.random.default_rng(0)  # only the noise differs from one set of data to another
    x, counts = np.sort(curves.uniform(-0.4, 0.6, rows)), np.arange(1, 41)
    sines = np.sin(np.outer(x + 1.5, counts) * np.pi / 3) / np.sqrt(1.5)

    def process(height, length, count):
        weights = height * np.sqrt(np.sqrt(2 * np.pi) * length) * np.exp(-((length * counts * np.pi / 6) ** 2))
        return sines[:, :count] @ curves.normal(0, weights[:count])

    columns = {f"{name}{j + 1}": sines[:, j] for name, count in (("m", 40), ("s", 20)) for j in range(count)}
    return columns | {"Y": rng.normal(-13 + process(45, 0.09, 40), np.exp(2.3 + process(1.2, 0.04, 20))).round(1)}


def mixture(rng, rows=1000):
    return {"y": rng.normal(np.where(rng.random(rows) < 0.6, -2.7, 2.9)).round(4)}


def regression(rng, rows=5000, count=24):
    """The predictors are strongly correlated, as those of real tables are."""
    x = (rng.normal(size=(rows, 1)) + 0.2 * rng.normal(size=(rows, count))).round(3)
    y = rng.normal(8 + x @ rng.normal(0, 0.3, count), 0.12).round(3)
    return {f"x{j + 1}": x[:, j] for j in range(count)} | {"y": y}


def borrowed(name, earlier):
    spec, response = BORROWED[name]
    data = yaml.safe_load((GALLERY / f"{spec}.yaml").read_text(encoding="utf-8"))["data"]
    table = pd.read_csv(GALLERY / data) if isinstance(data, str) else pd.DataFrame(data)
    return table.assign(**{response: (0.9 * table[response]).astype(table[response].dtype)}) if earlier else table


if __name__ == "__main__":
    earlier = "--earlier" in sys.argv
    name, path, *rows = (argument for argument in sys.argv[1:] if argument != "--earlier")
    rng = np.random.default_rng(int(earlier))
    table = borrowed(name, earlier) if name in BORROWED else pd.DataFrame(globals()[name](rng, *map(int, rows)))
    table.to_csv(path, index=False)
