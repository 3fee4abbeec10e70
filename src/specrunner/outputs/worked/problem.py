"""One query to be worked, and the notation and sentences that all its kinds share."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from specrunner.backends.sympy.notation.indices import Indices
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.language.functions import PREDICTIONS, QUERIES
from specrunner.language.syntax import Call, Expression, Index, Name, Operation
from specrunner.language.typeset import bracketed, expression_latex
from specrunner.language.typeset_names import name_latex
from specrunner.model.records import Model
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph, Piece
from specrunner.outputs.queries.records import Query
from specrunner.outputs.worked.arithmetic import Amount, put_in, rewritten, symbol
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.from_draws.marginal import is_discrete
from specrunner.posterior.from_draws.rounding import has_no_atoms


def written_latex(expression: Expression) -> str:
    """The LaTeX of what a query asks about, with ỹ for `new(y)`."""

    def predicted(part: Expression) -> Expression | None:
        match part:
            case Call(Name("rep"), (argument,)) if isinstance(argument.value, Name):
                return symbol(rf"{{{name_latex(argument.value.name)}}}^{{\text{{rep}}}}")
            case Call(Name("new"), _) if part.unnamed and isinstance(name := part.unnamed[0], Name):
                at = r",\ ".join(f"{name_latex(key)} = {expression_latex(x)}" for key, x in part.named.items())
                return symbol(w.new_latex(name.name) + (bracketed(at) if at else ""))
        return None

    return expression_latex(rewritten(expression, predicted))


def factor_latex(expression: Expression) -> str:
    """The LaTeX of an expression, in brackets if a product would need them."""
    is_loose = isinstance(expression, Operation) and expression.operator not in ("/", "*", "^")
    return bracketed(written_latex(expression)) if is_loose else written_latex(expression)


def asks(expression: Expression) -> bool:
    """Whether it holds a query."""
    return any(isinstance(part, Call) and part.function.name in QUERIES for part in expression.walk())


def without_conditions(expression: Expression) -> tuple[Expression, list[Expression]]:
    """What stands before the bar, and the conditions after it."""
    if not (isinstance(expression, Operation) and expression.operator == "|"):
        return expression, []
    subject, conditions = without_conditions(expression.operands[0])
    return subject, [*conditions, expression.operands[1]]


@frozen
class Problem:
    """A query about one element, with the results of any inside it put in. `arguments` are as written, by name.

    `model` is the spec's own: the query's may hold an unknown at a value, as if it were observed.
    """

    query: Query
    model: Model
    arguments: dict[str, Expression]
    conditions: Sequence[Expression]
    answer: Estimate

    @property
    def written(self) -> Expression:
        return next(iter(self.arguments.values()))

    @property
    def name(self) -> str:
        return written_latex(self.written)

    @property
    def operand(self) -> str:
        """The subject's LaTeX as a factor of a product."""
        return factor_latex(self.written)

    @property
    def side(self) -> str:
        """The subject's LaTeX as one side of a comparison: in brackets, if it is a comparison itself."""
        return self.operand if op.is_truth(self.query.f) else self.name

    @property
    def is_named(self) -> bool:
        """Whether the subject is a name, an element or a prediction, and so reads as a variable."""
        return is_variable(self.written)

    @property
    def is_discrete(self) -> bool:
        f = self.query.subjects[0]
        return bool(levels_of(f)) or op.is_truth(f) or is_discrete(f)

    @property
    def may_have_atoms(self) -> bool:
        """Whether a single value of the subject may have positive probability."""
        return not has_no_atoms(self.query.f)

    @property
    def data(self) -> str:
        """The LaTeX of the observed names; empty for a question about the prior."""
        return "" if self.query.before_data else w.data_latex(self.model)

    @property
    def evidence(self) -> str:
        """All that is given: the conditions, and then the data."""
        return ", ".join(filter(None, [*map(written_latex, self.conditions), self.data]))

    @property
    def source(self) -> str:
        """The distribution that is asked, in a word or two."""
        if self.query.view.approximation:
            return "normal approximation"
        return "posterior" if self.data else "prior" if self.model.observations else "model"

    def fresh(self, *letters: str) -> str:
        """The first of these letters that the spec does not use."""
        return name_latex(Indices(self.model).fresh(letters))

    def of(self, function: str, subject: str | None = None, *also: str) -> str:
        """Such as `E(θ | y)`: a function of the subject, given `also` and the evidence."""
        given = ", ".join(filter(None, [*also, self.evidence]))
        return of(function, subject or self.name, given)

    def density(self, subject: str | None = None, *also: str) -> str:
        return self.of(w.DENSITY, subject, *also)

    @property
    def result(self) -> Amount:
        return Amount.of(self.answer)

    @property
    def pieces(self) -> list[list[Amount]]:
        """The two ends of each piece of an interval."""
        values = np.reshape(self.answer.value, (-1, 2))
        errors = np.broadcast_to(self.answer.error, np.shape(self.answer.value)).reshape(-1, 2)
        return [[*map(Amount, ends, own)] for ends, own in zip(values.tolist(), errors.tolist(), strict=True)]

    @property
    def predicts(self) -> bool:
        return any(variable.symbol.law for variable in unknowns_of(self.query.subjects))

    @cached_property
    def unknowns(self) -> list[Node]:
        """The model's unknowns on which the subjects depend, directly or through a prediction."""
        return parameters_of(self.query.subjects, self.query.model)

    def how(self, on_grid: str, from_draws: str) -> list[Block]:
        """A paragraph on computing the answer, which ends in one of these instructions; none for an exact answer."""
        if self.answer.drawn:
            return [Paragraph((*self._drawing(), f"{from_draws}."))]
        left = in_order({variable for each in self.query.posterior.reductions for variable in each.joint.unknowns})
        left = [variable for variable in left if not variable.symbol.discrete]
        if self.answer.exact or not np.any(self.answer.error) or not (grid := left or self.unknowns):
            return []
        weight = "prior × likelihood" if left and self.data else "its density"
        text = ("To compute it, take a fine grid of ", Math(names_latex(grid)), f", weight each point by {weight}")
        if self.predicts or not set(self.unknowns) <= set(grid):
            ending = ", and scale the weights to sum to 1. At each point the rest has a known distribution"
            return [Paragraph((*text, ending, ", and the answer is read from the weighted mixture of these."))]
        kept = " where the condition holds" if self.query.given.unknowns else ""
        return [Paragraph((*text, f", and scale the weights{kept} to sum to 1. Then {on_grid}."))]

    def _drawing(self) -> list[Piece]:
        names = Math(names_latex(self.unknowns)) if self.unknowns else "the unknowns"
        text: list[Piece] = ["To compute it, draw ", names, f" from the {self.source} ", Math("S"), " times"]
        text += [" by MCMC"] if self.query.posterior.chains else []
        text += [", and simulate the new data from each draw"] if self.predicts else []
        text += [". Keep the draws that meet the condition"] if self.query.given.unknowns else []
        return [*text, ". Then "]


