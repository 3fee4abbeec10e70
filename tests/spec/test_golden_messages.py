from pathlib import Path

import pytest

from specrunner.data.load import load_data
from specrunner.errors import SpecError
from specrunner.spec.load import load_spec
from specrunner.spec.scenarios import expand

MESSAGES = Path(__file__).parents[1] / "messages"


def read_everything(path):
    spec = load_spec(path)
    for scenario in expand(spec):
        for datum in load_data(scenario.data, spec.folder).values():
            if datum.unreadable:
                raise datum.unreadable


@pytest.mark.parametrize("name", sorted(p.stem for kind in ("spec", "data") for p in MESSAGES.glob(f"{kind}-*.yaml")))
def test_message(name, monkeypatch):
    monkeypatch.chdir(MESSAGES)
    with pytest.raises(SpecError) as caught:
        read_everything(Path(f"{name}.yaml"))
    assert f"{caught.value}\n" == Path(f"{name}.txt").read_text(encoding="utf-8")
