"""How right one answer is."""
