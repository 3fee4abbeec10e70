"""Scalar operations in LLVM's language, by their PyTensor names. Everything is a double, and truth is 1 or 0."""

from specrunner.backends.mcmc.compiler.vectorised_math import DEFINITIONS, WIDE

_MATH = "@llvm.{}.f64"
_CALLED = {
    **{name: _MATH.format(name.lower()) for name in ("Exp", "Log", "Sqrt", "Sin", "Cos", "Floor", "Pow")},
    "Abs": _MATH.format("fabs"),
    "Log1p": "@log1p",
    "Expm1": "@expm1",
    "ArcTan": "@atan",
    "Erfc": "@erfc",
    "GammaLn": "@lgamma",
    "Gamma": "@tgamma",
}
_COMPARED = {"LT": "olt", "LE": "ole", "GT": "ogt", "GE": "oge", "EQ": "oeq", "NEQ": "une"}
_TRUTH = "{r} = uitofp i1 {r}t to double"

# Functions of SciPy's Cython interface, with the number of their arguments.
SPECIAL = {"psi": 1, "erfcx": 1, "erfcinv": 1, "gammainc": 2, "gammaincc": 2, "betainc": 3}
SPECIAL_PREFIX = "specrunner_"


def _call(function: str, count: int, more: str = "") -> str:
    return f"{{r}} = call double {function}({', '.join(f'double {{{i}}}' for i in range(count))}{more})"


def _declaration(function: str, count: int, more: str = "") -> str:
    return f"declare double {function}({', '.join(['double'] * count)}{more}) nounwind willreturn memory(none)"


def _choice(test: str, chosen: str, otherwise: str) -> str:
    return f"{{r}}t = fcmp {test}\n{{r}} = select i1 {{r}}t, double {chosen}, double {otherwise}"


# {r} is the result, and {0}, {1}, ... are the arguments.
FORMULAS = {
    **{name: _call(function, 1 + (name == "Pow")) for name, function in _CALLED.items()},
    **{f"Wide{name}": _call(f"@wide_{name.lower()}", 1) for name in WIDE},
    **{name: f"{{r}}t = fcmp {test} double {{0}}, {{1}}\n{_TRUTH}" for name, test in _COMPARED.items()},
    **{
        name: _call(f"@{SPECIAL_PREFIX}{name.lower()}", SPECIAL[name.lower()], ", i32 0")
        for name in ("Psi", "Erfcx", "Erfcinv", "GammaInc", "GammaIncC", "BetaInc")
    },
    "Add": "{r} = fadd double {0}, {1}",
    "Sum": "{r} = fadd reassoc nsz double {0}, {1}",
    "Sub": "{r} = fsub double {0}, {1}",
    "Mul": "{r} = fmul double {0}, {1}",
    "TrueDiv": "{r} = fdiv double {0}, {1}",
    "Neg": "{r} = fneg double {0}",
    "Sqr": "{r} = fmul double {0}, {0}",
    "Reciprocal": "{r} = fdiv double 1.0, {0}",
    "Sign": "{r}n = fcmp olt double {0}, 0.0\n{r}m = sitofp i1 {r}n to double\n"
    + _choice("ogt double {0}, 0.0", "1.0", "{r}m"),
    "Maximum": _choice("olt double {0}, {1}", "{1}", "{0}"),
    "Minimum": _choice("ogt double {0}, {1}", "{1}", "{0}"),
    "Switch": _choice("une double {0}, 0.0", "{1}", "{2}"),
    # A product and a quotient in which zero wins over infinity and NaN.
    "Pull": "{r}a = fcmp oeq double {0}, 0.0\n{r}b = fcmp oeq double {1}, 0.0\n{r}t = or i1 {r}a, {r}b\n"
    "{r}p = fmul double {0}, {1}\n{r} = select i1 {r}t, double 0.0, double {r}p",
    "PullDiv": "{r}q = fdiv double {0}, {1}\n" + _choice("oeq double {0}, 0.0", "0.0", "{r}q"),
}
COSTLY = frozenset(name for name, formula in FORMULAS.items() if "call" in formula and name != "Abs")

DECLARATIONS = "\n".join(
    [
        *(_declaration(function, 1 + (name == "Pow")) for name, function in _CALLED.items()),
        *(_declaration(f"@{SPECIAL_PREFIX}{name}", count, ", i32") for name, count in SPECIAL.items()),
        "declare noalias ptr @malloc(i64)",
        "declare void @free(ptr)",
        DEFINITIONS,
    ]
)
