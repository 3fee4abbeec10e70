"""The files of a report, ready for `publish`."""

from specrunner.report.markdown import Document
from specrunner.report.painter import Painter


def document_files(
    document: Document, stem: str = "report", html: bool = False, painter: Painter | None = None
) -> dict[str, bytes]:
    """The contents of `figures/*`, `STEM.md` and, if asked, `STEM.html`, by relative path."""
    figures = (painter or Painter()).draw(document.charts)
    files = figures | {f"{stem}.md": document.markdown.encode()}
    if html:
        from specrunner.report.html import html_page

        files[f"{stem}.html"] = html_page(document, figures, painter).encode()
    return files
