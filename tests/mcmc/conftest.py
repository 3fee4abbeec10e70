import pytest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECRUNNER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "sampling"
