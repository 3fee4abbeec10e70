"""The evidence from draws, by bridge sampling (Meng and Wong), with Frühwirth-Schnatter's error."""

import math

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.target.density import Target
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import evaluate
from specrunner.numerics.elementary import logsumexp
from specrunner.posterior.from_draws.heavy_tails import unseen_part
from specrunner.posterior.from_draws.sample import Sample
from specrunner.posterior.measured import Measured

_UNRELIABLE = (
    "Bridge sampling cannot give the evidence reliably from these draws. "
    "Set a larger draws under inference, or compare models by LOO."
)


@frozen
class _Normal:
    """A normal density. `root` is the Cholesky factor of its correlations, or None if there are none."""

    mean: np.ndarray
    sd: np.ndarray
    root: np.ndarray | None

    @classmethod
    def fitted(cls, x: np.ndarray) -> "_Normal":
        """The fit to rows of draws, with the correlations shrunk as far as suits the last quarter of them."""
        cut = len(x) * 3 // 4
        trials = zip(cls._shrunk(x[:cut]), cls._shrunk(x), strict=True)
        return max(trials, key=lambda pair: pair[0].log_density(x[cut:]).mean())[1]

    @classmethod
    def _shrunk(cls, x: np.ndarray) -> "list[_Normal]":
        mean, sd, size = x.mean(axis=0), x.std(axis=0).clip(1e-150), x.shape[1]
        if not 1 < size <= budgets.BRIDGE_DENSE_COORDINATES:
            return [cls(mean, sd, None)]
        z = (x - mean) / sd
        matrices = ((1 - s) * (z.T @ z) / len(x) + s * np.eye(size) for s in budgets.BRIDGE_SHRINKAGES)
        return [cls(mean, sd, np.linalg.cholesky(matrix)) for matrix in matrices]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        z = rng.standard_normal((count, len(self.mean)))
        return self.mean + self.sd * (z if self.root is None else z @ self.root.T)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        z, scales = (x - self.mean) / self.sd, self.sd * math.sqrt(2 * math.pi)
        if self.root is not None:
            z, scales = np.linalg.solve(self.root, z.T).T, scales * np.diagonal(self.root)
        return -np.square(z).sum(axis=1) / 2 - np.log(scales).sum()


def _kept_columns(target: Target) -> np.ndarray:
    """Which coordinates can vary freely. Plain PyMC's include whole simplexes and correlation matrices."""
    masks = {node: np.ones(node.shape, bool) for node in target.free}
    for node, mask in masks.items():
        if node.symbol.region == "simplex":
            mask[..., -1] = False
        elif node.symbol.region == "correlation":
            mask &= np.triu(mask, 1)
    return np.concatenate([mask.ravel() for mask in masks.values()])


def _log_density(target: Target, x: np.ndarray) -> np.ndarray:
    """The target's log density at rows of the kept coordinates, from which the others follow."""
    positions, possible = np.zeros((len(x), target.size)), np.ones(len(x), bool)
    positions[:, _kept_columns(target)] = x
    for node, values in target.bindings(positions).items():
        if node.symbol.region == "simplex":
            values[..., -1] = 1 - values.sum(axis=-1)
        elif node.symbol.region == "correlation":
            values += values.swapaxes(-1, -2) + np.eye(node.shape[-1])
            possible &= (np.linalg.eigvalsh(values) > 0).reshape(len(x), -1).all(axis=1)
        positions[:, target.places[node]] = values.reshape(len(x), -1)
    return np.where(possible, np.fmax(target.log_density(positions), -np.inf), -np.inf)


