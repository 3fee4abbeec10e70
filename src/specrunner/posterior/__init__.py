"""The one representation of a posterior, and what can be asked of it."""
