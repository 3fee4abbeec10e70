"""How the answer to a multiple-choice question is shown."""

import pytest
from support import analysis_of, ask

from specrunner.outputs.summaries.choices import as_chosen

# The posterior is Beta(9, 16), whose mean is 0.36.
COIN = "data: {k: 7}\npriors: {t: 'Beta(2, 3)'}\nlikelihood: {k: 'Binomial(20, t)'}\n"


@pytest.mark.parametrize(
    ("query", "choices", "shown"),
    [
        ("E(t) > 0.3", "['yes', 'no']", "yes"),
        ("E(t) > 0.4", "['True', 'False']", "False"),
        ("round(3 * E(t))", "['1', 'yes']", 1),
    ],
)
def test_a_condition_is_answered_by_its_choice(query, choices, shown):
    analysis = analysis_of(f"{COIN}questions: {{q: {{answer: '{query}', choices: {choices}}}}}")
    assert as_chosen(analysis.spec.questions[0], ask(analysis, query)).value == shown
