"""Total probability and Bayes' rule over a few cases: the states of discrete unknowns, or the parts of a mixture."""

import math
from collections.abc import Callable, Collection

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.discrete import finite_state_count, states_of
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.axes import label_text
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.language.typeset_names import index_latex
from specrunner.model.log_joint import ancestral_priors, likelihood_factors, prior_factors
from specrunner.outputs.derivation import finite
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph, Piece
from specrunner.outputs.equations import joined
from specrunner.outputs.worked.arithmetic import Amount, chain, equation, sum_of_products
from specrunner.outputs.worked.problem import Problem, names_latex, of, parameters_of

_SMALLEST_LOG = -600  # of a likelihood that floats hold with room to multiply it


@frozen
class Cases:
    """Each array has an entry for each case, and `labels` the LaTeX of each variable's state in it.

    `mean_of` gives an expression's mean in each case, or None if that has no closed form. A mixture has no
    variables, and `legend` says what its cases are.
    """

    labels: dict[Node, list[str]]
    prior: np.ndarray
    log_likelihood: np.ndarray
    mean_of: Callable[[Node], np.ndarray | None]
    legend: tuple[Piece, ...] = ()

    @property
    def likelihood(self) -> np.ndarray:
        """The likelihoods; relative to the greatest, if they are too small for floats."""
        return np.exp(self.log_likelihood - (self.log_likelihood.max() if self.is_scaled else 0))

    @property
    def is_scaled(self) -> bool:
        return not _SMALLEST_LOG < self.log_likelihood.max() < -_SMALLEST_LOG

    def index(self, variables: Collection[Node]) -> str:
        """What a sum over these variables' states runs over."""
        return names_latex([v for v in self.labels if v in variables]) if self.labels else "H_{j}"

    def groups(self, variables: Collection[Node], among: np.ndarray) -> dict[str, list[int]]:
        """The cases in which `among` is positive, by the LaTeX of these variables' states."""
        found: dict[str, list[int]] = {}
        for k in np.flatnonzero(among > 0).tolist():
            states = ", ".join(own[k] for variable, own in self.labels.items() if variable in variables)
            found.setdefault(states if self.labels else f"H_{{{k + 1}}}", []).append(k)
        return found


def cases_of(problem: Problem) -> Cases | None:
    """The cases over which the answer is a finite sum, if there are such."""
    query = problem.query
    if problem.answer.drawn or query.view.approximation or query.model.joint_priors or query.f.axes:
        return None
    if query.analysis.model is not problem.model or not query.posterior.reductions:
        return None
    return _states(problem) or _components(problem)


@np.errstate(all="ignore")
def _states(problem: Problem) -> Cases | None:
    """The states of all unknowns that bear on the query; or of those left when the solver integrated the rest out."""
    query, model = problem.query, problem.query.model
    observed = {parent for line in model.observations for parent in line.distribution.parents()}
    priors = ancestral_priors(model, [*parameters_of([query.f, query.given], model), *observed])
    variables, conditionals = [prior.unknown for prior in priors], StandardisedConditionals({}, {})
    if finite.is_finite(variables):
        joint = Joint().plus(*prior_factors(model, priors)).plus(*likelihood_factors(model))
    else:
        reduction, *others = query.posterior.reductions
        joint, variables = reduction.joint, list(reduction.joint.unknowns)
        priors = [prior for prior in model.priors if prior.unknown in variables]
        is_closed = all(prior.distribution.parents() <= set(variables) for prior in priors)
        if others or model.improper_priors or len(priors) < len(variables) or not is_closed:
            return None
        conditionals = StandardisedConditionals(reduction.definitions, reduction.laws, reduction.bases)
    rows = max((line.value.size for line in model.observations), default=1)
    most = min(budgets.DERIVATION_TABLE_STATES, budgets.WORKING_CELLS / max(rows, 1))
    if not finite.is_finite(variables) or finite_state_count(variables) > most:
        return None
    grids = np.meshgrid(*(constant_value(states_of(variable)) for variable in variables), indexing="ij")
    states, count = {variable: grid.ravel() for variable, grid in zip(variables, grids, strict=True)}, grids[0].size

    def log_density(of: Joint) -> np.ndarray:
        allowed = [evaluate(test, states, count).reshape(count, -1).all(axis=1) for test in of.constraints]
        return np.where(np.all(allowed, axis=0), evaluate(of.log_density(), states, count), -np.inf)

    def mean_of(f: Node) -> np.ndarray | None:
        mean = conditional_expectation(conditionals.resolve(f), conditionals)
        return evaluate(mean, states, count) if mean.unknowns <= states.keys() else None

    log_prior = log_density(Joint().plus(*prior_factors(model, priors)))
    labels = {}
    for variable, values in states.items():
        distinct, name = set(values.tolist()), w.listed_latex([variable])
        latex = {x: index_latex(label_text(finite.state_label(model, variable, x))) for x in distinct}
        labels[variable] = [f"{name} = {latex[x]}" for x in values.tolist()]
    log_likelihood = np.nan_to_num(log_density(joint) - log_prior, nan=-np.inf, neginf=-np.inf)
    return Cases(labels, np.exp(log_prior), log_likelihood, mean_of)


