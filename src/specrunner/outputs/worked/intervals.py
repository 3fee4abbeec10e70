"""The working of quantiles, equal-tailed intervals and highest-density sets."""

import math
from contextlib import suppress

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.axes import label_text
from specrunner.graph.labels import levels_of
from specrunner.language.typeset import bracketed
from specrunner.language.typeset_names import number_latex, number_text
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Math, Paragraph, Piece
from specrunner.outputs.worked.arithmetic import ABOUT, Amount, chain, equation, in_letters, put_in
from specrunner.outputs.worked.laws import (
    NAMING_F,
    Law,
    introduced,
    law_of,
    mixing_integral,
    with_distribution_function,
)
from specrunner.outputs.worked.problem import Problem

_SYMMETRIC = {"Normal": ("mean", "sd"), "StudentT": ("location", "scale")}
_SAME_DENSITY = 1e-4


def median(problem: Problem) -> list[Block]:
    return _quantiles(problem, {r"\text{median}": (0.5, problem.result)})


def quantile(problem: Problem) -> list[Block]:
    q = float(problem.query.setting_value())
    return _quantiles(problem, {f"q_{{{Amount(q).latex}}}": (q, problem.result)})


def equal_tailed(problem: Problem) -> list[Block]:
    tail = float(f"{(1 - float(problem.query.setting_value())) / 2:.12g}")
    ((low, high),) = problem.pieces
    leaves = " leaves at most " if problem.may_have_atoms else " leaves "
    opening = ("The interval ", Math("[L, U]"), leaves, Math(number_latex(tail)), " in each tail. ")
    first, *rest = _quantiles(problem, {"L": (tail, low), "U": (1 - tail, high)})
    assert isinstance(first, Paragraph) and isinstance(first.text, tuple)
    return [Paragraph((*opening, *first.text)), *rest]


def _quantiles(problem: Problem, ends: dict[str, tuple[float, Amount]]) -> list[Block]:
    """The working of these quantiles: by the name of each, its probability and its value."""
    law = None if problem.is_discrete else law_of(problem)
    if law and (found := _from_formula(law, ends)):
        return found
    inverse = [
        chain(name, f"= F^{{-1}}{bracketed(Amount(q).latex)}", *value.steps) for name, (q, value) in ends.items()
    ]
    if law:
        probabilities = ", ".join(number_text(q) for q, _ in ends.values())
        call = f"ppf({probabilities})" if len(ends) == 1 else f"ppf([{probabilities}])"
        return [with_distribution_function(law), equation(*inverse), *law.scipy(call)]
    t = problem.fresh("t", "u", "z")
    event = rf"{problem.side} \le {t}"
    integral = mixing_integral(problem, "P", event)
    rows = [chain(f"F({t})", f"= {problem.of('P', event)}", integral), *inverse]
    if problem.is_discrete and not problem.answer.drawn:
        rows[1:] = [row for name, (q, value) in ends.items() for row in _steps_around(problem, name, q, value)]
    reached = "reaches its probability" if problem.may_have_atoms else "equals its probability"
    text = ("A quantile is the least value at which the distribution function ", Math("F"), f" {reached}:")
    how = problem.how("add the weights in order of value until they reach it", "sort the values and count that far")
    return [Paragraph(text), equation(*rows), *how]


def _steps_around(problem: Problem, name: str, q: float, value: Amount) -> list[list[str]]:
    """The distribution function just below a discrete quantile and at it."""
    query, level = problem.query, Amount(q).latex
    below, at = (query.posterior.mean(op.compare(sign, query.f, value.value), query.given) for sign in ("<", "<="))
    sides = [Amount(float(each.value), float(each.error)).steps[-1] for each in (below, at)]
    strictly = problem.of("P", rf"{problem.side} \lt {value.latex}")
    return [
        [rf"{strictly} &{sides[0]} \lt {level}"],
        [rf"F{bracketed(value.latex)} &{sides[1]} \ge {level}"],
        chain(name, *value.steps),
    ]


def _from_formula(law: Law, ends: dict[str, tuple[float, Amount]]) -> list[Block]:
    """Quantiles that have a formula, or that lie some standard units from the centre."""
    if law.family not in _SYMMETRIC:
        steps = {name: law.steps("quantile", value, q=q) for name, (q, value) in ends.items()}
        text = (" Inverting its distribution function gives",)
        rows = [chain(name, *steps[name], *value.steps) for name, (_, value) in ends.items()]
        return [introduced(law, *text), equation(*rows)] if all(steps.values()) else []
    from scipy import special

    (centre, scale), rows = _SYMMETRIC[law.family or ""], []
    for name, (q, value) in ends.items():
        upper = max(q, 1 - q)
        units = float(special.stdtrit(law.values["df"], upper) if "df" in law.values else special.ndtri(upper))
        formula = centre if q == 0.5 else f"{centre} {'+' if q > 0.5 else '-'} z * {scale}"
        table = (
            rf"t_{{{law.letters['df']},\,{Amount(upper).latex}}}"
            if "df" in law.values
            else f"z_{{{Amount(upper).latex}}}"
        )
        numbers = put_in(formula, {**law.values, "z": units}, value)
        rows.append(chain(name, f"= {in_letters(formula, {**law.letters, 'z': table})}", numbers, *value.steps))
    if all(q == 0.5 for q, _ in ends.values()):
        return [introduced(law, " It is symmetric about its centre:"), equation(*rows)]
    kind = "the t distribution" if "df" in law.values else "the standard normal"
    return [introduced(law, f" With the quantiles of {kind}:"), equation(*rows)]


