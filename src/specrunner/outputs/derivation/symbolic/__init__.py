"""The parts of a derivation that are written with SymPy, which is imported only when one of them is needed."""
