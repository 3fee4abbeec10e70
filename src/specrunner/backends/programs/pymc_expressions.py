"""Nodes as PyTensor expressions in a script. An expression's dimensions are its node's axes, in order."""

import keyword
from collections.abc import Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.backends.programs.names import Names
from specrunner.backends.programs.program import Program, Unstated, has_whole_bounds
from specrunner.backends.programs.writer import (
    ATOM,
    LOOSE,
    PRODUCT,
    SUM,
    WIDTH,
    Code,
    Kind,
    Writer,
    diagonal_entries,
    index_name,
    is_number,
    listed_items,
    renaming,
    settled,
)
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, without
from specrunner.graph.axes import Axis, Label
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, positions, walk
from specrunner.graph.operations import OPERATIONS

_SCRIPT_NAMES = (
    "np pm pt pytensor transforms data coords model idata value Density Ordered float zip dict len print range"
)
_RESERVED = (*keyword.kwlist, *_SCRIPT_NAMES.split())
_LONGEST_WRITTEN_LIST = 12


class PyMCExpressions(Writer):
    """`body` has the statements inside `with pm.Model()`. `labels` are the names that PyMC and ArviZ see."""

    language, title, power_sign, function_prefix = "pymc", "PyMC", "**", "pt."
    not_finite = {"inf": "np.inf", "-inf": "-np.inf", "nan": "np.nan"}  # noqa: RUF012
    switch = "pt.switch({}, {}, {})"
    tests = {name: f"pt.{name}({{}}, {{}})" for name in ("lt", "le", "eq")} | {
        "ne": "pt.neq({}, {})",
        "and": "pt.neq({}, 0) & pt.neq({}, 0)",
        "or": "pt.neq({}, 0) | pt.neq({}, 0)",
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program, Names(_RESERVED))
        self.labels = Names(["chain", "draw"])
        self.keys = Names(())
        self.body: list[str] = []
        self.coords: dict[str, Sequence[Label]] = {}
        self.dimensions: dict[Axis, str] = {}
        self.containers: dict[str, str] = {}
        own = [*(p.unknown.symbol.name for p in program.priors), *(line.name for line in program.lines)]
        own += [name for name, *_ in program.derived]
        own += [f"{line.name}_{part}" for line in program.lines if line.imputed for part in ("observed", "unobserved")]
        # The shortest come first, so that no name is taken by a longer one that was cleaned.
        self.own = {name: (self.names.new(name), self.labels.new(name)) for name in sorted(dict.fromkeys(own), key=len)}
        self.defined: set[str] = set()
        self.label_of: dict[str, str] = {}
        # While a function of this variable is written, the identifiers that it needs are gathered.
        self.argument: Node | None = None
        self.needed: dict[str, None] = {}

    def named(self, name: str) -> tuple[str, str]:
        """The identifier and the PyMC name for one of the spec's names, or for something new."""
        if name in self.own and name not in self.defined:
            self.defined.add(name)
            return self.own[name]
        return self.names.new(name), self.labels.new(name)

    def declare(self, name: str, function: str, arguments: Sequence[str], axes: Sequence[Axis]) -> str:
        """Write a variable of the model, and return its identifier."""
        identifier, label = self.named(name)
        self.label_of[identifier] = label
        self.write(f"{identifier} = {function}", [f'"{label}"', *arguments, *self.dims(axes)])
        return identifier

    def write(self, head: str, arguments: Sequence[str]) -> None:
        line = f"{head}({', '.join(arguments)})"
        self.body += [line] if len(line) <= WIDTH else [f"{head}(", *(f"    {each}," for each in arguments), ")"]

    def dims(self, axes: Sequence[Axis]) -> list[str]:
        """The keyword argument that names these axes, if there are any."""
        for axis in axes:
            if axis not in self.dimensions:
                name = "row" if axis.holds_rows and not axis.name else axis.name or f"{self.subject}_dim"
                name = self.dimensions.get(axis.base, f"{name}_dim" if name in self.own or name in self.data else name)
                self.dimensions[axis] = self.labels.new(name)
                self.coords[self.dimensions[axis]] = axis.labels
        quoted = [f'"{self.dimensions[axis]}"' for axis in axes]
        return [f"dims=({', '.join(quoted)})" if len(axes) > 1 else f"dims={quoted[0]}"] if axes else []

    def data_name(self, wanted: str) -> str:
        return self.keys.new(wanted)

    def container(self, node: Node, kind: Kind = "real", name: str | None = None) -> Code:
        """A constant as `pm.Data`, or written out if it is a number or a short list of the spec's."""
        if is_number(node):
            return self.number(node)
        short = node.literal and len(node.axes) == 1 and node.size <= _LONGEST_WRITTEN_LIST and kind == "real"
        if short and not name and np.isfinite(values := constant_value(node)).all():
            return Code(f"np.array({(values + 0.0).tolist()})")
        key = self.datum(node, kind, name)
        if key not in self.containers:
            dims = self.dims(node.axes)
            identifier, label = self.named(f"{key}_data" if key in self.labels.taken else key)
            if np.isnan(self.data[key].values).any():  # which pm.Data refuses
                self.body.append(f'{identifier} = pt.as_tensor(data["{key}"])')
            else:
                self.write(f"{identifier} = pm.Data", [f'"{label}"', f'data["{key}"]', *dims])
            self.containers[key] = identifier
        return self._reference(self.containers[key], node)

    def _reference(self, identifier: str, node: Node) -> Code:
        if self.argument and node is not self.argument:
            if node.axes != self.argument.axes[len(self.argument.axes) - len(node.axes) :]:
                raise Unstated("a density whose parameters lie along other axes")
            self.needed[identifier] = None
        return Code(identifier)

    def code(self, node: Node) -> Code:
        """The node's expression. Whatever it needs that has a name is written first."""
        node = node if node in self.derived else settled(node)
        if node not in self.known:
            if self.is_datum(node):
                return self.container(node)
            elementwise = node.op in op.ELEMENTWISE or node.op == "broadcast"
            if self.argument and self.argument in node.unknowns:
                if not elementwise:
                    raise Unstated("a density that does not go element by element")
                return self._computed(node)
            if not (self.stands_apart(node) or (self.argument and not elementwise)):
                return self._computed(node)
            self.define(self.derived.get(node), node)
        return self._reference(self.known[node], node)

    def define(self, name: str | None, node: Node) -> None:
        """Write a derived value as a `Deterministic`, or a nameless one as a plain assignment."""
        argument, self.argument = self.argument, None
        text = self.known.get(node) or self._computed(node).text
        if name:
            self.known.setdefault(node, self.declare(name, "pm.Deterministic", [text], node.axes))
        else:
            self.known[node] = self.names.new(f"{self.subject}_term")
            self.body.append(f"{self.known[node]} = {text}")
        self.argument = argument

    def along(self, axes: Sequence[Axis | None], node: Node) -> Code:
        """The node, transposed and expanded so that it broadcasts along these axes."""
        code, order = self.code(node), [node.axes.index(axis) for axis in axes if axis in node.axes]
        if order != sorted(order):
            code = Code(code.at(ATOM) + (".T" if len(order) == 2 else f".transpose{tuple(order)}"))
        slots = [":" if axis in node.axes else "None" for axis in axes]
        slots = slots[slots.index(":") :] if order else []
        return Code(f"{code.at(ATOM)}[{', '.join(slots)}]") if "None" in slots else code

    def condition(self, axes: Sequence[Axis], node: Node) -> Code:
        """The node as a boolean, or as numbers that are true unless 0."""
        plain = (
            node.op in op.TRUTHS and node.unknowns and not self.stands_apart(node) and node.axes in ((), tuple(axes))
        )
        return self._test(node) if plain else self.along(axes, node)

    def _test(self, node: Node) -> Code:
        if node.op in ("and", "or"):
            sides = [self.condition(node.axes, arg) for arg in node.args]
            texts = [side.at(ATOM) if side.level == LOOSE else f"pt.neq({side.text}, 0)" for side in sides]
            return Code((" & " if node.op == "and" else " | ").join(texts), LOOSE)
        a, b = (self.along(node.axes, arg).at(SUM) for arg in node.args)
        if _may_tie_by_rounding(node):
            same = _same(a, b)
            ties = {"lt": f"({a} < {b}) & ~{same}", "le": f"({a} < {b}) | {same}", "eq": same, "ne": f"~{same}"}
            return Code(ties[node.op], LOOSE)
        exact = {"eq": f"pt.eq({a}, {b})", "ne": f"pt.neq({a}, {b})"}
        return Code(exact.get(node.op, f"{a} {OPERATIONS[node.op].sign} {b}"), LOOSE)

    def _computed(self, node: Node) -> Code:
        own, first = partial(self.along, node.axes), node.args[0]
        if node.op in op.TRUTHS:
            return Code(f'pt.cast({self._test(node).text}, "float64")')
        if node.op in REDUCTIONS:
            call = self.function(node.op, [self.code(first)]).text
            over = tuple(first.axes.index(axis) for axis in node.attr)
            return Code(f"{call[:-1]}, axis={over if len(over) > 1 else over[0]})" if node.axes else call)
        match node.op:
            case "where" if not self.argument and (items := listed_items(node)):
                return Code(f"pt.stack([{', '.join(self.code(item).text for item in items)}])")
            case "where" if not self.argument and (entries := diagonal_entries(node)):
                return Code(f"pt.diag({self.code(entries).text})")
            case "where":
                return Code(f"pt.switch({self.condition(node.axes, first).text}, {', '.join(self.choice(node, own))})")
            case "floor" if _may_tie_by_rounding(node):
                return Code(f"pt.floor({own(first).at(SUM)} + 1e-09)")
            case "position":
                return self._position(first, node.attr[1])
            case "broadcast" if len(first.axes) == len(node.axes) or self.argument:
                return own(first)
            case "broadcast":
                return Code(f"{own(first).at(PRODUCT)} * pt.ones({node.shape})", PRODUCT)
            case "gather" if moved := renaming(node):
                old = {new: axis for axis, new in moved.items()}
                return self.along([old[axis] for axis in node.axes], first)
            case "gather":
                return self._gathered(node)
            case "dot":
                return self._product_of(node)
            case "cumsum":
                return Code(f"pt.cumsum({own(first).text}, axis=-1)")
            case "loop":
                return self._scan(node)
            case "concat":
                layouts = zip(node.args, OPERATIONS["concat"].layout(node), strict=True)
                parts = [
                    f"{self.along(axes, x).at(PRODUCT)} * pt.ones({tuple(len(a) if a else 1 for a in axes)})"
                    for x, axes in layouts
                ]
                return Code(f"pt.concatenate([{', '.join(parts)}], axis=-1)")
            case "scatter":
                (layout,), groups = OPERATIONS["scatter"].layout(node), self.container(node.args[1], "index").text
                flat = (*node.shape[: -len(node.attr)], int(np.prod(node.shape[-len(node.attr) :])))
                sums = f"pt.zeros({flat})[..., {groups}].inc({self.along(layout, first).text})"
                return Code(sums if flat == node.shape else f"{sums}.reshape({node.shape})")
            case "inverse" | "cholesky":
                name = "inv" if node.op == "inverse" else node.op
                return Code(f"pt.linalg.{name}({own(first).text})")
        if node.op not in op.ELEMENTWISE:
            raise Unstated(f"the operation {node.op}")
        return self.elementwise(node, own)

    def _scan(self, node: Node) -> Code:
        """A loop, as PyTensor's scan."""
        *batch, slots, time = node.axes
        before, arguments = (
            [f"{stem}{i}" for i in range(n)] for stem, n in (("held", len(slots)), ("x", len(node.args)))
        )
        each, shape = node.shape[:-2], (len(time), *node.shape[:-2])
        series = [f"{self.along((time, *batch), arg).at(PRODUCT)} * pt.ones({shape})" for arg in node.args]
        starts = [f"pt.zeros({each}) + {start}" if start else f"pt.zeros({each})" for start in node.attr.initial]
        step = f"lambda {', '.join([*arguments, *before])}: [{', '.join(self.step_formulas(node, before, arguments))}]"
        lists = f"sequences=[{', '.join(series)}], outputs_info=[{', '.join(starts)}]"
        scan = f"pt.as_tensor(pytensor.scan({step}, {lists}, return_updates=False)).reshape({(len(slots), *shape)})"
        return Code(f"{scan}.transpose({(*range(2, len(node.axes)), 0, 1)})" if batch else scan)

    def _position(self, value: Node, labels: Sequence[float]) -> Code:
        while value.op in op.MARKERS:
            value = value.args[0]
        if (
            value.op == "unknown"
            and _is_whole(value)
            and list(labels) == list(range(len(labels)))
            and 0 <= value.symbol.low <= value.symbol.high < len(labels)
        ):
            return self.code(value)
        listed = ", ".join(repr(float(label)).replace("inf", "np.inf") for label in labels)
        same = _same(f"{self.code(value).at(ATOM)}[..., None]", f"np.array([{listed}])")
        return Code(f"({same} * np.arange(1, {len(labels) + 1})).sum(axis=-1) - 1", SUM)

    def _gathered(self, node: Node) -> Code:
        source, picks = node.args[0], dict(zip(node.attr, node.args[1:], strict=True))
        # Slices are enough if one array of positions at most stands in for its own axis.
        arrays = [index for index in picks.values() if index.axes]
        brought = [new for axis in source.axes for new in (picks[axis].axes if axis in picks else [axis])]
        sliced = tuple(brought) == node.axes and len(arrays) <= 1 and (len(source.axes) < 3 or len(picks) == 1)
        slots = []
        for axis in source.axes:
            index = picks.get(axis, positions(axis))
            if not index.axes:
                slots.append(str(int(constant_value(index))))
            elif axis not in picks and sliced:
                slots.append(":")
            else:
                aligned = op.arranged(index, tuple(a for a in node.axes if a in index.axes))
                text = self.container(aligned, "index", index_name(axis, source)).text
                if not sliced and index.axes != node.axes:
                    text += f"[{', '.join(':' if a in index.axes else 'None' for a in node.axes)}]"
                slots.append(text)
        while slots[-1] == ":":
            slots.pop()
        return Code(f"{self.code(source).at(ATOM)}[{', '.join(slots)}]")

    def _product_of(self, node: Node) -> Code:
        (a, b), inner = node.args, node.attr
        left, right = without(a.axes, [inner]), without(b.axes, [inner])
        if len(left) < 2 and len(right) < 2 and (*left, *right) == node.axes:
            return Code(f"{self.along((*left, inner), a).at(PRODUCT)} @ {self.along((inner, *right), b).at(ATOM)}", SUM)
        x, y = (self.along((*node.axes, inner), arg).at(ATOM) for arg in node.args)
        return Code(f"pt.sum({x} * {y}, axis=-1)")


def _same(a: str, b: str) -> str:
    return f"pt.isclose({a}, {b}, rtol={budgets.SAME_DECIMAL_TOLERANCE}, atol=0)"


def _is_whole(variable: Node) -> bool:
    states = variable.symbol.states
    return variable.symbol.discrete and (states is None or has_whole_bounds(states))


def _may_tie_by_rounding(node: Node) -> bool:
    """Whether a comparison or floor is of decimals made from a discrete unknown, as in `0.3 * k <= 0.9`."""
    if not any(variable.symbol.discrete for variable in node.unknowns):
        return False
    parts = walk(node.args, lambda part: part.unknowns)
    constants = (constant_value(part) for part in parts if not part.unknowns)
    inexact = any(
        part.op in ("pow", "exp", "log") or (part.op == "unknown" and part.symbol.discrete and not _is_whole(part))
        for part in parts
    )
    return inexact or any((values != np.floor(values)).any() for values in constants)
