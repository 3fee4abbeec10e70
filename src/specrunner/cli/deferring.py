"""SciPy copies NumPy's namespace when it is imported, and so loads subpackages that no run ever uses."""

import importlib.util
import sys

_UNUSED = ("f2py", "testing", "ma")


def defer_unused_numpy() -> None:
    """They still load on first use. This saves about a tenth of a short run."""
    import numpy

    for name in _UNUSED:
        if f"numpy.{name}" not in sys.modules and (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
