"""How each scenario was solved and why; and what to do where no answer could be trusted."""

import re
from collections.abc import Sequence

from specrunner.errors import listed
from specrunner.language.typeset_names import figure_name, name_latex
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Bullets, Heading, Math, Note, Paragraph, Piece, ResultName, Strong

_NAMES = {"exact": "Exactly", "quadrature": "By quadrature", "mcmc": "By sampling"}


def advice_for(analysis: Analysis) -> tuple[str, ...]:
    """The sentences that the terminal adds: on data that may be misread, components' order and withheld answers."""
    order = [each.statement() for each in analysis.symmetries if each.statement() in analysis.posterior.why]
    return (*_cautions([analysis]), *order, *analysis.posterior.advice)


def blocks(analyses: Sequence[Analysis]) -> list[Block]:
    alike: dict[tuple[str, str], list[str]] = {}
    for analysis in analyses:
        alike.setdefault((analysis.posterior.method, " ".join(analysis.posterior.why)), []).append(analysis.name)
    shown: list[Block] = [Heading("How it was solved")]
    for (method, why), names in alike.items():
        scope = f" ({listed(names)})" if len(alike) > 1 else ""
        shown.append(Paragraph((Strong(f"{_NAMES[method]}{scope}."), " ", *_with_symbols(why, analyses))))
    shown += map(Note, _cautions(analyses))
    for analysis in analyses:
        if not analysis.posterior.trusted:
            whose = f" for {analysis.name}" if len(analyses) > 1 else ""
            shown.append(Note(f"The answers{whose} are withheld, because the draws cannot be trusted.", warning=True))
            if analysis.posterior.advice:
                shown.append(Bullets(analysis.posterior.advice))
    return shown


def _cautions(analyses: Sequence[Analysis]) -> list[str]:
    """The warnings about data that may have been misread."""
    data = (datum for analysis in analyses for datum in analysis.model.scope.data.values())
    return list(dict.fromkeys(datum.caution for datum in data if datum.caution))


def _with_symbols(sentences: str, analyses: Sequence[Analysis]) -> list[Piece]:
    """The sentences in pieces, with the unknowns' Greek names as symbols. Others, such as `a`, could be words."""
    greek = {name for analysis in analyses for name in analysis.model.declared if not figure_name(name).isascii()}
    pieces = re.split(rf"\b((?:{'|'.join(map(re.escape, greek))})(?:\^-?\d+)?)\b", sentences) if greek else [sentences]
    return [_symbol(*piece.split("^")) if place % 2 else piece for place, piece in enumerate(pieces)]


def _symbol(name: str, power: str = "") -> Piece:
    size = power.removeprefix("-")
    raised = name_latex(name) if size == "1" else f"{{{name_latex(name)}}}^{{{size}}}"
    return Math(raised if size == power else f"1/{raised}") if power else ResultName(name)
