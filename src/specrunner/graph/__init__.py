"""The expression graph: its nodes and axes, its operations, and their evaluation."""
