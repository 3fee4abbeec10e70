"""A model part-way through elimination: what remains, and how to recover what has gone."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Literal

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions
from specrunner.elimination.chains.forward import sum_out_chain
from specrunner.elimination.chains.kalman import integrate_chains
from specrunner.elimination.factors import Joint
from specrunner.elimination.kernels import Integral, Kernel
from specrunner.elimination.orthogonal import OrthogonalBasis
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import choose, element, rewriter, without
from specrunner.graph.axes import element_names
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, positions, unknown, unknowns_of, walk
from specrunner.model.distributions import Distribution, Finite, Mixture, Point, is_family
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.variables import variable_of
from specrunner.model.log_joint import ancestral_priors, joint_prior_terms, law_factors, likelihood_factors
from specrunner.model.records import Model


@frozen
class EliminationStep:
    """One elimination. A `kernel` step also has the kernel that was recognised, and its integral.

    A `bounded` step is a `gaussian` one over unknowns of which some have bounds. A `kalman` step integrates out normal
    chains, and a `forward` one sums out a finite chain.
    """

    unknowns: tuple[Node, ...]
    how: Literal["gaussian", "bounded", "kernel", "matrix", "sum", "kalman", "forward"]
    kernel: Kernel | None = None
    integral: Integral | None = None


@frozen
class Reduction:
    """Every unknown of the model remains in `joint`, has a law given others, or is defined in terms of others.

    `indicators` are the unknowns that choose the components of mixture priors. `bases` have replaced coefficients whose
    design was ill conditioned.
    """

    joint: Joint
    laws: Mapping[Node, Distribution] = field(default_factory=dict)
    definitions: Mapping[Node, Node] = field(default_factory=dict)
    steps: tuple[EliminationStep, ...] = ()
    indicators: tuple[Node, ...] = ()
    bases: tuple[OrthogonalBasis, ...] = ()
    roundings: tuple[Node, ...] = ()  # by how much rounding in each least squares may move the log density

    def rebased(self, basis: OrthogonalBasis) -> "Reduction":
        """The reduction in the new coefficients of this basis."""
        joint = self.joint.map(basis.rewrite, [*(v for v in self.joint.unknowns if v not in basis.places), basis.new])
        log_jacobian = float(sum(pivot.ln() for pivot in basis.matrix.diagonal()))
        definitions = {**self.definitions, **{variable: variable for variable in basis.places}}
        return replace(
            self,
            joint=joint.plus((), [op.apply("named", log_jacobian, attr=op.APPROXIMATE)]),
            laws={variable: law.map(basis.rewrite) for variable, law in self.laws.items()},
            definitions={variable: basis.rewrite(value) for variable, value in definitions.items()},
            roundings=tuple(map(basis.rewrite, self.roundings)),
            bases=(*self.bases, basis),
        )

    def define(self, definitions: Mapping[Node, Node], fresh: Iterable[Node] = ()) -> "Reduction":
        """The reduction with unknowns replaced by expressions in others, of which the `fresh` ones are new unknowns."""
        change, fresh = rewriter(definitions), list(fresh)
        remaining = []
        for variable in self.joint.unknowns:
            if variable in definitions:
                remaining += [new for new in fresh if new in definitions[variable].unknowns]
            else:
                remaining.append(variable)
        return replace(
            self,
            joint=self.joint.map(change, remaining),
            roundings=tuple(map(change, self.roundings)),
            laws={variable: law.map(change) for variable, law in self.laws.items() if variable not in definitions},
            definitions={
                **{variable: change(x) for variable, x in self.definitions.items()},
                **{v: change(v) for v in definitions},
            },
        )

    def after(self, step: EliminationStep, terms: Iterable[Node], constraints: Iterable[Node] = ()) -> "Reduction":
        """The reduction in which these terms and constraints replace all that involved the step's unknowns."""
        joint = self.joint.split(step.unknowns)[1].plus((), terms, constraints)
        return replace(self, joint=joint, steps=(*self.steps, step))

    def with_law(self, variable: Node, law: Distribution) -> "Reduction":
        return replace(self, laws={**self.laws, variable: law})

    def fix(self, variable: Node, value: Node) -> "Reduction":
        """The reduction with one unknown held at a value, and each `where` that this decides replaced by its branch."""
        fixed = self.define({variable: value})
        roots = [*fixed.joint.terms, *fixed.joint.constraints, *fixed.definitions.values()]
        tests = {n.args[0] for n in walk(roots) if n.op == "where" and not n.args[0].unknowns and not n.args[0].axes}
        decided = rewriter({test: ONE if constant_value(test) else ZERO for test in tests})
        definitions = {key: decided(x) for key, x in fixed.definitions.items()}
        return replace(fixed, joint=fixed.joint.map(decided, fixed.joint.unknowns), definitions=definitions)

    def in_scalars(self, variable: Node) -> "Reduction":
        """The reduction with a vector unknown replaced by one unknown for each element. A simplex needs one fewer."""
        symbol = variable.symbol
        names = element_names(symbol.name, variable.axes)
        parts = [unknown(Symbol(name, symbol.discrete, symbol.low, symbol.high, symbol.states)) for name in names]
        elements = list(parts)
        if symbol.region == "simplex":
            length = variable.shape[-1]
            for last in range(length - 1, variable.size, length):
                elements[last] = op.sub(1, op.add(*parts[last - length + 1 : last]))
        whole = choose(flat_positions(variable.axes), elements)
        split = self.define({variable: op.arranged(op.spread(whole, variable.axes), variable.axes)}, parts)
        return replace(split, joint=_by_element(split.joint, frozenset(parts)))