class _Proposal:
    """A density like that of some draws: a normal for each frequent discrete state, and one for all the others.

    Among those others, each discrete coordinate takes its values independently, as often as it did in the draws.
    """

    def __init__(self, x: np.ndarray, discrete: np.ndarray) -> None:
        _, state, counts = np.unique(x[:, discrete], axis=0, return_inverse=True, return_counts=True)
        enough = budgets.BRIDGE_STATE_DRAWS * (1 + np.sum(~discrete))
        frequent = [s for s in np.argsort(-counts)[: budgets.BRIDGE_STATES] if counts[s] >= enough]
        groups = [*(x[state == s] for s in frequent), x[~np.isin(state, frequent)]]
        self.groups = [group for group in groups if len(group) >= min(enough, len(x) / 4)]
        self.normals = [_Normal.fitted(group[:, ~discrete]) for group in self.groups]
        self.weights, self.discrete = np.array([len(g) for g in self.groups]) / sum(map(len, self.groups)), discrete

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        x, chosen = np.empty((count, len(self.discrete))), rng.choice(len(self.weights), count, p=self.weights)
        for i, (group, normal) in enumerate(zip(self.groups, self.normals, strict=True)):
            rows = np.flatnonzero(chosen == i)
            x[np.ix_(rows, ~self.discrete)] = normal.draw(len(rows), rng)
            for column in np.flatnonzero(self.discrete):
                x[rows, column] = rng.choice(group[:, column], len(rows))
        return x

    def log_density(self, x: np.ndarray) -> np.ndarray:
        logs = np.log(self.weights)[:, None] + [normal.log_density(x[:, ~self.discrete]) for normal in self.normals]
        for own, group in zip(logs, self.groups, strict=True):
            for seen, values in zip(np.sort(group[:, self.discrete].T), x[:, self.discrete].T, strict=True):
                own += np.log((seen.searchsorted(values, "right") - seen.searchsorted(values)) / len(seen))
        return np.logaddexp.reduce(logs)


@np.errstate(all="ignore")
def log_evidence(target: Target, positions: np.ndarray, seed: int) -> Measured:
    """The log integral of the target's joint density, from `positions` by chain and draw. May raise `NoAnswer`."""
    chains, length, size = positions.shape
    # The sampler's density leaves out the constants, among them those of what was summed or integrated out.
    first = positions[0, :1]
    constant = evaluate(grand_total(target.joint.terms), target.bindings(first), 1)[0] - target.log_density(first)[0]
    if not size:
        return Measured(np.array(constant), np.array(1e-12 * abs(constant)))
    wanted = np.clip(budgets.BRIDGE_VALUES // size, *budgets.BRIDGE_DRAWS)
    # A proposal that was fitted to the very draws that it is compared with would bias the result.
    halves = np.array_split(positions[:, :: math.ceil(chains * length / wanted)], 2, axis=1)
    kept = _kept_columns(target)
    earlier, later = (half.reshape(-1, size)[:, kept] for half in halves)
    if len(later) < budgets.BRIDGE_OVERLAP_DRAWS:
        raise NoAnswer(_UNRELIABLE)
    proposal = _Proposal(earlier, np.concatenate([np.full(v.size, v.symbol.discrete) for v in target.free])[kept])
    proposed = proposal.draw(2 * len(later), np.random.default_rng([seed, 2]))
    ours, theirs = (_log_density(target, x) - proposal.log_density(x) for x in (later, proposed))
    value, error = _bridged(ours, theirs, chains)
    return Measured(np.array(constant + value), np.array(error), drawn=True)


def _bridged(ours: np.ndarray, theirs: np.ndarray, chains: int) -> tuple[float, float]:
    """The log normaliser and its error, from the log ratios of target to proposal at the draws of each."""
    odds, value = math.log(len(theirs) / len(ours)), float(np.median(ours))
    for _ in range(200):
        # The chance that each draw came from the other density, if `value` is right.
        as_proposed, as_target = -np.logaddexp(0, ours - value - odds), -np.logaddexp(0, value + odds - theirs)
        step = float(logsumexp(as_target) - logsumexp(as_proposed))
        value += step
        if not abs(step) > 1e-9:
            break
    errors, overlaps = [], []
    for logs, runs in ((as_proposed, chains), (as_target, None)):
        terms = np.exp(logs - logsumexp(logs))[None] * len(logs)
        errors += [Sample(terms, np.ones(len(logs), bool), runs).error_of_mean(terms)[0], unseen_part(terms)[0][0]]
        overlaps.append(np.exp(logsumexp(logs)))
    error = math.hypot(*errors)
    overlapping = np.min(overlaps) >= budgets.BRIDGE_OVERLAP_DRAWS
    if not (abs(step) < 1e-4 and overlapping and error <= budgets.BRIDGE_LARGEST_ERROR):
        raise NoAnswer(_UNRELIABLE)
    return value, error
