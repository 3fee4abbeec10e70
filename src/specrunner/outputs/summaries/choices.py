"""Which choice of a multiple-choice question states its answer."""

import re
from decimal import Decimal
from fractions import Fraction

from specrunner import budgets
from specrunner.errors import SpecError
from specrunner.language import syntax
from specrunner.outputs.estimate_parts import is_number
from specrunner.posterior.estimate import Estimate
from specrunner.spec.questions import Question

_TRUTHS = {"yes": 1, "true": 1, "no": 0, "false": 0}
_CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not")
_NUMBER = re.compile(r"(?P<ratio>-?\d{1,15}/[1-9]\d{0,14})|(?P<decimal>-?\d*\.?\d+(?:e[-+]?\d\d?)?)\s*(?P<percent>%?)")


def right_choice(question: Question, answer: Estimate) -> str:
    """The one choice that states the answer: its label, yes or no for a condition, or its number as rounded there."""
    is_condition = _is_condition(question)
    fitting = [each.value for each in question.choices if _states(each.value.casefold(), answer, is_condition)]
    if len(fitting) != 1:
        shown = f"{answer.value:.6g}" if is_number(answer.value) else answer.value
        message = f"{'Several' if fitting else 'None'} of the choices {'fit' if fitting else 'is'} the answer, {shown}."
        hint = 'Where the answer varies, let it pick a choice: where(E(theta) > 0.5, "larger", "smaller").'
        raise SpecError(question.answer.span, message, hint)
    return fitting[0]


def as_chosen(question: Question, answer: Estimate) -> Estimate:
    """The answer for showing: the choice "yes" or "no" in place of a condition's 1 or 0, and any other as it is."""
    fitting = [each.value for each in question.choices if _states(each.value.casefold(), answer, is_condition=True)]
    return Estimate(fitting[0]) if fitting and _is_condition(question) else answer


def _is_condition(question: Question) -> bool:
    return isinstance(question.answer, syntax.Operation) and question.answer.operator in _CONDITIONS


def _states(choice: str, answer: Estimate, is_condition: bool) -> bool:
    if not is_number(answer.value):
        return isinstance(answer.value, str) and answer.value.casefold() == choice
    if is_condition:
        return bool(_TRUTHS.get(choice) == answer.value)
    if not (written := _NUMBER.fullmatch(choice)):
        return False
    if written["ratio"]:
        value, rounding = float(Fraction(choice)), 0.0
    else:
        decimal, unit = Decimal(written["decimal"]), 0.01 if written["percent"] else 1
        value, rounding = float(decimal) * unit, 0.5 * 10.0 ** int(decimal.as_tuple().exponent) * unit
        # 0 and 1 are no roundings of 0.4 and 0.6.
        rounding = min(rounding, abs(value) / 10)
    noise = budgets.KEY_ERRORS_ALLOWED * float(answer.error or 0) + budgets.TOLERANCE_EDGE * abs(value)
    return bool(abs(value - answer.value) <= rounding + noise)
