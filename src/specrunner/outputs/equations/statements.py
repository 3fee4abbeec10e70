"""A model's statements as on a blackboard: one element at a time, with the range of its indices."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from specrunner.backends.sympy.notation.indices import Indices
from specrunner.frozen import frozen
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS
from specrunner.language import syntax
from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES
from specrunner.language.syntax import Argument, Call, Everything, Expression, Index, ListOf, Name, Operation, Statement
from specrunner.language.typeset import bracketed, expression_latex
from specrunner.language.typeset_names import index_latex, name_latex, number_latex
from specrunner.model.build.ordering import is_call_of, mentions, names_of
from specrunner.model.records import Model
from specrunner.model.statements.arguments import bind_construction
from specrunner.outputs.subjects import reading_order

_ELEMENTWISE = {
    *(name for name, operation in OPERATIONS.items() if operation.summary),
    *("log10", "sqrt", "logit", "choose", "round", "where", "tan", "pdf", "cdf", "quantile"),
    *("Density", "LogDensity", "Mass", "Truncated", "Censored", "Weighted", "Point", "Flat", "Jeffreys"),
    *(name for name, family in FAMILIES.items() if not family.rank),
}
_REDUCTIONS = {"sum", "prod", "mean", "median", "sd", "var", "min", "max", "all", "any", "len"}
_TESTS = ("<", "<=", ">", ">=", "==", "!=", "and", "or")
_FORMULAS = ("Density", "LogDensity", "Mass", "Flat")
_MOST_LABELS = 6
_MOST_FACTORS = 30
_LONGEST_LINE = 160  # in characters of LaTeX


class _NotByElement(Exception):
    """The statement is about a vector as a whole, and is shown as it was written."""


@frozen
class IndexedStatement:
    """`left` is the LaTeX of what is described, and `value` the right side, both indexed along `axes`."""

    left: str
    value: Expression
    axes: tuple[Axis, ...]


class EquationWriter:
    """Writes the statements of one model in LaTeX, with one choice of letters for its indices."""

    def __init__(self, model: Model) -> None:
        self.model, self.indices = model, Indices(model)
        self.density = name_latex(self.indices.fresh(("p", "f", "pi", "g")))

    def line(self, statement: Statement) -> IndexedStatement:
        """The statement element by element if it can be, and otherwise as it was written."""
        names = names_of(statement)
        value = self.model.values[names[0]]
        observed = any(statement is line for line in self.model.scenario.likelihood)
        if len(names) == 1 and value.axes and (value.unknowns or observed):
            with suppress(_NotByElement):
                indexed = self._indexed(statement.value, value.axes)
                return IndexedStatement(
                    name_latex(names[0], [*map(self.indices.letter, value.axes)]), indexed, value.axes
                )
        return IndexedStatement(", ".join(map(name_latex, names)), statement.value, ())

    def equation(self, statement: Statement, *, derived: bool = False) -> str:
        """The statement with the ranges of its indices, as one row for `aligned`."""
        if is_call_of("Chain", statement):
            with suppress(_NotByElement):
                return self._chain(statement)
        line = self.line(statement)
        conditions = [self.index_range(axis) for axis in line.axes]
        if derived and is_call_of("summarised", statement):
            figures = expression_latex(line.value).partition("(")[2].rpartition(")")[0]
            main = rf"{line.left} &\ \text{{is known only by}}\ {figures.removesuffix(r'\right')}"
        elif derived:
            right = expression_latex(line.value)
            is_test = isinstance(line.value, Operation) and line.value.operator in _TESTS
            main = f"{line.left} &= {bracketed(right) if is_test else right}"
        elif formula := _formula(line):
            main, conditions = rf"{self.density}({line.left}) &\propto {formula[0]}", [*formula[1], *conditions]
        else:
            main = rf"{line.left} &\sim {expression_latex(line.value)}{self._solved_beliefs(statement)}"
        return r", \quad ".join([main, *conditions])

    def _chain(self, statement: Statement) -> str:
        """A row for the distribution with which a chain starts, and one for its steps."""
        assert isinstance(statement.value, Call)
        name, written = names_of(statement)[0], bind_construction(statement.value, CONSTRUCTIONS["Chain"])
        axes = self.model.values[name].axes
        left = name_latex(name, [*map(self.indices.letter, axes)])
        first, step = (expression_latex(self._indexed(written[part], axes)) for part in ("first", "step"))
        return (
            rf"{left} &\sim {first} \quad \text{{at the start}} \\"
            + "\n"
            + rf"{left} &\sim {step} \quad \text{{after that}}"
        )

    def _solved_beliefs(self, statement: Statement) -> str:
        """For each distribution given as an interval and its probability, the parameters that this comes to."""
        latex, solved = "", self.model.scope.solved
        for call in (part for part in statement.value.walk() if isinstance(part, Call) and part.span in solved):
            law = solved[call.span]
            values = {key: number_latex(float(f"{float(constant_value(x)):.4g}")) for key, x in law.parameters.items()}
            latex += r" \approx " if call is statement.value else r", \quad \text{with } "
            latex += family_latex(law.family.name, values)
        return latex

    def factor(self, statement: Statement) -> str:
        """The statement's factor in the joint density."""
        line = self.line(statement)
        assert isinstance(line.value, Call)
        if line.value.function.name in (*_FORMULAS, "Jeffreys"):
            given = [n for n in self.unknowns_in(statement) if n not in names_of(statement)]
            condition = rf" \mid {', '.join(map(name_latex, given))}" if given else ""
            density = f"{self.density}({line.left}{condition})"
        else:
            density = _density_latex(line.left, line.value)
        return "".join(rf"\prod_{self.indices.limits(axis)} " for axis in line.axes) + density

    def unknowns_in(self, statement: Statement) -> list[str]:
        """The declared names on which the statement depends, through derived values too."""
        used = {unknown for node in self._nodes(mentions([statement.value])) for unknown in node.unknowns}
        return [name for name in self.model.declared if self.model.values[name].unknowns & used]

    def index_range(self, axis: Axis) -> str:
        """`i = 1, ..., n` for rows, and `j ∈ {A, B}` for labels."""
        letter = self.indices.letter(axis)
        if self.indices.is_rows(axis):
            return rf"{letter} = {self.indices.first}, \ldots, {self.indices.last(axis)}"
        order = reading_order([axis])
        if len(axis) <= _MOST_LABELS:
            shown = [index_latex(label_text(axis.labels[at])) for at in order]
        else:
            first, second, last = (index_latex(label_text(axis.labels[order[i]])) for i in (0, 1, -1))
            shown = [first, second, r"\ldots", last]
        return rf"{letter} \in \lbrace {', '.join(shown)} \rbrace"

    def _nodes(self, names: Sequence[str]) -> list[Node]:
        return [self.model.values[name] for name in names if name in self.model.values]

    def _letters(self, own: Sequence[Axis], axes: tuple[Axis, ...]) -> tuple[Expression, ...]:
        """The index among `axes` for each axis in `own`. A plain list takes that of the one axis of its length."""
        letters = []
        for axis in own:
            matches = [axis] if axis in axes else [a for a in axes if axis.kind == "plain" and len(a) == len(axis)]
            if len(matches) != 1 or (matches[0] is not axis and matches[0] in self.model.scope.book.subsets):
                raise _NotByElement
            letters.append(Name(self.indices.name(matches[0])))
        return tuple(letters)

    def _indexed(self, expression: Expression, axes: tuple[Axis, ...]) -> Expression:
        """The expression for one element along `axes`, with its vectors subscripted. Raises `_NotByElement`."""

        def inner(part: Expression) -> Expression:
            return self._indexed(part, axes)

        def axes_of(name: str) -> tuple[Axis, ...]:
            return self.model.values[name].axes if name in self.model.values else ()

        match expression:
            case Name(name) if own := axes_of(name):
                letters = self._letters(own, axes)
                # An index runs over the labels of its axis, but over the numbers of rows.
                is_index = len(own) == 1 and own[0].name == name and (name == "row" or not self.indices.is_rows(own[0]))
                return letters[0] if is_index else Index(expression, letters)
            case Index(Name(name) as base, picks) if len(picks) == len(axes_of(name)) and Everything() not in picks:
                return Index(base, tuple(map(inner, picks)))
            case Operation("@", (Name(name) as matrix, vector)) if len(axes_of(name)) == 2 and len(axes) == 1:
                if any(len(node.axes) > 1 for node in self._nodes(mentions([vector]))):
                    raise _NotByElement
                row = Index(matrix, (*self._letters(axes_of(name)[:1], axes), Everything()))
                # A call without a name keeps the brackets that tell X (a * b) from (X a) * b.
                if isinstance(vector, Operation):
                    vector = Call(Name(""), (Argument(vector),))
                return Operation("@", (row, vector))
            case Operation(operator, operands) if operator != "@":
                return Operation(operator, tuple(map(inner, operands)))
            case Call(Name("lag"), _) if isinstance(source := expression.parts[0], Name) and not expression.named:
                steps = (*expression.parts, syntax.Number(1))[1]
                own = axes_of(source.name)
                if len(own) == 1 and (self.indices.is_rows(own[0]) or own[0].kind == "plain"):
                    return Index(source, (Operation("-", (*self._letters(own, axes), steps)),))
            case Call(Name("Categorical") as family, (Argument(Index(Name(name) as base, picks)),)) if (
                len(picks) + 1 == len(axes_of(name)) and Everything() not in picks
            ):
                return Call(family, (Argument(Index(base, (*map(inner, picks), Everything()))),))
            case Call(Name("Categorical"), _) if not any(node.axes for node in self._nodes(mentions([expression]))):
                return expression
            case Call(_, arguments) if _is_elementwise(expression):
                return replace(expression, arguments=tuple(replace(a, value=inner(a.value)) for a in arguments))
            case Call(Name(name), (_,)) if name in _REDUCTIONS:
                return expression
            case Call(Name("Mixture"), (Argument(ListOf()) as weights, Argument(ListOf()) as parts)):
                lists = (replace(a, value=ListOf(tuple(map(inner, a.value.parts)))) for a in (weights, parts))
                return replace(expression, arguments=tuple(lists))
        if isinstance(expression, syntax.Number | syntax.Label | Name):
            return expression
        raise _NotByElement