@np.errstate(all="ignore")
def _components(problem: Problem) -> Cases | None:
    """The components of a scalar's mixture prior."""
    model = problem.query.model
    if (found := finite.mixture_branches(model, problem.query.posterior)) is None or model.improper_priors:
        return None
    variable, law, branches = found
    prior, parts = constant_value(op.spread(law.weights, [law.axis])), range(len(law.components))
    log_joint = np.array([branches[k].log_mass.values[0] if k in branches else -np.inf for k in parts])

    def mean_of(f: Node) -> np.ndarray | None:
        if not (f.op in ("eq", "ne") or all(branch.closes(f) for branch in branches.values())):
            return None
        try:
            return np.array([branches[k].mean(f).values[0] if k in branches else 0 for k in parts])
        except (TooHard, Improper):
            return None

    name = w.listed_latex([variable])
    laws = [finite.component_latex(component, fractions_only=True) for component in law.components]
    phrases = [
        (Math(f"H_{{{k + 1}}}"), " for ", Math(rf"{name} \sim {each}") if each else f"part {k + 1} of the prior")
        for k, each in enumerate(laws)
    ]
    log_likelihood = np.where(prior > 0, log_joint - np.log(prior), -np.inf)
    return Cases({}, prior, log_likelihood, mean_of, ("Write ", *joined(phrases), ". "))


def bayes_rule(problem: Problem, cases: Cases, event: Node, name: str) -> list[Block]:
    """Bayes' rule for an event that each case decides, with total probability for its denominator; else nothing."""
    holds, meets = cases.mean_of(event), cases.mean_of(problem.query.given)
    if not problem.evidence or holds is None or meets is None or not np.isin(holds[cases.prior > 0], (0, 1)).all():
        return []
    products, own = cases.prior * cases.likelihood * meets, event.unknowns
    if cases.labels and not own <= cases.labels.keys():
        return []
    groups, total = cases.groups(own, cases.prior), float(products.sum())
    if not groups or not total > 0:
        return []
    terms = {label: (cases.prior[k].sum(), products[k].sum() / cases.prior[k].sum()) for label, k in groups.items()}
    inside = [label for label, k in groups.items() if holds[k[0]]]
    letter, index = w.DENSITY if problem.data else "P", cases.index(own)
    term = rf"P({index}) \, {of(letter, problem.evidence, index)}"
    marginal = of(letter, problem.evidence)
    above = rf"\sum_{{{index}:\ {name}}} {term}"
    if len(inside) == 1:
        above = rf"P({inside[0]}) \, {of(letter, problem.evidence, inside[0])}"
    numbers = sum_of_products([terms[label] for label in inside], problem.result, total) or sum_of_products(
        [[float(products @ holds)]], problem.result, total
    )
    if numbers is None:
        return []
    scaled = " The likelihoods are relative to the greatest." if cases.is_scaled else ""
    summed = sum_of_products([*terms.values()], total)
    return [
        Paragraph((*cases.legend, f"By total probability, and then Bayes' rule:{scaled}")),
        equation(
            *_likelihoods(problem, cases, own, products, letter),
            chain(marginal, rf"= \sum_{{{index}}} {term}", summed, *Amount(total).steps),
            chain(problem.of("P", name), rf"= \frac{{{above}}}{{{marginal}}}", numbers, *problem.result.steps),
        ),
    ]


