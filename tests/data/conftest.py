import pytest

from specrunner.data.load import load_data
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand


@pytest.fixture
def load(tmp_path):
    """The data of a spec whose `data` section is given, beside a file t.csv with `content`."""

    def load(section, content=None, used=None, more="", settings=()):
        if content is not None:
            (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        spec = load_text(f"priors: {{mu: Flat()}}\ndata: {section}\n{more}", "spec.yaml", tmp_path)
        return load_data(expand(spec, settings)[0].data, tmp_path, used)

    return load


@pytest.fixture
def values(load):
    """The same as plain lists, with None for what is missing. A flawed column is raised."""

    def values(*arguments, **options):
        data = load(*arguments, **options)
        for datum in data.values():
            if datum.unreadable:
                raise datum.unreadable
        return {name: plain(datum.values.tolist()) for name, datum in data.items()}

    return values


def plain(value):
    return [plain(item) for item in value] if isinstance(value, list) else value if value == value else None
