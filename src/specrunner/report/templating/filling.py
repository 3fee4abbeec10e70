"""Filling in users' text and templates. Every failure is a SpecError at its place in their file."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import BaseLoader, Environment, FileSystemLoader, StrictUndefined, Template, TemplateError, meta, nodes

from specrunner.errors import Span, SpecError, listed
from specrunner.frozen import frozen
from specrunner.outputs.document.blocks import UserText
from specrunner.report.markup.escaping import SIGN_OF_A_LINK, escape
from specrunner.report.templating.outline import Outline
from specrunner.report.templating.sandbox import Sandbox, TemplateRefusedError, unknown
from specrunner.report.templating.source import fill_slots, hide_literal_braces
from specrunner.report.templating.values import UnansweredError, template_value
from specrunner.spec import files
from specrunner.spec.access import lies_within

REPORT_TEMPLATE = "report.md.j2"
MOST_CHARACTERS = 200_000
_MOST_BYTES = 1_000_000
_SUFFIXES = (".j2", ".jinja", ".jinja2", ".md", ".txt")
_MAIN = "<main>"
_TEMPLATE_NAMES = ("item", "loop", "super", "self")


@frozen
class UserTemplate:
    """The file that `report.template` names. It, and all that it includes, must lie within `folder`, the spec's."""

    name: str
    folder: Path
    span: Span
    packed: str | None = None


