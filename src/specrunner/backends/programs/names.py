"""Identifiers for generated code. No other text of a spec reaches it, except as quoted data."""

import re
from collections.abc import Iterable, Mapping, Sequence

from specrunner.graph.axes import label_text
from specrunner.graph.nodes import Node, walk


class Names:
    """Gives out names of ASCII letters, digits and single underscores, each once."""

    def __init__(self, reserved: Iterable[str], endings: tuple[str, ...] = ()) -> None:
        self.reserved, self.endings = frozenset(reserved), endings
        self.taken: set[str] = set()

    def new(self, wanted: str) -> str:
        """The free name that is nearest to this one."""
        stem = re.sub(r"[\W_]+", "_", wanted, flags=re.ASCII).strip("_")[:60].rstrip("_")
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, count = f"{stem}_" if stem in self.reserved or stem.endswith(self.endings) else stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name


def own_name(node: Node) -> str | None:
    """The name of data, of a derived constant, or of some of their rows or their lag; None for any other constant."""
    match node.op:
        case "array":
            return node.attr.name
        case "named" if node.attr.isidentifier():
            return node.attr
        case "text" | "broadcast":
            return own_name(node.args[0])
        case "lag" if name := own_name(node.attr[0]):
            return f"{name}_lag{node.attr[1]}"
        case "gather" if name := own_name(node.args[0]):
            new = [axis.name for axis in node.axes if axis.name and axis not in node.args[0].axes]
            return "_".join([name, *(new or ["picked"])])
    return None


def constant_name(node: Node, levels: Mapping[str, Sequence[str]]) -> str | None:
    """A name that says where a constant comes from; None if no data enter it. `levels` are of text data."""
    if name := own_name(node):
        return name
    source = next(filter(None, map(own_name, walk([node], lambda part: not own_name(part)))), None)
    if source and node.op == "eq" and node.args[1].op == "number":
        code, labels = float(node.args[1].attr), levels.get(source, ())
        if own_name(node.args[0]) == source:
            return f"{source}_is_{labels[int(code)] if 0 <= code < len(labels) else label_text(code)}"
    return source and f"from_{source}"
