"""The factors of the joint density, against SciPy."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of

from specrunner.elimination.factors import Joint
from specrunner.graph.evaluation import evaluate
from specrunner.model.log_joint import ancestral_priors, likelihood_factors, prior_factors

SPEC = """
    data: {y: [1, 4, 2], g: [a, b, a], k: 2}
    priors:
      s: Exponential(rate=2)
      w: Beta(2, 3)
      r[g]: Gamma(3, rate=s)
    likelihood:
      y: Poisson(r[g])
      k: Binomial(5, w)
"""


def test_the_factors_add_up_to_the_joint_density():
    model = analysis_of(SPEC).model
    s, r, w = (model.values[name] for name in "srw")
    assert [prior.unknown for prior in ancestral_priors(model, [r])] == [s, r]
    joint = Joint().plus(*prior_factors(model, model.priors)).plus(*likelihood_factors(model))
    values = {s: np.array([0.7, -1]), r: np.array([[1.5, 3], [1.5, 3]]), w: np.array([0.3, 0.3])}
    inside, outside = evaluate(joint.log_density(), values, 2)
    prior = stats.expon.logpdf(0.7, scale=1 / 2) + stats.gamma.logpdf([1.5, 3], 3, scale=1 / 0.7).sum()
    likelihood = stats.poisson.logpmf([1, 4, 2], [1.5, 3, 1.5]).sum() + stats.binom.logpmf(2, 5, 0.3)
    assert inside == pytest.approx(prior + stats.beta.logpdf(0.3, 2, 3) + likelihood)
    assert outside == -np.inf
