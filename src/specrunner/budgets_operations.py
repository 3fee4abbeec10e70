"""Thresholds that choose a method or a precision in the graph and its compiler."""

# The graph

# A short list of expressions becomes a chain of `where`, through which kernels can still be read.
LONGEST_WHERE_CHAIN = 40
# Arithmetic on written numbers is done as the graph is built, until the fractions grow this long.
MOST_FOLDED_BITS = 1000
# Likewise for whole powers of written numbers.
HIGHEST_FOLDED_POWER = 64
# Draws are evaluated in chunks whose widest array has about this many elements, so that it stays in the cache.
EVALUATION_CHUNK_ELEMENTS = 200_000
# Decimals are exact in a spec, so 0.1 * 3 equals 0.3: floats a few roundings apart are the same value.
SAME_DECIMAL_TOLERANCE = 2e-15
# A sum of constants may be a decimal as people write them, which has at most this many digits.
SHORT_DECIMAL_DIGITS = 12
# It is taken for that decimal if it is no further away than the rounding of its two operands explains.
SUM_ROUNDING_TOLERANCE = 5e-16

# The compiler

# Factorisations up to this size are written out as arithmetic, which compiles. The code grows with the size.
LARGEST_UNROLLED_MATRIX = 8
# On fewer elements the C library's exp and log are as quick as our vectorised ones, and quicker to compile.
FEWEST_VECTORISED_ELEMENTS = 32
# The relative step for the gradient of a function that only NumPy has: the cube root of the rounding error.
CENTRAL_DIFFERENCE_STEP = 1e-5
# The relative step for the slope of a CDF along its shape, which is one-sided to save a call.
CDF_SHAPE_DIFFERENCE_STEP = 1e-7
# Above this, a difference of two log gammas loses more digits than Stirling's series does.
STIRLING_SERIES_FROM = 1e4
