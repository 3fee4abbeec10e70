"""From a prepared model to its posterior, by the first method that fits."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.backends.progress import Progress, silent
from specrunner.backends.quadrature.bounded.plan import over_bounded_coefficients
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.explanation import explain, listed_names
from specrunner.backends.quadrature.grids.partition import continuous_in, require_few_dimensions
from specrunner.backends.quadrature.grids.subdomain import SlowerThanSampling, TooHard
from specrunner.backends.quadrature.plan import dimensions, plan_elimination, unreduced
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.backends.sympy.closed_posterior import with_closed_integrals
from specrunner.backends.sympy.integrals import has_integrable_form
from specrunner.budgets import GRID_DIMENSIONS
from specrunner.elimination.discrete import state_count
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint
from specrunner.elimination.processes import jitter_shares
from specrunner.elimination.reduction import Reduction, can_be_drawn, factorise
from specrunner.errors import NoAnswer, SpecError
from specrunner.frozen import frozen
from specrunner.graph.interpreter import work_of
from specrunner.graph.nodes import Node, walk
from specrunner.model.distributions import Distribution
from specrunner.model.records import Model
from specrunner.numerics.quadrature.lattice import MassOutOfReach
from specrunner.posterior.interface import Posterior
from specrunner.spec.records import Inference

_UNBOUNDED = (
    "its mass goes on as far as can be followed, so it may be improper. "
    "Give these proper priors, and centre any predictor that lies far from zero"
)


def solve(model: Model, inference: Inference, progress: Progress = silent) -> Posterior:
    """The posterior, by the method asked for or the first that fits. Raises `SpecError` if there is none."""
    try:
        posterior = _solve(model, inference, progress)
    except Improper as improper:
        raise _improper_error(model, improper) from None
    if posterior.trusted:
        _verify_normalisers(model, posterior)
        _count_jitter(model, posterior)
    return posterior


def _solve(model: Model, inference: Inference, progress: Progress) -> Posterior:
    asked, why = inference, "MCMC was asked for."
    inference = asked.model_copy(update={"method": "mcmc"}) if asked.method == "pymc" else asked
    method = inference.method
    reductions: list[Reduction] = []
    postponed = False

    def integrated(worthwhile: float) -> IntegratedPosterior:
        plainly = partial(_integrated, model, inference, worthwhile)
        boxed = (
            None if method == "exact" else over_bounded_coefficients(model, reductions, partial(plainly, closing=False))
        )
        return boxed or plainly(reductions)

    # Even where the answer will be sampled, integration is the way to know that there is one.
    if method != "mcmc" or model.improper_priors:
        try:
            reductions = _reductions(model, method)
            found = integrated(
                _sampling_work(model) if method == "auto" and any(map(dimensions, reductions)) else np.inf
            )
            if method != "mcmc":
                return found
        except TooHard as obstacle:
            if method in ("exact", "quadrature"):
                hint = "With method: auto, the first method that fits is used."
                span = inference.span if inference.span.excerpt else model.scenario.priors[0].span
                raise SpecError(span, f"The method {method} cannot solve this model: {obstacle}.", hint) from None
            if method == "auto":
                why, postponed = f"The model was sampled, because {obstacle}.", isinstance(obstacle, SlowerThanSampling)
    from specrunner.backends.mcmc.through_pymc import sample_by_any_engine

    sampled = sample_by_any_engine(model, asked, progress)
    if postponed and not sampled.trusted:
        with suppress(TooHard):
            return integrated(np.inf)
    sampled.why = (why, *sampled.why)
    sampled.unsolved = tuple(dict.fromkeys(v for reduction in reductions for v in reduction.joint.unknowns))
    return sampled


def _integrated(
    model: Model, inference: Inference, worthwhile: float, reductions: list[Reduction], closing: bool = True
) -> IntegratedPosterior:
    """The exact or quadrature posterior. Raises `TooHard` with what stands in the way, or `Improper`.

    `closing` lets SymPy try the integrals that remain.
    """
    for reduction in reductions:
        for part in reduction.joint.components():
            require_few_dimensions(part)
    branches = _branches(model, reductions, budgets.QUADRATURE_OPERATIONS[inference.method], worthwhile)
    exact = all(branch.log_mass.exact for branch in branches)
    method = "exact" if exact else "quadrature"
    seed, count = inference.seed or 0, _draw_count(inference)
    improper = next((prior.unknown.symbol.name for prior in model.improper_priors), None)
    posterior = IntegratedPosterior(branches, method, explain(branches), seed, count, improper)
    if closing and not exact and inference.method in ("auto", "exact"):
        posterior = with_closed_integrals(posterior, insist=inference.method == "exact")
    if inference.method == "exact" and not posterior.closed_form:
        remaining = [v for branch in branches for grid in branch.grids if not grid.finite for v in grid.joint.unknowns]
        raise TooHard(f"no closed form was found for the integral or sum over {listed_names(remaining)}")
    return posterior


def _reductions(model: Model, method: str) -> list[Reduction]:
    """What is left to integrate in each branch."""
    start = factorise(model)
    reductions = plan_elimination(start)
    size = sum(variable.size for variable in start.joint.unknowns)
    if start.indicators or not 0 < size <= budgets.UNKNOWNS_LEFT_UNELIMINATED:
        return reductions
    plain = unreduced(start)
    if not any(map(dimensions, reductions)):
        return [plain] if method == "quadrature" else reductions
    # SymPy does better with the density as it was written than with part of it integrated.
    for_sympy = method in ("auto", "exact") and all(map(has_integrable_form, plain.joint.components()))
    return [plain] if for_sympy else reductions


def _sampling_work(model: Model) -> float:
    """The operations of a grid that would take about as long as sampling, which sums over a discrete unknown."""
    joint = factorise(model).joint
    states = max(filter(np.isfinite, map(state_count, joint.unknowns)), default=1)
    work = sum(work_of(node) for node in walk(joint.terms, lambda node: node.unknowns) if node.unknowns and node.args)
    return budgets.SAMPLER_START_WORK + budgets.SAMPLER_EVALUATIONS * work * states


def _draw_count(inference: Inference) -> int:
    return max(budgets.INDEPENDENT_DRAWS, (inference.draws or 0) * (inference.chains or 4))


def _branches(model: Model, reductions: list[Reduction], operations: float, worthwhile: float = np.inf) -> list[Branch]:
    """The branches that have mass, each with its grids. Raises if their total is infinite, undefined or 0."""
    branches = []
    for reduction in reductions:
        try:
            branches.append(Branch(reduction, operations, worthwhile))
        except Improper as improper:
            # Along one ray of several dimensions a density may grow in a funnel that holds no mass.
            if dimensions(reduction) > 1 and not model.improper_priors:
                raise TooHard(
                    f"the density does not fall off along a line in {listed_names(improper.unknowns)}, as in a funnel"
                ) from None
            raise
        except TooHard as obstacle:
            escapes = isinstance(obstacle.__cause__, MassOutOfReach) and dimensions(reduction) <= GRID_DIMENSIONS
            if escapes and model.improper_priors:
                raise Improper(continuous_in(reduction.joint), _UNBOUNDED, certain=False) from None
            raise
    masses = np.array([branch.log_mass.values[0] for branch in branches])
    if np.isposinf(masses).any():
        raise Improper([prior.unknown for prior in model.priors], "its integral diverges")
    span = (model.scenario.likelihood or model.scenario.priors)[0].span
    if np.isnan(masses).any():
        hint = "Look for a zero sd, or a value on the edge of its support."
        raise SpecError(span, "The density of these data is undefined.", hint)
    if not np.isfinite(masses).any():
        hint = "Every value that the priors allow gives them probability 0."
        raise SpecError(span, "These data are impossible under this model.", hint)
    return [branch for branch, mass in zip(branches, masses, strict=True) if np.isfinite(mass)]


def _improper_error(model: Model, improper: Improper) -> SpecError:
    involved = {variable.symbol.name.partition("[")[0] for variable in improper.unknowns}
    priors = [prior for prior in model.priors if prior.unknown.symbol.name in involved] or list(model.priors)
    culprit = next((prior for prior in priors if not prior.distribution.proper), priors[0])
    if not improper.certain:
        message = f"The posterior of {listed_names(improper.unknowns)} cannot be computed: {improper.reason}."
        return SpecError(culprit.span, message)
    hint = "Look for data that the model can fit perfectly."
    if model.improper_priors:
        hint = "Give it a proper prior, or more data."
    return SpecError(
        culprit.span, f"The posterior is improper in {listed_names(improper.unknowns)}: {improper.reason}.", hint
    )


def _verify_normalisers(model: Model, posterior: Posterior) -> None:
    """Refuse a custom density whose numerical normaliser is inaccurate at likely values of its parents."""
    for check in model.constant_checks:
        check(posterior.draws)
    for gap, span in model.approximations:
        (gaps,) = posterior.draws([gap], budgets.PROBE_DRAWS)
        if np.quantile(np.abs(np.nan_to_num(gaps, nan=np.inf)).clip(max=1), 0.99) >= budgets.NORMALISER_TOLERANCE:
            hint = "Write the density in a form whose integral does not depend on the unknowns, or narrow its bounds."
            message = "This density could not be normalised accurately for all likely values of its parents."
            raise SpecError(span, message, hint)


def _count_jitter(model: Model, posterior: Posterior) -> None:
    """Add to the stated errors what the jitter of a Gaussian process may have moved, and refuse if that is much."""
    if not any(prior.unknown.symbol.process for prior in model.priors):
        return
    for variable, node in jitter_shares(factorise(model).joint).items():
        share = float(np.quantile(posterior.draws([node], budgets.PROBE_DRAWS)[0], 0.9))
        if not share < budgets.JITTER_TOLERANCE:
            message = f"The noise is too small beside {variable.symbol.name}: rounding would outweigh it."
            hint = "Keep the noise's sd above about 1e-4 of the process's."
            raise SpecError(model.prior_of(variable).span, message, hint)
        if isinstance(posterior, IntegratedPosterior):
            posterior.jitter += share


@frozen(eq=False)
class _Unintegrated(Distribution):
    """Stands for a joint prior that may well be proper, so that a query of it is refused for the true reason."""

    names: str

    def parents(self) -> frozenset[Node]:
        raise NoAnswer(f"The joint prior of {self.names} could not be integrated. To sample it, leave out the data.")


def solve_prior(model: Model, inference: Inference) -> Posterior:
    """The distribution before the data. Unknowns with improper priors are left undefined; the others still answer."""
    laws = {prior.unknown: prior.distribution for prior in model.priors}
    laws = {variable: law for variable, law in laws.items() if can_be_drawn(variable, law)}
    joint_priors = tuple(joint for joint in model.joint_priors if joint.log_normaliser)
    defined = set(laws).union(*(joint.unknowns for joint in joint_priors))
    priors = tuple(prior for prior in model.priors if prior.unknown in defined)
    branches = []
    if joint_priors and all(prior.distribution.parents() <= defined for prior in priors):
        with suppress(TooHard, Improper):
            start = factorise(replace(model, priors=priors, joint_priors=joint_priors, observations=()))
            branches = _branches(model, plan_elimination(start), budgets.QUADRATURE_OPERATIONS["auto"])
    if not branches:
        too_large = {
            v: _Unintegrated(listed_names(joint.unknowns)) for joint in model.joint_priors for v in joint.unknowns
        }
        branches = [Branch(Reduction(Joint(), {**laws, **too_large}), 0)]
    return IntegratedPosterior(branches, "exact", (), inference.seed or 0, _draw_count(inference))
