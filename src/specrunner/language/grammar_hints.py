"""Why an expression does not parse, in the terms of what its writer probably meant."""

import re
from collections.abc import Callable
from typing import NamedTuple

from specrunner.errors import Span, SpecError

NUMBER_RANGE = "Numbers other than 0 must lie between about 1e-308 and 1e308 in size."

_QUOTED = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|[“„”][^“”"]*[“”"]|[‘‚’][^‘’']*[‘’']""")
_WORD = re.compile(r"[\w.]+|\S")
_CLOSERS = {"(": ")", "[": "]"}

# A pattern explains the failure if it matches at or just around the place where parsing stopped.
_HABITS = [
    (r"~", "~ is not used here.", "Write the name, a colon and the distribution: y: Normal(mu, sd=sigma)."),
    (r"%\*%", "%*% is not an operator.", "The matrix product is @, as in X @ beta."),
    (r"%in%|\bin\b", "There is no test of membership.", 'Write 0 < x < 1 for a range, or x == "a" or x == "b".'),
    (r"(?<=\d) ?%(?! *[\w(%])", "A percentage cannot be written with %.", "Write 0.5 for 50%."),
    (r"%+|//", "There is no {0} operator.", "floor(a / b) is the quotient, and a - b * floor(a / b) the remainder."),
    (r"&&?", "{0} is not an operator.", "Write and, as in a > 0 and b > 0."),
    (r"\|\|", "|| is not an operator.", "Write or, as in a > 0 or b > 0. A single | means 'given'."),
    (r"\|", "| means 'given', once, inside a query.", "Write P(a | b and c), abs(x) for |x|, or a or b for either."),
    (r"=<|=>", "{0} is not a comparison.", "Write <= or >=."),
    (r"<>|=!", "{0} is not a comparison.", "Write != for 'is not equal to'."),
    (r"===?=", "{0} is not a comparison.", "Write == for 'is equal to'."),
    (r"(?<=[\w)])!(?!=)", "! is not an operator.", "The factorial of n is gamma(n + 1)."),
    (r"!(?!=)", "! is not an operator.", "Write not, as in not (a > 0), or != for 'is not equal to'."),
    (r"(?<![<>=!])=(?!=)", "A single = only names an argument.", "To compare, write ==, as in P(k == 3)."),
    (r"\$", "$ is not an operator.", "A column goes by its own name: write dose, not data$dose."),
    (r"[{}]", "Braces are not used in expressions.", "Group with ( ), and write lists with [ ]."),
    (r"\\", "A backslash is not used in expressions.", "Write theta, not \\theta, and a / b for a fraction."),
    (r";", "A semicolon is not used in expressions.", "Separate arguments with commas; give each statement a line."),
    (r"#", "A comment cannot start here.", "Put a space before the #, outside any quotes or block of text."),
    (
        r"(?<=\[)\w*:\w+|(?<=\[)\w+:",
        "An index cannot be a range with a colon.",
        "Write x[range(1, 3)], which includes both ends.",
    ),
    (r"\b[TI] ?\(", "A distribution cannot be bounded like this.", "Write Truncated(Normal(0, sd=1), lower=0)."),
    (r"(?<![\w.])\d{1,3}( \d{3})+\b", "{0} is not a number.", "Write the digits with nothing between them."),
    (r":", "A colon is not an operator.", "Name an argument with =, as in sd=1. For 1:5 write range(1, 5)."),
    (r"\b(if|else)\b|\?", "There is no {0} in expressions.", "Write where(test, a, b)."),
    (r"\bfor\b", "There are no loops.", "Arithmetic works on whole vectors: a + b * x."),
    (r"\b(AND|OR|NOT|And|Or|Not)\b", "{0} is not an operator.", "Write and, or and not in lower case."),
    (r"\b\d+(_\d+)+", "{0} is not a number.", "Write the digits with nothing between them."),
    (r"∞", "∞ is not a number.", "Write inf."),
    (r"√", "√ is not an operator.", "Write sqrt(x)."),
]


_KEY_HABITS = [
    (r"(?:[pPf]\()?([\w.]+) *\|.*", r"Write just the name, \1. What it depends on shows in its distribution."),
    (r"(?:[pPf]|pi|π)\(([\w.]+)\)", r"Write just the name, \1."),
    (r"logit\(([\w.]+)(?:\[\w+\])?\)", r"Put the inverse on the right, under derived: \1: invlogit(...)"),
    (r"log\(([\w.]+)(?:\[\w+\])?\)", r"Under derived, write log_\1: log(\1) for data, or \1: exp(...) for a link."),
    (r"([\w.]+) *(?:\^|\*\*) *2", r"Give it a name of its own, such as \g<1>2, and write variance=\g<1>2."),
    (r"([-+]?[\d.]+)", r"Give the value a name under data, as in y: \1, and write that name here."),
]


class Fault(NamedTuple):
    offset: int
    length: int
    message: str
    hint: str

    def located(self, span_at: Callable[[int, int], Span]) -> SpecError:
        return SpecError(span_at(self.offset, self.length), self.message, self.hint)


def masked(text: str) -> str:
    """The text with each label and backticked name blanked out by letters, keeping offsets."""
    return _QUOTED.sub(lambda quoted: "q" * len(quoted[0]), text)


def with_groups_as_lists(key: str) -> str:
    """The key with its joint priors in square brackets: `[a, b], c[len(y)]` for `(a, b), c[len(y)]`."""
    characters = list(key)
    for group in re.finditer(r"(?:^|,)\s*(\()[^()]*(\))", masked(key)):
        characters[group.start(1)], characters[group.start(2)] = "[", "]"
    return "".join(characters)


def for_key(key: str) -> str:
    """What to write in place of a key that declares no name."""
    usual = "Write a name (mu), a vector (beta[3], a[school]), several names (b0, b1) or a joint prior's (a, b).\n"
    usual += "A name with spaces or signs goes in backticks, inside quotes: '`body mass`'."
    hints = (found.expand(hint) for pattern, hint in _KEY_HABITS if (found := re.fullmatch(pattern, key[:200].strip())))
    return next(hints, usual)


def split_number(text: str, offset: int) -> Fault | None:
    """The fault if the number at `offset` is the 000 of 1,000, which would pass for two values."""
    group = re.compile(r"0\d\d(?!\d)").match(text, offset)
    if group and (head := re.search(r"(?<![\w.])\d{1,3},$", text[max(0, offset - 5) : offset])):
        return _comma_in_number(offset - len(head[0]), head[0] + group[0])
    return None


def surplus_argument(span: Span, function: str, usage: str) -> SpecError:
    """The error for one argument too many, which may be the second half of a number such as 0,5."""
    if re.search(r"\d,\d$", span.excerpt[max(0, span.column - 3) : span.column]):
        usage = f"A comma splits a number in two: write 0.5 or 1500.\n{usage}"
    return SpecError(span, f"This is one argument too many for {function}.", usage)


def assignment(text: str) -> Fault | None:
    """The fault in R's `mu <- a + b`, which would pass for `mu < -a + b`."""
    if arrow := re.match(r"\s*[^\W\d][\w.]*(\[[\w, ]*\])? (<-) ", text):
        return Fault(
            arrow.start(2), 2, "<- does not assign.", "Write mu: a + b * x to define mu, or x < -1 to compare."
        )
    return None


