"""Small functions around a compiled log density, the same for every model."""

from functools import cache

from specrunner.frozen import frozen
from specrunner.numerics.native import machine


@frozen
class CompiledDensity:
    """The addresses of a C function and of its inputs, which are good for as long as `owner` lives.

    `native` code may run on several threads at once. Otherwise it calls back into Python.
    """

    address: int
    inputs: int
    native: bool
    owner: object


def _loop(name: str, length: str, body: str) -> str:
    """A loop whose `body` runs for %name = 0, 1, ..., length - 1, and at least once."""
    return f"""br label %{name}.before
{name}.before:
br label %{name}.loop
{name}.loop:
%{name} = phi i64 [0, %{name}.before], [%{name}.next, %{name}.end]
{body}
br label %{name}.end
{name}.end:
%{name}.next = add nuw nsw i64 %{name}, 1
%{name}.more = icmp ult i64 %{name}.next, {length}
br i1 %{name}.more, label %{name}.loop, label %{name}.after
{name}.after:"""


def _element(name: str, array: str, index: str, kind: str = "double") -> str:
    """Instructions that load %name from an array, and leave its address in %name.at."""
    return f"%{name}.at = getelementptr {kind}, ptr {array}, i64 {index}\n%{name} = load {kind}, ptr %{name}.at"


_MEMCPY = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"

_COPY = f"""{_MEMCPY}
define i32 @copy(i64 %size, i64 %recorded, ptr %from, ptr %to, ptr %inputs) {{
%bytes = mul i64 %size, 8
call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
ret i32 0
}}
"""

_AT_ROW = """%start = mul i64 %row, %size
%x = getelementptr double, ptr %points, i64 %start
%gradient_at = getelementptr double, ptr %gradients, i64 %start
%log_density = getelementptr double, ptr %values, i64 %row
%status = call i32 %function(i64 %size, ptr %x, ptr %gradient_at, ptr %log_density, ptr %inputs)
%computed = load double, ptr %log_density
%failed = icmp ne i32 %status, 0
%kept = select i1 %failed, double 0xFFF0000000000000, double %computed
store double %kept, ptr %log_density"""

_AT_ROWS = f"""
define void @at_rows(ptr %function, ptr %inputs, i64 %rows, i64 %size, ptr %points, ptr %gradients, ptr %values) {{
{_loop("row", "%rows", _AT_ROW)}
ret void
}}
"""

_DOT = f"""{_element("x", "%from", "%i")}
{_element("u", "%read", "%i")}
%term = fmul fast double %x, %u
%before = load double, ptr %sum
%after = fadd fast double %before, %term
store double %after, ptr %sum"""

_ADD = f"""{_element("y", "%to", "%j")}
{_element("v", "%write", "%j")}
%shift = fmul fast double %amount, %v
%moved = fadd fast double %y, %shift
store double %moved, ptr %y.at"""

_ALONG_ONE = f"""%start = mul i64 %k, %size
%read = getelementptr double, ptr %reads, i64 %start
%write = getelementptr double, ptr %writes, i64 %start
store double 0.0, ptr %sum
{_loop("i", "%size", _DOT)}
%amount = load double, ptr %sum
{_loop("j", "%size", _ADD)}"""

# `transform` sets to = from + writesᵀ (reads from). The gradient goes back through the transpose.
_PRECONDITIONED = f"""{_MEMCPY}
declare noalias ptr @malloc(i64)
declare void @free(ptr)
define internal void @transform(i64 %size, i64 %rank, ptr %reads, ptr %writes, ptr %from, ptr noalias %to) noinline {{
%sum = alloca double
%bytes = mul i64 %size, 8
call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
{_loop("k", "%rank", _ALONG_ONE)}
ret void
}}
define i32 @preconditioned(i64 %size, ptr %z, ptr %gradient, ptr %density, ptr %table) {{
{"\n".join(_element(name, "%table", str(i), "ptr") for i, name in enumerate(["inner", "inputs", "reads", "writes"]))}
{_element("rank", "%table", "4", "i64")}
%bytes = mul i64 %size, 16
%x = call ptr @malloc(i64 %bytes)
%refused = icmp eq ptr %x, null
br i1 %refused, label %fail, label %run
fail:
ret i32 -1
run:
%gradient_at = getelementptr double, ptr %x, i64 %size
call void @transform(i64 %size, i64 %rank, ptr %reads, ptr %writes, ptr %z, ptr %x)
%status = call i32 %inner(i64 %size, ptr %x, ptr %gradient_at, ptr %density, ptr %inputs)
call void @transform(i64 %size, i64 %rank, ptr %writes, ptr %reads, ptr %gradient_at, ptr %gradient)
call void @free(ptr %x)
ret i32 %status
}}
"""


@cache
def wrapper(name: str) -> machine.NativeFunction:
    """One of three functions, compiled on first use.

    `copy` records a position for nutpie. `at_rows` calls a density at many points. `preconditioned` is a density in
    other coordinates, whose inputs are a table: the inner density, its inputs, two matrices, and their rows' count.
    """
    text = {"copy": _COPY, "at_rows": _AT_ROWS, "preconditioned": _PRECONDITIONED}[name]
    return machine.load(machine.object_code(text), name)
