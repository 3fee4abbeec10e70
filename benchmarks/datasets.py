"""The data of each model in models/, from the gallery or simulated.

    python datasets.py MODEL FILE.csv [ROWS] [--earlier]

`--earlier` gives other data of the same size, for a run that is to leave the model's structure in the cache.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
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
