"""A spec file to its records."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.spec import files
from specrunner.spec.access import Folders, refuse_forbidden_files
from specrunner.spec.records import Spec
from specrunner.spec.yaml.compose import compose
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode


def load_spec(path: Path, allow: Folders = ()) -> Spec:
    """The spec in a file. It is refused if it names data that it may not read; `allow` grants further folders."""
    spec = load_text(spec_text(path, Span(str(path))), str(path), path.parent)
    refuse_forbidden_files(spec, allow)
    return spec


def spec_text(path: Path, span: Span) -> str:
    """The text of a spec file. If it cannot be read, the mistake is at `span`."""
    return files.decode(files.read_bytes(path, span, limits.SPEC_BYTES), span)


def load_text(text: str, file: str, folder: Path) -> Spec:
    """The spec in the caller's own text, which may name any path, relative to `folder`. Messages call it `file`."""
    if len(text) > limits.SPEC_BYTES:
        raise SpecError(Span(file), f"The spec is too large: the limit is {limits.SPEC_BYTES // 1_000_000} MB.")
    mistakes = Mistakes()
    with mistakes.gathering():
        root = compose(unicodedata.normalize("NFC", text), file, mistakes)
        if isinstance(root, Entries) and root.get("problems") and not root.get("priors"):
            hint = "The commands check, run, handout, grade, export and pack take a set. Give one of its problems."
            raise SpecError(root.span, "This is a problem set, not a single spec.", hint)
        _check_formula_size(root)
        spec = Spec.read(root, span=root.source.span(0, 1), file=file, folder=folder, source=text)
        if not spec.priors and not any(scenario.priors for scenario in spec.scenarios):
            hint = "Give each unknown a distribution:\npriors:\n  theta: Beta(1, 1)"
            raise SpecError(spec.span, "The spec has no priors.", hint)
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    return spec


def _check_formula_size(root: YamlNode) -> None:
    """Raise if the expressions are too long in all. They cost far more to read than data or prose."""
    pending, size = [(root, False)], 0
    while pending:
        node, holds_formulas = pending.pop()
        if isinstance(node, Entries):
            for key, value in node.entries:
                size += len(key.text) if holds_formulas else 0
                is_statements = key.text in ("priors", "derived", "likelihood", "vary", "questions")
                if holds_formulas or key.text not in ("data", "sweep", "predict", "text", "description", "files"):
                    pending.append((value, holds_formulas or is_statements))
                elif key.text in ("data", "predict"):
                    pending.extend((condition, True) for condition in _conditions(value))
        elif isinstance(node, Items):
            pending.extend((item, holds_formulas) for item in node.items)
        elif isinstance(node, Scalar):
            size += len(node.text)
            if size > limits.FORMULA_CHARACTERS:
                limit = f"{limits.FORMULA_CHARACTERS:,} characters in all"
                message = f"The spec's formulas are too long: the limit is {limit}."
                raise SpecError(node.span, message, "Put long lists of values under data.")


def _conditions(section: YamlNode) -> Iterator[YamlNode]:
    """The `where` of each file in a section of data."""
    for node in section.items if isinstance(section, Items) else [section]:
        for key, value in node.entries if isinstance(node, Entries) else ():
            if key.text == "where":
                yield value
            elif key.text == "file":
                yield from _conditions(value)