def highest_density(problem: Problem) -> list[Block]:
    level = Amount(float(problem.query.setting_value())).latex
    if levels_of(problem.query.subjects[0]) or problem.is_discrete:
        text = ("List the values of ", Math(problem.name), " from the most probable down, and keep them until their ")
        kept = ", ".join(map(label_text, problem.answer.value)) if levels_of(problem.query.subjects[0]) else None
        ending = (". That keeps ", kept or Math(_union_latex(problem)), ".")
        return [Paragraph((*text, "probabilities add up to at least ", Math(level), *ending))]
    law, pieces = law_of(problem), problem.pieces
    if law and law.family in _SYMMETRIC:
        return [
            Paragraph("The density is symmetric with one peak, so the HDI has equal tails."),
            *equal_tailed(problem),
        ]
    if law and (found := _one_sided(problem, law)):
        return found
    on_grid = "keep the points of highest density until their weights reach the level"
    if problem.query.f.op not in ("unknown", "gather"):  # The weights are not the density of a function of the grid.
        on_grid = "bin the values, and keep the heaviest bins until their weights reach the level"
    from_draws = "sort the values, and take the shortest range that holds that share of them"
    how = [] if law else problem.how(on_grid, from_draws)
    is_drawn_interval = problem.answer.drawn and len(pieces) == 1
    if len(pieces) == 1 and not is_drawn_interval and (height := _height_of_ends(problem)) is not None:
        return _two_conditions(problem, law, height, how)
    union = f"{ABOUT} {_union_latex(problem)}"
    if is_drawn_interval:
        mass, relation = problem.of("P", rf"L \le {problem.name} \le U"), r"\ge" if problem.may_have_atoms else "="
        text = ("The HDI is the shortest interval ", Math("[L, U]"), " with the level's probability:")
        return [Paragraph(text), equation([f"{mass} &{relation} {level}"], chain("[L, U]", union)), *how]
    rule = rf"\lbrace {problem.name}: {problem.density()} \ge h \rbrace"
    text = ("The HDI is the set where the density is above a height ", Math("h"), ", lowered until the set has ")
    return [Paragraph((*text, "probability ", Math(level), ":")), equation(chain(rule, union)), *how]


def _two_conditions(problem: Problem, law: Law | None, height: float, how: list[Block]) -> list[Block]:
    """The working of an HDI whose two ends have this density. `how` computes it, where there is no law."""
    level, mass = float(problem.query.setting_value()), problem.of("P", rf"L \le {problem.name} \le U")
    opening: list[Piece] = ["The HDI "]
    numbers = None
    if law:
        opening, mass = [*law.statement, *NAMING_F, " The HDI "], "F(U) - F(L)"
        how = [Paragraph("To solve them, choose the probability below L that makes the interval shortest.")]
        if below := law.probabilities_below([end.value for end in problem.pieces[0]]):
            numbers = put_in("b - a", dict(zip("ab", below, strict=True)), level)
    text = " solves two conditions: its ends have the same density, and it has the level's probability."
    rows = [
        chain(problem.density("L"), f"= {problem.density('U')}", f"{ABOUT} {number_latex(float(f'{height:.4g}'))}"),
        chain(mass, numbers, f"= {Amount(level).latex}"),
        chain("[L, U]", f"{ABOUT} {_union_latex(problem)}"),
    ]
    return [Paragraph((*opening, Math("[L, U]"), text)), equation(*rows), *how]


def _height_of_ends(problem: Problem) -> float | None:
    """The density at the two ends of the interval, if it is the same."""
    with suppress(NoAnswer):
        low, high = (float(problem.query.marginal().density(end.value).value) for end in problem.pieces[0])
        return low if math.isclose(low, high, rel_tol=_SAME_DENSITY) else None
    return None


def _one_sided(problem: Problem, law: Law) -> list[Block]:
    """The HDI of a density that is highest at one end of its range."""
    if law.standard is None or len(problem.pieces) != 1:
        return []
    ((low, high),), level = problem.pieces, float(problem.query.setting_value())
    least, greatest = law.ends
    falls = low.value <= least + low.error
    if not (falls or high.value >= greatest - high.error):
        return []
    name, edge, ends = ("L", least, {"U": (level, high)}) if falls else ("U", greatest, {"L": (1 - level, low)})
    text = (
        f"The density is highest at its {'lower' if falls else 'upper'} end, so the HDI ",
        Math("[L, U]"),
        " has one end at ",
    )
    return [Paragraph((*text, Math(f"{name} {Amount(edge).steps[0]}"), ".")), *_quantiles(problem, ends)]


def _union_latex(problem: Problem) -> str:
    pieces = problem.pieces[: w.MOST_ELEMENTS]
    shown = [bracketed(r",\ ".join(number_latex(end.rounded()) for end in ends), "[]") for ends in pieces]
    return r" \cup ".join([*shown, *([r"\cdots"] if len(problem.pieces) > len(pieces) else [])])
