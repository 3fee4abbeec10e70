"""LaTeX as MathML, which browsers typeset without scripts."""

import html
import re
from functools import lru_cache
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

from specrunner.report.markup.line_breaks import width

_ATTRIBUTES = re.compile(
    r"display(style)?|math(variant|size)|stretchy|fence|form|separator|accent(under)?|movablelimits|largeop"
    r"|[lr]space|m(in|ax)size|width|height|depth|linethickness|scriptlevel|columnalign|notation"
)
_FUNCTIONS = ("log", "exp", "sin", "cos")
_PRIMES = ("′", "″", "‴")
_BEFORE_A_SIGN = set("([,=<>≤≥≈\N{NO-BREAK SPACE}")


@lru_cache(maxsize=512)  # The papers of a class share most of their formulas.
def mathml(latex: str, display: bool) -> str:
    """The formula as a `math` element; or as code, if its LaTeX cannot be read."""
    # The converter knows `aligned` only as `align*`, and `\arg` not at all.
    known = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", latex)
    known = re.sub(r"\\arg(?![a-zA-Z])", r"\\operatorname{arg}", known)
    try:
        root = convert_to_element(known, display="block" if display else "inline")
    except Exception:  # Its errors have no common class.
        return f"<code>{html.escape(latex)}</code>"
    for element in root.iter():
        _tidy(element)
    root.set("alttext", latex.strip())
    if display:
        # Paper cannot scroll, so in print a formula that could not be broken is set smaller.
        root.set("style", f"--ems: {width(latex):.0f}")
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _tidy(element: Element) -> None:
    """Keep only the element's harmless attributes, and mend what the converter sets wrongly."""
    # The converter leaves character references in its text, and would write users' text out unescaped.
    element.text = html.unescape(element.text or "")
    element.attrib = {name: value for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)}
    for place, (child, following) in reversed(list(enumerate(pairwise(element)))):
        # Browsers take text for mere space, and would not space an operator beside it.
        for word, sign in ((child, following), (following, child)):
            if word.tag == "mtext" and sign.tag == "mo":
                word.tag = "mi"
                word.set("mathvariant", "normal")
        if html.unescape(following.text or "") == "−" and html.unescape(child.text or "") in _BEFORE_A_SIGN:
            following.set("form", "prefix")
        if element.tag in ("mrow", "mtd") and child.text in _FUNCTIONS and following.tag in ("mi", "mn", "msub"):
            element.insert(place + 1, Element("mspace", width="0.17em"))
    if element.tag == "mo" and (element.text == "/" or element.text.isalpha()):
        # A browser would set these apart on both sides, as it does a relation.
        element.attrib |= {"lspace": "0", "rspace": "0" if element.text == "/" else "0.17em"}
    if element.tag in ("msup", "msubsup") and html.unescape(element[-1].text or "") in _PRIMES:
        # The glyph is small and raised already, and browsers do not swap it for the font's script form.
        primed = Element("mrow")
        primed.extend([element[0], element[-1]])
        element.tag, element[:] = "mrow" if element.tag == "msup" else "msub", [primed, *element[1:-1]]
    if element.tag == "mi" and element.text == "~":
        element.tag, element.text = "mo", "∼"
    if element.tag == "mi" and len(element.text) == 1 and "Α" <= element.text <= "Ω":
        element.set("mathvariant", "normal")
