"""The files of a report, ready for `publish`."""

from specrunner.outputs.results import Results
from specrunner.report.markdown import Document, report_document
from specrunner.report.painter import Painter
from specrunner.report.templating import UserTemplate


def document_files(
    document: Document, stem: str = "report", html: bool = False, painter: Painter | None = None
) -> dict[str, bytes]:
    """`figures/*`, `STEM.md` and, if asked, `STEM.html`, by relative path."""
    figures = (painter or Painter()).draw(document.charts)
    files = figures | {f"{stem}.md": document.markdown.encode()}
    if html:
        from specrunner.report.html import html_page

        files[f"{stem}.html"] = html_page(document, figures, painter).encode()
    return files


def report_files(
    results: Results, template: UserTemplate | None = None, html: bool = False, painter: Painter | None = None
) -> dict[str, bytes]:
    files = document_files(report_document(results, template), html=html, painter=painter)
    return files | {"results.json": results.to_json().encode()}
