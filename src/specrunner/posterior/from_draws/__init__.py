"""Answers from draws, independent or in chains, each with its Monte Carlo error."""

from specrunner.posterior.from_draws.marginal import marginal, table
from specrunner.posterior.from_draws.moments import Convergence, convergence, correlation_error, covariance, mean

__all__ = ["Convergence", "convergence", "correlation_error", "covariance", "marginal", "mean", "table"]
