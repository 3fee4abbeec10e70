"""Arrangements of blocks that several outputs share."""

from collections.abc import Callable, Sequence

from specrunner.errors import NoAnswer
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Heading, Note, Paragraph


def by_scenario(analyses: Sequence[Analysis], blocks_of: Callable[[Analysis], list[Block]]) -> list[Block]:
    """Each scenario's blocks, or a note on why it has none; under its name, if there are several."""
    blocks: list[Block] = []
    for analysis in analyses:
        if len(analyses) > 1:
            blocks.append(Heading(analysis.name, 3))
        try:
            blocks += blocks_of(analysis)
        except NoAnswer as reason:
            blocks.append(Note(str(reason)))
    return blocks


def omitted_rows(count: int) -> list[Block]:
    """A sentence on the rows that a table leaves out, if there are any."""
    return [Paragraph(f"There are {count:,} more rows in results.json.")] if count > 0 else []
