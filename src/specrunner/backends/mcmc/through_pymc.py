"""Sampling the plain PyMC model with `pm.sample`, under our checks: when asked to, or if our own code cannot load."""

from dataclasses import replace
from importlib.metadata import version

from specrunner import budgets
from specrunner.backends.mcmc.cache import Arrays, cached_arrays, digest
from specrunner.backends.mcmc.checks.propriety import refuse_improper
from specrunner.backends.mcmc.checks.verdict import advice_on, verdict_on
from specrunner.backends.mcmc.compiler.linking import source_digest
from specrunner.backends.mcmc.explanation import Tried
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.sample import sample_posterior
from specrunner.backends.mcmc.samplers import nuts
from specrunner.backends.mcmc.target.density import Parameterisation, Target, target_of
from specrunner.backends.mcmc.tuning import retry_settings
from specrunner.backends.progress import Progress
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.factors import Joint
from specrunner.errors import SpecError, listed
from specrunner.model.expressions.size_limits import refuse_too_many_draws
from specrunner.model.log_joint import likelihood_factors, prior_factors
from specrunner.model.records import Model
from specrunner.model.symmetry import label_symmetries, priors_behind_data
from specrunner.numerics.native import machine
from specrunner.spec.records import Inference

_SOURCES = ("backends/**/*.py", "backends/programs/*.txt", "geometry/**/*.py", "budgets.py")
_OURS = "The plain model is not reparameterised, and nothing in it is summed out. The method auto does both."


def sample_by_any_engine(model: Model, inference: Inference, progress: Progress) -> SampledPosterior:
    """The posterior from our own sampler; or from PyMC's, if that was asked for or ours cannot load."""
    if inference.method == "pymc" and model.priors:
        return _sample_plainly(model, inference, progress)
    try:
        return sample_posterior(model, inference, progress)
    except (ImportError, OSError, RuntimeError, AttributeError):
        if not (missing := _unloadable()):
            raise
    posterior = _sample_plainly(model, inference, progress, numba="llvmlite" not in missing)
    posterior.why = (f"PyMC did the sampling, since {listed(missing)} could not be loaded here.", *posterior.why)
    return posterior


def _unloadable() -> list[str]:
    """The libraries of our compiled path that fail to load."""
    missing = []
    for name, load in (("llvmlite", machine.processor), ("nutpie", nuts._library)):
        try:
            load()
        except (ImportError, OSError, RuntimeError, AttributeError):
            missing.append(name)
    return missing


def _sample_plainly(model: Model, inference: Inference, progress: Progress, numba: bool = True) -> SampledPosterior:
    """The first trusted attempt, or else the last."""
    from specrunner.backends.mcmc.samplers.plain_chains import PlainSampler

    # An unknown that no data depend on might follow one label, and would not move with it.
    symmetries = label_symmetries(model) if len(priors_behind_data(model)) == len(model.priors) else []
    posed, plain = target_of(model), _plain_target(model)
    refuse_improper(model, posed)
    settings = nuts.SamplerSettings(
        draws=inference.draws or budgets.PLAIN_DRAWS,
        warmup=budgets.LONG_WARMUP if inference.warmup is None else inference.warmup,
        chains=inference.chains or 4,
        target_accept=inference.target_accept or budgets.PLAIN_TARGET_ACCEPT,
        low_rank=False,
        seed=inference.seed or 0,
    )
    refuse_too_many_draws(settings.warmup + settings.draws, settings.chains, plain.size, model.priors[0].span)
    sampler, tried = PlainSampler(model, posed, plain, numba, progress), list[Tried]()
    code = [*map(version, ("pymc", "pytensor", "numpy")), source_digest(*_SOURCES), numba, sampler.script.source()]
    data = [part for datum in sampler.script.data.values() for part in (datum.values, datum.values.shape)]
    sizes = [len(labels) for labels in sampler.script.coords.values()]

    def chains() -> Arrays:
        try:
            return sampler.chains(settings)
        except nuts.SamplerFailed as error:
            raise SpecError(model.priors[0].span, f"PyMC could not sample this model: {error}", _OURS) from error

    while True:
        run = cached_arrays(digest([*code, *data, sizes, settings]), chains)
        posterior = SampledPosterior(model, plain, settings, run, symmetries)
        posterior.libraries = ("pymc", "pytensor", *["numba"] * numba)
        verdict = verdict_on(posterior, [earlier for earlier, _ in tried])
        if run["stuck"].any():
            verdict = replace(verdict, ess=(0.0, sampler.script.switches[int(run["stuck"].argmax())]))
        tried.append((posterior, verdict))
        wanted, _ = retry_settings(tried, inference)
        draws = min(wanted.draws, settings.draws * budgets.PLAIN_RETRY_DRAWS_FACTOR)
        again = replace(settings, draws=draws, target_accept=wanted.target_accept)
        if verdict.trusted or verdict.split or again == settings or len(tried) == budgets.PLAIN_ATTEMPTS:
            break
        settings = again
    why = [
        f"pm.sample ran {settings.chains} chain{'s' * (settings.chains > 1)} of {settings.draws:,} draws after "
        f"{settings.warmup:,} of warmup on the plain PyMC model (target_accept {settings.target_accept:g}).",
        *(f"An earlier attempt had {listed(its.faults())}." for _, its in tried[:-1]),
        *(symmetry.statement() for symmetry in posterior.symmetries),
    ]
    if verdict.faults():
        excuse = ", too few to withhold the answers for" if verdict.trusted else ""
        why.append(f"The draws have {listed(verdict.faults())}{excuse}.")
    posterior.why, posterior.trusted = tuple(why), verdict.trusted
    if not verdict.trusted:
        posterior.advice = (*advice_on(verdict, settings, inference), *[_OURS] * (inference.method == "pymc"))
    return posterior


def _plain_target(model: Model) -> Target:
    """The model as written, whose coordinates are its unknowns themselves."""
    joint = Joint().plus(*prior_factors(model, model.priors)).plus(*likelihood_factors(model))
    return Target(joint, Conditionals({}, {}), {}, {}, (), (), (), Parameterisation())