def _comma_in_number(offset: int, number: str) -> Fault:
    hint = "Write numbers with a decimal point and no thousands separator, as in 1000 or 0.5."
    return Fault(offset, len(number), f"The comma in {number} splits it into two values.", hint)


def diagnose(text: str, offset: int) -> Fault:
    """Why the text fails to parse at `offset`, which is its end if that came too soon."""
    plain = masked(text)
    if not plain.strip():
        return Fault(0, 1, "The expression is empty.", "Write a number, a name or a formula.")
    if quote := re.search("[\"'`“”„‘’‚]", plain):
        hint = (
            'Labels look like "this". YAML drops everything after " #": if the label holds that, quote the whole line.'
        )
        if quote[0] in "'’" and plain[: quote.start()][-1:].isalnum():
            hint = "A name cannot hold a prime. For a transpose write transpose(X)."
        return Fault(quote.start(), 1, f"This {quote[0]} is never closed.", hint)
    for pattern, message, hint in _HABITS:
        for found in re.compile(pattern).finditer(plain, max(0, offset - 20), offset + 40):
            if found.start() <= offset < found.end():
                return Fault(found.start(), len(found[0]), message.format(found[0].strip()), hint)
    return _bracket_fault(plain, offset) or _misplaced(text, plain, offset)


