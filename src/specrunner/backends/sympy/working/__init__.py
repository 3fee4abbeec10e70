"""The steps of a solution, in symbols."""
