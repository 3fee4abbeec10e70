"""A spec with the files that it names inside it, under `files`. The rest of its text stays as it was."""

import re
from pathlib import Path
from textwrap import indent

import yaml

from specrunner import limits
from specrunner.data.load import packed_file
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.exercises.exercise import Exercise
from specrunner.model.build.scenario import data_needed
from specrunner.report.templating.filling import REPORT_TEMPLATE
from specrunner.spec import files
from specrunner.spec.forms import Text, each
from specrunner.spec.load import load_text
from specrunner.spec.problem_sets import ProblemList, ProblemSet
from specrunner.spec.records import Spec
from specrunner.spec.yaml.compose import compose
from specrunner.spec.yaml.nodes import Entries

type Sheets = dict[str | None, str]

_OTHER_TEMPLATE = re.compile(r"\{%[-+]?\s*(?:include|import|from|extends)\s+(\S+)")
_PLAIN_PATH = re.compile(r"[A-Za-z][\w./-]*\.[A-Za-z]\w*", re.ASCII)


def packed(loaded: Spec | ProblemSet) -> str:
    """The file's text with all that it names inside. The same reader reads the same text, so results are the same."""
    if isinstance(loaded, Spec):
        return _packed_spec(loaded)
    listing, texts = loaded.listing, each(_packed_spec, loaded.specs.values())
    text = _with_files(listing, {path.value: {None: own} for path, own in zip(listing.problems, texts, strict=True)})
    _refuse_too_large(text, listing.span)
    return text


def _packed_spec(spec: Spec) -> str:
    exercise = Exercise(spec)
    exercise.check()
    contents: dict[str, Sheets] = {}
    wanted = {name for scenario in exercise.scenarios for name in data_needed(scenario, exercise.asked)}
    for file in spec.data_files:
        earlier = contents.get(file.path.value, {})
        contents[file.path.value] = {
            name: text or earlier.get(name, "") for name, text in packed_file(file, spec.folder, wanted).items()
        }
    if template := spec.report.template:
        contents[template.value] = template.packed or {None: _template_text(template, spec.folder)}
    text = _with_files(spec, contents) if contents else spec.source
    _refuse_too_large(text, spec.data.span)
    load_text(text, spec.file, spec.folder)
    return text


def _refuse_too_large(text: str, span: Span) -> None:
    if len(text.encode()) > limits.SPEC_BYTES:
        message = f"With its data this spec would be too large: the limit is {limits.SPEC_BYTES // 1_000_000} MB."
        raise SpecError(span, message, "Send the data files beside it.")


def _template_text(template: Text, folder: Path) -> str:
    text = files.decode(files.read_bytes(folder / template.value, template.span, limits.SPEC_BYTES), template.span)
    for name in _OTHER_TEMPLATE.findall(text):
        if name.rstrip("-%}").strip("\"'") != REPORT_TEMPLATE:
            hint = "Copy that part into the template itself."
            raise SpecError(template.span, f"This template uses {name}, and only one template can be packed.", hint)
    return text


def _with_files(spec: Spec | ProblemList, contents: dict[str, Sheets]) -> str:
    """The spec's text with a section `files`: in place of any that it has, or else after its last section."""
    root = compose(spec.source, spec.file, Mistakes())
    assert isinstance(root, Entries)
    text, end = root.source.text, root.end
    if text[root.start] == "{":
        values = {path: sheets.get(None, sheets) for path, sheets in contents.items()}
        section, old = yaml.safe_dump(values, default_style='"', default_flow_style=True).strip(), root.get("files")
        if old:
            return text[: old.start] + section + text[old.end :]
        return f'{text[: root.start + 1]}"files": {section},\n{text[root.start + 1 :]}'
    lines = "".join(_entry(path, sheets.get(None, sheets)) for path, sheets in contents.items())
    margin = " " * (root.entries[0][0].span.column - 1)
    section = _indented("files:\n" + _indented(lines), margin)
    for key, value in root.entries:
        if key.text == "files":
            # A block mapping ends where the next section starts, after that line's margin.
            return text[: key.start] + section.lstrip(" ") + text[len(text[: value.end].rstrip(" ")) :]
    return text[:end].removesuffix("\n") + "\n" + section + text[end:]


def _indented(text: str, margin: str = "  ") -> str:
    """The text with a margin before every line, blank ones included."""
    return indent(text, margin, lambda line: True)


def _entry(name: str | None, content: str | Sheets) -> str:
    """One entry of `files` as YAML: line for line, unless the text has characters that only quotes can hold."""
    key = name if name and _PLAIN_PATH.fullmatch(name) else _quoted(name or "")
    if isinstance(content, dict):
        return f"{key}:\n" + _indented("".join(_entry(*sheet) for sheet in content.items()))
    if not content.strip() or not all(c.isprintable() or c in "\t\n" for c in set(content)):
        return f"{key}: {_quoted(content)}\n"
    margin = "2" if content[0] in " \t\n" else ""
    ending = "+" if content.endswith("\n\n") else "" if content.endswith("\n") else "-"
    return f"{key}: |{margin}{ending}\n" + _indented(content.removesuffix("\n") + "\n")


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=2**30).strip()
