"""An exercise for a quiz system, or as one file."""
