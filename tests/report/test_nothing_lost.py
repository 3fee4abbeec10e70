"""Whole runs that fail, fill the disk or meet each other, and what they leave in the output folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from specrunner.cli.app import execute
from specrunner.report.painter import Painter

SPEC = """
data: {n: 10, y: 7}
priors:
  theta: Beta(1, 1)
likelihood:
  y: Binomial(n, theta)
outputs: [summary]
questions:
  mean: E(theta)
"""
RUN = ["run", "coin.yaml", "-o", "out"]


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir() if path.is_file()}


@pytest.fixture
def first_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("coin.yaml").write_text(SPEC)
    assert execute(RUN) == 0
    return contents()


def test_a_mistake(first_report):
    assert execute([*RUN, "--set", "y=11"]) == 2
    assert contents() == first_report


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2), (KeyError, 1)])
def test_a_failure_while_the_report_is_made(first_report, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(Painter, "draw", fail)
    assert execute([*RUN, "--set", "y=3"]) == status
    assert contents() == first_report


def test_a_disk_that_takes_only_part_of_a_file(first_report):
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "specrunner", *RUN, "--set", "y=3"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.partition(": ")[0]) == (2, "out:1:1")
    assert contents() == first_report
    assert not list(Path("out/.specrunner").glob("staging-*"))


def test_two_processes_at_once_leave_the_report_of_one(first_report):
    command = [sys.executable, "-m", "specrunner", *RUN, "--set"]
    runs = [subprocess.Popen([*command, f"y={y}"], stdout=subprocess.DEVNULL) for y in (0, 4)]
    assert [run.wait() for run in runs] == [0, 0]
    mean = json.loads(contents()["results.json"])["scenarios"][0]["questions"]["mean"]["exact"]
    assert mean in ("1/12", "5/12")
    assert mean in contents()["report.md"].decode()
