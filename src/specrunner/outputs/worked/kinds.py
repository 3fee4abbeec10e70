"""How each query of `queries.kinds` is worked."""

from collections.abc import Callable

from specrunner.outputs.document.blocks import Block
from specrunner.outputs.worked import decisions, estimates, intervals, moments, probabilities
from specrunner.outputs.worked.problem import Problem

# `Formula` is worked as the question inside it. `ByOption` goes around a question that leaves a decision open.
WORKINGS: dict[str, Callable[[Problem], list[Block]]] = {
    "E": moments.mean,
    "P": probabilities.probability,
    "SD": moments.standard_deviation,
    "Var": moments.variance,
    "Corr": moments.correlation,
    "Median": intervals.median,
    "Quantile": intervals.quantile,
    "PDF": probabilities.density,
    "CDF": probabilities.distribution_function,
    "Constant": probabilities.constant,
    "Fisher": estimates.fisher_information,
    "Mode": estimates.mode,
    "MAP": estimates.joint_mode,
    "ETI": intervals.equal_tailed,
    "HDI": intervals.highest_density,
    "Table": probabilities.table,
    "Posterior": probabilities.named_posterior,
    "BF": probabilities.bayes_factor,
    "ArgMin": decisions.best_choice,
    "ArgMax": decisions.best_choice,
    "Min": decisions.best_value,
    "Max": decisions.best_value,
    "EVPI": decisions.perfect_information,
    "MLE": estimates.maximum_likelihood,
    "LogEvidence": probabilities.log_evidence,
    "ByOption": decisions.by_option,
}
