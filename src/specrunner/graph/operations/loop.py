"""The loop. Its `attr` is a `Step` of `graph/loops`, and its last two axes are that step's slots, and time."""

from specrunner.graph.operations.entry import Operation, WithNode

LOOP = Operation(
    "loop",
    ("...",),
    numpy=WithNode(lambda node, *arguments: node.attr.run(arguments, node.shape[-1])),
    cost=lambda node: len(node.attr.nodes) / 2 * node.size / node.shape[-2],
    kind="loop",
    layout=lambda node: [(*node.axes[:-2], node.axes[-1])] * len(node.args),
    pymc=None,
    stan=None,
)
