"""Every query, as one entry; and the calls, such as `Prior(...)`, that say which distribution those inside them ask."""

from collections.abc import Callable
from dataclasses import replace

from specrunner.errors import SpecError
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Expression
from specrunner.outputs.queries import calculus, descriptions, probabilities, quantities
from specrunner.outputs.queries.estimation import information, likelihood, normal, optima
from specrunner.outputs.queries.records import QueryKind, View


def _refuse_prediction(written: Expression, subject: Node) -> None:
    if any(variable.symbol.law for variable in subject.unknowns):
        hint = "The joint mode is that of the model's unknowns. For a prediction, write Mode(...)."
        raise SpecError(written.span, "MAP cannot be asked of a new observation.", hint)


def _refuse_fixed_text(written: Expression, subject: Node) -> None:
    if levels_of(subject) and not subject.unknowns:
        raise SpecError(written.span, f"{written.source} is fixed text, so it has no interval.")


VIEWS: dict[str, Callable[[View], View]] = {
    "Prior": lambda view: replace(view, before_data=True),
    "NormalApprox": lambda view: replace(view, approximation=normal.NormalApproximation),
}

_DECIDING = QueryKind(takes="a question", decides=True)
_BEST_CHOICE = replace(_DECIDING, measure=optima.best_choice, gives="values of the subject", complete=optima.as_choice)
_BEST_VALUE = replace(_DECIDING, measure=optima.best_value, complete=optima.with_decisions_checked)
# No one writes this: it goes around a question that leaves a decision open.
BY_OPTION = replace(_DECIDING, measure=optima.by_option, complete=optima.as_list_by_option)

QUERY_KINDS = {
    "E": QueryKind(quantities.mean, takes_observed=True),
    "P": QueryKind(lambda query: probabilities.probability(query.posterior, query.f, query.given), takes="events"),
    "SD": QueryKind(lambda query: quantities.standard_deviation(query.posterior, query.f, query.given)),
    "Var": QueryKind(lambda query: quantities.variance(query.posterior, query.f, query.given)),
    "Corr": QueryKind(quantities.correlation),
    "Median": QueryKind(lambda query: query.marginal().quantile(0.5)),
    "Quantile": QueryKind(lambda query: quantities.at_each_setting(query, query.marginal().quantile)),
    "PDF": QueryKind(quantities.density, takes="numbers or labels"),
    "CDF": QueryKind(calculus.distribution_function),
    "Constant": QueryKind(calculus.constant, check=calculus.require_name, takes_observed=True),
    "Fisher": QueryKind(calculus.fisher_information, check=calculus.require_parameter, needs_data=True),
    "Formula": QueryKind(takes="a question", complete=calculus.refuse_inner_formula),
    "Mode": QueryKind(lambda query: query.marginal().mode(), takes="numbers or labels", gives="values of the subject"),
    "MAP": QueryKind(
        quantities.at_joint_mode, takes="numbers or labels", gives="values of the subject", check=_refuse_prediction
    ),
    "ETI": QueryKind(
        lambda query: quantities.equal_tailed(query.marginal(), query.f, float(query.setting_value())),
        gives="intervals",
    ),
    "HDI": QueryKind(
        quantities.highest_density_ends,
        descriptions.highest_density_set,
        takes="numbers or labels",
        gives="intervals",
        hint="Of labels it is a set, which cannot be computed with.",
        check=_refuse_fixed_text,
    ),
    "Table": QueryKind(
        describe=descriptions.probability_table,
        takes="numbers or labels",
        hint="For one of its probabilities, write P(f == value).",
    ),
    "Posterior": QueryKind(
        describe=descriptions.named_family,
        takes="numbers or labels",
        hint="For a number, write E(...), SD(...) or Quantile(...).",
    ),
    "BF": QueryKind(probabilities.bayes_factor, takes="events", needs_data=True),
    "ArgMin": _BEST_CHOICE,
    "ArgMax": _BEST_CHOICE,
    "Min": _BEST_VALUE,
    "Max": _BEST_VALUE,
    "EVPI": replace(_DECIDING, measure=information.perfect_information, complete=information.of_a_utility),
    "MLE": QueryKind(
        likelihood.maximum_likelihood,
        takes="numbers or labels",
        gives="values of the subject",
        needs_data=True,
        complete=likelihood.of_parameters,
    ),
    "LogEvidence": QueryKind(lambda query: query.posterior.log_evidence(), needs_data=True),
}
