"""YAML text to nodes.

The tree is built from the parser's events, not by PyYAML's composer, which recurses without limit on deep nesting.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from specrunner import limits
from specrunner.errors import Mistakes, Span, SpecError
from specrunner.spec.yaml import traps as yaml_traps
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, SourceText, YamlNode

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PASTED = {0x85: "\n", 0x2028: "\n", 0x2029: "\n", 0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_CURLY_QUOTED = re.compile("[“„”][^“”]*[“”]|[‘‚][^‘’]*[‘’]")
_STRING_TAG = "tag:yaml.org,2002:str"


def compose(text: str, file: str, mistakes: Mistakes) -> YamlNode:
    """The one document in `text`. Mistakes that leave the rest readable go to `mistakes`; others are raised."""
    source = SourceText(file, re.sub(r"\r\n?", "\n", text).translate(_PASTED))
    if found := _UNPRINTABLE.search(source.text):
        message = f"The control character U+{ord(found[0]):04X} cannot be part of a spec."
        raise SpecError(source.span(*found.span()), message, "Delete it, and save the file as plain UTF-8 text.")
    composer = _Composer(source, mistakes)
    try:
        for event in yaml.parse(source.text, _LOADER):
            composer.take(event)
    except yaml.MarkedYAMLError as error:
        raise yaml_traps.explain(error, source) from None
    return composer.root or Scalar(source, 0, 0, "")


@dataclass
class _SizedNode:
    """A node with the size and height that it would have if every alias in it were written out."""

    node: YamlNode
    size: int = 1
    height: int = 0


@dataclass
class _OpenCollection:
    event: Any
    children: list[YamlNode]
    size: int = 1
    height: int = 1


class _Composer:
    def __init__(self, source: SourceText, mistakes: Mistakes) -> None:
        self.source, self.mistakes = source, mistakes
        self.root: YamlNode | None = None
        self.open: list[_OpenCollection] = []
        self.anchors: dict[str, _SizedNode] = {}
        self.size = 0

    def take(self, event: Any) -> None:
        if getattr(event, "tag", None) not in (None, _STRING_TAG):
            hint = (
                "A spec holds only text, numbers, lists and mappings. Quote text that starts with !; write not for !."
            )
            raise SpecError(self.span(event), "YAML tags are not allowed.", hint)
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // limits.CHARACTERS_PER_NODE
            self.count(size, 0, event)
            self.add(_SizedNode(self.scalar(event), size), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            sized = self.anchors.get(event.anchor or "")
            if sized is None:
                hint = f"Mark an earlier value with &{event.anchor}, or quote text that starts with *."
                raise SpecError(self.span(event), f"The alias *{event.anchor} refers to nothing.", hint)
            self.count(sized.size, sized.height, event)
            self.add(sized, None)
        elif isinstance(event, yaml.CollectionStartEvent):
            self.count(1, 1, event)
            self.open.append(_OpenCollection(event, []))
        elif isinstance(event, yaml.CollectionEndEvent):
            opened = self.open.pop()
            self.add(_SizedNode(self.collection(opened, event), opened.size, opened.height), opened.event.anchor)

    def count(self, size: int, height: int, event: Any) -> None:
        self.size += size
        if self.size > limits.YAML_NODES:
            message = f"The spec is too large: the limit is {limits.YAML_NODES:,} values, with aliases written out."
            raise SpecError(self.span(event), message, "Put large data in a CSV file.")
        if len(self.open) + height > limits.YAML_DEPTH:
            raise yaml_traps.too_deep(self.span(event))

    def span(self, event: Any) -> Span:
        return self.source.span(event.start_mark.index, event.end_mark.index)

    def add(self, sized: _SizedNode, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = sized
        if self.open:
            parent = self.open[-1]
            parent.children.append(sized.node)
            parent.size += sized.size
            parent.height = max(parent.height, sized.height + 1)
        elif self.root is None or self.root.is_null:
            self.root = sized.node
        elif not sized.node.is_null:
            hint = "Remove the --- above this line. For variants of one analysis, use scenarios."
            raise SpecError(sized.node.span, "A second YAML document starts here, but a spec is one.", hint)

    def scalar(self, event: Any) -> Scalar:
        text, style = event.value, event.style or ("!" if event.tag else "")
        if not style and not text.isascii() and _CURLY_QUOTED.fullmatch(text):
            text, style = text[1:-1], "“"
        return Scalar(self.source, event.start_mark.index, event.end_mark.index, text, style)

    def collection(self, opened: _OpenCollection, closing: Any) -> YamlNode:
        start, end, children = opened.event.start_mark.index, closing.end_mark.index, opened.children
        is_list = isinstance(opened.event, yaml.SequenceStartEvent)
        if opened.event.flow_style:
            children = children if is_list else _with_ranges_joined(children)
            yaml_traps.check_commas(children, is_list)
        if is_list:
            return Items(self.source, start, end, children)
        return Entries(self.source, start, end, self.entries(children))

    def entries(self, children: list[YamlNode]) -> list[tuple[Scalar, YamlNode]]:
        own: dict[str, tuple[Scalar, YamlNode]] = {}
        merged: dict[str, tuple[Scalar, YamlNode]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                if self.source.text[key.start - 1 : key.start + 1] == "{{":
                    hint = "Put the whole text in quotes."
                    raise SpecError(key.span, "YAML reads text that starts with {{ as a mapping.", hint)
                hint = "Write b0, b1: for several names, and (a, b): for a joint prior."
                raise SpecError(key.span, "A key must be a name, not a list or mapping.", hint)
            with self.mistakes.gathering():
                if key.text in own:
                    hint = f"It is already on line {own[key.text][0].span.line}. Keep one, or join the two."
                    raise SpecError(key.span, f"The key {key.text} appears twice.", hint)
                if key.text == "<<" and not key.style:
                    merged = _merged(value) | merged
                else:
                    own[key.text] = (key, value)
        return list((merged | own).values())


def _merged(value: YamlNode) -> dict[str, tuple[Scalar, YamlNode]]:
    """The entries that a `<<` key brings in. Of several mappings, the first wins."""
    merged: dict[str, tuple[Scalar, YamlNode]] = {}
    for mapping in reversed(value.items) if isinstance(value, Items) else [value]:
        if not isinstance(mapping, Entries):
            raise SpecError(value.span, "Only mappings can be merged with <<.", "Write <<: *name, after name: &name.")
        merged |= {key.text: (key, entry) for key, entry in mapping.entries}
    return merged


def _with_ranges_joined(children: list[YamlNode]) -> list[YamlNode]:
    """The keys and values within `{ }`, with `ahead: range(1, 10)` whole again after YAML split it at the comma."""
    for at in range(0, len(children) - 3, 2):
        key, start, end, nothing = children[at : at + 4]
        if isinstance(key, Scalar) and key.text == "ahead" and nothing.is_null:
            text = start.source.text[start.start : end.end]
            if re.fullmatch(r"range\([^(),\n]+,[^(),\n]+\)", text):
                return [*children[: at + 1], Scalar(start.source, start.start, end.end, text), *children[at + 4 :]]
    return children
