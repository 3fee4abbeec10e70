"""YAML text to values that remember their line and column."""
