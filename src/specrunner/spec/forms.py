"""The forms that a value may take in a spec. Each knows how to read a node and how to describe itself to an editor."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import core_schema

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError, listed, suggestion
from specrunner.frozen import frozen
from specrunner.language.grammar import parse
from specrunner.language.syntax import Expression, ListOf, Number
from specrunner.spec.unknown_keys import unknown_key
from specrunner.spec.yaml import traps as yaml_traps
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode, described

type Schema = dict[str, Any]


@frozen
class ValueForm:
    """How to read one kind of value, and its JSON Schema. It annotates a record's field, which it validates."""

    read: Callable[[YamlNode], Any]
    schema: Callable[[], Schema]

    def __get_pydantic_core_schema__(self, _type: Any, _handler: Any) -> core_schema.CoreSchema:
        def validate(value: Any) -> Any:
            try:
                return self.read(value) if isinstance(value, YamlNode) else value
            except SpecError as error:
                # Pydantic goes on to the other fields only after a ValueError.
                raise ValueError(error) from None

        return core_schema.no_info_plain_validator_function(validate)

    def __get_pydantic_json_schema__(self, _schema: Any, _handler: Any) -> Schema:
        return self.schema()


class Record(BaseModel):
    """A mapping of a spec. Fields with a `ValueForm` are the keys that users write; the loader fills the rest."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")

    @classmethod
    def spelling(cls, key: str) -> str:
        """The key that users write for a field."""
        return key

    @classmethod
    def written_keys(cls) -> dict[str, str]:
        """Each key that users may write, with its field."""
        return {
            cls.spelling(name): name
            for name, info in cls.model_fields.items()
            if any(isinstance(note, ValueForm) and note is not FILLED for note in info.metadata)
        }

    @classmethod
    def read(cls, node: YamlNode, /, **filled: Any) -> Self:
        """The record for a mapping, with the `filled` fields besides. All mistakes in it are raised together."""
        keys, mistakes = cls.written_keys(), Mistakes()
        given: dict[str, Any] = {}
        for key, value in entries_of(node, f"a mapping with {listed(keys, 'or')}"):
            with mistakes.gathering():
                if key.text not in keys:
                    raise unknown_key(key, list(keys))
                if not value.is_null:
                    given[keys[key.text]] = value
        misspelt = bool(mistakes.found)
        try:
            record = cls.model_validate(filled | given)
        except ValidationError as failure:
            for error in failure.errors():
                with mistakes.gathering():
                    if error["type"] != "missing":
                        raise error["ctx"]["error"].args[0] from None
                    if not misspelt:
                        raise cls._lacking(str(error["loc"][0]), filled.get("span", node.span)) from None
        mistakes.raise_if_any()
        return record

    @classmethod
    def _lacking(cls, name: str, span: Span) -> SpecError:
        key, about = cls.spelling(name), cls.model_fields[name].description
        return SpecError(span, f"The key {key} is missing.", f"Add {key}: {about}")

    @classmethod
    def typed_schema(cls) -> Schema:
        """The JSON Schema of the mapping as users type it."""
        whole, keys = cls.model_json_schema(), cls.written_keys()
        properties = {
            key: {
                word: value
                for word, value in whole["properties"][name].items()
                if word != "title" and value is not None
            }
            for key, name in keys.items()
        }
        required = [key for key, name in keys.items() if name in whole.get("required", [])]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def expected(what: str, node: YamlNode, hint: str = "") -> SpecError:
    return SpecError(node.span, f"Expected {what}, but found {described(node)}.", hint)


def entries_of(node: YamlNode, what: str) -> list[tuple[Scalar, YamlNode]]:
    """The keys and values of a mapping, or none for null. Anything else is refused as not being `what`."""
    if isinstance(node, Entries):
        if len(node.entries) > limits.SECTION_ENTRIES:
            raise SpecError(node.span, f"There are too many entries here: the limit is {limits.SECTION_ENTRIES:,}.")
        return node.entries
    if node.is_null:
        return []
    first = node.items[0] if isinstance(node, Items) and node.items else node
    if isinstance(first, Scalar) and (mistake := yaml_traps.misspelt_entry(node.source, first.span_at(0, 1).line - 1)):
        raise mistake
    dashes = ", with no dash before it" if isinstance(node, Items) else ""
    raise expected(what, node, f"Write each entry on a line of its own as name: value{dashes}.")


def as_option(key: str, value: YamlNode) -> Entries:
    """The mapping `{key: value}`, for which a bare value is short."""
    return Entries(value.source, value.start, value.end, [(Scalar(value.source, value.start, value.end, key), value)])


def each[T, R](read: Callable[[T], R], things: Iterable[T]) -> tuple[R, ...]:
    """The results of `read` on all the things. Their mistakes are raised together."""
    mistakes, results = Mistakes(), []
    for thing in things:
        try:
            results.append(read(thing))
        except SpecError as error:
            mistakes.found.extend(error.mistakes)
            if len(mistakes.found) >= limits.MISTAKES_SHOWN:
                break
    mistakes.raise_if_any()
    return tuple(results)


@frozen
class Text:
    """A piece of the spec's text, with its place."""

    value: str
    span: Span
    scalar: Scalar | None = field(default=None, compare=False, repr=False)

    @property
    def packed(self) -> dict[str | None, str] | None:
        """The content of the file at this path, by sheet, if the spec holds it under `files`."""
        return self.scalar.source.packed.get(self.value) if self.scalar else None


