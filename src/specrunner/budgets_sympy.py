"""Thresholds that decide whether an exact value, a closed integral or a printed formula is attempted."""

# Exact values
EXACT_NUMBER_BITS = 4000  # arithmetic on numbers of this size is instant, and larger ones seldom cancel to a short one
EXACT_OPERATIONS = 12_000  # on single exact numbers; a fraction of a second
EXACT_SERIES_TERMS = 200  # of an incomplete beta or gamma function
EXACT_FACTORIAL = 400  # 400! is about as large as an exact number may be
EXACT_KERNEL_DEGREE = 40  # each term of the polynomial takes a series of its own
EXACT_EXPANSION_TERMS = 200  # a number with more terms than this will not multiply out to a short one
EXACT_AGREEMENT = 1e-9  # a closed form is shown only if floating point gives the same, to this relative error
EXACT_TEXT_LENGTH = 60  # a longer closed form says less than its decimal

# Formulas in SymPy
FORMULA_BITS = 400_000  # some thousands of terms, which SymPy builds in about a second
FORMULA_OPERATIONS = 100_000  # on single elements, as `Program.work` counts them
FORMULA_SQUARES = 30  # more squared residuals than this are summed into one quadratic form

# Closed integrals where no kernel fits
CLOSED_INTEGRAL_DEGREE = {1: 24, 2: 12, 3: 8}  # by the number of unknowns; floating point cancels in higher ones
CLOSED_INTEGRAL_DENOMINATOR_DEGREE = 4  # partial fractions stay short
CLOSED_INTEGRAL_CORNERS = 4  # each one adds a piece to integrate
CLOSED_INTEGRAL_PIECES = 32  # in one unknown; corners in an inner unknown multiply those of the next
CLOSED_INTEGRAL_COUNT = 4  # in one posterior
CLOSED_INTEGRAL_TERMS = 3000  # of the integrand multiplied out; about a second

# Kernels that are truncated or multiplied by polynomials
KERNEL_POLYNOMIAL_DEGREE = 400  # beyond it, quadrature is quicker than a sum over the terms
KERNEL_INTEGRAL_DIGITS = 3000  # a sum that still cancels in this many digits is left to quadrature
KERNEL_INTEGRAL_AGREEMENT = 1e-17  # between two precisions, so that every bit of the float is right

# Derivations
DERIVATION_UNKNOWNS = 6  # the formulas of more unknowns do not fit a page
DERIVATION_GRAPH_SIZE = 4000  # nodes in one formula, written out as a tree
DERIVATION_EXPANSION_TERMS = 150  # a formula with more terms is not multiplied out
DERIVATION_FACTORED_TERMS = 40  # `sympy.factor` is instant up to here
DERIVATION_FACTORED_SYMBOLS = 9  # and up to this many symbols
DERIVATION_POWER = 30  # a higher power is held as it is written
DERIVATION_POLYNOMIAL_DEGREE = 6  # the integral has a term for each degree
DERIVATION_SERIES_TERMS = 12  # a longer series reads worse than the function's name
DERIVATION_CHECK_DIGITS = 100  # enough for a closed marginal that cancels
DERIVATION_CHECKED_ARGUMENT = 20_000  # mpmath's incomplete gamma and beta functions are slow beyond it
DERIVATION_NORMAL_ROWS = 200_000  # the normal equations hold a design matrix in memory
DERIVATION_CONDITION_NUMBER = 1e9  # beyond it, inverting the precision matrix would lose the digits that are shown
DERIVATION_TABLE_STATES = 5000  # each is evaluated to find the most probable
DERIVATION_TABLE_CELLS = 3_000_000  # states times rows, held in memory at once
