"""Telling Jinja's braces from LaTeX's in a user's text, and filling the slots that a rendering leaves."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection

from specrunner.report.markup.escaping import MATH, escape
from specrunner.report.templating.sandbox import SLOT_END, SLOT_START, Sandbox, TemplateRefusedError
from specrunner.report.templating.values import as_latex, as_text

_BRACE = "\ufdd2"
_REGION = re.compile(
    rf"(?P<fenced>^```math\n.*?^```)|(?P<code>(?<!`)(?P<ticks>`{{1,9}})(?!`).+?(?P=ticks))|{MATH.pattern}|(?P<escaped>\\.)",
    MATH.flags | re.MULTILINE,
)
_TAG = re.compile(
    r"\{%[-+]?\s*(?:end)?(?:if|elif|else|for|set|block|extends|include|import|from|macro|raw|with|filter|call)\b"
)
_COMMENT = re.compile(r"\{#-?\s(?:(?!\{#).)*?#\}", re.DOTALL)
_TIGHT_NAME = re.compile(r"\{\{([^\W\d]\w*)[\w.]*\}\}")
_SLOT = re.compile(f"{SLOT_START}([0-9]+){SLOT_END}")


def _regions(markdown: str) -> Callable[[int], str]:
    """A function that says whether a position is in "math", "code" or "text"."""
    regions = [match for match in _REGION.finditer(markdown) if not match["escaped"]]
    starts = [match.start() for match in regions]

    def kind(position: int) -> str:
        before = bisect_right(starts, position) - 1
        if before < 0 or position >= regions[before].end():
            return "text"
        return "code" if regions[before]["code"] else "math"

    return kind


def hide_literal_braces(source: str, names: Collection[str]) -> str:
    """The source with every brace that is not meant for Jinja hidden from it, each character in its place."""
    source = re.sub(f"[{SLOT_START}{SLOT_END}{_BRACE}]", "�", source)
    kind = _regions(source)

    def is_jinja(start: int) -> bool:
        if source[start + 1] == "%":
            return bool(_TAG.match(source, start))
        if source[start + 1] == "#":
            return kind(start) == "text" and bool(_COMMENT.match(source, start))
        following = source[start + 2 : start + 3]
        if following in ("{", "%", "#", "\\"):
            return False
        if following.isspace() or kind(start) != "math":
            return True
        tight = _TIGHT_NAME.match(source, start)
        if tight and tight[1] in names:
            inside = tight[0][2:-2]
            hint = f"Write {{{{ {inside} }}}}, with the spaces, for its value, or {{{inside}}} for the symbol."
            line = source.count("\n", 0, start) + 1
            raise TemplateRefusedError(f"in a formula, {tight[0]} could mean two things", hint, tight[0], line)
        return False

    return re.sub(r"\{(?=[{%#])", lambda match: "{" if is_jinja(match.start()) else _BRACE, source)


def fill_slots(rendered: str, sandbox: Sandbox) -> str:
    """The rendered text with each value in its slot, escaped to suit text, code or math."""
    kind = _regions(rendered)

    def fill(slot: re.Match[str]) -> str:
        value, place = sandbox.shown[int(slot[1])], kind(slot.start())
        # A macro's result can repeat a slot, so it is paid for here as well.
        sandbox.spend(len(as_text(value)))
        if place == "math":
            return as_latex(value)
        return as_text(value).replace("`", "‘") if place == "code" else escape(as_text(value))

    return _SLOT.sub(fill, rendered).replace(_BRACE, "{")