def is_variable(written: Expression) -> bool:
    is_prediction = isinstance(written, Call) and written.function.name in PREDICTIONS
    return is_prediction or isinstance(written, Name) or (isinstance(written, Index) and is_variable(written.base))


def of(function: str, subject: str, given: str = "") -> str:
    """`P(subject | given)`. A function's name of several letters, or E, is set upright."""
    name = function if function in ("P", w.DENSITY) else rf"\mathrm{{{function}}}"
    return name + bracketed(rf"{subject} \mid {given}" if given else subject)


def parameters_of(nodes: Iterable[Node], model: Model) -> list[Node]:
    """The model's unknowns in the nodes, and in the laws of their predictions."""
    found, pending = set(), set(unknowns_of(nodes))
    while pending:
        found.add(variable := pending.pop())
        pending |= variable.symbol.law.parents() - found if variable.symbol.law else set()
    return [prior.unknown for prior in model.priors if prior.unknown in found]


def names_latex(unknowns: Sequence[Node]) -> str:
    return w.listed_latex(unknowns[: w.MOST_ELEMENTS]) + (r", \ldots" if len(unknowns) > w.MOST_ELEMENTS else "")


def definition_of(written: Expression, model: Model) -> Expression:
    """What a derived scalar stands for; any other expression is itself."""
    for statement in model.scenario.derived if isinstance(written, Name) else ():
        if statement.targets[0].name == written and not model.values[statement.targets[0].name.name].axes:
            return statement.value
    return written


def averaged_over_unknowns(problem: Problem, integrand: str) -> str | None:
    """The step `= ∫ integrand p(θ | y) dθ`, over the unknowns on which the subject depends."""
    if not 0 < len(problem.unknowns) <= w.MOST_ELEMENTS:
        return None
    weighted = rf"{integrand} \, {problem.density(names_latex(problem.unknowns))}"
    return f"= {w.integral_latex(problem.unknowns, weighted)}"


def ratio_of_integrals(problem: Problem, factor: str, low: float = -np.inf, high: float = np.inf) -> list[str | None]:
    """The steps `= ∫ factor × prior × likelihood / ∫ prior × likelihood`, if the model has one real unknown."""
    query, (prior, *others) = problem.query, problem.model.priors
    variable = prior.unknown
    is_plain = problem.data and not (problem.conditions or problem.predicts or query.view.approximation)
    if others or not is_plain or variable.axes or variable.symbol.discrete or len(query.posterior.reductions) != 1:
        return []
    name, (least, greatest) = w.listed_latex([variable]), value_bounds(variable)
    product = rf"{of(w.DENSITY, name)} \, {of(w.DENSITY, problem.data, name)} \, d{name}"
    above = rf"{integral_sign(max(low, least), min(high, greatest))} {factor} \, {product}"
    steps: list[str | None] = [rf"= \frac{{{above}}}{{{integral_sign(least, greatest)} {product}}}"]
    if not (problem.model.improper_priors or problem.answer.drawn):
        whole = float(np.exp(np.clip(query.posterior.log_evidence().value, -800, 700)))
        values = {"part": whole * problem.result.value, "whole": whole}
        steps.append(put_in("part / whole", values, problem.result) if 1e-250 < whole < 1e250 else None)
    return steps


def integral_sign(low: float, high: float) -> str:
    return rf"\int_{{{Amount(low).latex}}}^{{{Amount(high).latex}}}"


def average_of_draws(problem: Problem, term: str, count: str = "S") -> str | None:
    """The step `≈ (1/S) Σ term`, if the answer was drawn."""
    return rf"\approx \frac{{1}}{{{count}}} \sum_{{s=1}}^{{S}} {term}" if problem.answer.drawn else None


def drawn_latex(written: Expression) -> str:
    """The expression's value in draw s."""
    latex = written_latex(written)
    return f"{latex if is_variable(written) and '^' not in latex else bracketed(latex)}^{{(s)}}"
