"""The JSON Schema of a spec, from which editors give completion and hover help."""

from typing import Any

from specrunner.spec.records import Spec


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "specrunner spec",
        "description": "A Bayesian analysis: data, priors, likelihood and what to report.",
        **Spec.typed_schema(),
    }
