"""Text, code and LaTeX as pieces of Markdown that cannot turn into anything else."""

import re
from collections.abc import Iterable

from specrunner.language.typeset_names import printable

MATH = re.compile(
    r"""\$`(?P<quoted>[^`]+)`\$
      | \$\$(?P<display>(?:\\.|[^$\\])+)\$\$
      | \$(?![\s$])(?P<inline>(?:\\.|[^$\\`])+)(?<!\s)\$(?![0-9])
      | \\\((?P<round>(?:\\[^()]|[^\\])+)\\\)
      | \\\[(?P<square>(?:\\[^][]|[^\\])+)\\\]""",
    re.VERBOSE | re.DOTALL,
)
# GitHub and other viewers make a link of a word that holds one of these.
BARE_ADDRESS = re.compile(r"://|www\.|(?<=[\w.+-])@[\w.-]+\.[\w-]*[a-z]", re.IGNORECASE)
# Markdown without any of these has no link, even once its escapes and entities are read.
SIGN_OF_A_LINK = re.compile(r"\][(:]|<\w+:|:\\?/|www|@|&#?\w+;", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[<$|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#(?=[#\s]|$)")
_LINE_START = re.compile(r"^(\s*)(?:([>#]|[-+=](?=[-+=\s]|$))|([0-9]+)([.)])(?=\s|$))")
_LATEX_TOKEN = re.compile(r"\\text\{[^{}]*\}|\\operatorname\*?|\\.|[|<>`%]")
# A bare per cent sign would comment out the rest of a formula, which is seldom what was meant.
_PORTABLE = {"|": r"\vert ", r"\|": r"\Vert ", "<": r"\lt ", ">": r"\gt ", "`": "‘", "%": r"\%"}
# These link, load or restyle things, or define macros that may expand without end.
_ACTIVE_LATEX = re.compile(
    r"\\(href|url|includegraphics|require|style|class|cssId|html[A-Z]\w*|mmlToken|bbox|unicode|[gex]?def|let"
    r"|(re)?new(command|environment)|DeclareMathOperator)(?![a-zA-Z])"
)


class Markdown(str):
    """Text that is already Markdown, and must not be escaped again."""


def escape_markup(text: str) -> str:
    """The text on one line, with a backslash before each character that Markdown would act on."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def escape(text: str) -> str:
    """Markdown that shows the text as it is. A word that a viewer would make a link is set as code."""
    if not BARE_ADDRESS.search(text):
        return escape_markup(text)
    words = printable(text).split(" ")
    return " ".join(code(word) if BARE_ADDRESS.search(word) else escape_markup(word) for word in words)


def joined(pieces: Iterable[str]) -> str:
    """Pieces side by side, where no two of them combine into an image or a longer run of backticks."""
    written: list[str] = []
    for piece in filter(None, pieces):
        if written and written[-1][-1] + piece[0] == "![":
            written[-1] = written[-1][:-1] + "&#33;"
        elif written and written[-1][-1] + piece[0] == "``":
            written.append(" ")
        written.append(piece)
    return "".join(written)


def as_line(markdown: str) -> str:
    """The Markdown, escaped where its start would begin a list, a quote, a heading or indented code."""
    return _LINE_START.sub(lambda m: f"\\{m[2]}" if m[2] else f"{m[3]}\\{m[4]}", markdown).strip()


def _ticks(text: str, least: int) -> str:
    """A run of at least `least` backticks, longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{printable(text)}{pad}{ticks}" if text else ""


def fence(text: str, language: str = "") -> str:
    lines = "\n".join(printable(line.expandtabs(4)) for line in text.splitlines())
    return f"{_ticks(text, 3)}{language}\n{lines}\n{_ticks(text, 3)}"


def in_cell(markdown: str) -> str:
    """The Markdown with its bars escaped, since a table ends its cell at any other, even within code."""
    return re.sub(r"(?<!\\)\|", r"\\|", markdown)


def _portable(latex: str) -> str:
    """The LaTeX without the characters and commands that GitHub's Markdown would mangle or refuse."""

    def replace(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith(r"\operatorname"):
            return r"\mathrm"
        if token.startswith(r"\text{"):
            return token.replace("`", "‘").replace("<", r"}\lt\text{").replace("|", r"}\vert\text{")
        return _PORTABLE.get(token, token)

    return re.sub(" {2,}", " ", _LATEX_TOKEN.sub(replace, latex)).strip()


def inline_math(latex: str) -> str:
    if _ACTIVE_LATEX.search(latex) or not latex.strip():
        return code(latex.strip())
    return f"$`{_portable(printable(latex))}`$"


def display_math(latex: str) -> str:
    return fence(latex, "latex") if _ACTIVE_LATEX.search(latex) else fence(_portable(latex), "math")
