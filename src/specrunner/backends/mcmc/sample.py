"""Sampling that is right or says that it is not: run, judge, and try again within a budget."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from specrunner import budgets
from specrunner.backends.mcmc.attempt import attempt
from specrunner.backends.mcmc.centring_weights import (
    better_centred,
    fit_pseudo_data,
    may_hide_funnel,
    overcentred_unknown,
)
from specrunner.backends.mcmc.checks.propriety import refuse_improper
from specrunner.backends.mcmc.checks.verdict import overflowing_windows, verdict_on
from specrunner.backends.mcmc.explanation import Tried, best_attempt
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, SamplerSettings
from specrunner.backends.mcmc.target.collapsing import conjugate_effects
from specrunner.backends.mcmc.target.density import Parameterisation, Target, target_of
from specrunner.backends.mcmc.target.latent import latent_vectors, standardised
from specrunner.backends.mcmc.target.noncentring import NonCentred
from specrunner.backends.mcmc.target.slabs import awkward_slabs
from specrunner.backends.mcmc.tuning import first_settings, retry_settings
from specrunner.backends.progress import Progress, silent
from specrunner.elimination.discrete import state_count
from specrunner.elimination.reduction import factorise
from specrunner.errors import SpecError
from specrunner.graph.nodes import Node
from specrunner.model.expressions.size_limits import refuse_too_many_draws
from specrunner.model.records import Model
from specrunner.model.symmetry import label_symmetries
from specrunner.spec.records import Inference


def sample_posterior(model: Model, inference: Inference, progress: Progress = silent) -> SampledPosterior:
    """The best attempt at sampling, which may be untrusted. Jumps come first if they suit; then summing and NUTS."""
    target, tried = target_of(model, Parameterisation(jumping="by state")), list[Tried]()
    summed = target_of(model) if target.discrete else replace(target, plan=Parameterisation())
    _refuse_multinomial_unknowns(model, summed)
    refuse_improper(model, summed)
    failure = None
    for form in _forms(model, target, summed):
        # Summing leaves narrow spikes, which NUTS does not cross in a large model if jumps could not.
        if form is summed and tried and _is_large(target):
            break
        try:
            tried += _attempts(model, form, inference, progress, tried)
        except SamplerFailed as error:
            failure = error if form is summed else failure
        if any(verdict.trusted for _, verdict in tried):
            break
    if not tried:
        hint = "Look for an unknown that enters only through a comparison or a rounding, or for extreme values."
        raise SpecError(model.priors[0].span, f"MCMC could not run on this model: {failure}", hint) from failure
    return best_attempt(tried, inference)


def _forms(model: Model, target: Target, summed: Target) -> Iterator[Target]:
    """The forms in which to sample the model, the likeliest to succeed first. `target` has its switches unsummed."""
    gated, large = replace(target.plan, jumping="by gates"), _is_large(target)
    switches = sum(node.size for node in target.discrete)
    if switches and (slabs := awkward_slabs(model, factorise(model))):
        yield target_of(model, replace(gated, centred=frozenset(slabs)))
    if switches > (0 if large else budgets.SWITCHES_FITTED_APART):
        yield replace(target, plan=gated)
    if not switches:
        yield summed
    elif not large:
        yield target
    # A change point that is summed out can leave separate modes, which jumps between its values cross.
    scalars = [prior.unknown for prior in model.priors if not prior.unknown.axes]
    widths = {v.symbol.name: math.inf for v in scalars if budgets.SWITCH_STATES < state_count(v) < math.inf}
    if widths.keys() & target.summed and not large:
        yield target_of(model, replace(target.plan, widths=widths))
    if switches:
        yield summed


def _is_large(target: Target) -> bool:
    """Whether there are too many continuous coordinates to fit a normal approximation to each state."""
    return target.size - sum(node.size for node in target.discrete) > budgets.JUMP_COORDINATES


def _is_cheap(target: Target) -> bool:
    """Whether a run that fails costs too little to take precautions against."""
    return target.size <= budgets.SMALL_MODEL_COORDINATES and target.structure.work < budgets.SMALL_MODEL_WORK


def _attempts(
    model: Model, first: Target, inference: Inference, progress: Progress, earlier: list[Tried]
) -> list[Tried]:
    """Runs of one sampler, each against the faults of the last, until one is good or the budget is spent.

    `first` is the form of the model to start from, and `earlier` are the runs of another sampler.
    """
    settings = first_settings(first, inference)
    refuse_too_many_draws(settings.warmup + settings.draws, settings.chains, first.size, model.priors[0].span)
    # Components that can swap keep their first form, which treats them all alike.
    swapping = {variable for symmetry in label_symmetries(model) for variable in symmetry.variables}
    # So do coefficients that switches may govern, since the data say much of them in one state and nothing in another.
    switches = sum(node.size for node in first.discrete) if first.plan.jumping == "by gates" else 0
    hierarchies = {v: form for v, form in first.standardised.items() if v not in swapping and v.size > switches}
    target = _after_pilot(model, first, hierarchies, settings, progress)
    tried, spent, may_centre = list[Tried](), 0.0, True
    while True:
        posterior, plan = _run(model, target, settings, progress), target.plan
        cost = float(posterior.run.get("cost", 0))
        spent += cost
        growth = budgets.COUNT_WINDOW_GROWTH if _is_cheap(target) else budgets.COSTLY_WINDOW_GROWTH
        widths = {window.name: window.width * growth for window in overflowing_windows(posterior)}
        if widths:
            target = target_of(model, replace(plan, widths={**plan.widths, **widths}))
            continue
        verdict = verdict_on(posterior, [each for each, _ in (*earlier, *tried)])
        pseudo_data = fit_pseudo_data(posterior, hierarchies) if plan.pseudo_data or not verdict.flawless else {}
        if verdict.trusted:
            verdict = replace(verdict, overcentred=overcentred_unknown(posterior, pseudo_data))
        if first.plan.centred and may_hide_funnel(posterior, awkward_slabs(model, factorise(model))):
            raise SamplerFailed("a centred slab may hide a funnel")
        if (chosen := plan.centred - first.plan.centred) and not chosen <= better_centred(posterior, hierarchies):
            # Centred chains can miss a funnel without any sign of it, so this run counts for nothing.
            (posterior, verdict), may_centre = tried[-1], False
        else:
            tried.append((posterior, verdict))
        if _should_stop(tried):
            return tried
        last = posterior.target
        centred = first.plan.centred
        if may_centre:
            centred |= last.plan.centred - centred or better_centred(posterior, hierarchies)
        # Normal effects are integrated out only after partial centring, which is cheaper, has failed.
        families = ("Gamma", "Beta", "Normal") if len(tried) > 1 else ("Gamma", "Beta")
        collapsed = tuple(v for v in conjugate_effects(model, *families) if v not in swapping)
        target = target_of(model, replace(last.plan, centred=centred, pseudo_data=pseudo_data, collapsed=collapsed))
        # A new form of the model is tried at the same settings first, unless a few divergences were the only fault.
        new_form = _choices(target.plan) != _choices(last.plan) and target.structure.key != last.structure.key
        if (new_form or verdict.overcentred) and not verdict.trusted and spent + cost <= budgets.SAMPLING_WORK:
            continue
        settings, factor = retry_settings(tried, inference)
        if settings == posterior.settings or spent + cost * factor > budgets.SAMPLING_WORK:
            return tried


def _choices(plan: Parameterisation) -> tuple[object, ...]:
    """Which hierarchies take which form. Pseudo-data that are only fitted again make no new form."""
    return plan.centred, plan.collapsed, plan.pseudo_data.keys()


def _after_pilot(
    model: Model, target: Target, hierarchies: Mapping[Node, NonCentred], settings: SamplerSettings, progress: Progress
) -> Target:
    """Large hierarchies and latent vectors partly centred by a short pilot run, which saves more than it costs."""
    large = any(form.location for form in hierarchies.values()) and not _is_cheap(target)
    latent = latent_vectors(model, {*target.free, *hierarchies})
    if target.plan.jumping == "by state" or not (large or latent):
        return target
    short = replace(settings, warmup=budgets.CENTRING_PILOT_WARMUP, draws=budgets.CENTRING_PILOT_DRAWS)
    if not large:
        # A latent vector's form needs only its rough place, which short paths find in a fraction of the time.
        short = replace(short, low_rank=False, depth=budgets.PILOT_TREE_DEPTH)
    # The first pilot crawls where a latent vector needs standardising, so a second, in that form, fits it again.
    for _ in range(2):
        pilot = _run(model, target, short, progress)
        forms = {variable: form for variable in latent if (form := standardised(model, variable, latent, pilot))}
        pseudo_data = fit_pseudo_data(pilot, hierarchies) if large else {}
        target = target_of(model, replace(target.plan, pseudo_data=pseudo_data, latent=forms))
        if not forms:
            break
    return target


def _should_stop(tried: list[Tried]) -> bool:
    """Whether the last attempt is flawless or the last allowed, or is a retry that is trusted or beyond help."""
    posterior, verdict = tried[-1]
    if verdict.flawless or len(tried) == budgets.SAMPLING_ATTEMPTS:
        return True
    stuck_jumps = posterior.target.plan.jumping and verdict.r_hat[0] > budgets.STUCK_R_HAT
    hopeless = bool(verdict.split or verdict.shelf or stuck_jumps)
    return len(tried) > 1 and (verdict.trusted or hopeless)


def _refuse_multinomial_unknowns(model: Model, target: Target) -> None:
    for node in target.discrete:
        if node.symbol.region == "counts":
            span = next(prior.span for prior in model.priors if prior.unknown.symbol.name == node.symbol.name)
            message = f"MCMC cannot move the counts in {node.symbol.name} while keeping their total."
            raise SpecError(span, message, "Write them as a sequence of Binomial unknowns.")


def _run(model: Model, target: Target, settings: SamplerSettings, progress: Progress) -> SampledPosterior:
    """One run. If NUTS fails outright, it is run again with the other kind of mass matrix."""
    symmetries = label_symmetries(model)
    try:
        return SampledPosterior(model, target, settings, attempt(model, target, settings, progress), symmetries)
    except SamplerFailed:
        if target.discrete:
            raise
    settings = replace(settings, low_rank=not settings.low_rank)
    return SampledPosterior(model, target, settings, attempt(model, target, settings, progress), symmetries)
