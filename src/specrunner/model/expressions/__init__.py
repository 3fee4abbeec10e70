"""An expression as the user wrote it, to a graph with explicit axes."""
