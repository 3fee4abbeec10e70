import csv
from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Text as it is, or rows as CSV."""

    def write(name, content):
        with open(name, "w", encoding="utf-8", newline="") as file:
            file.write(dedent(content)) if isinstance(content, str) else csv.writer(file).writerows(content)
        return name

    return write


@pytest.fixture
def rows():
    return lambda path: list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))
