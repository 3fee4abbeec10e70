"""How much of an answer's working is written out."""

WORKING_DIGITS = (6, 9, 12, 15)  # of the numbers put in: the fewest with which the arithmetic gives the answer
WORKING_TOLERANCE = 2e-5  # how near it must come, which a few roundings to six digits allow
WORKING_TERMS = 6  # of a sum that is written out, as a line holds no more
WORKING_QUERIES = 4  # of one question, each of which gets a few lines
WORKING_CELLS = 200_000  # states times rows for total probability, which then costs about a millisecond
WORKING_QUESTIONS = 100  # of one report, at a few milliseconds each
