"""What users type: the grammar, the table of functions and the table of distributions."""
