"""Numbers as text, with no more digits than their error supports."""

import math
import re
from collections.abc import Mapping
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from specrunner.frozen import frozen
from specrunner.language.families.table import FAMILIES
from specrunner.language.typeset_names import number_text
from specrunner.outputs.estimate_parts import is_number, parts_of, shown_parts
from specrunner.posterior.estimate import Estimate

_MOST_EXACT_DIGITS, _LONG_NUMBER = 22, re.compile("[0-9]{7}")
_MOST_DIGITS = 15
_MOST_ADDED = 3  # digits, to the larger end of an interval
_DECIMALS = Context(prec=700, rounding=ROUND_HALF_UP)


def _place(number: float) -> int:
    """The power of ten of the leading digit."""
    return Decimal(repr(float(number))).adjusted()


def _error_place(error: float) -> int:
    return _place(float(f"{error:.0e}"))


def _is_shown_whole(value: float, error: float) -> bool:
    """Whether the number is an exact whole one or is not finite, and so has no decimals to choose."""
    return not math.isfinite(value) or (not error and value == int(value) and abs(value) < 1e15)


def _last_place(value: float, error: float, digits: int, spread: float) -> int:
    """The power of ten of the last digit that `rounded` shows."""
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
    return place


def rounded(value: float, error: float = 0.0, digits: int = 4, spread: float = 0.0, place: int | None = None) -> str:
    """The value as text, with `digits` significant digits and never one below the leading digit of `error`.

    Digits are added where that many would hide the point: to keep a whole number whole, to tell 0.99999 from 1, and to
    resolve `spread`, the width of the interval that the number lies in. Or `place` is the power of ten of the last.
    """
    if _is_shown_whole(value, error):
        return number_text(value)
    last = _last_place(value, error, digits, spread) if place is None else place
    full = Decimal(repr(float(value)))
    short = full.quantize(Decimal(1).scaleb(last), context=_DECIMALS)
    if not short:
        return f"{abs(short):f}" if -7 < last < 0 else "0"
    if place is None and not error and abs(short - full) <= abs(full).scaleb(-_MOST_DIGITS):
        short = short.normalize()
    return f"{short:f}" if -5 < short.adjusted() < 12 else f"{short:e}".replace("e+", "e")


def _shared_place(ends: list[Estimate], digits: int, terse: bool) -> int | None:
    """The last decimal place of both ends of an interval, at which each keeps its digits, or if `terse` two.

    None where each is better left its own: one is an exact whole number, such as a bound, or their sizes are far apart.
    """
    numbers, spread = [(end.value, float(end.error or 0)) for end in ends], ends[1].value - ends[0].value
    if any(_is_shown_whole(*end) or not 1e-4 <= abs(end[0]) < 1e12 for end in numbers):
        return None
    usual = max(_last_place(*end, digits, spread) for end in numbers)
    place = min(usual, *(_last_place(*end, min(2, digits) if terse else digits, spread) for end in numbers))
    place = max([place, *(_error_place(error) for _, error in numbers if 0 < error < math.inf)])
    # Exact ends such as 0.025 need no zeros after them.
    written = [Decimal(rounded(value, error, digits, spread)) for value, error in numbers]
    finest = min(int(number.as_tuple().exponent) for number in written)
    place = max(place, finest)
    shared = [Decimal(rounded(value, error, place=place)) for value, error in numbers]
    changed = [new for new, old in zip(shared, written, strict=True) if new != old]
    loses_digits = not terse and place > finest
    return None if 0 in changed or 1 in changed or loses_digits or usual - place > _MOST_ADDED else place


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


@frozen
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
            return "; ".join(f"{label}: {self.text(part)}" for label, part in shown_parts(estimate).items())
        if value and all(map(is_interval, value)):
            return " ∪ ".join(map(self._piece, inner.values()))
        if not is_interval(value):
            return f"[{', '.join(map(self.text, inner.values()))}]"
        place = _shared_place(list(inner.values()), self.digits, self.terse)
        return f"[{', '.join(self._number(end, value[1] - value[0], place) for end in inner.values())}]"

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

    def _number(self, estimate: Estimate, spread: float, place: int | None = None) -> str:
        error = float(estimate.error or 0.0)
        text = rounded(estimate.value, error, self.digits, spread, place)
        if self.terse:
            return text
        error_limits_digits = len({rounded(estimate.value, e, self.digits, spread) for e in (error, error * 1e-20)}) > 1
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