def _density_latex(left: str, call: Call) -> str:
    """A named distribution's density at `left`, raised to its weights if it has any."""
    if call.function.name == "Weighted":
        law, weights = (bind_construction(call, CONSTRUCTIONS["Weighted"])[key] for key in ("distribution", "weights"))
        assert isinstance(law, Call)
        return f"{_density_latex(left, law)}^{{{expression_latex(weights)}}}"
    name = rf"\mathrm{{{call.function.name}}}"
    written = expression_latex(call).removeprefix(name)
    opening = r"\left(" if written.startswith(r"\left(") else "("
    return rf"{name}{opening}{left} \mid {written.removeprefix(opening)}"


def _is_elementwise(call: Call) -> bool:
    name = call.function.name
    return name in _ELEMENTWISE or (name in ("min", "max") and len(call.unnamed) == 2)


def _formula(line: IndexedStatement) -> tuple[str, list[str]] | None:
    """The LaTeX of a density that is written out, and of its conditions; None for a named distribution."""
    call = line.value
    if not isinstance(call, Call) or call.function.name not in _FORMULAS:
        return None
    written = bind_construction(call, CONSTRUCTIONS[call.function.name])
    formula = written.pop("formula", syntax.Number(1))
    if any(isinstance(bound, ListOf) for bound in written.values()):
        return None
    if call.function.name == "LogDensity":
        formula = Call(Name("exp"), (Argument(formula),))
    lower, upper = (expression_latex(written[side]) if side in written else None for side in ("lower", "upper"))
    bounds = interval_latex(line.left, lower, upper, closed=call.function.name == "Mass")
    conditions = [bounds] if bounds else []
    if call.function.name == "Mass":
        conditions.append(r"\text{whole numbers}")
    return expression_latex(formula), conditions


