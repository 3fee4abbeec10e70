"""YAML to checked records, every node with its line and column."""
