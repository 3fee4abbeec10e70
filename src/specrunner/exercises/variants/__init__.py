"""Each student's own data."""
