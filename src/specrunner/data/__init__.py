"""Files and inline values to labelled arrays."""
