"""The command `export --to pymc|stan`, and the output `code`. CmdStan runs the programs in benchmarks/."""

import json
from pathlib import Path

import pytest
from programs.varied import VARIED

import specrunner
from specrunner.api.loading import analyses_of, load
from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.stan_program import StanProgram
from specrunner.cli.app import execute

GROUPS = """
data:
  y: [1.5, 2, 4]
  g: ["b */ \\"", a, a]
priors:
  m[g]: Normal(0, sd=10)
  s: HalfNormal(scale=2)
likelihood:
  y: Normal(m[g], sd=s)
"""


@pytest.fixture(autouse=True)
def with_specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("groups.yaml").write_text(GROUPS)
    Path("sweep.yaml").write_text(GROUPS.replace("sd=10", "sd=w") + "sweep: {w: [3, 30]}")


def test_stan_gets_a_program_and_data_that_count_from_one():
    assert execute(["export", "groups.yaml", "--to", "stan", "-o", "model.stan"]) == 0
    assert json.loads(Path("model.json").read_text()) == {"N_g": 2, "N": 3, "y": [1.5, 2, 4], "g_index": [2, 1, 1]}
    lines = [line.strip() for line in Path("model.stan").read_text().splitlines()]
    assert {"real<lower=0> s;", "vector[N_g] m;", "y ~ normal(m[g_index], s);"} <= set(lines)
    assert 'int<lower=0> N_g;  // "a", "b */ \\""' in lines


def test_a_scenario_is_chosen_by_name(capsys):
    assert execute(["export", "sweep.yaml", "--to", "pymc"]) != 0
    assert '"w = 3" or "w = 30"' in capsys.readouterr().err
    assert execute(["export", "sweep.yaml", "--to", "pymc", "--scenario", "w=30"]) == 0
    assert '"w": 30.0' in Path("sweep_model.py").read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--to", "stan", "-o", "model.json"], "must end in .stan"),
        (["--to", "pymc", "--variants", "3"], "pool of variants"),
        (["--to", "pymc", "--scenario", "x"], "only one scenario"),
        (["--to", "moodle", "--scenario", "x"], "for pymc or stan"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, said, capsys):
    assert execute(["export", "groups.yaml", *options]) != 0
    assert said in capsys.readouterr().err


def test_the_report_shows_the_code():
    report = specrunner.run(GROUPS + "outputs:\n- code: pymc\n- code: stan").markdown
    assert "```python\n" in report and 's = pm.HalfNormal("s", sigma=2)' in report
    assert "```stan\n" in report and "m ~ normal(0, 10);" in report


@pytest.mark.parametrize("name", [name for name in VARIED if name not in ("discrete unknowns", "a hidden chain")])
def test_stan_s_data_are_what_its_program_declares(name):
    stan = StanProgram(program_of(analyses_of(load(VARIED[name]))[0].model))
    declared = [line.partition(";")[0].split()[-1] for line in stan.blocks["data"]]
    assert declared == list(json.loads(stan.data_json(), parse_constant=pytest.fail))
