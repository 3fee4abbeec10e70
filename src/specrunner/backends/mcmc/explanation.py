"""The attempt whose draws are used, and in words what was done to get them."""

from collections.abc import Iterable

from specrunner.backends.mcmc.checks.verdict import Verdict, advice_on
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.target.density import Target
from specrunner.errors import listed
from specrunner.graph.nodes import Node
from specrunner.spec.records import Inference

type Tried = tuple[SampledPosterior, Verdict]


def best_attempt(tried: list[Tried], inference: Inference) -> SampledPosterior:
    """The trusted attempt with the fewest divergences, or else the last, with its `why`, `trusted` and `advice` set."""
    good = [pair for pair in tried if pair[1].trusted]
    posterior, verdict = min(good, key=lambda pair: pair[1].divergences) if good else tried[-1]
    why = [f"{_in_full(posterior)}.", *_describe_form(posterior.target)]
    why += [symmetry.statement() for symmetry in posterior.symmetries]
    restarted = int(posterior.run.get("restarted", 0))
    if restarted:
        why.append(f"It was a second start, after {restarted} of the chains got caught far from any likely values.")
    why += [
        f"Another attempt ({_in_brief(other)}) had {listed(its.faults()) or 'no fault'}."
        for other, its in tried
        if other is not posterior
    ]
    if verdict.faults():
        excuse = ", too few to withhold the answers for" if verdict.trusted else ""
        why.append(f"The draws have {listed(verdict.faults())}{excuse}.")
    posterior.why, posterior.trusted = tuple(why), verdict.trusted
    posterior.advice = () if verdict.trusted else advice_on(verdict, posterior.settings, inference)
    return posterior


def _describe_form(target: Target) -> list[str]:
    sentences = [
        f"{listed(names)} {'was' if len(names) == 1 else 'were'} {how} out, then drawn."
        for names, how in ((target.summed, "summed"), ([v.symbol.name for v in target.collapsed], "integrated"))
        if names
    ]
    partly = target.plan.pseudo_data
    centred = (
        "centred wherever a switch is on" if target.plan.jumping else "centred, as the data are strong enough for that"
    )
    forms = {
        "in non-centred form": [variable for variable in target.standardised if variable not in partly],
        "partly centred, by how much the data say of each element": [v for v in target.standardised if v in partly],
        centred: sorted(target.plan.centred, key=lambda v: v.symbol.serial),
    }
    return sentences + [f"The sampler took {_names(some)} {form}." for form, some in forms.items() if some]


def _names(variables: Iterable[Node]) -> str:
    return listed(dict.fromkeys(variable.symbol.name for variable in variables))


def _describe_tuning(posterior: SampledPosterior) -> str:
    settings = posterior.settings
    adaptation = "" if posterior.target.discrete else f", {'low-rank' if settings.low_rank else 'diagonal'} adaptation"
    return f"target_accept {settings.target_accept:g}{adaptation}"


def _in_brief(posterior: SampledPosterior) -> str:
    target = posterior.target
    form = ", partly centred" if target.plan.pseudo_data else ", non-centred" if target.standardised else ""
    jumps = ", with jumps" if target.discrete else ""
    return f"{posterior.settings.draws:,} draws, {_describe_tuning(posterior)}{form}{jumps}"


def _in_full(posterior: SampledPosterior) -> str:
    target, settings = posterior.target, posterior.settings
    if target.sampler == "direct":
        return f"Nothing was left to explore, so the {posterior.draw_count:,} draws are independent"
    jumps = f"HMC, with Metropolis jumps between the values of {_names(target.discrete)}," if target.discrete else ""
    sampler = jumps or "NUTS (nutpie)"
    chains = f"{settings.chains} chain{'s' if settings.chains > 1 else ''} of {settings.draws:,} draws"
    return f"{sampler} ran {chains} after {settings.warmup:,} of warmup ({_describe_tuning(posterior)})"
