"""Where the modes of a density are: for quadrature, the samplers, `MAP` and `Mode` alike."""
