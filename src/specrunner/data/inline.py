"""Values written in the spec, as arrays."""

import math
import re
from fractions import Fraction
from functools import lru_cache

import numpy as np

from specrunner.data.datum import Datum, Dimension
from specrunner.errors import Span, SpecError, listed
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode, described

_MISSING = {"NA", "NaN", "nan"}
_INFINITIES = {"inf": math.inf, "Inf": math.inf, "-inf": -math.inf, "-Inf": -math.inf}
_MOST_AXES = 10
_N = r"[-+−]?(?:\d+(?:\.\d*)?|\.\d+)"
_FRACTION = re.compile(rf"({_N}) ?/ ?({_N})")
_LONGEST_FRACTION = 200

# Unquoted text that was surely meant as numbers.
_NOT_LABELS = [
    (rf"{_N} ?%", "Write a percentage as a fraction: 0.5 for 50%."),
    (r"[-+−]?\d[\d.]*(,\d+)+(\.\d+)?|\d+(_\d{3})+", "Write one number as 1000 or 0.5, and several as a list: [1, 5]."),
    (
        rf"(c?\(|np\.array\(\[)?{_N}([,;\s]+{_N})+[,;]?\]?\)?",
        "Write a list in square brackets, with commas: [1, 2, 3].",
    ),
    (rf"{_N} ?[/*^] ?{_N}|[a-z][\w.]*\(.*\)", "Data holds plain values. Put a formula under derived."),
]


@lru_cache(maxsize=64)  # scenarios share most of their data
def inline_datum(node: YamlNode, span: Span) -> Datum:
    """A number, a label, or lists and mappings of them nested to a rectangle."""
    shape: list[int] = []
    dimensions, level = [], [node]
    while level and not isinstance(level[0], Scalar):
        first = level[0]
        if len(shape) == _MOST_AXES:
            raise SpecError(first.span, f"This value is nested too deeply: the limit is {_MOST_AXES} axes.")
        labels = tuple(_by_label(first)) if isinstance(first, Entries) else None
        shape.append(len(_children(first, first)))
        dimensions.append(Dimension(labels=labels))
        level = [child for parent in level for child in _children(parent, first)]
    leaves = [_leaf(leaf) for leaf in level]

    def locate(index: tuple[int, ...]) -> Span:
        return leaves[np.ravel_multi_index(index, shape) if index else 0].span if leaves else span

    read = [_value(leaf) for leaf in leaves]
    values = _array(read, leaves).reshape(shape)
    values.flags.writeable = False
    fractions = None
    if values.dtype == float and any(isinstance(value, Fraction) for value in read):
        fractions = np.array([value if isinstance(value, Fraction) else 0 for value in read], object).reshape(shape)
    return Datum(values, tuple(dimensions), span, locate, fractions=fractions)


def _leaf(node: YamlNode) -> Scalar:
    if not isinstance(node, Scalar):
        hint = "The items of a list are all single values, all lists or all mappings."
        raise SpecError(node.span, f"Expected a single value like the first, but found {described(node)}.", hint)
    return node


def _children(node: YamlNode, first: YamlNode) -> list[YamlNode]:
    """The items of `node`, which must be shaped like `first`, in the order of those of `first`."""
    if isinstance(node, Items) and isinstance(first, Items):
        if len(node.items) != len(first.items):
            message = f"This row has length {len(node.items)}, but the first has length {len(first.items)}."
            raise SpecError(node.span, message, "Rows must be equally long; write NA for a missing value.")
        return node.items
    if isinstance(node, Entries) and isinstance(first, Entries):
        own, wanted = _by_label(node), _by_label(first)
        if own.keys() != wanted.keys():
            hint = f"Each needs the labels {listed(key.text for key, _ in first.entries)}."
            raise SpecError(node.span, "This mapping's labels differ from those of the first.", hint)
        return [own[label] for label in wanted]
    raise SpecError(node.span, f"Expected {described(first)} like the first, but found {described(node)}.")


def _by_label(mapping: Entries) -> dict[str | float, YamlNode]:
    """The mapping's values by label. Labels are numbers if all of them can be, and otherwise text."""
    for key, node in mapping.entries:
        if not node.written:
            hint = "A list goes in square brackets: [1, 2, 3]. Braces hold labels with values: {a: 1, b: NA}."
            raise SpecError(key.span, f"The label {described(key)} has no value.", hint)
    values = [key.value for key, _ in mapping.entries]
    numbers = [float(value) for value in values if isinstance(value, float | bool) and math.isfinite(value)]
    labelled: dict[str | float, YamlNode] = {}
    for at, (key, node) in enumerate(mapping.entries):
        label = numbers[at] if len(numbers) == len(values) else key.text
        if label in labelled:
            raise SpecError(key.span, f"The label {key.text} appears twice.", "Keep one of them.")
        labelled[label] = node
    return labelled


def _value(leaf: Scalar) -> str | float | Fraction | None:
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
    return None if value in _MISSING else _INFINITIES.get(value, value)


def _array(values: list[str | float | Fraction | None], leaves: list[Scalar]) -> np.ndarray:
    """Floats; or, if most of the values are words, the text of each."""
    words = [leaf for leaf, value in zip(leaves, values, strict=True) if isinstance(value, str)]
    if not words:
        return np.array(values, dtype=float)
    if len(words) <= sum(isinstance(value, float | Fraction) for value in values):
        hint = "Correct it, or write NA if it is missing. If these are all labels, put each in quotes."
        raise SpecError(words[0].span, f"{described(words[0])} is not a number, unlike the values beside it.", hint)
    return np.array([None if v is None else leaf.text for leaf, v in zip(leaves, values, strict=True)], dtype=object)
