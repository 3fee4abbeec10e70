"""How a function is called, and the calls that belong in questions: predictions and queries."""

from specrunner.frozen import frozen


@frozen
class Function:
    """`arguments` are taken in order, and those ending in `?` may be left out; `...` takes any number.

    `options` are arguments that must be named.
    """

    name: str
    arguments: tuple[str, ...]
    summary: str
    options: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        written = [*self.arguments, *(f"{option}=?" for option in self.options)]
        return f"{self.name}({', '.join(written)})"


def _table(*functions: Function) -> dict[str, Function]:
    return {function.name: function for function in functions}


PREDICTIONS = _table(
    Function("new", ("y",), "One new observation, or a derived value, at the predictors given by name."),
    Function("rep", ("y",), "A replicate of the whole data set."),
)

OF_DISTRIBUTIONS = _table(
    Function("pdf", ("D", "x"), "The density or probability at x of a distribution, such as `Gamma(a, rate=b)`."),
    Function("cdf", ("D", "x"), "The probability that a distribution gives x or less."),
    Function("quantile", ("D", "p"), "The least value at which a distribution's CDF reaches p."),
)

SUMMARISED = Function(
    "summarised",
    (),
    "Under `derived`: a normal sample known only by its size, mean, and sd or variance (dividing by n − 1).",
    ("n", "mean", "sd", "variance"),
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
    Function("CDF", ("f", "at"), "The distribution function: the probability that f ≤ at."),
    Function("P", ("event",), "The probability."),
    Function("Mode", _F, "The marginal mode."),
    Function("MAP", _F, "f at the joint mode, on the declared scale."),
    Function("ETI", ("f", "level?"), "The equal-tailed interval."),
    Function("HDI", ("f", "level?"), "The highest-density set, which may have several pieces."),
    Function("Posterior", ("theta",), "The family and its arguments, where it has one."),
    Function("Table", _F, "The probability of each value of a discrete scalar or vector."),
    Function("BF", ("event",), "The Bayes factor: posterior odds of the event over its prior odds."),
    Function("LogEvidence", (), "The log marginal density of the data, all constants included."),
    Function("ArgMin", ("query", "decision?"), "The value of the decision that makes the query least."),
    Function("ArgMax", ("query", "decision?"), "The value of the decision that makes the query greatest."),
    Function("Min", ("query",), "The least value of the query over its decisions."),
    Function("Max", ("query",), "The greatest value of the query over its decisions."),
    Function(
        "EVPI", ("utility",), "The expected value of perfect information about all that is uncertain in a utility."
    ),
    Function("MLE", _F, "The maximum-likelihood estimate."),
    Function("NormalApprox", ("query",), "The same query under the normal approximation at the joint mode."),
    Function("Constant", _F, "The factor that makes the written `Density` of f integrate to 1."),
    Function("Fisher", ("theta", "at"), "The Fisher information of the whole likelihood, at a value of theta."),
    Function("Formula", ("query",), "The answer in the spec's names. Inside it, `at` may be left out."),
    Function("Prior", ("query",), "The same query before the data."),
)
