"""Shortcuts from YAML text to what the tests look at."""

from pathlib import Path
from textwrap import dedent

import numpy as np

from specrunner.backends.preparation.prepare import prepare
from specrunner.data.load import load_data
from specrunner.language.grammar import parse
from specrunner.model.build.ordering import mentions
from specrunner.model.build.scenario import build_model, data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.summaries.answers import answer_to
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand


def analyses_of(text, folder=Path(), **inference):
    spec = load_text(dedent(text), "spec.yaml", folder)
    asked = mentions(question.answer for question in spec.questions)
    settings = spec.inference.model_copy(update=inference)
    return [
        Analysis(spec, prepare(build_model(s, load_data(s.data, folder, data_needed(s, asked)), asked)), settings)
        for s in expand(spec)
    ]


def analysis_of(text, folder=Path(), **inference):
    return analyses_of(text, folder, **inference)[0]


def node(analysis, expression):
    return analysis.lower(parse(expression))


def ask(analysis, query):
    return answer_to(analysis, parse(query))


def assert_answers(analysis, expected, rtol=1e-6):
    """Each query must be answered without draws; None expects no answer."""
    for query, truth in expected.items():
        found = ask(analysis, query)
        if truth is None:
            assert found.value is None and found.reason, query
        else:
            assert found.value is not None and not found.drawn, (query, found)
            np.testing.assert_allclose(found.value, truth, rtol=rtol, atol=0 if np.all(truth) else 1e-9, err_msg=query)
