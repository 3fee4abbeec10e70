"""Sampling that is right or says that it is not: run, judge, and try again within a budget."""

import math
from collections.abc import Iterable
from dataclasses import replace

from specrunner.backends.progress import Progress, silent
from specrunner.backends.pymc.attempt import attempt
from specrunner.backends.pymc.chains import Sampled
from specrunner.backends.pymc.nuts import SamplerFailed, Settings
from specrunner.backends.pymc.propriety import refuse_improper
from specrunner.backends.pymc.target import Plan, Target, target_of
from specrunner.backends.pymc.verdict import SMALLEST_ESS, Verdict, advice_on, overflowing, pinned_by_data, verdict_on
from specrunner.errors import SpecError, listed
from specrunner.model.graph import Node
from specrunner.model.records import Model
from specrunner.spec.records import Inference

_MOST_ATTEMPTS, _LONG_PATH = 6, 60
# In units of work: a minute or so on two cores.
_BUDGET = 8e10
_SMALL_WORK = 10_000
_LOW_RANK_FIRST, _LOW_RANK_AT_MOST = 40, 1000
_MOST_VALUES, _MOST_DRAWS = 60_000_000, 50_000


def sample_posterior(model: Model, inference: Inference, progress: Progress = silent) -> Sampled:
    plan, target = Plan(), target_of(model)
    _refuse_unsampled(model, target)
    refuse_improper(model, target)
    settings = _first_settings(target, inference)
    scales = {variable: (found.linear, found.scale) for variable, found in target.standardised.items()}
    tried: list[tuple[Sampled, Verdict]] = []
    spent, may_centre = 0.0, True
    while True:
        posterior = _run(model, target, settings, inference, progress)
        spent += (cost := float(posterior.run.get("cost", 0)))
        if names := overflowing(posterior):
            widths = {window.name: window.width * 7 for window in target.windows if window.name in names}
            target = target_of(model, plan := replace(plan, widths={**plan.widths, **widths}))
            continue
        verdict = verdict_on(posterior)
        if plan.centred and not plan.centred <= pinned_by_data(posterior, scales):
            # Centred chains can miss a funnel without any sign of it, so this run counts for nothing.
            target, may_centre = target_of(model, plan := replace(plan, centred=frozenset())), False
            (posterior, verdict), settings = tried[-1], tried[-1][0].settings
        else:
            tried.append((posterior, verdict))
        if (verdict.mixed and not verdict.divergences) or len(tried) == _MOST_ATTEMPTS:
            break
        if (verdict.split or verdict.trusted) and len(tried) > 1:
            break
        centred = pinned_by_data(posterior, scales) if may_centre and not plan.centred else frozenset[Node]()
        if centred:
            target = target_of(model, plan := replace(plan, centred=centred))
            continue
        harder, factor = _harder(posterior, verdict, inference, [each.settings for each, _ in tried])
        if harder is None or spent + cost * factor > _BUDGET:
            break
        settings = harder
    return _reported(tried, inference)


def _refuse_unsampled(model: Model, target: Target) -> None:
    for node in target.stepped:
        if node.symbol.region == "counts":
            span = next(prior.span for prior in model.priors if prior.unknown.symbol.name == node.symbol.name)
            message = f"MCMC cannot move the counts in {node.symbol.name} while keeping their total."
            raise SpecError(span, message, "Write them as a sequence of Binomial unknowns.")


def _first_settings(target: Target, inference: Inference) -> Settings:
    chains = inference.chains or 4
    small = target.structure.work < _SMALL_WORK and target.size <= _LOW_RANK_FIRST and not target.stepped
    return Settings(
        draws=inference.draws or math.ceil((10_000 if small else 4000) / min(chains, 4)),
        warmup=inference.warmup if inference.warmup is not None else 1000 if small or target.stepped else 500,
        chains=chains,
        target_accept=inference.target_accept or (0.9 if small else 0.8),
        low_rank=target.size <= _LOW_RANK_FIRST,
        seed=inference.seed or 0,
    )


def _run(model: Model, target: Target, settings: Settings, inference: Inference, progress: Progress) -> Sampled:
    try:
        return Sampled(model, target, settings, attempt(model, target, settings, progress))
    except SamplerFailed:
        settings = replace(settings, low_rank=not settings.low_rank)
    try:
        return Sampled(model, target, settings, attempt(model, target, settings, progress))
    except SamplerFailed as error:
        hint = "Look for an unknown that enters only through a comparison or a rounding, or for extreme values."
        raise SpecError(model.priors[0].span, f"MCMC could not run on this model: {error}", hint) from error


