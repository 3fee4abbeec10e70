"""Reading Markdown with math in it, and writing users' Markdown back with only its harmless parts.

What is written back is built afresh from the parse, so HTML stays text, and nothing left open can swallow the rest.
"""

import re
from collections.abc import Collection
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from specrunner.frozen import frozen
from specrunner.report.markup.escaping import (
    MATH,
    as_line,
    code,
    display_math,
    escape_markup,
    fence,
    in_cell,
    inline_math,
    joined,
)

_EMPHASIS = {"em": "*", "strong": "**", "s": "~~"}
_ALIGNMENTS = {"text-align:right": "--:", "text-align:center": ":-:"}
# GitHub draws these fences, and a drawing can load remote content.
_DRAWN_LANGUAGES = ("mermaid", "geojson", "topojson", "stl")


def _formula(source: str, start: int, end: int) -> re.Match[str] | None:
    """The formula that begins at `start`, if one does."""
    match = MATH.match(source, start, end)
    # Markdown also writes plain square brackets with backslashes.
    return None if match and match["square"] and not re.search(r"[\\^_=]", match["square"]) else match


def _read_math(state: StateInline, silent: bool) -> bool:
    match = _formula(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        kind = "math_display" if match["display"] or match["square"] else "math_inline"
        state.push(kind, "math", 0).content = match[match.lastgroup or 0]
    state.pos = match.end()
    return True


def _read_equation(state: StateBlock, line: int, last: int, silent: bool) -> bool:
    # Read before the lines within it can pass for a list or a heading.
    match = None if state.level else _formula(state.src, state.bMarks[line] + state.tShift[line], len(state.src))
    latex = match and (match["display"] or match["square"])
    if not match or not latex:
        return False
    closing = line + latex.count("\n")
    if closing >= last or state.src[match.end() : state.eMarks[closing]].strip():
        return False
    if not silent:
        state.push("math_block", "math", 0).content = latex
        state.line = closing + 1
    return True


def _is_harmless(address: str) -> bool:
    """Whether an address is relative, or begins with http, https or mailto."""
    return not re.match(r"\s*(?!https?:|mailto:)[^/?#]*:", address, re.IGNORECASE)


@cache
def parser() -> MarkdownIt:
    reader = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    reader.inline.ruler.before("escape", "math", _read_math)
    reader.block.ruler.before("fence", "math_block", _read_equation, {"alt": ["paragraph"]})
    reader.validateLink = _is_harmless  # type: ignore[method-assign,assignment]
    return reader


def sanitised(markdown: str, ours: Collection[str] = ()) -> str:
    """The Markdown without HTML, and with images as links and drawn fences as plain ones, except those in `ours`."""
    try:
        return _Sanitiser(ours).blocks(SyntaxTreeNode(parser().parse(markdown)))
    except RecursionError:  # The parser bounds all nesting but that of emphasis.
        return fence(markdown)


@frozen
class _Sanitiser:
    """Writes a parsed tree back as Markdown. `ours` holds the figure paths and diagrams that may stay as they are."""

    ours: Collection[str]

    def blocks(self, parent: SyntaxTreeNode, gap: str = "\n\n") -> str:
        return gap.join(map(self._block, parent.children))

    def inlines(self, parent: SyntaxTreeNode) -> str:
        return joined(map(self._inline, parent.children))

    def _block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "heading":
                return "#" * int(node.tag[1]) + " " + self.inlines(node.children[0]).replace("\n", " ")
            case "paragraph":
                if [child.type for child in node.children[0].children] == ["math_display"]:
                    return self._equation(node, node.children[0].children[0].content)
                return "\n".join(map(as_line, self.inlines(node.children[0]).split("\n")))
            case "blockquote":
                return "\n".join(f"> {line}".rstrip() for line in self.blocks(node).split("\n"))
            case "bullet_list" | "ordered_list":
                return self._list(node)
            case "table":
                return self._table(node)
            case "hr":
                return "___" if node.level else "---"
        language = "math" if node.type == "math_block" else "".join(re.findall(r"^[\w+-]+", node.info.strip().lower()))
        if language == "math":
            return self._equation(node, node.content)
        is_foreign = language in _DRAWN_LANGUAGES and node.content.strip() not in self.ours
        return fence(node.content, "" if is_foreign else language)

    def _equation(self, node: SyntaxTreeNode, latex: str) -> str:
        # GitHub typesets a math fence only at the top level.
        return inline_math(rf"\displaystyle {latex}") if node.level else display_math(latex)

    def _list(self, node: SyntaxTreeNode) -> str:
        loose = any(part.type == "paragraph" and not part.hidden for item in node.children for part in item.children)
        gap, items = "\n\n" if loose else "\n", []
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            marker = f"{number if node.type == 'ordered_list' else ''}{node.markup} "
            items.append(marker + self.blocks(item, gap).replace("\n", "\n" + " " * len(marker)))
        return gap.join(items)

    def _table(self, node: SyntaxTreeNode) -> str:
        rows = [row.children for section in node.children for row in section.children]
        lines = [[in_cell(self.inlines(cell.children[0])) for cell in row] for row in rows]
        lines.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), ":--") for cell in rows[0]])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _inline(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "softbreak":
                return "\n"
            case "hardbreak":
                return "\\\n"
            case "code_inline":
                return code(node.content)
            case "math_inline":
                return inline_math(node.content)
            case "math_display":
                return inline_math(rf"\displaystyle {node.content}")
            case "em" | "strong" | "s":
                return f"{_EMPHASIS[node.type]}{self.inlines(node)}{_EMPHASIS[node.type]}"
            case "link" | "image":
                address = str(node.attrs.get("href") or node.attrs.get("src") or "")
                mark = "!" if node.type == "image" and address in self.ours else ""
                target = address.replace("(", "%28").replace(")", "%29").replace("&", "&amp;")
                return f"{mark}[{self.inlines(node) or escape_markup(address)}]({target})"
        text = escape_markup(node.content)
        is_link_text = node.parent is not None and node.parent.type != "inline"
        return text.replace("]", "&#93;") if is_link_text else text
