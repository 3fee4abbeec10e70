"""The `code` output: each scenario's model in PyMC or in Stan."""

from collections.abc import Sequence
from functools import partial

from specrunner.backends.programs.program import exported_program
from specrunner.backends.programs.pymc_script import PyMCScript
from specrunner.backends.programs.stan_program import StanProgram
from specrunner.errors import SpecError
from specrunner.outputs.analysis import Analysis, wherever_possible
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Code, Heading, Listing, Note, Paragraph
from specrunner.spec.outputs import CodeOutput

_MOST_VALUES_SHOWN = 300


def check(analyses: Sequence[Analysis], output: CodeOutput) -> None:
    wherever_possible(analyses, partial(_listing, output.language))


def blocks(analyses: Sequence[Analysis], output: CodeOutput) -> list[Block]:
    def listing(analysis: Analysis) -> list[Block]:
        try:
            return _listing(output.language, analysis)
        except SpecError as error:  # in some scenarios only, or `check` would have refused it
            return [Note(error.mistakes[0].message)]

    title = Heading(f"The model in {'PyMC' if output.language == 'pymc' else 'Stan'}")
    first, *others = map(listing, analyses)
    return [title, *(first if all(other == first for other in others) else by_scenario(analyses, listing))]


def _listing(language: str, analysis: Analysis) -> list[Block]:
    program, command = exported_program(analysis.model), Code(f"specrunner export --to {language}")
    if language == "stan":
        return [Listing(StanProgram(program).text(), "stan"), Paragraph((command, " writes it with its data."))]
    script = PyMCScript(program)
    if sum(datum.values.size for datum in script.data.values()) <= _MOST_VALUES_SHOWN:
        return [Listing(script.text(), "python")]
    return [Listing(script.text(with_data=False), "python"), Paragraph((command, " writes it with its data."))]
