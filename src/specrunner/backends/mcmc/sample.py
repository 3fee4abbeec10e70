"""Sampling that is right or says that it is not: run, judge, and try again within a budget."""

import math
from contextlib import suppress
from dataclasses import replace

from specrunner import limits
from specrunner.backends.mcmc.attempt import LARGEST_SMALL, attempt
from specrunner.backends.mcmc.checks.propriety import refuse_improper
from specrunner.backends.mcmc.checks.verdict import SMALLEST_ESS, Verdict, overflowing, verdict_on
from specrunner.backends.mcmc.explanation import Tried, reported
from specrunner.backends.mcmc.posterior import Sampled
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, Settings
from specrunner.backends.mcmc.target.centring_weights import guides_from, overrated, pinned_by_data
from specrunner.backends.mcmc.target.collapsing import collapsible
from specrunner.backends.mcmc.target.density import Plan, Target, target_of
from specrunner.backends.mcmc.target.noncentring import Guide
from specrunner.backends.progress import Progress, silent
from specrunner.errors import SpecError
from specrunner.graph.nodes import Node
from specrunner.model.expressions.size_limits import refuse_too_many_draws
from specrunner.model.records import Model
from specrunner.spec.records import Inference

_MOST_ATTEMPTS, _STUCK_R_HAT = 6, 1.3
_SCOUT_WARMUP, _SCOUT_DRAWS = 60, 50
# In units of work: a minute or so on two cores.
_BUDGET = 8e10
_SMALL_WORK = 10_000
_MOST_VALUES, _MOST_DRAWS = limits.DRAWN_VALUES // 4, 50_000


def sample_posterior(model: Model, inference: Inference, progress: Progress = silent) -> Sampled:
    target, tried = target_of(model, Plan(jumping=True)), list[Tried]()
    summed = target_of(model) if target.stepped else target
    _refuse_unsampled(model, summed)
    refuse_improper(model, summed)
    if target.jumps:
        with suppress(SamplerFailed):
            tried = _attempts(model, target, inference, progress, [])
    if not any(verdict.trusted for _, verdict in tried):
        try:
            tried += _attempts(model, summed, inference, progress, tried)
        except SamplerFailed as error:
            hint = "Look for an unknown that enters only through a comparison or a rounding, or for extreme values."
            raise SpecError(model.priors[0].span, f"MCMC could not run on this model: {error}", hint) from error
    return reported(tried, inference)


def _attempts(
    model: Model, first: Target, inference: Inference, progress: Progress, earlier: list[Tried]
) -> list[Tried]:
    """One attempt after another, from one form of the model. `earlier` are those on another."""
    target, settings = first, _first_settings(first, inference)
    refuse_too_many_draws(settings.warmup + settings.draws, settings.chains, target.size, model.priors[0].span)
    if target.size > LARGEST_SMALL and not target.stepped and any(h.location for h in target.standardised.values()):
        # With many groups a guide saves far more than the short run that finds it.
        scouts = _run(model, target, replace(settings, warmup=_SCOUT_WARMUP, draws=_SCOUT_DRAWS), progress)
        target = target_of(model, replace(target.plan, guides=guides_from(scouts, first.standardised)))
    tried, spent, may_centre = list[Tried](), 0.0, True
    while True:
        posterior, plan = _run(model, target, settings, progress), target.plan
        spent += (cost := float(posterior.run.get("cost", 0)))
        if names := overflowing(posterior):
            widths = {window.name: window.width * 7 for window in target.windows if window.name in names}
            target = target_of(model, replace(plan, widths={**plan.widths, **widths}))
            continue
        verdict = verdict_on(posterior, [each for each, _ in (*earlier, *tried)])
        guides = guides_from(posterior, first.standardised) if plan.guides or not verdict.flawless else {}
        if verdict.trusted and (name := overrated(posterior, plan.guides, guides)):
            verdict = replace(verdict, overcentred=name)
        if plan.centred and not plan.centred <= pinned_by_data(posterior, first.standardised):
            # Centred chains can miss a funnel without any sign of it, so this run counts for nothing.
            (posterior, verdict), may_centre = tried[-1], False
        else:
            tried.append((posterior, verdict))
        hopeless = verdict.split or (target.jumps and verdict.r_hat[0] > _STUCK_R_HAT)
        if verdict.flawless or len(tried) == _MOST_ATTEMPTS or ((hopeless or verdict.trusted) and len(tried) > 1):
            return tried
        target = target_of(model, _reformed(posterior, first, guides, may_centre, len(tried) > 1))
        # A new form of the model is tried at the same settings first, unless a few divergences were the only fault.
        reformed = target.structure.key != posterior.target.structure.key or verdict.overcentred
        if reformed and not verdict.trusted and spent + cost <= _BUDGET:
            continue
        settings, factor = _harder(posterior, verdict, inference, tried)
        if settings == posterior.settings or spent + cost * factor > _BUDGET:
            return tried


