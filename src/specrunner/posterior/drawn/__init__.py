"""Answers from draws, independent or in chains, each with its Monte Carlo error."""

from specrunner.posterior.drawn.marginal import marginal, table
from specrunner.posterior.drawn.moments import Convergence, convergence, covariance, mean

__all__ = ["Convergence", "convergence", "covariance", "marginal", "mean", "table"]
