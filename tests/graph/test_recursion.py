import subprocess
import sys

import pytest

from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import derivative
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Symbol, unknown
from specrunner.recursion import deep_recursion


def test_importing_the_graph_leaves_the_limit_alone():
    code = "import sys; sys.setrecursionlimit(1234); import specrunner.graph.gradient; print(sys.getrecursionlimit())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1234\n"


def test_the_limit_is_restored_after_nesting_and_errors():
    before = sys.getrecursionlimit()
    with pytest.raises(ZeroDivisionError), deep_recursion():
        with deep_recursion():
            pass
        assert sys.getrecursionlimit() >= 20_000
        raise ZeroDivisionError
    assert sys.getrecursionlimit() == before


def test_bounds_and_derivatives_need_no_deep_stack():
    total = x = unknown(Symbol("x", low=0, high=1))
    for _ in range(2999):
        total = op.add(total, x)
    assert value_bounds(total) == (0, 3000)
    assert constant_value(derivative(total, x)) == 3000