def _likelihoods(
    problem: Problem, cases: Cases, own: Collection[Node], products: np.ndarray, letter: str
) -> list[list[str]]:
    """The likelihood of each of a few hypotheses, where it is an average over the evidence's other causes."""
    model, given = problem.query.model, problem.query.given.unknowns
    laws = [
        *(line.distribution for line in model.observations),
        *(p.distribution for p in model.priors if p.unknown in given),
    ]
    others = in_order((unknowns_of(x for law in laws for x in law.nodes()) & cases.labels.keys()) - {*own, *given})
    groups, names, chains = cases.groups(own, cases.prior), names_latex(others), []
    for label, members in groups.items() if others and len(groups) <= budgets.WORKING_TERMS // 2 else ():
        prior = np.where(np.isin(np.arange(len(products)), members), cases.prior, 0)
        parts = cases.groups(others, prior).values()
        terms = [(prior[k].sum() / prior.sum(), products[k].sum() / prior[k].sum()) for k in parts]
        total = products[members].sum() / prior.sum()
        rule = rf"= \sum_{{{names}}} {of('P', names, label)} \, {of(letter, problem.evidence, f'{names}, {label}')}"
        if numbers := sum_of_products(terms, total):
            chains.append(chain(of(letter, problem.evidence, label), rule, numbers, *Amount(total).steps))
    return chains


def average_steps(problem: Problem, cases: Cases, f: Node, function: str, name: str) -> list[str | None]:
    """The steps of a mean or a probability as an average over the cases; nothing unless they give the answer."""
    model, given = problem.query.model, problem.query.given
    meets = cases.mean_of(given)
    joint = cases.mean_of(f if meets is None or np.isin(meets, (0, 1)).all() else op.where(given, f, 0))
    if joint is None or meets is None:
        return []
    joint = np.where(meets > 0, joint, 0)
    own = set(parameters_of([f], model))
    is_direct = bool(cases.labels) and f.unknowns <= cases.labels.keys()
    causes = {parent for variable in own for parent in model.prior_of(variable).distribution.parents()} - own
    # Without evidence, an event's probability is best explained by its causes.
    if is_direct and function == "P" and causes and not problem.evidence:
        own, is_direct = causes, False
    own = own if own and own <= cases.labels.keys() else set(cases.labels)
    weights = cases.prior * cases.likelihood
    total, index = np.sum(weights * meets), cases.index(own)
    terms = [
        (np.sum(weights[k] * joint[k]) / np.sum(weights[k] * meets[k]), np.sum(weights[k] * meets[k]) / total)
        for k in cases.groups(own, weights * meets).values()
    ]
    if not math.isclose(math.fsum(a * b for a, b in terms), problem.result.value, rel_tol=1e-6, abs_tol=1e-300):
        return []
    weight = problem.of("P", index)
    if is_direct and function == "P":
        numbers = sum_of_products([(share,) for holds, share in terms if holds], problem.result)
        return [rf"= \sum_{{{index}:\ {name}}} {weight}", numbers]
    value = name if is_direct else problem.of(function, name, index)
    return [rf"= \sum_{{{index}}} {value} \, {weight}", sum_of_products(terms, problem.result)]
