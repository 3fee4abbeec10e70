"""Specs that are drawn at random. A kind is a function that fills a `Draft`."""

import random

from random_specs import hard, regressions, samples, series, theory
from random_specs.draft import Draft

_DRAWN = [
    *(samples.conjugate, samples.one_unknown, samples.two_unknowns, samples.two_samples, samples.decision),
    *(samples.sweep, samples.mixture, samples.many_rates, samples.table, samples.multivariate, samples.population),
    *(regressions.line, regressions.multiple, regressions.selection, regressions.anova, regressions.multilevel),
    *(regressions.smooth, regressions.categories, regressions.survival, regressions.uncertain_predictor),
    *(regressions.textbook, regressions.growth),
    *(theory.network, theory.hypotheses, theory.density, theory.normal_sample),
    *(series.autoregression, series.recursion, series.chain, series.change_point),
]
_HARD = [hard.crossed, hard.slopes, hard.far_forecast, hard.many_groups, hard.selected_counts, hard.inflated_counts]
DRAWN, HARD = ({kind.__name__: kind for kind in kinds} for kinds in (_DRAWN, _HARD))


def case_names(kinds: list[str], seed: int, count: int) -> list[str]:
    """Names such as line-7-12, for the twelfth case of seed 7. Each kind comes once before any comes again."""
    order = random.Random(seed).sample(kinds, len(kinds))
    return [f"{order[number % len(order)]}-{seed}-{number}" for number in range(count)]


def drawn(name: str) -> Draft:
    draft = Draft(name)
    (DRAWN | HARD)[name.partition("-")[0]](draft)
    return draft
