"""The `text` output: the user's Markdown, once for each scenario if it shows something that differs between them."""

from collections.abc import Sequence

from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.user_text import differs_by_scenario, user_text, words_in
from specrunner.outputs.document.blocks import Block, Paragraph, Strong
from specrunner.outputs.summaries.answers import answers_of
from specrunner.spec.outputs import TextOutput


def blocks(analyses: Sequence[Analysis], output: TextOutput) -> list[Block]:
    shows_answers = "answers" in words_in(output.text) and bool(analyses[0].spec.questions)
    if not shows_answers and not differs_by_scenario(output.text, analyses):
        return [user_text(output.text, analyses)]
    shown: list[Block] = []
    for analysis in analyses:
        if analysis.name != "default":
            shown.append(Paragraph(Strong(analysis.name)))
        shown.append(user_text(output.text, [analysis], {"answers": answers_of(analysis)} if shows_answers else None))
    return shown
