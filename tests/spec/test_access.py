"""Which files a spec may read. Everything here, the home folder included, is in a temporary folder."""

import os
from pathlib import Path

import pytest

import specrunner
from specrunner.cli.app import execute
from specrunner.cli.watch import _files_named_by
from specrunner.exercises.keys import keys

MODEL = "priors: {mu: Flat()}\nlikelihood:\n  y: Normal(mu + x, sd=1)\nquestions: {m: E(mu)}\n"
OWN = "data: {x: [0], y: [1]}\n"
PLACES = {
    "data": "data: PATH\n",
    "list": "data: {file: [own.csv, {path: PATH}]}\n",
    "scenario": OWN + "scenarios:\n  a:\n  b: {data: {file: PATH}}\n",
    "predict": OWN + "outputs: [{predict: {file: PATH}}]\n",
    "survival": OWN + "outputs: [{plot: {kind: survival, at: PATH}}]\n",
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """home/work is the current folder, and the spec lies in home/work/week."""
    home = tmp_path / "home"
    for folder in ("work/week/sub", "work/week/.git", "work/shared", "private", "workshop", ".keys"):
        (home / folder).mkdir(parents=True)
        (home / folder / "t.csv").write_text("x,y\n0,3\n0,5\n")
    for name in ("own.csv", ".env"):
        (home / "work/week" / name).write_text("x,y\n0,3\n0,5\n")
    for name, target in {"out": "../../private", "in": "sub", "git": ".git", ".link": "sub"}.items():
        (home / "work/week" / name).symlink_to(target)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("SPECRUNNER_ALLOW", raising=False)
    monkeypatch.chdir(home / "work")
    return home


@pytest.fixture
def spec(home):
    def spec(path, place="data"):
        file = home / "work/week/s.yaml"
        file.write_text(PLACES[place].replace("PATH", f"'{path}'") + MODEL)
        return file

    return spec


def mean(spec, **options):
    return round(specrunner.run(spec, **options).answers["m"].value, 9)


def refused():
    return pytest.raises(specrunner.SpecError, match=r"(?s)may not read.*--allow")


@pytest.mark.parametrize("path", ["own.csv", "./sub/t.csv", "sub\\t.csv", "in/t.csv", "../shared/t.csv"])
def test_its_own_folder_and_the_current_one(spec, path):
    assert mean(spec(path)) == 4


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "path",
    [
        "../../private/t.csv",
        "../../private/absent.csv",
        "..\\..\\private\\t.csv",
        "HOME/private/t.csv",
        "../../workshop/t.csv",
        "out/t.csv",
        "out/../private/t.csv",
        ".env",
        ".git/t.csv",
        "git/t.csv",
        ".link/t.csv",
    ],
)
def test_anything_else_is_refused(spec, home, path, place):
    with refused():
        specrunner.check(spec(path.replace("HOME", str(home)), place))


@pytest.mark.parametrize("current", [".", ".."])
def test_the_home_folder_and_those_above_grant_nothing(spec, home, monkeypatch, current):
    monkeypatch.chdir(home / current)
    assert mean(spec("own.csv")) == 4
    with refused():
        mean(spec("../shared/t.csv"))


def test_a_granted_folder(spec, home, monkeypatch):
    assert mean(spec("out/t.csv"), allow=home / "private") == 4
    assert keys(spec("out/t.csv"), ["a"], allow=["~/private"])["a"]["m"].value == pytest.approx(4)
    assert mean(spec("../../.keys/t.csv"), allow=[home / ".keys"]) == 4
    with refused():
        mean(spec("../../.keys/t.csv"), allow=[home])
    with pytest.raises(specrunner.SpecError, match="There is no folder"):
        mean(spec("own.csv"), allow=[home / "absent"])
    monkeypatch.setenv("SPECRUNNER_ALLOW", os.pathsep.join([str(home / "absent"), str(home / "private")]))
    assert mean(spec("out/t.csv")) == 4


def test_an_empty_entry_in_the_variable_is_not_the_current_folder(spec, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("SPECRUNNER_ALLOW", os.pathsep)
    with refused():
        mean(spec("out/t.csv"))


def test_text_is_the_callers_own(spec):
    assert mean(spec("../private/t.csv").read_text()) == 4


@pytest.mark.parametrize("command", ["run", "check", "pack", "handout", "grade a.csv", "export --to moodle"])
def test_every_subcommand(spec, home, capsys, command):
    name, *options = command.split()
    Path("a.csv").write_text("student,question,answer\na,m,4\n")
    arguments, before = [name, str(spec("out/t.csv")), *options], set(os.listdir())
    assert execute(arguments) == 2
    assert "--allow" in capsys.readouterr().err
    assert set(os.listdir()) == before
    assert execute([*arguments, "--allow", str(home / "private")]) == 0


def test_a_packed_spec_needs_no_grant(spec, home):
    assert execute(["pack", str(spec("../../private/t.csv")), "--allow", str(home / "private")]) == 0
    assert mean("s.packed.yaml") == 4


def test_a_setting_names_no_file(spec):
    with pytest.raises(specrunner.SpecError, match="There is no file in data"):
        mean(spec("own.csv"), set=["file=../../private/t.csv"])


def test_only_readable_files_are_watched(spec, home):
    assert _files_named_by(spec("out/t.csv"), []) == []
    assert _files_named_by(spec("out/t.csv"), [home / "private"]) == [home / "work/week/out/t.csv"]
