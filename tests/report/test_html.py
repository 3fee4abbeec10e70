import html
import os
import re
import shutil
import subprocess

import pytest
from report.sample_report import diagram, forest_chart, results, user_text

from specrunner.outputs.document import blocks as b
from specrunner.report.files import document_files
from specrunner.report.html import html_fragment, html_page
from specrunner.report.markdown import blocks_document, report_document

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --dump-dom"""
MEASURE = """<script>onload = () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const stacked = f => f.children[0].getBoundingClientRect().bottom <= f.children[1].getBoundingClientRect().top;
  document.title = `${all("img").filter(image => image.naturalWidth > 0).length} images, `
    + `${all("mfrac").filter(stacked).length} fractions, ${all("merror").length} errors`;
}</script>"""


@pytest.fixture(scope="module")
def files():
    return document_files(report_document(results(diagram(), forest_chart(3))), html=True)


def test_the_page_needs_nothing_else(files):
    assert set(files) == {"report.md", "report.html", "figures/forest.svg"}
    page = files["report.html"].decode()
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert "<script" not in page and "flowchart" not in page and "$`" not in page


def test_users_text_stays_text():
    nasty = "<img src=x onerror=alert(1)>"
    blocks = [
        user_text(rf"{nasty} $\text{{{nasty}}}$"),
        b.Equation(rf"\mbox{{{nasty}}}"),
        b.Equation(rf"\frac{{{nasty}"),
    ]
    document = blocks_document(blocks, nasty)
    for page in (html_page(document), html_fragment(document)):
        assert "<img" not in page and html.escape(nasty) in page


def test_a_fragment_keeps_its_latex_and_asks_where_images_go():
    seen = {}
    document = blocks_document([b.Paragraph(b.Math("a < b")), b.Equation("x & y"), forest_chart(1)])
    fragment = html_fragment(document, lambda name, content: seen.setdefault(name, content) and f"@/{name}", png=True)
    assert r"\(a \lt b\)" in fragment and r"\[x &amp; y\]" in fragment and 'src="@/forest.png"' in fragment
    assert seen["forest.png"].startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_the_figures_and_the_math(files, tmp_path):
    page = (
        files["report.html"].decode().replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    )
    (path := tmp_path / "report.html").write_text(page + MEASURE, encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert "<title>2 images, 2 fractions, 0 errors</title>" in shown
