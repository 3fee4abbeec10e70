"""The peers of `against-stan`, which have only a Stan program: what each is given, and how an expert would run it.

Models of a few unknowns get a dense metric, and the regression a QR decomposition.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class StanPeer:
    name: str
    shown: str
    STAN: str = "algorithm=hmc metric=dense_e"
    prepared: Callable = dict

    def inputs(self, data):
        return {"n": len(next(iter(data.values()))), **self.prepared(data)}

    def finish(self, draws, data, rng):
        if "T" in draws:  # which Stan writes by columns
            draws["T"] = draws["T"][..., [0, 2, 1, 3]]
        draws |= {f"log_{name}": np.log(draws[name]) for name in ("length", "sd_length") if name in draws}
        return {name: draws[name] for name in self.shown.split()}, {}


def _columns(data, letter, count):
    return np.column_stack([data[f"{letter}{j + 1}"] for j in range(count)])


def _bases(data):
    return {"M": _columns(data, "m", 40), "S": _columns(data, "s", 20), "Y": data["Y"]}


def _design(data):
    return {"k": 25, "X": np.insert(_columns(data, "x", 24), 0, 1, axis=1), "y": data["y"]}


PEERS = {
    peer.name: peer
    for peer in (
        # From wider starts, a chain can stick where the errors explode.
        StanPeer("arma", "mu phi theta sigma", "algorithm=hmc metric=dense_e init=0.5"),
        StanPeer("garch", "mu omega alpha beta"),
        StanPeer("regimes", "T mu"),
        StanPeer("drives", "T phi lam"),
        StanPeer("latent", "rho alpha f", "adapt delta=0.9"),
        StanPeer("basis", "a b height sd_height log_length log_sd_length u v", "adapt delta=0.98", _bases),
        StanPeer("mixture", "mu sigma w"),
        StanPeer("regression", "beta sigma", "", _design),
    )
}
