"""The addresses that a reader of some Markdown could follow."""

import re
from typing import Any

from markdown_it.token import Token

from specrunner.report.markup.commonmark import parser
from specrunner.report.markup.escaping import BARE_ADDRESS


def addresses_in(markdown: str) -> list[str]:
    """The target of each link in sanitised Markdown, and each word that a viewer such as GitHub would make a link."""
    addresses = []
    for block in parser().parse(markdown):
        tokens = block.children or []
        addresses += [str(token.attrs["href"]) for token in tokens if token.type == "link_open"]
        bare = _bare_addresses(tokens, skip_enclosed=True)
        if any("`" in word for word in bare):
            # GitHub reads an address up to the next space, through the mark that would have opened code or a link.
            bare = _bare_addresses(tokens, skip_enclosed=False)
        addresses += bare
    return addresses


def defined_addresses(markdown: str) -> list[str]:
    """The targets of reference definitions, such as `[hint]: https://example.org`, whether used or not."""
    environment: dict[str, Any] = {}
    parser().parse(markdown, environment)
    return [definition["href"] for definition in environment.get("references", {}).values()]


def _bare_addresses(tokens: list[Token], skip_enclosed: bool) -> list[str]:
    """The words that look like addresses. With `skip_enclosed`, code, math and link labels count as one backtick."""
    pieces, in_link = [], False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type in ("softbreak", "hardbreak"):
            pieces.append(" ")
        elif skip_enclosed and (in_link or (token.content and token.type != "text")):
            pieces.append("`")
        else:
            pieces.append(token.content + str(token.attrs.get("href", "")))
    return [word for word in re.split(r"[ \t\n]", "".join(pieces)) if BARE_ADDRESS.search(word)]
