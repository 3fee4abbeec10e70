"""Numbers as text, with no more digits than their error supports."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from specrunner.language.families.table import FAMILIES
from specrunner.language.typeset_names import number_text
from specrunner.outputs.estimate_parts import is_number, parts_of
from specrunner.posterior.estimate import Estimate

_MOST_EXACT_DIGITS, _LONG_NUMBER = 22, re.compile("[0-9]{7}")
_MOST_DIGITS = 15
_DECIMALS = Context(prec=700, rounding=ROUND_HALF_UP)


def _place(number: float) -> int:
    """The power of ten of the leading digit."""
    return Decimal(repr(float(number))).adjusted()


def _error_place(error: float) -> int:
    return _place(float(f"{error:.0e}"))


def rounded(value: float, error: float = 0.0, digits: int = 4, spread: float = 0.0) -> str:
    """The value as text, with `digits` significant digits and never one below the leading digit of `error`.

    Digits are added where that many would hide the point: to keep a whole number whole, to tell 0.99999 from 1, and to
    resolve `spread`, the width of the interval that the number lies in.
    """
    if not math.isfinite(value) or (not error and value == int(value) and abs(value) < 1e15):
        return number_text(value)
    place = _place(value) - digits + 1
    if abs(value) < 1e12:
        place = min(place, 0)
    if 1e-12 < 1 - value < 10.0**-digits:
        place = _place(1 - value) - 1
    if 0 < spread < math.inf:
        place = min(place, _place(spread) - min(digits, 2) + 1)
    place = max(place, _place(value) - _MOST_DIGITS + 1)
    if 0 < error < math.inf:
        place = max(place, _error_place(error)) if value else _error_place(error)
    full = Decimal(repr(float(value)))
    short = full.quantize(Decimal(1).scaleb(place), context=_DECIMALS)
    if not short:
        return f"{abs(short):f}" if -7 < place < 0 else "0"
    if not error and abs(short - full) <= abs(full).scaleb(-_MOST_DIGITS):
        short = short.normalize()
    return f"{short:f}" if -5 < short.adjusted() < 12 else f"{short:e}".replace("e+", "e")


def is_interval(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and all(map(is_number, value))


def interval_around(number: Any, others: list[Estimate]) -> tuple[float, float]:
    """The outer ends of an interval among `others` that holds `number`, or (0, 0)."""
    for other in others:
        if is_number(number) and isinstance(other.value, list | tuple) and other.value and not other.labels:
            pieces = [other.value] if is_interval(other.value) else other.value
            if all(map(is_interval, pieces)) and pieces[0][0] <= number <= pieces[-1][1]:
                return float(pieces[0][0]), float(pieces[-1][1])
    return 0.0, 0.0


@dataclass(frozen=True)
class Rounding:
    """How estimates are written. `terse` leaves out the ±, the exact form and the reason for a missing answer."""

    digits: int = 4
    terse: bool = False

    def text(self, estimate: Estimate, spread: float = 0.0) -> str:
        value = estimate.value
        if value is None:
            return "—" if self.terse or not estimate.reason else f"no answer ({estimate.reason.rstrip('.')})"
        if isinstance(value, str):
            return value
        if is_number(value):
            return self._number(estimate, spread)
        inner = parts_of(estimate)
        if isinstance(value, Mapping) and isinstance(value.get("family"), str):
            return self._family(inner)
        if isinstance(value, Mapping) or estimate.labels:
            return "; ".join(f"{label}: {self.text(part)}" for label, part in inner.items())
        if value and all(map(is_interval, value)):
            return " ∪ ".join(map(self._piece, inner.values()))
        width = value[1] - value[0] if is_interval(value) else 0.0
        return f"[{', '.join(self.text(part, width) for part in inner.values())}]"

    def closed_form(self, estimate: Estimate) -> str | None:
        """The exact form of a single number, if it adds to the decimal and is short enough to take in."""
        exact = estimate.exact
        if self.terse or not (is_number(estimate.value) and isinstance(exact, str)) or _LONG_NUMBER.search(exact):
            return None
        is_short = sum(map(str.isdigit, exact)) <= _MOST_EXACT_DIGITS
        return exact if is_short and exact != rounded(estimate.value, 0, self.digits) else None

    def _piece(self, interval: Estimate) -> str:
        """One piece of an interval; `{0}` if it is a single point."""
        low, high = parts_of(interval).values()
        return f"{{{self.text(low)}}}" if low.value == high.value else self.text(interval)

    def _number(self, estimate: Estimate, spread: float) -> str:
        error = float(estimate.error or 0.0)
        text = rounded(estimate.value, error, self.digits, spread)
        if self.terse:
            return text
        error_limits_digits = text != rounded(estimate.value, error * 1e-20, self.digits, spread)
        if error > 0 and (estimate.drawn or not estimate.value or error_limits_digits):
            return f"{text} ± {number_text(float(f'{error:.0e}'))}"
        exact = self.closed_form(estimate)
        return f"{text} (exactly {exact})" if exact else text

    def _family(self, inner: dict[Any, Estimate]) -> str:
        family = inner.pop("family").value
        unnamed = FAMILIES[family].unnamed if family in FAMILIES else ()
        arguments = []
        for name, part in parts_of(inner["arguments"]).items():
            shown = self._argument(part)
            arguments.append(shown if name in unnamed else f"{name}={shown}")
        return f"{family}({', '.join(arguments)})"

    def _argument(self, estimate: Estimate) -> str:
        """A distribution's argument, as a spec would write it."""
        if isinstance(estimate.value, list):
            return f"[{', '.join(map(self._argument, parts_of(estimate).values()))}]"
        return Rounding(self.digits, terse=True).text(estimate)
