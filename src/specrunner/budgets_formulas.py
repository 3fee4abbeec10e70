"""Thresholds of answers in symbols, and of priors from two facts."""

# A formula's work is bounded by its size, since no clock may decide whether there is an answer.
SYMBOLIC_CASES = 128  # states of discrete unknowns and sides of comparisons, each of which is integrated apart
SYMBOLIC_STATES = 12  # of one discrete unknown, or of one sum that is written out
SYMBOLIC_ELEMENTS = 6  # of a vector whose elements get a letter each
SYMBOLIC_UNKNOWNS = 10
SYMBOLIC_GRAPH_SIZE = 2000  # nodes, counted as a tree
SYMBOLIC_TERMS = 4000  # of a polynomial that is multiplied out; factoring more takes seconds
SYMBOLIC_DEGREE = 24
SYMBOLIC_INEQUALITIES = 200  # eliminating a variable can square their number
FORMULA_LENGTH = 900  # characters; nobody would read more

FORMULA_TRIALS = 2  # other data sets at which a formula must agree with the solver
FORMULA_POINTS = 3  # values of its free variables, for each data set
FORMULA_TOLERANCE = 1e-6  # relative: the accuracy that quadrature promises
TRIAL_ROWS = 47  # no spec is likely to write 47 or 23, so in a graph they reveal len(y) and len(y) - 1

JEFFREYS_UNKNOWNS = 4  # the determinant is written out, in 24 terms
BELIEF_SOLUTIONS = 6  # brackets that are refined; a second solution is already a refusal
CONSTANT_ERROR = 1e-9  # relative, of a normalising constant that quadrature found
SINGULAR_INFORMATION = 1e-12  # a determinant this small beside its diagonal is rounding error
BELIEF_DENOMINATOR = 1000  # a simpler fraction that meets both facts to 11 digits is no accident
