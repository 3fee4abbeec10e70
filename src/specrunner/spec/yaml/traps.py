"""Where YAML reads a spec otherwise than its writer meant, and what to write instead."""

import re
from itertools import batched, pairwise

import yaml

from specrunner import limits
from specrunner.errors import Span, SpecError
from specrunner.spec.yaml.nodes import Scalar, SourceText, YamlNode

_LONGEST_LINE = 1000
_STATEMENT = re.compile(r"\s*(?:- )?(?P<name>[^\W\d][\w.]*(?:\[[^\]:]*\])?)\s*(?P<sign>~|<-|=(?!=))\s*(?P<value>\S.*)")
_TIGHT_COLON = re.compile(r"\s*(?P<name>[^\W\d][\w.]*(?:\[[^\]:]*\])?)(?P<sign>:)(?P<value>[^\s/\\].*)")
_ENTRY = re.compile(r"\s*(?:- )?[^:#]+?:\s+(?P<value>\S.*)")


def too_deep(span: Span) -> SpecError:
    return SpecError(span, f"The spec is nested too deeply: the limit is {limits.YAML_DEPTH} levels.")


def quoted(text: str) -> str:
    return "'" + text.strip()[:200].replace("'", "''") + "'"


def misspelt_entry(source: SourceText, line: int) -> SpecError | None:
    """The mistake on a line (from 0) that has `y ~ ...`, `y = ...`, `y <- ...` or `y:1` in place of `y: ...`."""
    text = source.lines[line][:_LONGEST_LINE]
    is_entry = ": " in text or text.rstrip().endswith(":")
    written = (not is_entry and _STATEMENT.match(text)) or _TIGHT_COLON.match(text)
    if not written:
        return None
    start, sign = source.line_starts[line], written["sign"]
    message = "A colon needs a space after it." if sign == ":" else f"An entry is written with a colon, not {sign}."
    span = source.span(start + written.start("sign"), start + written.end("sign"))
    return SpecError(span, message, f"Write {written['name']}: {written['value'][:200].strip()}")


def check_commas(children: list[YamlNode], is_list: bool) -> None:
    """Refuse a `[ ]` or `{ }` in which a comma has cut a call or a number in two."""
    plain = [child for child in children if isinstance(child, Scalar) and not child.style and child.text]
    for scalar in plain:
        if scalar.text.count("(") > scalar.text.count(")") and (call := _whole_call(scalar)):
            raise SpecError(
                scalar.source.span(scalar.start, scalar.start + len(call)),
                f"Inside {'[ ]' if is_list else '{ }'}, YAML splits {call} at the comma.",
                f"Put it in quotes, {quoted(call)}, or give each entry a line of its own, without the brackets.",
            )
    gaps = [(a.source.text[a.end : b.start], a, b) for a, b in pairwise(plain) if 0 < b.start - a.end <= 2]
    tight = [(a, b) for gap, a, b in gaps if gap == ","]
    grouped = [(a, b) for a, b in tight if re.fullmatch(r"[-+]?\d{1,3},\d{3}(\.\d+)?", f"{a.text},{b.text}")]
    # In [1,500, 2,300] and [1,5, 2,25] the spacing shows which commas were meant to separate.
    halves = {scalar for pair in tight for scalar in pair if re.fullmatch(r"[-+]?\d+", scalar.text)}
    decimals = len(tight) > 1 and len(halves) == 2 * len(tight) and 3 * len(tight) >= len(plain)
    telling = (len(grouped) == len(tight) or decimals) and any(gap == ", " for gap, _, _ in gaps)
    bare_keys = set() if is_list else {key for key, value in batched(children, 2) if value.is_null}
    for a, b in tight:
        if not (a.text[-1].isdigit() and b.text[0].isdigit()):
            continue
        padded = re.fullmatch(r"0\d\d(\.\d+)?", b.text) and not re.match(r"0\d", a.text)
        if telling or padded or b in bare_keys:
            raise SpecError(
                a.source.span(a.start, b.end),
                f"Inside {'[ ]' if is_list else '{ }'}, YAML splits {a.text},{b.text} at the comma.",
                f"For one number write {a.text}{b.text} or {a.text}.{b.text}; for two, put a space after the comma.",
            )


def _whole_call(scalar: Scalar) -> str:
    """The call that starts at this scalar, up to its closing bracket; empty if the line does not close it."""
    rest = scalar.source.text[scalar.start : scalar.start + 300].partition("\n")[0]
    depth = 0
    for at, character in enumerate(rest):
        depth += (character == "(") - (character == ")")
        if depth == 0 and at >= len(scalar.text) and character in ",]}":
            return rest[:at].strip()
    return rest.strip() if depth == 0 else ""


