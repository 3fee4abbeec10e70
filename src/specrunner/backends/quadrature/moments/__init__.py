"""Means and covariances of an integrated posterior."""
