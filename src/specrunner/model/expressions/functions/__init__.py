"""The language's functions on whole vectors and tables, lowered to the graph's operations."""
