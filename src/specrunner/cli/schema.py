"""`specrunner schema`."""

import json


def schema() -> None:
    """Print the JSON Schema that gives editors completion and hover help.

    \b
    Example:
      specrunner schema > specrunner.schema.json
    and then, as a spec's first line:
      # yaml-language-server: $schema=specrunner.schema.json
    """
    print(schema_text(), end="")


def schema_text() -> str:
    from specrunner.spec.schema import json_schema

    return json.dumps(json_schema(), indent=2) + "\n"
