"""Points of a model, and its log density there by our own graph. The check of Stan in benchmarks/ uses them too."""

import numpy as np

from specrunner.graph.evaluation import evaluate
from specrunner.model.log_joint import likelihood_factors, prior_factors


def our_log_density(model, program, values, left_out=()):
    """The log joint density, given a value for each of the program's unknowns but those `left_out`."""
    given = {variable: np.asarray(value, float)[None] for variable, value in values.items()}
    point = {
        variable: evaluate(node, given, 1) for variable, node in program.originals.items() if variable not in left_out
    }
    parts = prior_factors(model, [p for p in model.priors if p.unknown not in left_out]), likelihood_factors(model)
    if not all(evaluate(test, point, 1).all() for part in parts for test in part.constraints):
        return -np.inf
    return sum(evaluate(term, point, 1).sum() for part in parts for term in part.terms)
