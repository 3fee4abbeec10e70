"""Events solved for one unknown, against the events themselves at random points."""

import random

import numpy as np
import pytest
from support import analysis_of, node

from specrunner.elimination.regions import Unsolvable, solve_event
from specrunner.graph.evaluation import evaluate

PRIORS = ["Normal(0, sd=1)", "Exponential(rate=1)", "Uniform(0, 1)", "Poisson(2)", "Uniform(-3, -1)"]
CONSTANTS = ["0", "1", "(-2)", "0.5", "u", "(u - 0.3)"]
STEPS = [
    *("{} + K", "K - {}", "K * {}", "{} / K", "K / ({})", "({})^2", "({})^3", "({})^-2", "abs({})", "exp({})"),
    *("invlogit({})", "normal_cdf({})", "sqrt(abs({}))", "log(abs({}))", "2^({})", "where(u > 0.5, {}, K)"),
    *("({}) / (1 - t)", "t * K + {}", "abs(K)^({})", "abs({})^u", "logit(invlogit({}))", "log(t^2) - log1p(abs({}))"),
]


def random_event(rng):
    def test():
        expression = "t"
        for step in rng.choices(STEPS, k=rng.randint(0, 3)):
            expression = f"({step.replace('K', rng.choice(CONSTANTS[1:])).format(expression)})"
        return f"{expression} {rng.choice(['<', '<=', '>', '>='])} {rng.choice(CONSTANTS)}"

    return rng.choice(["{}", "{}", "{} and {}", "{} or {}", "not ({} and {})"]).format(test(), test())


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("other", PRIORS[:2])
def test_the_pieces_are_the_event(prior, other):
    analysis = analysis_of(f"priors: {{t: '{prior}', u: '{other}'}}")
    t, u = node(analysis, "t"), node(analysis, "u")
    values = dict(zip((t, u), analysis.prior.draws([t, u], 300), strict=True))
    rng, solved = random.Random(prior + other), 0
    for text in (random_event(rng) for _ in range(120)):
        event = node(analysis, text)
        try:
            pieces = solve_event(event, t, t.symbol.discrete)
        except Unsolvable:
            continue
        inside = np.zeros(300)
        for piece in pieces:
            guard, lower, upper = (evaluate(x, values, 300) for x in (piece.guard, piece.lower, piece.upper))
            inside += (guard != 0) & (lower < values[t]) & (values[t] <= upper)
        truth = evaluate(event, values, 300)
        # A count of 0 may be divided by, and rounding settles some ties of saturated functions the other way.
        assert np.mean((inside != truth) & ~np.isnan(truth) & (values[t] != 0)) < 0.08, text
        solved += 1
    assert solved > 40
