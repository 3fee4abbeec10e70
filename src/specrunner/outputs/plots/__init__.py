"""One module for each kind of plot, and what they share."""
