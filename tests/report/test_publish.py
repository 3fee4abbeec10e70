import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from specrunner.errors import SpecError
from specrunner.report import publish as publishing
from specrunner.report.publish import STATE_FOLDER, publish, publish_file

FIRST = {"figures/a.svg": b"a", "figures/b.svg": b"b", "report.md": b"one"}
SECOND = {"figures/a.svg": b"A", "figures/c.svg": b"c", "report.md": b"two"}


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and STATE_FOLDER not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def folder(tmp_path):
    publish(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_our_stale_files_go_and_all_others_stay(folder):
    (folder / "figures/mine.svg").write_bytes(b"mine")
    publish(folder, {"grades.csv": b"g"}, owner="grade")
    publish(folder, SECOND | {"draws.nc": lambda path: path.write_bytes(b"d")})
    assert contents(folder) == SECOND | {"figures/mine.svg": b"mine", "grades.csv": b"g", "draws.nc": b"d"}


def test_an_edited_stale_file_stays(folder):
    (folder / "figures/b.svg").write_bytes(b"edited")
    publish(folder, SECOND)
    assert contents(folder) == SECOND | {"figures/b.svg": b"edited"}


@pytest.mark.parametrize(("name", "why"), [("report.md", "edited"), ("figures/c.svg", "not written by")])
def test_somebody_s_work_is_never_overwritten(folder, name, why):
    (folder / name).write_bytes(b"mine")
    with pytest.raises(SpecError, match=why):
        publish(folder, SECOND)
    assert contents(folder) == FIRST | {name: b"mine"}


def test_a_file_where_a_folder_should_be(tmp_path):
    (tmp_path / "figures").write_bytes(b"mine")
    with pytest.raises(SpecError, match="needs a folder"):
        publish(tmp_path, FIRST)
    assert contents(tmp_path) == {"figures": b"mine"}


def test_a_damaged_manifest_loses_nothing(folder):
    next((folder / STATE_FOLDER).glob("*.json")).write_bytes(b"\xff[")
    with pytest.raises(SpecError, match="not written by"):
        publish(folder, SECOND)
    assert contents(folder) == FIRST


@pytest.mark.parametrize("link", ["figures", "report.md", STATE_FOLDER])
def test_links_are_not_followed(tmp_path, link):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / link).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(SpecError, match="symbolic link"):
        publish(tmp_path / "out", FIRST)
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("name", ["../x", "/x", "C:x", "a\\..\\x", f"{STATE_FOLDER}/lock"])
def test_names_stay_inside(folder, name):
    with pytest.raises(SpecError, match="cannot be the name"):
        publish(folder, {name: b""})


def test_a_full_disk(folder):
    def fail(path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(SpecError, match="Free some space"):
        publish(folder, SECOND | {"draws.nc": fail})
    assert contents(folder) == FIRST


def test_a_folder_that_cannot_be_written(folder, monkeypatch):
    with pytest.raises(SpecError, match="cannot write here"):
        publish(folder / "report.md", FIRST)

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(SpecError, match="Read-only"):
        publish(folder, SECOND)


@pytest.mark.parametrize("step", range(4))
@pytest.mark.parametrize("killed", [False, True])
def test_an_interruption_at_any_rename(folder, monkeypatch, step, killed):
    count, replace = itertools.count(), os.replace

    def interrupted(source, target):
        # A process that is killed gets no further rename, not even to put things back.
        if (number := next(count)) == step or (killed and number > step):
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", interrupted)
        publish(folder, SECOND)
    assert contents(folder)["report.md"] == b"one"
    assert killed or contents(folder) == FIRST
    publish(folder, {"report.md": b"three"})
    assert contents(folder) == {"report.md": b"three"}


def test_runs_at_once_leave_one_whole_report(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda files: publish(folder, files), [FIRST, SECOND] * 4))
    assert contents(folder) in (FIRST, SECOND)


def test_a_run_that_never_finishes_is_reported(folder, monkeypatch):
    monkeypatch.setattr(publishing, "_WAIT_SECONDS", 0)
    with publishing.FileLock(folder / STATE_FOLDER / "lock"), ThreadPoolExecutor(1) as pool:
        assert "another run" in str(pool.submit(publish, folder, SECOND).exception())


def test_single_files(folder):
    for name, content in (("a.xml", b"1"), ("b.xml", b"2"), ("a.xml", b"3")):
        publish_file(folder / name, content)
    with pytest.raises(SpecError, match="will not be overwritten"):
        publish_file(folder / "report.md", b"4")
    assert contents(folder) == FIRST | {"a.xml": b"3", "b.xml": b"2"}
