"""The tables of functions: those on values within one draw, and the queries that range over the posterior."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """`arguments` are taken in order, and those ending in `?` may be left out; `...` takes any number.

    A function with a `formula` works element by element. `options` are arguments that must be named.
    """

    name: str
    arguments: tuple[str, ...]
    summary: str
    formula: str | None = None
    options: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        written = [*self.arguments, *(f"{option}=?" for option in self.options)]
        return f"{self.name}({', '.join(written)})"


def _table(*functions: Function) -> dict[str, Function]:
    return {function.name: function for function in functions}


_X = ("x",)
_ALONG = ("over", "by")

FUNCTIONS = _table(
    Function("exp", _X, "e to the power x.", "exp(x)"),
    Function("log", _X, "The natural logarithm.", "log(x)"),
    Function("log10", _X, "The logarithm to base 10.", "log(x) / log(10)"),
    Function("log1p", _X, "log(1 + x), accurate for small x.", "log1p(x)"),
    Function("sqrt", _X, "The square root.", "sqrt(x)"),
    Function("abs", _X, "The absolute value.", "abs(x)"),
    Function("sin", _X, "The sine, of radians.", "sin(x)"),
    Function("cos", _X, "The cosine, of radians.", "cos(x)"),
    Function("floor", _X, "The largest whole number not above x.", "floor(x)"),
    Function("round", ("x", "digits?"), "Rounded to `digits` decimals (0), halves away from zero."),
    Function("logit", ("p",), "log(p / (1 − p)).", "log(p) - log1p(-p)"),
    Function("invlogit", _X, "1 / (1 + exp(−x)).", "invlogit(x)"),
    Function("normal_cdf", _X, "The standard normal CDF.", "normal_cdf(x)"),
    Function("normal_quantile", ("p",), "The inverse of `normal_cdf`.", "normal_quantile(p)"),
    Function("gamma", _X, "The gamma function: gamma(n + 1) is n factorial.", "gamma(x)"),
    Function("lgamma", _X, "The logarithm of the gamma function.", "lgamma(x)"),
    Function(
        "choose",
        ("n", "k"),
        "The binomial coefficient; 0 unless 0 ≤ k ≤ n.",
        "where(0 <= k and k <= n, exp(lchoose(n, k)), 0)",
    ),
    Function("where", ("test", "a", "b"), "a where the test holds, else b. The branch not taken is ignored."),
    Function("softmax", _X, "exp(x) divided by its sum along the last axis."),
    Function("sum", _X, "The sum.", options=_ALONG),
    Function("prod", _X, "The product.", options=_ALONG),
    Function("mean", _X, "The average.", options=_ALONG),
    Function("median", _X, "The middle value, or the average of the two middle ones.", options=_ALONG),
    Function("sd", _X, "The standard deviation, dividing by n − 1.", options=_ALONG),
    Function("var", _X, "The variance, dividing by n − 1.", options=_ALONG),
    Function("min", ("x", "y?"), "The smallest element; of two arguments, element by element.", options=_ALONG),
    Function("max", ("x", "y?"), "The largest element; of two arguments, element by element.", options=_ALONG),
    Function("all", _X, "Whether every element is true.", options=_ALONG),
    Function("any", _X, "Whether some element is true.", options=_ALONG),
    Function("len", _X, "The length of the first axis.", options=_ALONG),
    Function("cumsum", _X, "Running sums along the last axis.", options=_ALONG),
    Function("diff", _X, "Differences between neighbours along the last axis; one element fewer.", options=_ALONG),
    Function("concat", ("...",), "Numbers and vectors joined into one vector."),
    Function("standardize", _X, "(x − mean(x)) / sd(x); a matrix column by column.", options=_ALONG),
    Function("lag", ("x", "k?"), "The value k rows earlier (1); the first rows are conditioned on.", options=_ALONG),
    Function("repeat", ("values", "counts"), "Each value repeated by its count: a frequency table expanded."),
    Function("range", ("a", "b"), "a, a + 1, ..., b, both ends included."),
    Function("columns", ("...",), "A design matrix. Text stands for its `levels`; a product is an interaction."),
    Function("levels", _X, "Indicators for each value of a column but `base` (the first).", options=("base",)),
    Function("transpose", ("M",), "A matrix with its axes exchanged."),
    Function("inverse", ("M",), "The inverse of a square matrix."),
    Function("diag", _X, "A diagonal matrix from a vector, or the diagonal of a matrix."),
)

PREDICTIONS = _table(
    Function("new", ("y",), "One new observation, or a derived value, at the predictors given by name."),
    Function("rep", ("y",), "A replicate of the whole data set."),
)

_F = ("f",)

QUERIES = _table(
    Function("E", _F, "The mean."),
    Function("SD", _F, "The standard deviation."),
    Function("Var", _F, "The variance."),
    Function("Median", _F, "The median."),
    Function("Quantile", ("f", "q"), "The smallest value with CDF ≥ q."),
    Function("Corr", ("f", "g"), "The correlation."),
    Function("PDF", ("f", "at"), "The density at a value; for a discrete f, the probability of that value."),
    Function("P", ("event",), "The probability."),
    Function("Mode", _F, "The marginal mode."),
    Function("MAP", _F, "f at the joint mode, on the declared scale."),
    Function("ETI", ("f", "level?"), "The equal-tailed interval."),
    Function("HDI", ("f", "level?"), "The highest-density set, which may have several pieces."),
    Function("Posterior", ("theta",), "The family and its arguments, where it has one."),
    Function("Table", _F, "The probability of each value of a discrete scalar or vector."),
    Function("BF", ("event",), "The Bayes factor: posterior odds of the event over its prior odds."),
    Function("LogEvidence", (), "The log marginal density of the data, all constants included."),
    Function("Prior", ("query",), "The same query before the data."),
)
