"""What the cells of a table mean: numbers or labels, as named columns or as one wide matrix."""
