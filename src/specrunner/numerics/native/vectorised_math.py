"""exp, log and log1p without a branch or a call, so that a loop over them works on several elements at once.

They agree with the C library to a few units in the last place, and at 0, ∞ and NaN.
"""

import math
import struct
from collections.abc import Sequence


def double(value: float) -> str:
    """A float as an LLVM constant, with every bit kept."""
    return f"0x{struct.pack('>d', value).hex().upper()}"


def _bits(value: float) -> int:
    return int.from_bytes(struct.pack(">d", value))


def _multiply_add(a: str, b: str, c: str) -> str:
    return f"call double @llvm.fmuladd.f64(double {a}, double {b}, double {c})"


def _polynomial(x: str, coefficients: Sequence[float]) -> str:
    """Instructions that leave a polynomial's value in %p0. The constant coefficient is first.

    Estrin's scheme sums neighbours in pairs, so that few of its steps wait for each other.
    """
    lines: list[str] = []
    terms = list(map(double, coefficients))
    while len(terms) > 1:
        sums = [f"%p{len(lines) + 1 + i}" if len(terms) > 2 else "%p0" for i in range(len(terms) // 2)]
        lines += [f"{name} = {_multiply_add(terms[2 * i + 1], x, terms[2 * i])}" for i, name in enumerate(sums)]
        lines.append(f"%power{len(lines)} = fmul double {x}, {x}")
        terms, x = sums + terms[2 * len(sums) :], f"%power{len(lines) - 1}"
    return "\n".join(lines)


# Adding this rounds to a whole number, which then stands in the low bits.
_ROUNDER = 1.5 * 2**52
# log 2 in two parts, of which the first has exact whole multiples.
_LOG_2_HIGH, _LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10

# exp(x) = 2^k exp(r) with |r| ≤ log(2) / 2. The power comes in two halves, so that it may overflow or vanish.
_EXP = f"""
define internal double @vector_exp(double %x) alwaysinline {{
%low = fcmp olt double %x, -746.0
%raised = select i1 %low, double -746.0, double %x
%high = fcmp ogt double %raised, 710.0
%within = select i1 %high, double 710.0, double %raised
%rounded = {_multiply_add("%within", double(1 / math.log(2)), double(_ROUNDER))}
%k = fsub double %rounded, {double(_ROUNDER)}
%rough = {_multiply_add("%k", double(-_LOG_2_HIGH), "%within")}
%r = {_multiply_add("%k", double(-_LOG_2_LOW), "%rough")}
{_polynomial("%r", [1 / math.factorial(n) for n in range(14)])}
%bits = bitcast double %rounded to i64
%both = sub i64 %bits, {_bits(_ROUNDER) - 2 * 1023}
%first = lshr i64 %both, 1
%second = sub i64 %both, %first
%first_bits = shl i64 %first, 52
%second_bits = shl i64 %second, 52
%first_power = bitcast i64 %first_bits to double
%second_power = bitcast i64 %second_bits to double
%part = fmul double %p0, %first_power
%whole = fmul double %part, %second_power
ret double %whole
}}
"""

# log(x) = k log 2 + 2 atanh(s), where x = 2^k m, m is within a factor √2 of 1, and s = (m − 1) / (m + 1).
_LOG = f"""
define internal double @vector_log(double %x) alwaysinline {{
%tiny = fcmp olt double %x, {double(2.0**-1022)}
%factor = select i1 %tiny, double {double(2.0**54)}, double 1.0
%bias = select i1 %tiny, double 1077.0, double 1023.0
%normal = fmul double %x, %factor
%bits = bitcast double %normal to i64
%moved = add i64 %bits, {_bits(1.0) - _bits(math.sqrt(0.5))}
%exponent = lshr i64 %moved, 52
%short = trunc i64 %exponent to i32
%biased = sitofp i32 %short to double
%k = fsub double %biased, %bias
%fraction = and i64 %moved, {2**52 - 1}
%m_bits = add i64 %fraction, {_bits(math.sqrt(0.5))}
%m = bitcast i64 %m_bits to double
%less = fsub double %m, 1.0
%more = fadd double %m, 1.0
%s = fdiv double %less, %more
%square = fmul double %s, %s
{_polynomial("%square", [2 / (2 * n + 1) for n in range(11)])}
%rest = fmul double %s, %p0
%result = {_multiply_add("%k", double(math.log(2)), "%rest")}
%finite = fcmp olt double %x, {double(math.inf)}
%above = select i1 %finite, double %result, double %x
%zero = fcmp oeq double %x, 0.0
%below = select i1 %zero, double {double(-math.inf)}, double {double(math.nan)}
%positive = fcmp ogt double %x, 0.0
%log = select i1 %positive, double %above, double %below
ret double %log
}}
"""

# What rounding takes from 1 + x is added back; it matters only near 0, where the slope of the log is about 1 − x.
_LOG1P = """
define internal double @vector_log1p(double %x) alwaysinline {
%sum = fadd double %x, 1.0
%log = call double @vector_log(double %sum)
%kept = fsub double %sum, 1.0
%lost = fsub double %x, %kept
%slope = fsub double 1.0, %x
%correction = fmul double %lost, %slope
%size = call double @llvm.fabs.f64(double %x)
%near = fcmp olt double %size, 0.5
%added = select i1 %near, double %correction, double 0.0
%log1p = fadd double %log, %added
ret double %log1p
}
"""

VECTORISED = ("Exp", "Log", "Log1p")
DEFINITIONS = "\n".join(["declare double @llvm.fmuladd.f64(double, double, double)", _EXP, _LOG, _LOG1P])
