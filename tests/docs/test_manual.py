"""The examples and links of the README and the manual.

A yaml block with `priors:` at its top level is a whole spec, and is run with the gallery's files at hand. An `output`
block after it is part of what it prints, and an `error` block is its message. Other yaml blocks need only parse.
A page's python blocks are run in order, in one namespace.
"""

import re
import runpy
import shutil
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import specrunner

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt().parse(page.read_text(encoding="utf-8"))


def fences(page):
    return [token for token in tokens(page) if token.type == "fence"]


def yaml_blocks():
    for page in PAGES:
        found = fences(page)
        for block, following in zip(found, [*found, None][1:], strict=True):
            if block.info == "yaml":
                shown = {following.info: following.content} if following else {}
                yield pytest.param(block.content, shown, id=f"{page.name}:{block.map[0] + 1}")


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[i + 1].content for i, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def beside_the_gallery(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "specs", tmp_path / "work"))


@pytest.mark.parametrize(("text", "shown"), list(yaml_blocks()))
def test_yaml(text, shown, beside_the_gallery):
    if not re.search(r"^priors:", text, re.MULTILINE):
        yaml.compose(text)
        return
    Path("spec.yaml").write_text(text, encoding="utf-8")
    if "error" in shown:
        with pytest.raises(specrunner.SpecError) as caught:
            specrunner.run("spec.yaml")
        assert f"{caught.value}\n" == shown["error"]
        return
    result = specrunner.run("spec.yaml")
    answers = [answer for solution in result.scenarios.values() for answer in solution.answers.values()]
    assert [answer.reason for answer in answers if answer.value is None and not answer.formula] == []
    assert shown.get("output", "") in f"{result!r}\n"


@pytest.mark.parametrize("page", [p for p in PAGES if any(b.info == "python" for b in fences(p))], ids=lambda p: p.name)
def test_python(page, beside_the_gallery):
    namespace = {}
    for block in fences(page):
        if block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    inline = (child for token in tokens(page) for child in token.children or ())
    links = [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]
    assert [link for link in links if "://" not in link and not resolves(link)] == []


def test_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "Run python docs/generate.py"
