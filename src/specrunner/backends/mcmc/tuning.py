"""The sampler's settings for a first attempt, and for a retry. What the user wrote never changes."""

import math
from dataclasses import replace

from specrunner import budgets, limits
from specrunner.backends.mcmc.explanation import Tried
from specrunner.backends.mcmc.samplers.nuts import SamplerSettings
from specrunner.backends.mcmc.target.density import Target
from specrunner.spec.records import Inference


def first_settings(target: Target, inference: Inference) -> SamplerSettings:
    """The user's settings, with defaults that suit the model's size."""
    cheap = target.structure.work < budgets.SMALL_MODEL_WORK and target.size <= budgets.SMALL_MODEL_COORDINATES
    if cheap and not target.discrete:
        draws, warmup, target_accept = budgets.SMALL_MODEL_DRAWS, budgets.LONG_WARMUP, budgets.SMALL_MODEL_TARGET_ACCEPT
    else:
        draws, target_accept = budgets.LARGE_MODEL_DRAWS, budgets.LARGE_MODEL_TARGET_ACCEPT
        warmup = budgets.SHORT_WARMUP
    chains = inference.chains or 4
    return SamplerSettings(
        draws=inference.draws or math.ceil(draws / min(chains, 4)),
        warmup=warmup if inference.warmup is None else inference.warmup,
        chains=chains,
        target_accept=inference.target_accept or target_accept,
        low_rank=True,
        seed=inference.seed or 0,
    )


def retry_settings(tried: list[Tried], inference: Inference) -> tuple[SamplerSettings, float]:
    """Settings against the faults of the last attempt, and how many times as much as it they may cost."""
    posterior, verdict = tried[-1]
    last, target, ess = posterior.settings, posterior.target, verdict.ess[0]
    settings, factor = last, 1.0
    if verdict.divergences and inference.target_accept is None and last.target_accept < budgets.HIGHEST_TARGET_ACCEPT:
        many = verdict.divergences > budgets.MANY_DIVERGENCES * verdict.draws
        raised = many or last.target_accept >= budgets.SMALL_MODEL_TARGET_ACCEPT
        target_accept = budgets.HIGHEST_TARGET_ACCEPT if raised else budgets.RETRY_TARGET_ACCEPT
        settings, factor = replace(settings, target_accept=target_accept), 2.0
    if not verdict.mixed and inference.warmup is None:
        settings = replace(settings, warmup=min(2 * last.warmup, budgets.LONGEST_WARMUP))
    # The other mass matrix is for chains that barely move, or for when nothing else is left to change.
    nothing_else = settings == last if verdict.mixed else inference.draws is not None
    untried = not target.discrete and all(each.settings.low_rank == last.low_rank for each, _ in tried)
    if untried and (ess < budgets.STUCK_ESS or nothing_else):
        return replace(settings, low_rank=not last.low_rank), 2 * factor
    if not verdict.mixed:
        quickest, _ = max(tried, key=lambda pair: pair[1].ess[0] / pair[1].draws)
        settings = replace(settings, low_rank=quickest.settings.low_rank)
    if not verdict.mixed and inference.draws is None:
        most = min(budgets.RETRY_DRAWS_PER_CHAIN, limits.DRAWN_VALUES // 4 // (last.chains * target.size))
        times = min(max(2, math.ceil(2 * budgets.SMALLEST_ESS / max(ess, 1))), budgets.RETRY_DRAWS_FACTOR)
        settings = replace(settings, draws=max(last.draws, min(last.draws * times, most)))
    return settings, factor * settings.draws / last.draws