def family_latex(family: str, arguments: Mapping[str, str]) -> str:
    """A family with its arguments, of which those that textbooks differ on are named."""
    shown = (x if key in FAMILIES[family].unnamed else rf"\mathrm{{{key}}} = {x}" for key, x in arguments.items())
    return rf"\mathrm{{{family}}}" + bracketed(r",\ ".join(shown))


def interval_latex(name: str, lower: str | None, upper: str | None, *, closed: bool = False) -> str:
    """`a < x < b`, or as much of it as there are bounds for."""
    below, above = (r"\le", r"\ge") if closed else (r"\lt", r"\gt")
    if upper is None:
        return f"{name} {above} {lower}" if lower else ""
    return f"{f'{lower} {below} ' if lower else ''}{name} {below} {upper}"


def product_latex(left: str, factors: Sequence[str]) -> str:
    """`left`, which ends with its relation, and then a product. A long one takes a line for each factor."""
    shown = [*factors[:_MOST_FACTORS], r"\cdots"] if len(factors) > _MOST_FACTORS else factors
    if sum(map(len, shown)) < _LONGEST_LINE:
        return aligned([f"{left} {r' \times '.join(shown)}"])
    return aligned([f"{left} {shown[0]}", *(rf"&\quad \times {factor}" for factor in shown[1:])])


def chain_of_equals(first: str, *equals: str) -> str:
    """`a = b = c`, with a line for each step if it is long."""
    if sum(map(len, (first, *equals))) < _LONGEST_LINE:
        return " = ".join([first, *equals])
    return aligned([f"{first} &= {equals[0]}", *(f"&= {step}" for step in equals[1:])])


def aligned(rows: Sequence[str]) -> str:
    """Rows of equations, lined up at their `&`."""
    if len(rows) == 1 and "\n" not in rows[0]:
        return rows[0].replace(" &", " ", 1).removeprefix("&")
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
