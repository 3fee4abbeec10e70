"""What differs on other systems and hosts. Windows is simulated, by what its documentation says."""

import errno
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import specrunner
from specrunner.cli import with_wildcards_expanded
from specrunner.cli.exits import status_of
from specrunner.report.publish import PublishError, publish

COIN = {"data": {"k": 7}, "priors": {"theta": "Beta(1, 1)"}, "likelihood": {"k": "Binomial(10, theta)"}}


def test_wildcards_match_files_and_brackets_are_plain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("hw1.yaml", "hw[1].yaml", "a.yaml"):
        Path(name).touch()
    assert with_wildcards_expanded(["run", "h*.yaml", "?.yaml"]) == ["run", "hw1.yaml", "hw[1].yaml", "a.yaml"]
    assert with_wildcards_expanded(["hw[1]*"]) == ["hw[1].yaml"]
    plain = ["hw[1].yaml", "none*.yaml", "--set", "x=[1, 2]"]
    assert with_wildcards_expanded(plain) == plain


def test_nobody_is_told_to_install_a_compiler():
    specrunner.check(COIN)
    logger = logging.getLogger("pytensor.configdefaults")
    assert not logger.filter(logging.makeLogRecord({"msg": "g++ not available, if using conda: `conda install gxx`"}))
    assert logger.filter(logging.makeLogRecord({"msg": "something else"}))


def test_a_file_that_is_open_elsewhere_is_named(tmp_path, monkeypatch):
    publish(tmp_path, {"a.md": b"1", "grades.csv": b"1"})
    replace = os.replace

    def unless_open(source, target):
        if Path(target).name == "grades.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        replace(source, target)

    monkeypatch.setattr(os, "replace", unless_open)
    with pytest.raises(PublishError, match=r"(?s)grades\.csv:.*Excel"):
        publish(tmp_path, {"a.md": b"2", "grades.csv": b"2"})
    assert (tmp_path / "a.md").read_bytes() == (tmp_path / "grades.csv").read_bytes() == b"1"


def test_files_are_made_in_folders_with_ordinary_permissions(tmp_path):
    modes = set()

    def write(path):
        modes.update(folder.stat().st_mode for folder in path.parents if tmp_path / "out" in folder.parents)
        path.touch()

    publish(tmp_path / "out", {"a": write})
    assert modes == {(tmp_path / "out").stat().st_mode}


def test_line_ends_that_git_changed_are_no_edit(tmp_path):
    publish(tmp_path, {"report.md": b"a\nb\n", "grades.csv": b"a\r\nb\r\n"})
    for path in (tmp_path / "report.md", *tmp_path.glob(".specrunner/*.json")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "grades.csv").write_bytes(b"a\nb\n")
    publish(tmp_path, {"report.md": b"c\n"})
    assert (tmp_path / "report.md").read_bytes() == b"c\n" and not (tmp_path / "grades.csv").exists()
    (tmp_path / "report.md").write_bytes(b"c\r\nmine\r\n")
    with pytest.raises(PublishError, match="edited"):
        publish(tmp_path, {"report.md": b"d\n"})


@pytest.mark.parametrize(("raised", "status", "said"), [("KeyboardInterrupt", 130, ""), ("MemoryError", 2, "memory")])
def test_a_stop_during_start_up_has_no_traceback(raised, status, said):
    program = f"""
import sys
class Stopper:
    def find_spec(self, name, *_):
        if name == "typer":
            try:
                raise {raised}
            except BaseException:
                raise ImportError("initialization failed")
sys.meta_path.insert(0, Stopper())
from specrunner.cli import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "text", ["x.so: failed to map segment from shared object", "DLL load failed: The paging file is too small"]
)
def test_a_library_with_no_room_to_load_is_no_bug(text, capsys):
    def load():
        raise ImportError(text)

    assert status_of(load) == 2 and "more memory" in capsys.readouterr().err


def test_a_notebook_gets_mathml():
    shown = specrunner.run(COIN)._repr_html_()
    assert "<math" in shown and r"\(" not in shown and "data:image/svg" in shown


@pytest.mark.skipif(not shutil.which("pandoc"), reason="needs Pandoc")
def test_pandoc_reads_every_formula_of_the_page(tmp_path):
    specrunner.run(COIN, output=tmp_path, html=True)
    done = subprocess.run(["pandoc", tmp_path / "report.html", "-t", "json"], capture_output=True, check=True)
    assert done.stdout.count(b'"t":"Math"') == (tmp_path / "report.html").read_bytes().count(b"<math") > 5
