"""Whether a run can be trusted, and if not, what went wrong in plain words."""

import math
from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.checks.shelves import unvisited_shelf
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.samplers.nuts import SamplerSettings
from specrunner.backends.mcmc.target.marginalisation import CountWindow
from specrunner.budgets import SMALLEST_ESS, TOLERATED_DIVERGENCES
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute, total
from specrunner.model.distributions import Finite
from specrunner.posterior.from_draws.convergence import rank_diagnostics
from specrunner.spec.records import Inference


@frozen
class Verdict:
    """`r_hat` is the worst, with whose it is and its limit. `ess` is the smallest, bulk or tail, with whose it is.

    `missed` of the `modes` were never visited. `overcentred` names an unknown that was centred more than is safe,
    and `shelf` one with mass far beyond its draws.
    """

    r_hat: tuple[float, str, float]
    ess: tuple[float, str]
    divergences: int
    draws: int
    modes: int
    missed: int
    overcentred: str = ""
    shelf: str = ""

    @property
    def mixed(self) -> bool:
        return self.r_hat[0] <= self.r_hat[2] and self.ess[0] >= SMALLEST_ESS and not self.missed

    @property
    def trusted(self) -> bool:
        unexplored = self.overcentred or self.shelf
        return self.mixed and self.divergences <= TOLERATED_DIVERGENCES * self.draws and not unexplored

    @property
    def flawless(self) -> bool:
        return self.trusted and not self.divergences

    @property
    def split(self) -> bool:
        """Whether the chains are held apart by a valley, which no setting cures."""
        return self.modes > 1 and bool(self.missed or self.r_hat[0] > budgets.STUCK_R_HAT)

    def faults(self) -> list[str]:
        (r_hat, unmixed, limit), (ess, slowest) = self.r_hat, self.ess
        faults = []
        if self.missed:
            faults.append(f"{self.missed} of {self.modes} modes never visited")
        if limit < r_hat < math.inf:
            faults.append(f"an R-hat of {math.ceil(min(r_hat, 1e3) * 1000) / 1000:g} for {unmixed}")
        if ess < SMALLEST_ESS:
            faults.append(f"an effective sample size of {int(ess)} for {slowest}")
        if self.overcentred:
            faults.append(f"{self.overcentred} more centred than the data allow")
        if self.shelf:
            faults.append(f"mass of {self.shelf} beyond the reach of the draws")
        if self.divergences:
            faults.append(f"{self.divergences:,} divergence{'s' if self.divergences > 1 else ''}")
        return faults


def verdict_on(posterior: SampledPosterior, earlier: Sequence[SampledPosterior] = ()) -> Verdict:
    """The verdict on a run. It has missed a mode if one of the `earlier` runs settled where it has no draws."""
    run, diagnostics = posterior.run, posterior.diagnostics
    worst = diagnostics.worst_r_hat()
    sizes = [(math.inf, ""), *((min(m.ess_bulk, m.ess_tail), name) for name, m in diagnostics.mixing.items())]
    if diagnostics.sampler != "direct":
        bulk, _, r_hat = (float(x[0]) for x in rank_diagnostics(run["lp"][None]))
        if r_hat > max(budgets.LOG_DENSITY_R_HAT, worst[0]):
            worst = (r_hat, "the log density", budgets.LOG_DENSITY_R_HAT)
        # Chains that never moved, or are too short to judge, have no R-hat at all.
        moved = (np.ptp(run["position"], axis=1) > 0).any(axis=1).all() and run["lp"].shape[1] >= 8
        if not moved or bulk < budgets.SETTLED_ESS:
            sizes.append((bulk if moved else 0.0, "the log density"))
    modes, missed = diagnostics.modes_found, diagnostics.modes_missed
    if not missed and any(_has_chain_apart(other, posterior) for other in earlier):
        modes, missed = max(modes, 1) + 1, 1
    shelf = unvisited_shelf(posterior.target, np.concatenate(run["position"]))
    return Verdict(worst, min(sizes), diagnostics.divergences, posterior.draw_count, modes, missed, shelf=shelf)


