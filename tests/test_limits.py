"""The limits on a model's size, the caps on time and memory, and the page that states them."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import specrunner
from specrunner import limits
from specrunner.cli.caps import cap_memory, capped
from specrunner.errors import SpecError

PRIOR = "priors:\n  a: Normal(0, sd=1)\n"
DOUBLINGS = "".join(f"  d{i + 1}: sin(d{i}) + cos(d{i})\n" for i in range(30))
TABLE = "derived:\n  g: range(1, 8000)\n  h: range(1, 8000)\n  d: b * c\n"


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "safety.md").read_text(encoding="utf-8")
    stated = {name: value for value, name in re.findall(r"\| ([\d,.]+) \| `(\w+)` \|", page)}
    assert stated == {name: f"{value:,}" for name, value in vars(limits).items() if name.isupper()}


@pytest.mark.parametrize(
    ("limit", "lowered", "within", "beyond"),
    [
        ("ARRAY_ELEMENTS", 100, "sum(range(1, 100))", "sum(range(1, 101))"),
        ("MODEL_ELEMENTS", 250, "sum(a * range(1, 50))", "sum(sin(cos(a * range(1, 90))))"),
        ("MATRIX_SIDE", 5, "sum(inverse(diag(range(1, 5))))", "sum(inverse(diag(range(1, 6))))"),
        ("PRODUCT_TERMS", 125, *(f"sum(diag(range(1, {n})) @ diag(range(1, {n})))" for n in (5, 6))),
        ("EXPONENT", limits.EXPONENT, "a^1000000", "a^-1000001"),
        ("DEFINITION_DEPTH", 10, "sin(" * 8 + "a" + ")" * 8, "sin(" * 11 + "a" + ")" * 11),
    ],
)
@pytest.mark.parametrize("place", ["derived:\n  d: %s", "questions:\n  q: E(%s)"])
def test_a_formula_within_and_beyond_a_limit(monkeypatch, limit, lowered, within, beyond, place):
    monkeypatch.setattr(limits, limit, lowered)
    specrunner.check(PRIOR + place % within)
    with pytest.raises(SpecError, match=rf"<spec>:4:\d+: .*limit is {lowered:,}"):
        specrunner.check(PRIOR + place % beyond)


@pytest.mark.parametrize(
    ("rest", "limit"),
    [
        ("derived:\n  d0: a\n" + DOUBLINGS, limits.WRITTEN_OUT_OPERATIONS),
        ("  b[g]: Flat()\n  c[h]: Flat()\n" + TABLE, limits.ARRAY_ELEMENTS),
        ("  R[4000, 4000]: LKJ(1)\n", limits.UNKNOWNS),
        ("  b[4000]: ZeroSumNormal(sd=1)\n", limits.MATRIX_SIDE),
        ("  b[1000]: Normal(0, sd=1)\ninference: {draws: 100000}\n", limits.DRAWN_VALUES),
        ("  b[1000]: Normal(0, sd=1)\ninference: {warmup: 100000}\n", limits.DRAWN_VALUES),
    ],
    ids=["operations", "table", "unknowns", "matrix", "draws", "warmup"],
)
def test_a_short_spec_that_asks_for_too_much(rest, limit):
    with pytest.raises(SpecError, match=f"limit is {limit:,}"):
        specrunner.check(PRIOR + rest)


def test_time_runs_out_even_where_a_library_catches_errors(monkeypatch):
    monkeypatch.setenv("SPECRUNNER_SECONDS", "0.01")
    with pytest.raises(SpecError, match=r"slow.yaml:1:1: This was stopped after 0.01 seconds"), capped("slow.yaml", 60):
        while True:
            try:
                threading.Event().wait(0.001)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException:
                continue


def test_work_that_ends_in_time_leaves_no_alarm_behind():
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    with capped("spec.yaml", 60):
        timers = [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
    assert timers and all(timer.finished.is_set() for timer in timers)
    assert {number: signal.getsignal(number) for number in handlers} == handlers


@pytest.mark.parametrize("written", ["soon", "0", "-1", "nan"])
def test_a_time_that_is_none(monkeypatch, written):
    monkeypatch.setenv("SPECRUNNER_SECONDS", written)
    with pytest.raises(SpecError, match="not a time"), capped("spec.yaml", 60):
        pass


def test_running_out_of_stack():
    def deeper():
        deeper()

    with pytest.raises(SpecError, match="nested too deeply"), capped("spec.yaml", 60):
        deeper()


ON_A_SMALL_MACHINE = """
import os
real = os.sysconf
os.sysconf = lambda name: 2**29 // real("SC_PAGE_SIZE") if name == "SC_PHYS_PAGES" else real(name)
from specrunner.cli.caps import cap_memory
cap_memory()

import threading
import numpy as np
import specrunner
specrunner.check("data: t.csv\\npriors: {a: Flat()}\\nlikelihood:\\n  y: Normal(a * x, sd=1)")
barrier = threading.Barrier(65)
for _ in range(64):
    threading.Thread(target=barrier.wait, daemon=True).start()
barrier.wait()
print("ordinary work fits")
np.empty(3 * 10**9, dtype=np.uint8)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_the_memory_cap_stops_a_large_array_but_not_tables_or_threads(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,4\n")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", ON_A_SMALL_MACHINE]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "ordinary work fits\n"
    assert "MemoryError" in done.stderr.splitlines()[-1]


def test_a_memory_limit_that_is_set_already_is_kept(monkeypatch):
    resource, changes = pytest.importorskip("resource"), []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (10**12, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", lambda *change: changes.append(change))
    cap_memory()
    assert changes == []


@pytest.mark.parametrize(("section", "formula"), [("derived", "missing%d"), ("questions", "E(missing%d)")])
def test_a_flood_of_mistakes_is_cut_short(section, formula):
    entries = "".join(f"  d{i}: {formula % i}\n" for i in range(300))
    with pytest.raises(SpecError) as caught:
        specrunner.check(f"{PRIOR}{section}:\n{entries}")
    assert 1 < len(caught.value.mistakes) <= 50
