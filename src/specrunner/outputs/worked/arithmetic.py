"""Formulas with their numbers put in, and chains of equalities. Arithmetic is evaluated before it is shown."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.notation.numerals import formula_latex, reads_as_fraction
from specrunner.frozen import frozen
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import Node
from specrunner.language.grammar import parse
from specrunner.language.syntax import Expression, Name
from specrunner.language.typeset import Shown, expression_latex
from specrunner.language.typeset_names import number_latex
from specrunner.outputs.document.blocks import Equation
from specrunner.outputs.equations.statements import aligned
from specrunner.posterior.estimate import Estimate

ABOUT = r"\approx"
_LONGEST_ROW, _SHORT_STEP, _LONGEST_EXACT = 120, 32, 40  # in characters

parsed = cache(parse)


@frozen
class Amount:
    """A number, its error, and its closed form in the spec's language if that is known."""

    value: float
    error: float = 0.0
    exact: str | None = None

    @staticmethod
    def of(answer: Estimate) -> "Amount":
        exact = answer.exact if isinstance(answer.exact, str) else None
        return Amount(float(answer.value), 0.0 if exact else float(answer.error), exact)

    def shown(self, digits: int = budgets.WORKING_DIGITS[0]) -> tuple[Shown, bool]:
        """The number as it stands in a formula, and whether that is its very value."""
        x = float(self.value)
        if math.isfinite(x) and not self.error:
            if math.isclose(decimal := x if x.is_integer() and abs(x) < 1e15 else float(f"{x:.9g}"), x, rel_tol=1e-14):
                return Shown(decimal, number_latex(decimal)), True
            fraction = Fraction(x).limit_denominator(999)
            if reads_as_fraction(fraction) and math.isclose(fraction, x, rel_tol=1e-13):
                return Shown(x, number_latex(fraction)), True
        rounded = self.rounded(digits)
        return Shown(rounded, number_latex(rounded)), False

    def rounded(self, digits: int = budgets.WORKING_DIGITS[0]) -> float:
        """The value in these digits, or in those that its error leaves. A large one keeps three decimals."""
        x = float(self.value)
        if not x or not math.isfinite(x):
            return x
        place = math.floor(math.log10(abs(x)))
        decimals = max(digits - 1 - place, 3 if place < 12 else -math.inf)
        if 0 < self.error < math.inf:
            decimals = min(decimals, -math.floor(math.log10(float(f"{self.error:.0e}"))))
        return round(x, int(decimals)) + 0.0

    @property
    def latex(self) -> str:
        return self.shown()[0].latex

    @property
    def steps(self) -> list[str]:
        """How a chain ends in it: `= 0.25`, `= 1/3 ≈ 0.333333` or `≈ 1.23457`."""
        shown, is_exact = self.shown()
        if is_exact and r"\frac" not in shown.latex:
            return [f"= {shown.latex}"]
        is_short = self.exact and len(self.exact) <= _LONGEST_EXACT and not re.search("[0-9]{7}", self.exact)
        if self.exact and re.fullmatch("-?[0-9]+/[0-9]+", self.exact):
            is_short = reads_as_fraction(Fraction(self.exact))
        closed = formula_latex(self.exact) if self.exact and is_short else None
        closed = shown.latex if is_exact else closed
        return [*([f"= {closed}"] if closed else []), f"{ABOUT} {number_latex(self.rounded())}"]


type Amounts = Mapping[str, Amount | float]


def amount(x: Amount | float) -> Amount:
    return x if isinstance(x, Amount) else Amount(float(x))


def rewritten(expression: Expression, change: Callable[[Expression], Expression | None]) -> Expression:
    """The expression with what `change` gives in place of each outermost part for which it gives anything."""
    return change(expression) or expression.with_parts(rewritten(part, change) for part in expression.parts)


def symbol(latex: str) -> Shown:
    return Shown(math.nan, latex)


def in_letters(text: str, letters: Mapping[str, str]) -> str:
    """The LaTeX of a formula in the spec's language, with this LaTeX for its names."""
    shown: dict[Expression, Expression] = {Name(name): symbol(latex) for name, latex in letters.items()}
    return expression_latex(rewritten(parsed(text), shown.get))


@np.errstate(all="ignore")
def value_of(text: str, values: Amounts) -> float:
    numbers: dict[Expression, Expression] = {Name(name): Shown(amount(x).value, "") for name, x in values.items()}
    return float(constant_value(formula(rewritten(parsed(text), numbers.get), {})))


def put_in(text: str, values: Amounts, result: Amount | float) -> str | None:
    """The step `= formula with these numbers`; None unless it comes to the result."""
    amounts: dict[Expression, Amount] = {Name(name): amount(x) for name, x in values.items()}
    return with_numbers(parsed(text), amounts, amount(result), lambda expression: formula(expression, {}))


@np.errstate(all="ignore")
def with_numbers(
    expression: Expression, amounts: Mapping[Expression, Amount], result: Amount, lower: Callable[[Expression], Node]
) -> str | None:
    """The step `= expression` with numbers for these parts, in the fewest digits that give the result; or None."""
    used = {part: amounts[part] for part in expression.walk() if part in amounts}
    # Numbers that are rounded to their errors can be expected to give the result only within a few of its own.
    allowed = budgets.WORKING_TOLERANCE * abs(result.value) + 3 * result.error
    for digits in budgets.WORKING_DIGITS:
        shown = {part: each.shown(digits) for part, each in used.items()}
        filled = rewritten(expression, {part: number for part, (number, _) in shown.items()}.get)
        value = constant_value(lower(filled))
        if value.size == 1 and abs(value.item() - result.value) <= allowed:
            return f"{'=' if all(is_exact for _, is_exact in shown.values()) else ABOUT} {expression_latex(filled)}"
    return None


def sum_of_products(terms: Sequence[Sequence[float]], result: Amount | float, over: float | None = None) -> str | None:
    """The step `= a · b + c · d`, perhaps `over` a number; None if it has too many terms, or misses the result."""
    if not 0 < len(terms) <= budgets.WORKING_TERMS:
        return None
    named = [{f"x{i}_{j}": x for j, x in enumerate(term)} for i, term in enumerate(terms)]
    text, values = " + ".join(map(" * ".join, named)), {name: x for term in named for name, x in term.items()}
    return put_in(text, values, result) if over is None else put_in(f"({text}) / over", values | {"over": over}, result)


def chain(left: str, *steps: str | None) -> list[str]:
    """The rows of `left = a ≈ b`. Each step begins with its relation, and one that says nothing new is left out."""
    rows, bodies, is_rounded = [f"{left} &"], {left}, False
    given = [*filter(None, steps)]
    for step, following in zip(given, [*given[1:], ""], strict=True) if given else ():
        relation, _, body = step.partition(" ")
        # After a rounded step, an exact value would only come between that and its own rounding.
        if body in bodies or (
            is_rounded and relation == "=" and following is given[-1] and following.startswith(ABOUT)
        ):
            continue
        bodies.add(body)
        is_rounded |= relation == ABOUT
        step = f"{ABOUT if is_rounded else relation} {body}"
        if rows[-1].endswith("&"):
            rows[-1] += step
        elif (len(step) <= _SHORT_STEP and r"\cdot" not in step) or len(rows[-1] + step) <= _LONGEST_ROW:
            rows[-1] += f" {step}"
        else:
            rows.append(f"&{step}")
    return rows


def equation(*chains: Iterable[str]) -> Equation:
    return Equation(aligned([row for rows in chains for row in rows]))
