import json
import subprocess
import sys
from pathlib import Path

import pytest

from specrunner import api
from specrunner.cli import new
from specrunner.cli.app import execute

COIN = """
data: {file: flips.csv, a: 1}
priors:
  theta: Beta(a, 1)
likelihood:
  y: Bernoulli(theta)
outputs: [summary]
questions:
  mean: E(theta)
"""


@pytest.fixture(autouse=True)
def with_a_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("coin.yaml").write_text(COIN)
    Path("flips.csv").write_text("y\n1\n0\n1\n")
    Path("bad.yaml").write_text(COIN.replace("E(theta)", "E(thta)"))


def mean_in(text):
    return json.loads(text)["scenarios"][0]["questions"]["mean"]["exact"]


def test_run(capsys):
    assert execute(["run", "coin.yaml"]) == 0
    said = capsys.readouterr()
    assert "0.6 (exactly 3/5)" in said.out
    assert "95% HDI" in said.out
    assert not said.err
    assert mean_in(Path("reports/coin/results.json").read_text()) == "3/5"


def test_json_is_all_that_the_process_prints():
    arguments = ["run", "coin.yaml", "--json", "--set", "a=3", "-o", "out"]
    done = subprocess.run([sys.executable, "-m", "specrunner", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == Path("out/results.json").read_text()
    assert mean_in(done.stdout) == "5/7"


def test_one_bad_spec_does_not_stop_the_others(capsys):
    assert execute(["run", "bad.yaml", "coin.yaml", "-o", "out"]) == 2
    assert capsys.readouterr().err.startswith("bad.yaml:9:11: thta is not defined.")
    assert [each.name for each in Path("out").iterdir()] == ["coin"]


def test_two_specs_cannot_share_a_folder(capsys):
    assert execute(["run", "coin.yaml", "other/coin.yaml"]) == 2
    assert "same folder" in capsys.readouterr().err


def test_check(capsys):
    assert execute(["check", "coin.yaml"]) == 0
    assert execute(["check", "coin.yaml", "absent.yaml"]) == 2
    assert capsys.readouterr().err.startswith("absent.yaml:1:1:")
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyError("x"), 1, "bug in specrunner"),
        (MemoryError(), 2, "more memory"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_failures_have_no_traceback(monkeypatch, capsys, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(api, "run", fail)
    monkeypatch.delenv("SPECRUNNER_DEBUG", raising=False)
    assert execute(["run", "coin.yaml"]) == status
    said = capsys.readouterr().err
    assert message in said
    assert "Traceback" not in said


def test_withheld_answers(capsys):
    Path("coin.yaml").write_text(COIN + "inference: {method: mcmc, draws: 20, warmup: 20, chains: 2}")
    assert execute(["run", "coin.yaml", "--json"]) == 3
    scenario = json.loads(capsys.readouterr().out)["scenarios"][0]
    assert scenario["questions"]["mean"]["value"] is scenario["summary"]["theta"]["mean"] is None
    report = Path("reports/coin/report.md").read_text(encoding="utf-8")
    assert "withheld" in report
    assert "R-hat" in report
    assert "## Answers" not in report


def test_new_copies_but_never_overwrites(capsys):
    assert execute(["new", "cheese"]) == execute(["new", "cheese"]) == execute(["check", "cheese.yaml"]) == 0
    schema = Path("cheese.yaml").read_text(encoding="utf-8").splitlines()[0].partition("$schema=")[2]
    assert "priors" in json.loads(Path(schema).read_text())["properties"]
    Path("cheese.yaml").unlink()
    Path("cheese.csv").write_text("mine")
    assert execute(["new", "cheese"]) == 2
    assert Path("cheese.csv").read_text() == "mine"
    assert not Path("cheese.yaml").exists()
    assert execute(["new", "chese"]) == 2
    assert "Did you mean cheese?" in capsys.readouterr().err


def test_the_list_has_the_whole_gallery(capsys):
    assert execute(["new"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert sorted(listed) == sorted(["homework", *(path.stem for path in new.gallery_folder().glob("*.yaml"))])


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [(["--version"], "specrunner 0."), (["run", "--help"], "specrunner run cheese.yaml"), (["schema"], '"$schema"')],
)
def test_information(capsys, arguments, shown):
    assert execute(arguments) == 0
    assert shown in capsys.readouterr().out


def test_watch_survives_a_mistake_and_follows_the_data():
    command = [sys.executable, "-m", "specrunner", "run", "coin.yaml", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:

        def said_before_watching():
            return "".join(iter(lambda: "" if "Watching" in (line := process.stderr.readline()) else line, ""))

        try:
            assert not said_before_watching()
            Path("bad.yaml").replace("coin.yaml")
            assert "thta is not defined" in said_before_watching()
            Path("coin.yaml").write_text(COIN)
            assert not said_before_watching()
            Path("flips.csv").write_text("y\n1\n")
            assert not said_before_watching()
            assert mean_in(Path("reports/coin/results.json").read_text()) == "2/3"
        finally:
            process.kill()
