from pathlib import Path

import numpy as np
import pytest

from specrunner.data.load import load_data
from specrunner.graph.evaluation import evaluate
from specrunner.graph.gradient import gradient
from specrunner.model.build.scenario import build_model
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand

SPEC = """
data: {x: [0.5, -1, 2, 0.1], g: [a, b, a, c]}
priors:
  s: Normal(0, sd=1)
  e[g]: Normal(0, sd=1)
  beta[X]: Normal(0, sd=1)
derived:
  X: columns(1, x)
  f: FORMULA
"""


def built(formula):
    (scenario,) = expand(load_text(SPEC.replace("FORMULA", formula), "spec.yaml", Path()))
    model = build_model(scenario, load_data(scenario.data, Path()))
    return model.values["f"], [prior.unknown for prior in model.priors]


@pytest.mark.parametrize(
    "formula",
    [
        "sum(invlogit(X @ beta + e[g]) * s * s)",
        "sum(log(softmax(e)) * cumsum(e)) / exp(s)",
        'where(s > 0, abs(e["b"]), beta["x"]^3) + lgamma(2 + s^2)',
        "sum(where(x > 0, log(x * s^2), e[g])) + beta @ beta",
    ],
)
def test_against_differences(formula):
    f, variables = built(formula)
    rng = np.random.default_rng(1)
    point, direction = ({v: rng.normal(size=(5, *v.shape)) for v in variables} for _ in range(2))
    ahead, behind = (evaluate(f, {v: point[v] + h * direction[v] for v in variables}, 5) for h in (1e-6, -1e-6))
    slopes = gradient(f, variables)
    found = sum((evaluate(slopes[v], point, 5) * direction[v]).reshape(5, -1).sum(axis=1) for v in variables)
    assert found == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)


def test_only_what_has_no_derivative_is_left_out():
    f, variables = built("prod(e) * s")
    assert {v.symbol.name for v in gradient(f, variables)} == {"s", "beta"}
