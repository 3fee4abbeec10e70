"""Scalar operations in LLVM's language. Everything is a double, and truth is 1 or 0."""

from specrunner.numerics.native.vectorised_math import DEFINITIONS, VECTORISED

_INTRINSIC = "@llvm.{}.f64"
_IN_C = ("Log1p", "Expm1", "Tan", "Tanh", "Erfc")
_CALLED = {
    **{name: _INTRINSIC.format(name.lower()) for name in ("Exp", "Log", "Sqrt", "Sin", "Cos", "Floor", "Pow")},
    **{name: f"@{name.lower()}" for name in _IN_C},
    "ArcTan": "@atan",
    "Abs": _INTRINSIC.format("fabs"),
    "GammaLn": "@lgamma",
    "Gamma": "@tgamma",
}
_SELDOM_CALLED = ("GammaLn", "Tan")
_COMPARED = {"LT": "olt", "LE": "ole", "GT": "ogt", "GE": "oge", "EQ": "oeq", "NEQ": "une"}
_TRUTH = "{r} = uitofp i1 {r}t to double"

# Functions that SciPy's Cython interface has under these names in lower case, with the number of their arguments.
SPECIAL = {"Psi": 1, "Erfcx": 1, "Erfcinv": 1, "GammaInc": 2, "GammaIncC": 2, "BetaInc": 3}
SPECIAL_PREFIX = "specrunner_"


def _call(function: str, count: int, more: str = "") -> str:
    return f"{{r}} = call double {function}({', '.join(f'double {{{i}}}' for i in range(count))}{more})"


def _declaration(function: str, count: int, more: str = "") -> str:
    return f"declare double {function}({', '.join(['double'] * count)}{more}) nounwind willreturn memory(none)"


def _unless_positive(name: str) -> str:
    """A function that gives 0 for a positive argument, and only otherwise spends the time of a call."""
    return f"""define internal double @unless_positive_{name}(double %x) alwaysinline {{
%positive = fcmp ogt double %x, 0.0
br i1 %positive, label %skip, label %call
skip:
ret double 0.0
call:
%value = call double {_CALLED[name]}(double %x)
ret double %value
}}"""


def _choice(test: str, chosen: str, otherwise: str) -> str:
    return f"{{r}}t = fcmp {test}\n{{r}} = select i1 {{r}}t, double {chosen}, double {otherwise}"


def _extreme(second_wins: str) -> str:
    """The larger or the smaller of two values. It is NaN if either is, as in NumPy."""
    tests = f"{{r}}w = fcmp {second_wins} double {{0}}, {{1}}\n{{r}}n = fcmp uno double {{1}}, 0.0"
    return tests + "\n{r}t = or i1 {r}w, {r}n\n{r} = select i1 {r}t, double {1}, double {0}"


# {r} is the result, and {0}, {1}, ... are the arguments.
FORMULAS = {
    **{name: _call(function, 1 + (name == "Pow")) for name, function in _CALLED.items()},
    **{f"Vector{name}": _call(f"@vector_{name.lower()}", 1) for name in VECTORISED},
    **{name: f"{{r}}t = fcmp {test} double {{0}}, {{1}}\n{_TRUTH}" for name, test in _COMPARED.items()},
    **{name: _call(f"@{SPECIAL_PREFIX}{name}", count, ", i32 0") for name, count in SPECIAL.items()},
    **{f"{name}UnlessPositive": _call(f"@unless_positive_{name}", 1) for name in _SELDOM_CALLED},
    "Add": "{r} = fadd double {0}, {1}",
    # An addition that may be reordered, so that a loop of them can be vectorised.
    "Sum": "{r} = fadd reassoc nsz double {0}, {1}",
    "Sub": "{r} = fsub double {0}, {1}",
    "Mul": "{r} = fmul double {0}, {1}",
    "TrueDiv": "{r} = fdiv double {0}, {1}",
    "Neg": "{r} = fneg double {0}",
    "Sqr": "{r} = fmul double {0}, {0}",
    "Reciprocal": "{r} = fdiv double 1.0, {0}",
    "Sign": "{r}n = fcmp olt double {0}, 0.0\n{r}m = sitofp i1 {r}n to double\n"
    + _choice("ogt double {0}, 0.0", "1.0", "{r}m"),
    "Maximum": _extreme("olt"),
    "Minimum": _extreme("ogt"),
    "AND": "{r} = fmul double {0}, {1}",
    "OR": _choice("une double {0}, 0.0", "{0}", "{1}"),
    "Invert": "{r} = fsub double 1.0, {0}",
    "Switch": _choice("une double {0}, 0.0", "{1}", "{2}"),
    # A product in which zero wins over infinity and NaN.
    "StrongZeroMul": "{r}a = fcmp oeq double {0}, 0.0\n{r}b = fcmp oeq double {1}, 0.0\n{r}t = or i1 {r}a, {r}b\n"
    "{r}p = fmul double {0}, {1}\n{r} = select i1 {r}t, double 0.0, double {r}p",
}
# These keep a loop from being vectorised.
CALLS = {*_CALLED, *SPECIAL, *(f"{name}UnlessPositive" for name in _SELDOM_CALLED)} - {"Abs", "Sqrt", "Floor"}

DECLARATIONS = "\n".join(
    [
        *(_declaration(function, 1 + (name == "Pow")) for name, function in _CALLED.items()),
        *(_declaration(f"@{SPECIAL_PREFIX}{name}", count, ", i32") for name, count in SPECIAL.items()),
        *map(_unless_positive, _SELDOM_CALLED),
        "declare noalias ptr @malloc(i64)",
        "declare void @free(ptr)",
        DEFINITIONS,
    ]
)
