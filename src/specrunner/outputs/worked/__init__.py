"""The few lines of working that a solution manual would print for each answer. SymPy is not needed here."""
