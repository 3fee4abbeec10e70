"""Values written in the spec, as arrays."""

import math
import re
from fractions import Fraction
from functools import lru_cache

import numpy as np

from specrunner.data.datum import Datum, Dimension, numbers_or_labels
from specrunner.errors import Span, SpecError, listed
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode, described

_WORDS = dict.fromkeys(("NA", "NaN", "nan")) | {word: float(word) for word in ("inf", "Inf", "-inf", "-Inf")}
_MOST_AXES, _LONGEST_FRACTION = 10, 200
_N = r"[-+−]?(?:\d+(?:\.\d*)?|\.\d+)"
_FRACTION = re.compile(rf"({_N}) ?/ ?({_N})")

# Unquoted text that was surely meant as numbers.
_NOT_LABELS = [
    (rf"{_N} ?%", "Write a percentage as a fraction: 0.5 for 50%."),
    (r"[-+−]?\d[\d.]*(,\d+)+(\.\d+)?|\d+(_\d{3})+", "Write one number as 1000 or 0.5, and several as a list: [1, 5]."),
    (rf"(c?\(|np\.array\(\[)?{_N}([,;\s]+{_N})+[,;]?\]?\)?", "Write a list in square brackets: [1, 2, 3]."),
    (rf"{_N} ?[/*^] ?{_N}|[a-z][\w.]*\(.*\)", "Data holds plain values. Put a formula under derived."),
]


@lru_cache(maxsize=64)  # scenarios share most of their data
def inline_datum(node: YamlNode, span: Span) -> Datum:
    """A number, a label, or lists and mappings of them nested to a rectangle."""
    shape, dimensions, level = list[int](), list[Dimension](), [node]
    while len(leaves := [leaf for leaf in level if isinstance(leaf, Scalar)]) < len(level):
        if len(shape) == _MOST_AXES:
            raise SpecError(level[0].span, f"This value is nested too deeply: the limit is {_MOST_AXES} axes.")
        rows = [_children(parent, level[0]) for parent in level]
        shape.append(len(rows[0]))
        dimensions.append(Dimension(labels=tuple(_by_label(level[0])) if isinstance(level[0], Entries) else None))
        level = [child for row in rows for child in row]

    def locate(index: tuple[int, ...]) -> Span:
        return leaves[np.ravel_multi_index(index, shape) if index else 0].span if leaves else span

    read = [*map(_reading, leaves)]
    labels = [None if reading is None else leaf.text for leaf, reading in zip(leaves, read, strict=True)]
    values, is_word = numbers_or_labels(read, labels, np.arange(len(read)), as_text=False)
    if is_word.any():
        word = leaves[is_word.argmax()]
        hint = "Correct it, or write NA if it is missing. If these are all labels, put each in quotes."
        raise SpecError(word.span, f"{described(word)} is not a number, unlike the values beside it.", hint)
    values.flags.writeable = False
    exact = np.array([reading if isinstance(reading, Fraction) else 0 for reading in read], object).reshape(shape)
    fractions = exact if values.dtype == float and Fraction in map(type, read) else None
    return Datum(values.reshape(shape), tuple(dimensions), span, locate, fractions=fractions)


def _children(node: YamlNode, first: YamlNode) -> list[YamlNode]:
    """The items of `node`, which must be shaped like `first`, in the order of those of `first`."""
    if type(node) is not type(first):
        hint = "The items of a list are all single values, all lists or all mappings."
        raise SpecError(node.span, f"This is {described(node)}, unlike the first.", hint)
    if isinstance(node, Items) and isinstance(first, Items) and len(node.items) != len(first.items):
        message = f"This row has length {len(node.items)}, but the first has length {len(first.items)}."
        raise SpecError(node.span, message, "Rows must be equally long; write NA for a missing value.")
    if not (isinstance(node, Entries) and isinstance(first, Entries)):
        return getattr(node, "items", [])
    if (own := _by_label(node)).keys() != (wanted := _by_label(first)).keys():
        hint = f"Each needs the labels {listed(key.text for key, _ in first.entries)}."
        raise SpecError(node.span, "This mapping's labels differ from those of the first.", hint)
    return [own[label] for label in wanted]


def _by_label(mapping: Entries) -> dict[str | float, YamlNode]:
    """The mapping's values by label. Labels are numbers if all of them can be, and otherwise text."""
    is_numeric = all(isinstance(key.value, float | bool) and math.isfinite(key.value) for key, _ in mapping.entries)
    labelled: dict[str | float, YamlNode] = {}
    for key, node in mapping.entries:
        if not node.written:
            hint = "A list goes in square brackets: [1, 2, 3]. Braces hold labels with values: {a: 1, b: NA}."
            raise SpecError(key.span, f"The label {described(key)} has no value.", hint)
        if (label := float(key.value or 0) if is_numeric else key.text) in labelled:
            raise SpecError(key.span, f"The label {key.text} appears twice.", "Keep one of them.")
        labelled[label] = node
    return labelled


def _reading(leaf: Scalar) -> str | float | Fraction | None:
    """A label, a number, or None for a missing value."""
    value = leaf.value
    if not isinstance(value, str):
        return None if value is None or math.isnan(value) else float(value)
    if leaf.style:
        return value
    if len(value) <= _LONGEST_FRACTION and (written := _FRACTION.fullmatch(value)):
        numerator, denominator = (Fraction(part.replace("−", "-")) for part in written.groups())
        if not denominator:
            raise SpecError(leaf.span, f"{value} divides by zero.", "Write inf for infinity, or NA if it is missing.")
        return numerator / denominator
    for pattern, hint in _NOT_LABELS:
        if re.fullmatch(pattern, value[:1000]):
            raise SpecError(leaf.span, f"{described(leaf)} is not a number.", f"{hint} A label like it needs quotes.")
    return _WORDS.get(value, value)