def _harder(
    posterior: Sampled, verdict: Verdict, inference: Inference, earlier: list[Settings]
) -> tuple[Settings | None, float]:
    """The next settings to try, with what the user wrote left alone, and how many times the last run they may cost."""
    last, target = posterior.settings, posterior.target
    settings, factor = last, 1.0
    if verdict.divergences and inference.target_accept is None and last.target_accept < 0.99:
        settings, factor = replace(settings, target_accept=0.95 if last.target_accept < 0.9 else 0.99), 2.0
    # With many unknowns low-rank adaptation is costly, and pays only where paths are long or chains barely move.
    long_paths = not target.stepped and posterior.run["n_steps"].mean() > _LONG_PATH
    stuck = verdict.ess[0] < SMALLEST_ESS / (2 if long_paths or last.low_rank else 8)
    stuck |= verdict.mixed and not verdict.trusted and settings == last
    untried = all(each.low_rank == last.low_rank for each in earlier)
    may_switch = untried and target.size <= _LOW_RANK_AT_MOST and not target.stepped
    if not verdict.mixed and inference.warmup is None:
        settings = replace(settings, warmup=min(2 * last.warmup, 2000))
    if may_switch and (stuck or (inference.draws and not verdict.mixed)):
        warmup = settings.warmup if last.low_rank or inference.warmup is not None else 800
        return replace(settings, low_rank=not last.low_rank, warmup=warmup), 2 * factor
    if not verdict.mixed and inference.draws is None:
        most = max(last.draws, min(_MOST_DRAWS, _MOST_VALUES // (last.chains * target.size)))
        times = min(max(2, math.ceil(2 * SMALLEST_ESS / max(verdict.ess[0], 1))), 8)
        settings = replace(settings, draws=min(last.draws * times, most))
    return None if settings == last else settings, factor * max(settings.draws / last.draws, 1)


def _reported(tried: list[tuple[Sampled, Verdict]], inference: Inference) -> Sampled:
    good = [pair for pair in tried if pair[1].trusted]
    posterior, verdict = min(good, key=lambda pair: pair[1].divergences) if good else tried[-1]
    target, first = posterior.target, tried[0][0]
    why = [f"{_described(posterior)}."]
    if target.summed:
        why.append(f"{listed(target.summed)} {'was' if len(target.summed) == 1 else 'were'} summed out, then drawn.")
    if target.standardised:
        why.append(f"The sampler took {_names(target.standardised)} in non-centred form.")
    if centred := [variable for variable in first.target.standardised if variable not in target.standardised]:
        why.append(f"It took {_names(centred)} centred, as the data are strong enough for that.")
    why += [
        f"Another attempt ({_described(other, brief=True)}) had {listed(its.faults()) or 'no fault'}."
        for other, its in tried
        if other is not posterior
    ]
    if faults := verdict.faults():
        why.append(f"The draws have {listed(faults)}{', too few to withhold the answers for' * verdict.trusted}.")
    posterior.why, posterior.trusted = tuple(why), verdict.trusted
    posterior.advice = () if verdict.trusted else advice_on(verdict, inference)
    return posterior


def _names(variables: Iterable[Node]) -> str:
    return listed(dict.fromkeys(variable.symbol.name for variable in variables))


def _described(posterior: Sampled, brief: bool = False) -> str:
    target, settings = posterior.target, posterior.settings
    if not target.free:
        return f"Nothing was left to explore, so the {posterior.draw_count:,} draws are independent"
    tuning = f"target_accept {settings.target_accept:g}"
    if not target.stepped:
        tuning += f", {'low-rank' if settings.low_rank else 'diagonal'} adaptation"
    if brief:
        return f"{settings.draws:,} draws, {tuning}{', non-centred' * bool(target.standardised)}"
    sampler = f"PyMC's step methods, needed for {_names(target.stepped)}," if target.stepped else "NUTS (nutpie)"
    chains = f"{settings.chains} chain{'s' * (settings.chains > 1)}"
    return f"{sampler} ran {chains} of {settings.draws:,} draws after {settings.warmup:,} of warmup ({tuning})"
