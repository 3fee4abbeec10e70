"""Stated Monte Carlo errors hold where a few rare draws carry the answer, and checks allow for long vectors."""

import numpy as np
import pytest
from support import analysis_of, ask

from specrunner.posterior.diagnostics import Mixing, SamplerDiagnostics

LOGNORMAL_SD = lambda s: np.sqrt(np.expm1(s**2) * np.exp(s**2))  # noqa: E731


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (
            "x: Normal(0, sd=1)\n  w: Normal(0, sd=1)",
            {f"E(exp({s} * x))": np.exp(s**2 / 2) for s in (1, 2, 3)}
            | {f"SD(exp({s} * x))": LOGNORMAL_SD(s) for s in (0.5, 1, 1.5, 2)}
            | {f"Corr(x, exp({s} * x))": s / np.sqrt(np.expm1(s**2)) for s in (1, 2)},
        ),
        ("t: Gamma(1.001, rate=9.001)", {"E(1 / t)": 9001, "E(t)": 1.001 / 9.001}),
        (
            "z: Bernoulli(0.00005)\n  x: Normal(0, sd=1)",
            {"E(x + 1e5 * z)": 5, "SD(x + 1e3 * z)": np.sqrt(51), "Corr(x, x + 1e3 * z)": 51**-0.5},
        ),
    ],
)
def test_a_drawn_moment_is_within_its_error_or_withheld(priors, expected):
    answered = 0
    for seed in range(12):
        analysis = analysis_of(f"priors:\n  {priors}", method="mcmc", seed=seed)
        for query, truth in expected.items():
            found = ask(analysis, query)
            answered += found.value is not None
            assert found.reason or abs(found.value - truth) < 4 * found.error, (seed, query, found)
    assert answered >= 6


@pytest.mark.parametrize(("name", "passes"), [("a[7]", True), ("tau", False)])
def test_r_hat_allows_for_the_length_of_a_vector(name, passes):
    mixing = dict.fromkeys([*(f"a[{i}]" for i in range(8500)), "tau"], Mixing(1.002, 2000, 2000))
    run = SamplerDiagnostics("nuts", mixing | {name: Mixing(1.013, 1651, 1651)}, {}, 0, 1, 0, 0)
    r_hat, whose, limit = run.worst_r_hat()
    assert whose == name and (r_hat <= limit) == passes
