"""Whether a series ten times as long costs at most twelve times as much, up to 100,000 steps, in under 1 GB.

Each model runs through the command with its default outputs and an empty cache. Times are of the processor.

Stochastic volatility, which samples every step's state, runs only if named.

    python benchmarks/long_series.py [NAME ...] [--longest 100000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

MOST_GROWTH, MOST_MEGABYTES = 12, 1000


def local_level(rng: np.random.Generator, n: int) -> np.ndarray:
    return np.cumsum(rng.normal(0, 0.5, n)) + rng.normal(0, 1, n)


def two_states(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.poisson(np.where(np.cumsum(rng.random(n) < 0.1) % 2, 8, 2))


def moving_average(rng: np.random.Generator, n: int) -> np.ndarray:
    return 1 + np.convolve(rng.normal(0, 1, n + 1), [1, 0.6], "valid")


def volatility(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.normal(0, np.exp(lfilter([0.25], [1, -0.95], rng.normal(size=n)) / 2))


MODELS: dict[str, tuple[Callable[[np.random.Generator, int], np.ndarray], str]] = {
    "local-level": (
        local_level,
        """
priors:
  s, t: HalfNormal(scale=2)
  level[row]: Chain(Normal(0, sd=10), Normal(lag(level), sd=s))
likelihood:
  y: Normal(level, sd=t)
questions:
  smoothed: E(level[30])
  ahead: SD(new(y, ahead=10))
""",
    ),
    "hidden-markov": (
        two_states,
        """
priors:
  T[2, 2]: Dirichlet([1, 1])
  rate[2]: Ordered(Gamma(shape=2, rate=0.5))
  z[row]: Chain(Categorical([0.5, 0.5]), Categorical(T[lag(z)]))
likelihood:
  y: Poisson(rate[z])
questions:
  smoothed: P(z[30] == 1)
""",
    ),
    "volatility": (
        volatility,
        """
priors:
  mu: Normal(0, sd=5)
  phi: Uniform(-1, 1)
  s: HalfNormal(scale=1)
  h[row]: Chain(Normal(mu, sd=s / sqrt(1 - phi^2)), Normal(mu + phi * (lag(h) - mu), sd=s))
likelihood:
  y: Normal(0, sd=exp(h / 2))
""",
    ),
    "moving-average": (
        moving_average,
        """
priors:
  mu: Normal(0, sd=10)
  theta: Uniform(-1, 1)
  sigma: HalfNormal(scale=2)
derived:
  m: mu + theta * lag(e, first=0)
  e: y - m
likelihood:
  y: Normal(m, sd=sigma)
questions:
  ahead: SD(new(y, ahead=10))
""",
    ),
}


def cost(name: str, n: int) -> tuple[float, float]:
    """The seconds and the peak megabytes of one run."""
    simulate, text = MODELS[name]
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "y.csv"), simulate(np.random.default_rng(1), n), "%.3f", header="y", comments="")
        Path(folder, "spec.yaml").write_text(f"data: y.csv{text}")
        command, settings = [sys.executable, "-m", "specrunner", "run", "spec.yaml"], {"SPECRUNNER_CACHE": folder}
        run = subprocess.Popen(command, cwd=folder, env=os.environ | settings, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"{name} failed with {n:,} steps.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[name for name in MODELS if name != "volatility"])
    parser.add_argument("--longest", type=int, default=100_000)
    options, missed = parser.parse_args(), False
    print("| Model | Steps | Seconds | Growth | Peak MB |\n|---|--:|--:|--:|--:|")
    for name in options.names:
        before = None
        for n in (options.longest // 100, options.longest // 10, options.longest):
            seconds, megabytes = cost(name, n)
            growth = f"{seconds / before:.1f}" if before else ""
            print(f"| {name} | {n:,} | {seconds:.1f} | {growth} | {megabytes:.0f} |", flush=True)
            missed |= megabytes > MOST_MEGABYTES or seconds > MOST_GROWTH * (before or seconds)
            before = seconds
    sys.exit(missed)


if __name__ == "__main__":
    main()