def read_text(node: YamlNode) -> Text:
    if not isinstance(node, Scalar) or node.is_null:
        raise expected("text", node, "Put text in quotes if it starts with a bracket or holds a colon.")
    if not node.style and re.compile(r" #\d").match(node.source.text, node.end):
        span = node.source.span(node.end + 1, node.end + 2)
        raise SpecError(span, "YAML reads this # as the start of a comment.", "Put the whole text in quotes.")
    return Text(node.text, node.span_at(0, len(node.text)), node)


def read_expression(node: YamlNode) -> Expression:
    if isinstance(node, Items):
        source = " ".join(node.written[:1000].split())
        return ListOf(each(read_expression, node.items), span=node.span, source=source)
    if not isinstance(node, Scalar) or node.is_null:
        raise expected("an expression", node, "Write it on one line, as in Normal(mean=0, sd=1) or a + b * x.")
    if isinstance(node.value, float) and not math.isnan(node.value):
        return Number(node.value, span=node.span, source=node.text)
    return parse(node.text, node.span_at)


def _read_flag(node: YamlNode) -> bool:
    if isinstance(node, Scalar) and isinstance(node.value, bool):
        return node.value
    raise expected("true or false", node)


def number(low: float, high: float = math.inf, *, strict: bool = False) -> ValueForm:
    """A finite number from `low` to `high`, or with `strict` between them."""
    what = f"a number between {low:g} and {high:g}" if high < math.inf else f"a number of at least {low:g}"

    def read(node: YamlNode) -> float:
        value = node.value if isinstance(node, Scalar) else None
        if isinstance(value, float) and math.isfinite(value):
            is_inside = low < value < high if strict else low <= value <= high
            if is_inside:
                return value
        is_percentage = described(node).endswith("%") or (high == 1 and isinstance(value, float) and 50 <= value < 100)
        raise expected(what, node, "Write a percentage as a fraction: 0.95 for 95%." if is_percentage else "")

    words = ("exclusiveMinimum", "exclusiveMaximum") if strict else ("minimum", "maximum")
    bounds = {word: bound for word, bound in zip(words, (low, high), strict=True) if math.isfinite(bound)}
    return ValueForm(read, lambda: {"type": "number", **bounds})


def whole(low: int, high: int) -> ValueForm:
    """A whole number from `low` to `high`."""

    def read(node: YamlNode) -> int:
        value = node.value if isinstance(node, Scalar) else None
        if isinstance(value, float) and value.is_integer():
            # A float cannot hold every digit of a long seed.
            exact = int(described(node)) if described(node).isdigit() else int(value)
            if low <= exact <= high:
                return exact
        hint = "" if isinstance(value, float) else "Write it in digits alone."
        raise expected(f"a whole number of at least {low} and at most {high:,}", node, hint)

    return ValueForm(read, lambda: {"type": "integer", "minimum": low, "maximum": high})


def choice(kind: str, words: Iterable[str]) -> ValueForm:
    """One of `words`, in any letter case. `kind` is their plural noun."""
    options = list(words)

    def read(node: YamlNode) -> str:
        if isinstance(node, Scalar) and node.text.lower() in options:
            return node.text.lower()
        hint = suggestion(described(node), options, kind)
        raise SpecError(node.span, f"{described(node)} is not one of the {kind}.", hint)

    return ValueForm(read, lambda: {"enum": options})


def several(form: ValueForm, *, may_be_empty: bool = False) -> ValueForm:
    """A list, whose brackets may be left out around a single item."""

    def read(node: YamlNode) -> tuple[Any, ...]:
        items = node.items if isinstance(node, Items) else [node]
        if not items and not may_be_empty:
            raise SpecError(node.span, "This list is empty.", "Fill it in, or leave the option out.")
        return each(form.read, items)

    return ValueForm(read, lambda: {"anyOf": [form.schema(), {"type": "array", "items": form.schema()}]})


def named(what: str, read: Callable[[Scalar, YamlNode], Any], schema: Callable[[], Schema]) -> ValueForm:
    """A mapping whose keys the user chooses, as a tuple of `read(key, value)`."""
    return ValueForm(
        lambda node: each(lambda entry: read(*entry), entries_of(node, what)),
        lambda: {"type": "object", "additionalProperties": schema()},
    )


def record(kind: type[Record]) -> ValueForm:
    return ValueForm(lambda node: kind.read(node, span=node.span), kind.typed_schema)


FILLED = ValueForm(lambda node: node, dict)
TEXT = ValueForm(read_text, lambda: {"type": ["string", "number"]})
WORD = ValueForm(lambda node: read_text(node).value, TEXT.schema)
FLAG = ValueForm(_read_flag, lambda: {"type": "boolean"})
EXPRESSION = ValueForm(read_expression, lambda: {"type": ["string", "number", "boolean", "array"]})
