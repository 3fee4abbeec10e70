"""The process that runs `sympy.integrate`, which may never return. It answers pickled requests until its input ends."""

import contextlib
import faulthandler
import pickle
import sys

import sympy
from sympy import Expr
from sympy.printing.str import StrPrinter

from specrunner.backends.sympy.sympy_forms import converter, exponential
from specrunner.backends.sympy.trees import Tree

type Limits = list[tuple[str, Tree, Tree]]

_SAMPLES = 48


class _SpecText(StrPrinter):
    def _print_Exp1(self, _: Expr) -> str:
        return "exp(1)"

    def _print_atan(self, x: Expr) -> str:
        return f"arctan({self._print(x.args[0])})"

    def _print_erf(self, x: Expr) -> str:
        return f"(2*normal_cdf({self._print(x.args[0] * sympy.sqrt(2))}) - 1)"


def _without_bars(x: Expr, limits: list[tuple[Expr, Expr, Expr]]) -> Expr:
    """SymPy can seldom tell that sin t keeps its sign on (0, π), so we look. The caller confirms the result."""
    points = []
    for k in range(_SAMPLES):
        point: dict[Expr, float] = {}
        for depth, (symbol, lower, upper) in enumerate(reversed(limits)):
            low, high = (float(bound.subs(point)) for bound in (lower, upper))
            low, high = max(low, min(high, 0) - 100), min(high, max(low, 0) + 100)
            point[symbol] = low + (high - low) * ((k + 0.5) * (2, 3, 5)[depth] ** 0.5 % 1)
        points.append(point)

    def opened(inner: Expr) -> Expr:
        signs = {bool(inner.evalf(subs=point) > 0) for point in points}
        return inner * (1 if signs.pop() else -1) if len(signs) == 1 else sympy.Abs(inner)

    return x.replace(sympy.Abs, opened)


def integral(log_density: Tree, f: Tree, limits: Limits) -> tuple[float, int, str, str] | None:
    """The log of its absolute value, its sign, its text and its LaTeX. The innermost limits come first."""
    symbols = {name: sympy.Symbol(name, real=True) for name, _, _ in limits}
    value, _ = converter(symbols)
    ranges = [(symbols[name], value(lower), value(upper)) for name, lower, upper in limits]
    found = _without_bars(exponential(sympy.expand_mul(value(log_density), deep=False)) * value(f), ranges)
    for symbol, lower, upper in ranges:
        if found.has(sympy.Abs, sympy.Min, sympy.Max, sympy.Piecewise):
            found = sympy.piecewise_fold(found.rewrite(sympy.Piecewise))
        found = sympy.integrate(found.expand() if found.is_polynomial() else found, (symbol, lower, upper))
    found = min(found, sympy.factor_terms(sympy.expand(found)), key=sympy.count_ops)
    if found.free_symbols or found.has(sympy.Integral, sympy.Float, sympy.I) or not found.evalf(30).is_finite:
        return None
    number = found.evalf(30)
    latex = sympy.latex(found).replace(r"\operatorname", r"\mathrm")
    size = float(sympy.log(abs(number))) if number else -float("inf")
    return size, int(sympy.sign(number)), _SpecText().doprint(found).replace("**", "^"), latex


def serve() -> None:
    while True:
        seconds, *request = pickle.load(sys.stdin.buffer)
        # In case the process that would have stopped us is itself gone.
        faulthandler.dump_traceback_later(seconds + 1, exit=True)
        try:
            answer = integral(*request)
        except Exception:  # SymPy fails in many ways, and all of them mean that there is no closed form to be had.
            answer = None
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        serve()