def _bracket_fault(plain: str, offset: int) -> Fault | None:
    """The bracket, up to `offset`, that has no partner, if there is one."""
    opened: list[int] = []
    for at, char in enumerate(plain[: offset + 1]):
        if char in _CLOSERS:
            opened.append(at)
        elif char in ")]":
            if not opened:
                return Fault(at, 1, f"This {char} closes nothing.", "Remove it, or add the bracket that opens it.")
            if char != _CLOSERS[opener := plain[opened.pop()]]:
                return Fault(at, 1, f"This {char} does not match the {opener} before it.", f"Write {_CLOSERS[opener]}.")
    if opened and offset >= len(plain.rstrip()):
        opener = plain[opened[-1]]
        return Fault(opened[-1], 1, f"This {opener} is never closed.", f"Add the missing {_CLOSERS[opener]}.")
    return None


def _misplaced(text: str, plain: str, offset: int) -> Fault:
    """Why the word at `offset` cannot come there. `plain` is the text with its labels masked."""
    before = plain[:offset].rstrip()
    found = _WORD.match(plain, offset)
    if found is None:
        return Fault(len(before) - 1, 1, "The expression stops too soon.", "Add the value that should follow.")
    word = text[offset : found.end()][:40]
    after_value = re.search(r"(?<![\w.])(?!(and|or|not)$)[\w.]+$|[)\]]$", before[-200:])
    if word == "," and after_value:
        head, tail = re.search(r"\d+$", before[-20:]), re.compile(r",\d+").match(plain, offset)
        if head and tail:
            return _comma_in_number(offset - len(head[0]), head[0] + tail[0])
        return Fault(offset, 1, "A comma cannot come here.", "Write a list in square brackets: [a, b].")
    if after_value and (word[0] == "(" or re.match(r"\w|\.\d", found[0])):
        left = text[len(before) - len(after_value[0]) : len(before)][:40]
        hint = "Write * to multiply, as in 2 * x, and a comma between arguments."
        if re.match(r"[^\W\d]+( [^\W\d]+){2}", text):
            hint = "Write a formula, such as E(theta). The wording of a question goes under text, beside answer."
        elif left.istitle() and re.match(r"[A-Za-z]+\(", plain[offset:]):
            hint = f"The name of a distribution has no space, as in {left}{word.capitalize()}(...)."
        elif left.istitle() and before == left and word[0].isdigit():
            hint = f"Arguments go in round brackets, with commas: {left}({word}, ...). To multiply, write *."
        elif left[0].isalpha() and word[0].isalpha():
            hint += f"\nA name with spaces goes in backticks: `{left} {word}`."
        return Fault(offset, len(word), f"An operator is missing between {left} and {word}.", hint)
    if after_value or not re.match(r"[-+*/^@<>=,)\]]|and$|or$|not$", word):
        shown = word if word.isprintable() else f"The invisible character U+{ord(word[0]):04X}"
        return Fault(offset, len(word), f"{shown} cannot come here.", "The operators are + - * / ^ @ < == and or not.")
    return Fault(offset, len(word), f"A value is missing before {word}.", "Write a number, a name or a call there.")
