"""A template's own words without its values, from which the links that it may show are known before any data."""

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

# Plain words, which pass through Markdown and an address unchanged. They stand for a value, and for a figure's path.
VALUE, FIGURE = "zzvaluezz", "zzfigurezz"


class Outline(NodeTransformer):
    """Rewrites a template so that it renders without values.

    What stands in a condition, a loop or a macro is dropped or, with `every_branch`, written once. The text of macros
    is then gathered in `macros`, since a template that extends another shows nothing outside its blocks.
    """

    def __init__(self, every_branch: bool) -> None:
        self.every_branch = every_branch
        self.macros: list[str] = []

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        return nodes.Output([*map(_without_value, node.nodes)], lineno=node.lineno)

    def visit_If(self, node: nodes.If) -> list[nodes.Node]:
        return self._conditional([*node.body, *node.elif_, *node.else_])

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        return self._conditional([*node.body, *node.else_])

    def visit_Macro(self, node: nodes.Macro) -> None:
        body = nodes.Template(self._conditional(node.body))
        self.macros.append("".join(part.data for part in body.find_all(nodes.TemplateData)))

    def visit_With(self, node: nodes.With) -> list[nodes.Node]:
        return [new for statement in node.body for new in self.visit_list(statement) if new]

    def visit_Assign(self, node: nodes.Assign) -> None:
        return None

    def visit_Include(self, node: nodes.Include | nodes.Extends) -> nodes.Node | None:
        return node if isinstance(node.template, nodes.Const) else None

    visit_Extends = visit_Include

    def _conditional(self, statements: list[nodes.Node]) -> list[nodes.Node]:
        if not self.every_branch:
            return []
        kept = [statement for statement in statements if not isinstance(statement, nodes.Extends)]
        return [new for statement in kept for new in self.visit_list(statement) if new]


def _without_value(part: nodes.Expr) -> nodes.Expr:
    match part:
        case nodes.TemplateData() | nodes.Call(node=nodes.Name(name="super")):
            return part
        case nodes.Call(node=nodes.Getattr(node=nodes.Name(name="self"))):
            return part
        case nodes.Getattr(attr="path"):
            return nodes.TemplateData(FIGURE, lineno=part.lineno)
    return nodes.TemplateData(VALUE, lineno=part.lineno)
