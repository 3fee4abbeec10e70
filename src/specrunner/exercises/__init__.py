"""A spec as a course exercise: variants, keys, handouts, grading, export and packing."""