def explain(error: yaml.MarkedYAMLError, source: SourceText) -> SpecError:
    """The YAML parser's complaint as one of our errors, at the line that caused it."""
    problem, context = error.problem or "", error.context or ""
    at = min(error.problem_mark.index if error.problem_mark else 0, len(source.text))
    began = min(error.context_mark.index if error.context_mark else at, at)
    span = source.span(at, at + 1)
    line, first_line = span.line - 1, source.span(began, began).line - 1
    if tab := re.match(r" *\t", span.excerpt):
        start = source.line_starts[line] + tab.end() - 1
        return SpecError(source.span(start, start + 1), "YAML does not allow a tab as indentation.", "Use spaces.")
    if "nesting" in problem:
        return too_deep(span)
    if "quoted scalar" in context:
        if "escape" in problem or "hexdecimal" in problem or "hexadecimal" in problem:
            hint = "Use 'single quotes', which keep backslashes, or write a path with /."
            return SpecError(span, "Inside double quotes, YAML reads a backslash as an escape.", hint)
        return SpecError(source.span(began, began + 1), "This quote is never closed.", "Add the closing quote.")
    suspects = [first_line] if "simple key" in context else []
    if "mapping values" in problem:
        suspects = [number for number in range(max(0, line - 50), line + 1) if source.lines[number].strip()][-2:]
    for number in suspects:
        if mistake := misspelt_entry(source, number):
            return mistake
    if len(suspects) == 2 and source.lines[suspects[0]].strip().isidentifier():
        end = source.line_starts[suspects[0]] + len(source.lines[suspects[0]].rstrip())
        return SpecError(
            source.span(end, end), "A colon is missing here.", f"Write {source.lines[suspects[0]].strip()}:"
        )
    if "simple key" in context:
        return SpecError(source.span(began, at), "This line has no colon.", "Write each entry as name: value.")
    if "flow" in context:
        return _in_brackets(source, began, at)
    return _on_line(source, at, problem)


def _in_brackets(source: SourceText, began: int, at: int) -> SpecError:
    """The error for a failure at offset `at`, inside the `[` or `{` at offset `began`."""
    span, opener = source.span(at, at + 1), source.text[began : began + 1]
    if source.text[at : at + 1] == ",":
        return SpecError(span, "There is no value before this comma.", "Remove it, or write NA for a missing value.")
    if source.text[at : at + 1] in ("[", "{") or (
        source.span(began, began).line == span.line and source.text[at:].strip()
    ):
        hint = "Separate items with commas, and put an expression that holds brackets or quotes in quotes: ['a[1]', b]."
        return SpecError(span, "YAML cannot read this inside [ ] or { }.", hint)
    closer = "}" if opener == "{" else "]"
    return SpecError(source.span(began, began + 1), f"This {opener} is never closed.", f"Add the missing {closer}.")


def _on_line(source: SourceText, at: int, problem: str) -> SpecError:
    """The error for a failure at offset `at`, outside any brackets."""
    span = source.span(at, at + 1)
    before, character = span.excerpt[: span.column - 1], source.text[at : at + 1]
    entry = _ENTRY.match(span.excerpt[:_LONGEST_LINE])
    if span.excerpt.startswith("```"):
        return SpecError(
            span, "This is the fence of a Markdown code block, not part of a spec.", "Delete the ``` lines."
        )
    if character == "`" and not before.strip(" -"):
        key = quoted(span.excerpt[len(before) :].partition(":")[0])
        return SpecError(span, "YAML does not allow a key to start with a backtick.", f"Put it in quotes: {key}:")
    if entry and entry.start("value") <= len(before):
        value, fix = entry["value"], f"Put the whole value in quotes: {quoted(entry['value'])}"
        if "mapping values" in problem:
            hint = (
                "Name an argument with =, as in sd=1; slice as B[:, 0]."
                if "=" not in value and re.search(r"\w[(\[]", before)
                else fix
            )
            return SpecError(span, "YAML reads a colon and a space as the start of another entry.", hint)
        if value[0] in "`\"'[{*&!%@|>-?,":
            return SpecError(span, f"YAML gives a meaning of its own to the {value[0]} that starts this value.", fix)
    if "mapping values" in problem or not before.strip():
        hint = "Entries of one section start in the same column, and the line that opens the section ends in a colon."
        span = source.span(at - len(before.lstrip()), at + 1)
        return SpecError(span, "This line does not line up with those above it.", hint)
    return SpecError(span, f"This is not valid YAML: {problem}.", "Put text that holds special signs in quotes.")