def _has_chain_apart(other: SampledPosterior, posterior: SampledPosterior) -> bool:
    """Whether some chain of the other attempt had settled where this one has no draw at all."""
    short = [p.unknown for p in posterior.model.priors if p.unknown.size <= budgets.ELEMENTS_COMPARED_ACROSS_ATTEMPTS]
    # What that attempt summed out only follows its other unknowns, and is costly to draw.
    for variable in (variable for variable in short if variable.symbol.name not in other.target.summed):
        (ours,), (theirs,) = posterior.draws([variable]), other.draws([variable])
        for chain in np.split(theirs, other.settings.chains):
            outside = ((chain < ours.min(axis=0)) | (chain > ours.max(axis=0))).mean(axis=0) > 0.9
            series = chain.reshape(len(chain), -1).T[np.ravel(outside), None]
            if len(series) and (rank_diagnostics(series)[0] > budgets.SETTLED_ESS).any():
                return True
    return False


def overflowing_windows(posterior: SampledPosterior) -> list[CountWindow]:
    """The windows whose count has mass near an artificial end."""
    windows = []
    for window in posterior.target.windows:
        chance, law = window.near_edge, posterior.target.conditionals.laws.get(window.variable)
        if isinstance(law, Finite):
            at_states = substitute(window.near_edge, {window.variable: law.values})
            chance = total(op.scaled(at_states, law.probabilities), [law.axis])
        if not posterior.draws([chance], budgets.PROBE_DRAWS)[0].mean(axis=0).max() <= budgets.COUNT_WINDOW_EDGE_MASS:
            windows.append(window)
    return windows


def advice_on(verdict: Verdict, settings: SamplerSettings, inference: Inference) -> tuple[str, ...]:
    """What the user can do about draws that are not trusted, in paragraphs."""
    advice = []
    if verdict.split:
        advice.append(
            f"The posterior has {verdict.modes} separate modes, and the chains do not move between them, so their "
            "shares are not known. If the components of a mixture can nearly swap, declare their means Ordered(...). "
            "With few unknowns, method: auto integrates over every mode."
        )
    elif verdict.r_hat[0] > budgets.DISAGREEING_R_HAT and verdict.draws >= SMALLEST_ESS:
        advice.append(
            f"The chains disagree about {verdict.r_hat[1]}. The data may not tell it apart from other unknowns: "
            "look for two that can trade off against each other, and remove one or give it a tighter prior."
        )
    elif not verdict.mixed:
        more = "Set a larger draws under inference"
        if inference.draws:
            more = "Raise draws under inference, or leave it out"
        advice.append(
            f"There are too few effective draws: each unknown needs {SMALLEST_ESS}, and an R-hat of at most "
            f"{verdict.r_hat[2]}. {more}. Standardizing the predictors and tightening very wide priors also help."
        )
    if verdict.divergences > TOLERATED_DIVERGENCES * verdict.draws or verdict.overcentred:
        higher = budgets.HIGHEST_TARGET_ACCEPT if settings.target_accept < budgets.HIGHEST_TARGET_ACCEPT else 0.999
        advice.append(
            "The sampler could not follow part of the posterior, so the draws may miss it. "
            + (f"Set target_accept: {higher} under inference. " if settings.target_accept < higher else "")
            + "A very wide prior on a scale is the usual cause: try HalfNormal on the sd, in the units of the data."
        )
    if verdict.shelf:
        advice.append(
            f"Much of the posterior of {verdict.shelf} is spread over hundreds of orders of magnitude next to a bound, "
            "where the data no longer tell values apart. Give it a prior without a steep pole, such as HalfNormal."
        )
    if inference.warmup is not None and inference.warmup < 200:
        advice.append("The warmup is too short for the sampler to tune itself: raise it, or leave it out.")
    return tuple(advice)
