"""Each bad spec in messages/ gives the text beside it. UPDATE_MESSAGES=1 rewrites those texts: read the diff."""

import os
from pathlib import Path

import pytest

import specrunner

MESSAGES = Path(__file__).parent / "messages"
FOUND_BY_SOLVING = {
    "model-density-integral-changes",
    "model-improper-posterior",
    "model-method-exact",
    "model-method-quadrature",
    "model-separated-data",
    "smooth-tiny-noise",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in MESSAGES.glob("*.yaml")))
def test_message(name, monkeypatch):
    monkeypatch.chdir(MESSAGES)
    attempt = specrunner.run if name in FOUND_BY_SOLVING else specrunner.check
    with pytest.raises(specrunner.SpecError) as caught:
        attempt(Path(f"{name}.yaml"))
    golden, found = Path(f"{name}.txt"), f"{caught.value}\n"
    if os.environ.get("UPDATE_MESSAGES"):
        golden.write_text(found, encoding="utf-8", newline="\n")
    assert found == golden.read_text(encoding="utf-8")
