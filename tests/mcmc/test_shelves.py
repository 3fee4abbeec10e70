"""A run that misses a shelf of mass beside a bound is not trusted."""

import pytest
from support import analysis_of

HIERARCHY = """
    data: {y: [2.07, 3.2, 4.26, -0.04, -2.11], e: [0.8, 1.8, 0.7, 1.5, 1.2]}
    priors:
      m: Normal(3, sd=2.7)
      s: %s
      u[row]: Normal(m, sd=s)
    likelihood:
      y: Normal(u, sd=e)
"""


@pytest.mark.parametrize(("prior", "trusted"), [("Gamma(0.001, rate=0.001)", False), ("HalfNormal(scale=3)", True)])
def test_a_vague_gamma_on_an_sd_hides_mass_from_the_chains(prior, trusted):
    # The likelihood stays positive as s goes to 0, where this gamma has 99% of its mass below 0.05.
    assert analysis_of(HIERARCHY % prior, method="mcmc").posterior.trusted is trusted
