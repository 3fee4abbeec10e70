"""The section `decisions`: each name with its options."""

from specrunner.errors import SpecError
from specrunner.language.grammar import parse_targets
from specrunner.language.syntax import Argument, Call, Expression, Label, ListOf, Name
from specrunner.spec import forms
from specrunner.spec.sections import WrittenStatement
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode


def _is_label(item: YamlNode) -> bool:
    return isinstance(item, Scalar) and isinstance(item.value, str) and any(map(str.isalpha, item.text))


def _read_options(node: YamlNode) -> Expression:
    """A list of labels, an expression for a list, or the ends of a range as a call of `between`."""
    if isinstance(node, Entries):
        ends = node.get("between")
        if len(node.entries) != 1 or not isinstance(ends, Items) or len(ends.items) != 2:
            hint = "Write {between: [0, 20]}. Either end may be infinite: {between: [-inf, inf]}."
            raise SpecError(node.span, "A real decision is given by the two ends of its range.", hint)
        return Call(
            Name("between"), tuple(map(Argument, forms.each(forms.read_expression, ends.items))), span=ends.span
        )
    if isinstance(node, Items) and any(map(_is_label, node.items)):
        labels = (Label(forms.WORD.read(item), span=item.span, source=item.written) for item in node.items)
        return ListOf(tuple(labels), span=node.span, source=node.written)
    return forms.read_expression(node)


def _read_decision(key: Scalar, value: YamlNode) -> list[WrittenStatement]:
    groups = parse_targets(key.text, key.span_at)
    if any(len(targets) > 1 or targets[0].axes for targets in groups):
        hint = "For an estimate of each element of a vector, use one decision: ArgMin(E((d - theta)^2)) is a list."
        raise SpecError(key.span, "Under decisions, the left side is just a name.", hint)
    options = None if value.is_null and value.written else _read_options(value)
    return [WrittenStatement(targets, options) for targets in groups]


def _schema() -> forms.Schema:
    ends = {"type": "array", "minItems": 2, "maxItems": 2, "description": "Any real number here. An end may be inf."}
    real = {"type": "object", "properties": {"between": ends}, "required": ["between"], "additionalProperties": False}
    return {"anyOf": [{"type": ["array", "string", "null"]}, real]}


_BY_KEY = forms.named("names with their options", _read_decision, _schema)
DECISIONS = forms.ValueForm(lambda node: tuple(each for group in _BY_KEY.read(node) for each in group), _BY_KEY.schema)
