"""What R, Python and LaTeX put around an answer."""

import re
import unicodedata

_R_POSITION = re.compile(r"(?:^|(?<=\s))\[\d+\]\s+(?=[-\d.\"TF])")
_R_QUANTILE_NAMES = re.compile(r"^\s*(?:[\d.]+%\s+){2,}(?=[^%]+$)|^\s*[\d.]+%[ \t]*\n(?=[^%]+$)")
_PROMPT = re.compile(r"^\s*(?:Out ?\[\d+\]:|##|#>)\s*", re.MULTILINE)
_DTYPE = re.compile(r",\s*dtype=[\w.]+(?=\))")
_SCALAR = re.compile(r"\b(?:np|numpy)\.(?:float|int|str|bool)\w*\(([^()]*)\)")
_ARRAY = re.compile(r"\b(?:(?:np|numpy)\.)?(?:array|Array|tensor)\(([^()]*)\)")
_FRACTION = re.compile(r"\bFraction\((-?\d+),\s*(\d+)\)")
_DELIMITED = re.compile(r"\$+([^$]+)\$+|\\\((.+)\\\)|\\\[(.+)\\\]", re.DOTALL)
_LAYOUT = re.compile(r"\\(?:left|right|[Bb]igg?[lr]?|displaystyle|q?quad)(?![a-zA-Z])|\\[,;:! ]")
_GROUP = r"\s*\{([^{}]*)\}"
# Each rewrites an innermost group, so they are applied until none fits.
_GROUPS = [
    (re.compile(pattern), template)
    for pattern, template in (
        (rf"\\(?:text\w*|math\w+|operatorname|boxed){_GROUP}", r"\1"),
        (rf"\^{_GROUP}", r"^(\1)"),
        (rf"_{_GROUP}", r"_\1"),
        (rf"\\sqrt{_GROUP}", r"sqrt(\1)"),
        (rf"\\binom{_GROUP}{_GROUP}", r"choose(\1, \2)"),
        (rf"\\[dt]?frac(?:{_GROUP}{_GROUP}|\s*(\d)(\d))", r"((\1\3)/(\2\4))"),
    )
]
_SIGNS = {"cdot": "*", "times": "*", "approx": "≈", "sim": "~", "pm": "±", "cup": "∪", "in": "∈", "mid": "|"}
_SIGNS |= {"le": "≤", "leq": "≤"}


def as_typed(answer: str) -> str:
    """The answer as it would be typed by hand: `[1] 0.15`, `np.float64(0.15)` and `$0.15$` are all 0.15."""
    text = _R_QUANTILE_NAMES.sub("", _PROMPT.sub("", answer))
    if text.lstrip().startswith("[1] "):
        text = _R_POSITION.sub("", text)
    text = _SCALAR.sub(r"\1", _DTYPE.sub("", _FRACTION.sub(r"\1/\2", text)))
    text = _ARRAY.sub(lambda array: array[1] if "," in array[1] else array[1].strip("[]"), text)
    return _without_latex(text) if re.search(r"\\|\$.+\$|\^\{|\{,\}", text) else text


def spelt_out(text: str) -> str:
    """The text with each Greek letter as its name, set apart from its neighbours: 2θ is 2 theta."""
    named = re.sub("[α-ω]", lambda letter: f" {unicodedata.name(letter[0]).split()[-1].lower()} ", text)
    return named.replace("lamda", "lambda")  # Unicode's spelling.


def _without_latex(text: str) -> str:
    text = _DELIMITED.sub(lambda math: math[math.lastindex or 0], text)
    text = _LAYOUT.sub("", text.replace("{,}", ","))
    before = None
    while text != before:
        before = text
        for pattern, template in _GROUPS:
            text = pattern.sub(template, text)
    text = re.sub(r"\\([a-zA-Z]+|[%{}_])", lambda command: _SIGNS.get(command[1], command[1]), text)
    return re.sub(r"\^\((\d+)\)", r"^\1", text)
