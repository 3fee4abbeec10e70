"""Integration and root finding on plain arrays, in log space."""
