"""LLVM text to object code for this processor, and object code to the address of a function."""

import ctypes
from functools import cache
from typing import Any

from specrunner.frozen import frozen
from specrunner.numerics.native.instructions import SPECIAL, SPECIAL_PREFIX


@frozen
class NativeFunction:
    """Machine code in memory. The address is good for as long as `owner` lives."""

    address: int
    owner: Any


def _llvm() -> Any:
    """Imported on first use, so that a run can turn to PyMC where it does not load."""
    import llvmlite.binding

    return llvmlite.binding


@cache
def processor() -> tuple[str, str, str]:
    """LLVM's triple, name and features for this processor."""
    _llvm().initialize_native_target()
    _llvm().initialize_native_asmprinter()
    return _llvm().get_process_triple(), _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def _machine() -> Any:
    triple, name, features = processor()
    relocation = "static" if triple.startswith("x86") else "default"
    target = _llvm().Target.from_triple(triple)
    return target.create_target_machine(name, features, opt=1, reloc=relocation, codemodel="jitdefault", jit=True)


def _module(text: str, machine: Any) -> Any:
    module = _llvm().parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return module


def object_code(text: str) -> bytes:
    """A module in LLVM's language, optimised and compiled for this processor."""
    machine = _machine()
    module = _module(text, machine)
    options = _llvm().create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.loop_unrolling, options.loop_interleaving = True, False, False
    builder = _llvm().create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def load(code: bytes, name: str) -> NativeFunction:
    """The function of this name in some object code, ready to call."""
    if SPECIAL_PREFIX.encode() in code:
        _link_special_functions()
    machine = _machine()
    engine = _llvm().create_mcjit_compiler(_module("", machine), machine)
    engine.add_object_file(_llvm().ObjectFileRef.from_data(code))
    engine.finalize_object()
    return NativeFunction(engine.get_function_address(name), engine)


@cache
def _link_special_functions() -> None:
    """Tell LLVM the addresses of SciPy's special functions."""
    # Cython exports a capsule for each type that a function takes, named by its C signature.
    from scipy.special import cython_special

    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_getter = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address_of = pointer_getter(("PyCapsule_GetPointer", ctypes.pythonapi))
    for name, arguments in SPECIAL.items():
        wanted = f"double ({'double, ' * arguments}int __pyx_skip_dispatch)".encode()
        exported = (prefix + name.lower() for prefix in ("", "__pyx_fuse_0", "__pyx_fuse_1"))
        capsules = map(cython_special.__pyx_capi__.get, exported)
        capsule = next(capsule for capsule in capsules if capsule and signature_of(capsule) == wanted)
        _llvm().add_symbol(SPECIAL_PREFIX + name, address_of(capsule, wanted))
