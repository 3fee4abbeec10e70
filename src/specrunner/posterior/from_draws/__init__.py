"""Answers from draws, independent or in chains, each with its Monte Carlo error."""
