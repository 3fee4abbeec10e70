"""Keeping data out of links, where a click would send them to a stranger.

The addresses in a filled text must be exactly those that its own words give, with no value and no condition.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from specrunner.errors import SpecError
from specrunner.outputs.document.blocks import UserText
from specrunner.report.markup.addresses import addresses_in, defined_addresses
from specrunner.report.markup.commonmark import sanitised
from specrunner.report.markup.escaping import SIGN_OF_A_LINK
from specrunner.report.templating.outline import FIGURE, VALUE

_HINT = (
    "A click could then send your data to whoever wrote the spec.\n"
    "Write the address out in full, with a space after it, outside any if, for or macro."
)


def fixed_addresses(always: str, every_branch: str, texts: Sequence[UserText]) -> Counter[str]:
    """The addresses that `texts` show whatever the data, given their two outlines. Raises if they hold any other."""
    fixed = Counter(addresses_in(sanitised(always)))
    possible = Counter(addresses_in(sanitised(every_branch)))
    del fixed[FIGURE], possible[FIGURE]
    doubtful = [address for address in possible if VALUE in address or FIGURE in address]
    doubtful += [*(possible - fixed), *(fixed - possible)]
    if always != every_branch or re.search(rf"\[[^][]*{VALUE}", always):
        # A value or a condition could choose among the definitions of reference links.
        definitions = (sanitised(f"[a](<{address}>)") for address in defined_addresses(every_branch))
        doubtful += [address for link in definitions for address in addresses_in(link) if address not in fixed]
    if doubtful:
        raise _refusal(doubtful[0], texts)
    return fixed


def verify_addresses(filled: str, fixed: Counter[str], texts: Sequence[UserText], context: Mapping[str, Any]) -> None:
    """Raise unless the filled text links to the `fixed` addresses and no others.

    A report's template, which has a `context`, may add the description's links, and all or none of the body's.
    """
    blocks = context.get("blocks", [])
    figures = {item.get("path") for item in blocks}
    shown = Counter(address for address in addresses_in(sanitised(filled)) if address not in figures)
    description = Counter(addresses_in(context.get("description", "")))
    body = Counter(address for item in blocks if item["kind"] == "text" for address in addresses_in(item["text"]))
    every = fixed + description + body
    if shown not in (fixed, fixed + description, fixed + body, every):
        raise _refusal([*(shown - every), *(every - shown)][0], texts)


def _refusal(address: str, texts: Sequence[UserText]) -> SpecError:
    """The mistake, placed at the start of the address if that is written out, or else at the likeliest link or tag."""
    start = unquote(re.split(f"{VALUE}|{FIGURE}|`", address)[0])
    patterns = [re.escape(start) + r"\{[{%]", re.escape(start)] if start else []
    patterns += [r"(?:(?<=\]\()|(?<=\]: ))\{[{%]", SIGN_OF_A_LINK.pattern, r"\{[{%]", ""]
    searches = ((text, re.search(pattern, text.source)) for pattern in patterns for text in texts)
    text, match = next((text, match) for text, match in searches if match)
    span = text.place(match.start(), len(match[0]))
    return SpecError(span, "The address of this link depends on a value or a condition.", _HINT)
