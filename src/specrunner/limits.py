"""Bounds on what a spec may ask for, set well above real use. docs/safety.md lists them."""

# The spec's text
SPEC_BYTES = 20_000_000
YAML_NODES = 2_000_000
CHARACTERS_PER_NODE = 10  # so that an alias of a long text counts for its length
YAML_DEPTH = 40
SECTION_ENTRIES = 10_000
EXPRESSION_CHARACTERS = 100_000
EXPRESSION_DEPTH = 100
FORMULA_CHARACTERS = 300_000  # all of a spec's expressions together

# Data files
DATA_FILES = 100
DATA_FILE_BYTES = 500_000_000
DATA_COLUMNS = 20_000
WORKBOOK_BYTES = 200_000_000
WORKBOOK_CELLS = 5_000_000

# One model
DEFINITION_DEPTH = 300
WRITTEN_OUT_OPERATIONS = 1_000_000  # with each derived value replaced by its formula
ARRAY_ELEMENTS = 50_000_000
MODEL_ELEMENTS = 500_000_000  # all arrays together, intermediate ones too
MATRIX_SIDE = 3_000  # of a matrix that is inverted or factorised
PRODUCT_TERMS = 10_000_000_000  # the multiplications in one `@`
UNKNOWNS = 1_000_000
EXPONENT = 1_000_000  # a number to which an unknown is raised
SPLINE_DEGREE = 20
FORECAST_STEPS = 200

# One run
SCENARIOS = 1_000
ANSWERS = 50_000  # scenarios times questions and outputs
DERIVATION_SIZE = 20
DRAWS = 1_000_000
CHAINS = 64
DRAWN_VALUES = 250_000_000  # warmup plus draws, times chains, times unknowns
SAMPLER_VALUES = 20_000_000
CONTRASTED_ELEMENTS = 100
RECURSIVE_LAG = 400
MISTAKES_SHOWN = 20

# The command
CHECK_SECONDS = 300
RUN_SECONDS = 3_600
SUBMISSION_SECONDS = 120
MEMORY_SHARE = 0.75
RESERVED_BYTES = 2_000_000_000  # on top of that share: Arrow and threads reserve addresses that they never fill
