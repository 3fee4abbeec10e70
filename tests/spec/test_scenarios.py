from pathlib import Path

import pytest

from specrunner.data.load import load_data
from specrunner.errors import SpecError
from specrunner.language.grammar import parse
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand

BASE = "data: {n: 3, y: [1, 2]}\npriors:\n  a, b: Flat()\n  (c, d): Density(c * d)\nderived:\n  e: n * k\n"


def scenarios(more="", *settings):
    return expand(load_text(BASE + more, "spec.yaml", Path()), settings)


def values(scenario):
    return {name: datum.values.tolist() for name, datum in load_data(scenario.data, Path()).items()}


def test_the_base_is_one_scenario():
    [base] = scenarios()
    assert (base.name, base.overrides) == ("default", {})
    assert [[target.name.name for target in prior.targets] for prior in base.priors] == [["a"], ["b"], ["c", "d"]]


def test_overrides_replace_add_and_remove_by_name():
    same, changed = scenarios(
        "scenarios:\n  same:\n  s: {data: {y: null, z: 1}, priors: {a: Point(0)}, derived: {e: ~}}"
    )
    assert values(same) == {"n": 3, "y": [1, 2]}
    assert values(changed) == {"n": 3, "z": 1}
    assert [prior.value for prior in changed.priors[:2]] == [parse("Point(0)"), parse("Flat()")]
    assert (changed.derived, set(changed.overrides)) == ((), {"z", "a"})


def test_sweeps_cross_with_each_other_and_with_scenarios():
    crossed = scenarios("scenarios: {s: , t: }\nsweep: {n: [1, 0.50], y: [[3], [4,  5]]}")
    assert len(crossed) == 8
    assert (crossed[0].name, crossed[-1].name) == ("s, n = 1, y = [3]", "t, n = 0.50, y = [4, 5]")
    assert values(crossed[-1]) == {"n": 0.5, "y": [4, 5]}


def test_a_sweep_may_be_the_only_source_of_a_name_in_use():
    assert [values(scenario)["k"] for scenario in scenarios("sweep: {k: [1, 2]}")] == [1, 2]


def test_settings():
    [scenario] = scenarios("sweep: {n: [1, 2]}", "y=[4, NA, 1e-3]", "n = 7")
    assert (scenario.name, set(scenario.overrides)) == ("n = 7", {"n", "y"})
    assert values(scenario)["y"][::2] == [4, 0.001]


@pytest.mark.parametrize(
    ("more", "setting", "words"),
    [
        ("", "nn=1", "Did you mean n"),
        ("", "n", "needs a name and a value"),
        ("", "n=[1", "never closed"),
        ("", "a=1", "not data"),
        ("scenarios: {s: {data: {n: 1}}}", "n=2", "changes nothing"),
        ("sweep: {m: [1]}", "n=2", "no m in data"),
        ("sweep: {n: [1, 1]}", "y=2", "twice"),
        (f"sweep: {{n: {list(range(40))}, k: {list(range(40))}}}", "y=2", "too many"),
        ("scenarios: {s: {priors: {c: Flat()}}}", "n=2", "joint prior with d"),
        ("scenarios: {s: {priors: {z: null}}}", "n=2", "no z in priors"),
        ("scenarios: {s: {data: {n: 1}}}\nsweep: {n: [2]}", "y=2", "never used"),
    ],
)
def test_refusals(more, setting, words):
    with pytest.raises(SpecError, match=words):
        scenarios(more, setting)