@cache
def our_templates() -> Environment:
    package = Path(__file__).resolve().parents[2]
    folder = package / "templates" if (package / "templates").is_dir() else package.parents[1] / "templates"
    return Environment(loader=FileSystemLoader(folder), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def fill(text: UserText, digits: int = 4) -> str:
    """The user's Markdown with its values in place. It is yet to be sanitised."""
    _check_length(text)
    if not re.search(r"\{[{%#]", text.source):
        return text.source
    try:
        return _Filling(text, _nested(text.values)).filled(digits)
    except UnansweredError as reason:
        return f"*This text is left out, because it {_needs(reason)}.*"


def check_text(text: UserText, questions: Collection[str] = ()) -> None:
    """Raise what `fill` would, as far as can be told before solving. The text may show the answers to `questions`."""
    _check_length(text)
    answers = {"answers": dict.fromkeys(questions)} if questions else {}
    filling = _Filling(text, _nested({**text.values, **answers}))
    filling.check()
    if filling.used.isdisjoint(answers):
        fill(text)


def fill_template(template: UserTemplate, context: Mapping[str, Any], digits: int = 4) -> tuple[str, list[str]]:
    """The Markdown that a user's report template makes of `context`, yet to be sanitised, and the files it included."""
    filling = _Filling(_read(template), context, template.folder)
    try:
        filled = filling.filled(digits)
    except UnansweredError as reason:
        note = f"> **Note.** The spec's template is not used, because it {_needs(reason)}."
        filled = f"{note}\n\n{our_templates().get_template(REPORT_TEMPLATE).render(context)}"
    return filled, [name for name in filling.texts if name != _MAIN]


def check_template_source(template: UserTemplate, names: Collection[str]) -> None:
    _Filling(_read(template), dict.fromkeys(names), template.folder).check()


def _needs(reason: UnansweredError) -> str:
    return f"needs an answer that is missing ({escape(str(reason))})"


def _check_length(text: UserText) -> None:
    if len(text.source) > MOST_CHARACTERS:
        raise SpecError(text.span, "this text is too long", f"It may have {MOST_CHARACTERS:,} characters.")


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, with each dotted name also nested, so that `{{ LB.TOT }}` finds `LB.TOT`."""
    nested = dict(values)
    for name, value in values.items():
        first, dot, rest = name.partition(".")
        if dot and first not in values:
            nested.setdefault(first, {})[rest] = value
    return nested


def _read(template: UserTemplate) -> UserText:
    """The text of a template. Raises unless it has a template's suffix and lies within the spec's folder."""
    shown = template.folder / template.name
    hint = f"A template is a file in the spec's folder, ending in {listed(_SUFFIXES, 'or')}. Ours is {REPORT_TEMPLATE}."
    if shown.suffix.lower() not in _SUFFIXES or not lies_within(shown, template.folder):
        raise SpecError(template.span, f"{template.name!r} cannot be used as a template", hint)
    start = Span(str(shown))
    text = UserText(template.packed or files.decode(files.read_bytes(shown, template.span, _MOST_BYTES), start), start)
    _check_length(text)
    return text


class _Filling(BaseLoader):
    """One rendering of a text, or of its `outline`, with whatever it includes from `folder`."""

    def __init__(
        self, text: UserText, values: Mapping[str, Any], folder: Path | None = None, outline: Outline | None = None
    ) -> None:
        self.texts, self.values, self.folder, self.outline = {_MAIN: text}, values, folder, outline
        self.used: set[str] = set()
        # Our own blocks pass through a report template, several times if it wraps them.
        self.sandbox = Sandbox(self, allowance=10 * len(repr(values["blocks"])) if folder else 0)

    def check(self) -> None:
        """Raise for the mistakes that show without values."""
        with self.located():
            self.sandbox.get_template(_MAIN)
        self.fixed_addresses()

    def filled(self, digits: int) -> str:
        """The text with its values. Raises if they have any bearing on a link's address."""
        filled, fixed = self.render(digits), self.fixed_addresses()
        if fixed or SIGN_OF_A_LINK.search(filled):
            from specrunner.report.templating import links

            links.verify_addresses(filled, fixed, list(self.texts.values()), self.values if self.folder else {})
        return filled

    def render(self, digits: int = 4) -> str:
        with self.located():
            template = self.sandbox.get_template(_MAIN)
            wanted = self.values.keys() if self.folder and not self.outline else self.used & self.values.keys()
            rendered = template.render({name: template_value(self.values[name], digits) for name in wanted})
            return fill_slots(rendered, self.sandbox)

    def fixed_addresses(self) -> Counter[str]:
        """The addresses that the text links to whatever its values. Raises if it could link to others."""
        text = self.texts[_MAIN]
        if not self.folder and not SIGN_OF_A_LINK.search(text.source):
            return Counter()
        # Only now is the Markdown parser needed, which would slow `check` by a twentieth.
        from specrunner.report.templating import links

        always = _Filling(text, self.values, self.folder, Outline(every_branch=False))
        outline = Outline(every_branch=True)
        every_branch = _Filling(text, self.values, self.folder, outline)
        possible = "\n\n".join([every_branch.render(), *outline.macros])
        return links.fixed_addresses(always.render(), possible, list(every_branch.texts.values()))

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        is_ours = name == REPORT_TEMPLATE and self.folder is not None
        caller = self.sandbox.place
        if is_ours:
            loader = our_templates().loader
            assert loader is not None
            source = loader.get_source(environment, name)[0]
        else:
            text = self._text(name)
            self.sandbox.place = (name, 1)
            source = hide_literal_braces(text.source, self.values)
        if name == _MAIN and not self.outline:
            self._check_names(environment.parse(source))
        tree = environment.parse(source)
        if self.outline:
            tree = self.outline.visit(tree).set_environment(environment)
        code = environment.compile(tree if is_ours else self.sandbox.metered(tree, name), name)
        if name != _MAIN:
            self.sandbox.place = caller
        return environment.template_class.from_code(environment, code, globals or {})

    def _text(self, name: str) -> UserText:
        if name not in self.texts:
            if self.folder is None:
                raise TemplateRefusedError("text in a spec cannot include files", "Use report.template for that.")
            self.texts[name] = _read(UserTemplate(name, self.folder, self._span(*self.sandbox.place, name)))
        return self.texts[name]

    def _check_names(self, tree: nodes.Template) -> None:
        """Note the names that the template uses, and raise for one, or a question id, that does not exist."""
        # Jinja finds the names by compiling, which would work out constants such as 9**9**9 if they were not metered.
        self.used = meta.find_undeclared_variables(self.sandbox.metered(tree, _MAIN))
        known = {*self.values, *(_TEMPLATE_NAMES if self.folder else ())}
        known |= {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        known |= {node.name for node in tree.find_all(nodes.Macro)}
        for node in tree.find_all(nodes.Name):
            if node.name in self.used - known:
                raise unknown("name", node.name, self.values, node.lineno)
        answers = self.values.get("answers")
        for pick in tree.find_all(nodes.Getattr):
            base = getattr(pick.node, "node", None)
            if isinstance(base, nodes.Name) and base.name == "answers" and answers and pick.attr not in answers:
                raise unknown("question", pick.attr, answers, pick.lineno)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Turns whatever goes wrong in the user's template into a `SpecError` at its place."""
        try:
            yield
        except TemplateRefusedError as error:
            name, line = self.sandbox.place
            raise SpecError(self._span(name, error.line or line, error.word), error.message, error.hint) from None
        except (RecursionError, MemoryError, SyntaxError):
            raise SpecError(self._span(*self.sandbox.place), "this template is nested too deeply") from None
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
            name, line = self.sandbox.place
            if missing := re.fullmatch(r"'(\w+)' is undefined", str(error)):
                refusal = unknown("name", missing[1], self.values)
                raise SpecError(self._span(name, line, missing[1]), refusal.message, refusal.hint) from None
            message = f"cannot fill this in: {str(getattr(error, 'message', None) or error)[:200]}"
            hint = "A value is shown as {{ n }} or {{ answers.id }}. LaTeX goes between dollar signs."
            raise SpecError(self._span(name, getattr(error, "lineno", line), ""), message, hint) from None

    def _span(self, name: str, line: int, word: str = "") -> Span:
        """The place of `word` on a line of the template `name`, or else of that line's first tag."""
        text = self.texts.get(name, self.texts[_MAIN])
        *earlier, content = text.source.split("\n")[:line]
        tag = re.search(r"\{[{%]", content)
        start = tag.start() if tag else 0
        match = re.compile(rf"(?<!\w){re.escape(word[:80])}(?!\w)").search(content, start) if word else None
        start, end = match.span() if match else (start, start + 2)
        return text.place(sum(len(each) + 1 for each in earlier) + start, end - start)
