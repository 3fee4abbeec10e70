"""How each scenario was solved and why; and what to do where no answer could be trusted."""

from collections.abc import Sequence

from specrunner.errors import listed
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.blocks import Block, Bullets, Heading, Note, Paragraph, Strong

_NAMES = {"exact": "Exactly", "quadrature": "By quadrature", "mcmc": "By sampling"}


def advice_for(analysis: Analysis) -> tuple[str, ...]:
    return analysis.sampled.advice if analysis.sampled else ()


def blocks(analyses: Sequence[Analysis]) -> list[Block]:
    alike: dict[tuple[str, str], list[str]] = {}
    for analysis in analyses:
        alike.setdefault((analysis.posterior.method, " ".join(analysis.posterior.why)), []).append(analysis.name)
    found: list[Block] = [Heading("How it was solved")]
    for (method, why), names in alike.items():
        scope = f" ({listed(names)})" if len(alike) > 1 else ""
        found.append(Paragraph((Strong(f"{_NAMES[method]}{scope}."), f" {why}")))
    for analysis in analyses:
        if not analysis.posterior.trusted:
            whose = f" for {analysis.name}" if len(analyses) > 1 else ""
            found.append(Note(f"The answers{whose} are withheld, because the draws cannot be trusted.", warning=True))
            found += [Bullets(advice)] if (advice := advice_for(analysis)) else []
    return found