def _reformed(posterior: Sampled, first: Target, guides: dict[Node, Guide], may_centre: bool, thoroughly: bool) -> Plan:
    """Normal effects are integrated out only once guides have failed, since a guide costs no pass over the rows."""
    plan, families = posterior.target.plan, ("Gamma", "Beta", *["Normal"] * thoroughly)
    centred = (plan.centred or pinned_by_data(posterior, first.standardised)) if may_centre else frozenset()
    return replace(plan, centred=centred, guides=guides, collapsed=collapsible(posterior.model, *families))


def _refuse_unsampled(model: Model, target: Target) -> None:
    for node in target.stepped:
        if node.symbol.region == "counts":
            span = next(prior.span for prior in model.priors if prior.unknown.symbol.name == node.symbol.name)
            message = f"MCMC cannot move the counts in {node.symbol.name} while keeping their total."
            raise SpecError(span, message, "Write them as a sequence of Binomial unknowns.")


def _first_settings(target: Target, inference: Inference) -> Settings:
    chains = inference.chains or 4
    small = target.structure.work < _SMALL_WORK and target.size <= LARGEST_SMALL and not target.stepped
    slow = target.stepped and not target.jumps
    return Settings(
        draws=inference.draws or math.ceil((10_000 if small else 4000) / min(chains, 4)),
        warmup=inference.warmup if inference.warmup is not None else 1000 if small or slow else 400,
        chains=chains,
        target_accept=inference.target_accept or (0.9 if small else 0.8),
        low_rank=True,
        seed=inference.seed or 0,
    )


def _run(model: Model, target: Target, settings: Settings, progress: Progress) -> Sampled:
    try:
        return Sampled(model, target, settings, attempt(model, target, settings, progress))
    except SamplerFailed:
        if target.stepped:
            raise
    settings = replace(settings, low_rank=not settings.low_rank)
    return Sampled(model, target, settings, attempt(model, target, settings, progress))


def _harder(posterior: Sampled, verdict: Verdict, inference: Inference, tried: list[Tried]) -> tuple[Settings, float]:
    """The next settings to try, with what the user wrote left alone, and how many times the last run they may cost."""
    last, target = posterior.settings, posterior.target
    settings, factor = last, 1.0
    if verdict.divergences and inference.target_accept is None and last.target_accept < 0.99:
        settings, factor = replace(settings, target_accept=0.95 if last.target_accept < 0.9 else 0.99), 2.0
    if not verdict.mixed and inference.warmup is None:
        settings = replace(settings, warmup=min(2 * last.warmup, 2000))
    # The other mass matrix is for chains that barely move, or for when nothing else is left to change.
    stuck = verdict.ess[0] < SMALLEST_ESS / 8 or (settings == last if verdict.mixed else bool(inference.draws))
    if stuck and not target.stepped and all(each.settings.low_rank == last.low_rank for each, _ in tried):
        return replace(settings, low_rank=not last.low_rank), 2 * factor
    if not verdict.mixed:
        quickest, _ = max(tried, key=lambda pair: pair[1].ess[0] / pair[1].draws)
        settings = replace(settings, low_rank=quickest.settings.low_rank)
    if not verdict.mixed and inference.draws is None:
        most = max(last.draws, min(_MOST_DRAWS, _MOST_VALUES // (last.chains * target.size)))
        times = min(max(2, math.ceil(2 * SMALLEST_ESS / max(verdict.ess[0], 1))), 8)
        settings = replace(settings, draws=min(last.draws * times, most))
    return settings, factor * max(settings.draws / last.draws, 1)