def _by_element(joint: Joint, parts: frozenset[Node]) -> Joint:
    """The density with short terms and constraints split by element, so that each involves only its own `parts`."""

    def written_out(node: Node) -> list[Node]:
        if len(node.unknowns & parts) < 2 or node.size > budgets.ELEMENTS_WRITTEN_OUT:
            return [node]
        return [element(node, index) for index in np.ndindex(node.shape)]

    terms, constraints = (
        [x for node in nodes for x in written_out(node)] for nodes in (joint.terms, joint.constraints)
    )
    return Joint().plus(joint.unknowns, terms, constraints)


def split_mixture(variable: Node, law: Mixture, *, forward: bool = False) -> tuple[Node, dict[Node, Distribution]]:
    """The variable as a choice among new ones, one for each component; and their laws, the indicator's first."""
    name = variable.symbol.name
    which = Finite(positions(law.axis), law.weights, law.axis)
    indicator = variable_of(f"the component of {name}", which, without(variable.axes, law.event), forward=forward)
    laws: dict[Node, Distribution] = {indicator: which}
    options = []
    for component in law.components:
        if isinstance(component, Point):
            options.append(component.value)
        else:
            options.append(variable_of(name, component, variable.axes, forward=forward))
            laws[options[-1]] = component
    return op.arranged(op.spread(choose(indicator, options), variable.axes), variable.axes), laws


def can_be_drawn(variable: Node, law: Distribution) -> bool:
    """Whether a prior is proper and does not depend on its own variable, as a series' gaps do through its lags."""
    return law.proper and variable not in law.parents()


def factorise(model: Model) -> Reduction:
    """The model's log joint, before any elimination but that of chains, which every method does.

    An unknown on which nothing observed depends keeps its prior as its law. A mixture prior becomes an indicator and
    one unknown for each component.
    """
    _, terms, constraints = likelihood_factors(model)
    terms += joint_prior_terms(model)
    laws = {prior.unknown: prior.distribution for prior in model.priors}
    undrawable = [variable for variable, law in laws.items() if not can_be_drawn(variable, law)]
    # A chain's elements have distributions in closed form only once it has been through the filter.
    lone_chains = [variable for variable, law in laws.items() if isinstance(law, Chain) and not law.parents()]
    needed = ancestral_priors(model, [*unknowns_of([*terms, *constraints]), *undrawable, *lone_chains])
    pending = [(prior.unknown, laws.pop(prior.unknown)) for prior in needed]
    unmixed, definitions, indicators = {}, {}, []
    while pending:
        variable, law = pending.pop(0)
        if isinstance(law, Mixture) and not law.discrete:
            definitions[variable], parts = split_mixture(variable, law)
            indicators.append(next(iter(parts)))
            pending[:0] = parts.items()
        else:
            unmixed[variable] = law
    reduction = _with_priors(
        Reduction(Joint().plus((), terms, constraints), laws, indicators=tuple(indicators)), unmixed
    )
    for variable, choice in definitions.items():
        reduction = reduction.define({variable: choice})
    return reduction


def _with_priors(reduction: Reduction, priors: Mapping[Node, Distribution]) -> Reduction:
    """The reduction times these priors, without the chains among them that a filter can take out."""
    chains = {variable: law for variable, law in priors.items() if isinstance(law, Chain)}
    finite = [variable for variable in chains if variable.symbol.discrete]
    _, terms, tests = law_factors({variable: law for variable, law in priors.items() if variable not in finite})
    reduction = replace(reduction, joint=reduction.joint.plus(priors, terms, tests))
    # Children first, so that the priors still to come do not involve the chain at hand.
    for variable in reversed(finite):
        if summed := sum_out_chain(variable, chains[variable], reduction.joint.split([variable])[0]):
            reduction = reduction.after(EliminationStep((variable,), "forward"), summed[0]).with_law(
                variable, summed[1]
            )
        else:
            reduction = replace(reduction, joint=reduction.joint.plus(*law_factors({variable: chains[variable]})))
    normal = {v: law.links for v, law in chains.items() if is_family(law.step, "Normal")}
    for variable, links in normal.items():
        alike = [v for v, own in normal.items() if own.time is links.time and (own.order == links.order).all()]
        for block in ([v for v in alike if v in reduction.joint.unknowns], [variable]):
            if variable in reduction.joint.unknowns and (integral := integrate_chains(block, links, reduction.joint)):
                step = EliminationStep(tuple(block), "kalman")
                reduction = reduction.after(step, integral.terms).define(integral.definitions)
    return reduction
