"""Names, labels and numbers as LaTeX, and names as the plain text of a figure.

The LaTeX keeps to what GitHub, MathJax, KaTeX and MathML converters all accept, and has no bare `|`, `<` or `>`.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction

_GREEK = {
    # Unicode spells lambda without its b.
    (str.title if letter.isupper() else str.lower)(unicodedata.name(letter).split()[-1].replace("MD", "MBD")): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_SPELLED = {letter: word for word, letter in _GREEK.items()} | {"µ": "mu", "ϕ": "phi", "ϵ": "epsilon"}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ACCENTS = ("bar", "hat", "tilde")
_NAME = re.compile(r"(?P<stem>[^\W\d_]+)(?:(?P<digits>[0-9]+)|_(?P<suffix>[^\W_]+))?")
_ELEMENT = re.compile(r"([^\[\]]+)\[(.+)\]", re.DOTALL)

# Renderers disagree on escapes inside \text, so these characters are set outside it.
_SPECIAL = {character: "\\" + character for character in "_%&#${}"} | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "|": r"{\vert}",
    "`": r"\text{‘}",
}
_SPECIAL_PATTERN = re.compile(f"([{re.escape(''.join(_SPECIAL))}])")
_NEIGHBOURS = ContextVar[frozenset[str]]("neighbours", default=frozenset())


@contextmanager
def among(names: Iterable[str]) -> Iterator[None]:
    """Within this, names are set as those of one spec that has all of these: `sigma2` beside `sigma1` is no square."""
    token = _NEIGHBOURS.set(frozenset(name.partition("[")[0] for name in names))
    try:
        yield
    finally:
        _NEIGHBOURS.reset(token)


def printable(text: str) -> str:
    """One line, without control characters or the marks that reverse the direction of text."""
    if text.isprintable():
        return text
    return "".join(
        " " if c.isspace() else c if c.isprintable() or c in "\u200c\u200d" or unicodedata.category(c) == "Co" else "�"
        for c in text
    )


def label_latex(text: str) -> str:
    """Any text, upright and inert."""
    pieces = _SPECIAL_PATTERN.split(printable(text))
    return "".join(_SPECIAL.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece) or "{}"


def number_latex(value: float | Fraction | str) -> str:
    """A number in full, or one already rounded to text such as `1.50e-7`."""
    if isinstance(value, Fraction) and value.denominator != 1:
        return rf"{'-' if value < 0 else ''}\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"
    text = value if isinstance(value, str) else number_text(value)
    mantissa, _, exponent = text.replace("∞", r"\infty").partition("e")
    if text == "undefined":
        return label_latex(text)
    if not exponent:
        return mantissa
    factor = mantissa[:-1] if mantissa in ("1", "-1") else rf"{mantissa} \times "
    return f"{factor}10^{{{int(exponent)}}}"


def number_text(value: float | Fraction) -> str:
    """A number as it was typed: `3`, `0.1`, `1e-7`."""
    if isinstance(value, int | Fraction):
        return str(value + 0)
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "-∞"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.15g}")


def name_latex(name: str, indices: Sequence[str] = ()) -> str:
    """`beta0`, `mu_a`, `x_bar` and `sigma2` as a textbook sets them. `indices` is LaTeX, and joins the subscript."""
    base, subscript, squared = label_latex(name), [], False
    if parts := _parts(name):
        stem, suffix, squared = parts
        base = _word_latex(stem)
        if suffix in _ACCENTS:
            base = rf"\{suffix}{{{base}}}"
        elif suffix:
            subscript = [_word_latex(suffix)]
    elif indices and base.count("\\") > 1:
        base = f"{{{base}}}"
    below = ",".join([*subscript, *indices])
    return base + (f"_{{{below}}}" if below else "") + ("^{2}" if squared else "")


def index_latex(label: str) -> str:
    """The label of an element, for a subscript."""
    return label if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", label) else label_latex(label)


def element_latex(name: str) -> str:
    """A name of the results, such as `sigma` or `ab[1, F]`."""
    if element := _ELEMENT.fullmatch(name):
        return name_latex(element[1], [index_latex(label) for label in element[2].split(", ")])
    return name_latex(name)


def figure_name(name: str) -> str:
    """A name of the results in plain Unicode: `β₀`, `σ²`, `μ_a`, `β[Acetic]`."""
    if element := _ELEMENT.fullmatch(name):
        return f"{figure_name(element[1])}[{printable(element[2])}]"
    parts = _parts(name)
    if parts is None:
        return printable(name)
    stem, suffix, squared = parts
    below = suffix.translate(_SUBSCRIPTS) if suffix.isdigit() or not suffix else "_" + _GREEK.get(suffix, suffix)
    return _GREEK.get(stem, stem) + ("²" if squared else "") + below


def _parts(name: str) -> tuple[str, str, bool] | None:
    """The letter, its suffix and whether it is squared; None for a name that is set as a word."""
    # By convention sigma2 and tau2 are variances, whereas mu2, sigma_2 and a tau2 beside tau1 are second of their kind.
    squared = re.fullmatch(r"(sigma|σ|tau|τ)2(_[^\W_]+)?", name)
    if squared and f"{squared[1]}1{squared[2] or ''}" in _NEIGHBOURS.get():
        squared = None
    match = _NAME.fullmatch(squared[1] + (squared[2] or "") if squared else name)
    if match is None:
        return None
    stem = _SPELLED.get(match["stem"], match["stem"])
    if stem not in _GREEK and not (len(stem) == 1 and stem.isascii()):
        return None
    return stem, match["digits"] or match["suffix"] or "", bool(squared)


def _word_latex(word: str) -> str:
    word = _SPELLED.get(word, word)
    if word in _GREEK:
        return "\\" + word
    return word if word.isascii() and (len(word) == 1 or word.isdigit()) else label_latex(word)
