"""`Formula(...)`: a question answered in symbols, and checked against the solver before it is shown."""
