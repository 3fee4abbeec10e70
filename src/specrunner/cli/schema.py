"""`specrunner schema`."""

import json
from collections.abc import Iterator
from typing import Any

type Snippet = dict[str, str]


def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    It gives completion and hover help.

    \b
    Example:
      specrunner schema > specrunner.schema.json
    and then, as a spec's first line:
      # yaml-language-server: $schema=specrunner.schema.json
    """
    print(schema_text(), end="")


def schema_text() -> str:
    from specrunner.spec.problem_sets import ProblemList
    from specrunner.spec.records import Spec

    document: dict[str, Any] = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "specrunner spec",
        "description": "A Bayesian analysis: data, priors, likelihood and what to report.",
        **Spec.typed_schema(),
    }
    document["properties"]["problems"] = ProblemList.typed_schema()["properties"]["problems"]
    _suggest(document["properties"], "priors", _distributions())
    _suggest(document["properties"], "likelihood", _distributions())
    _suggest(document["properties"], "questions", _queries())
    return json.dumps(document, indent=2) + "\n"


def _suggest(sections: dict[str, Any], name: str, snippets: Iterator[Snippet]) -> None:
    """Add snippets that the YAML language server offers as the value of any entry in the section."""
    entry = sections[name]["additionalProperties"] | {"defaultSnippets": list(snippets)}
    sections[name] = sections[name] | {"additionalProperties": entry}


def _distributions() -> Iterator[Snippet]:
    from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES
    from specrunner.model.statements.arguments import signature

    for family in FAMILIES.values():
        yield from (_snippet(signature(family, form), family.summary) for form in family.forms)
    yield from (_snippet(each.example, each.summary) for each in CONSTRUCTIONS.values())


def _queries() -> Iterator[Snippet]:
    from specrunner.language.functions import QUERIES

    for query in QUERIES.values():
        yield _snippet(f"{query.name}({', '.join(query.arguments).replace('?', '')})", query.summary)


def _snippet(call: str, summary: str) -> Snippet:
    return {"label": call, "description": summary, "bodyText": call}
