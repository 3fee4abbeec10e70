"""A student's page, joined from sections that are rendered once however many students share them."""

from collections.abc import Sequence

from specrunner.frozen import frozen
from specrunner.report.html import html_body, page_around
from specrunner.report.markdown import Document
from specrunner.report.painter import Painter


@frozen
class Section:
    """Part of a page, in both formats, with the `figures` that its Markdown links to, by relative path."""

    markdown: str
    html: str
    figures: dict[str, bytes]


def rendered(document: Document) -> Section:
    figures = Painter().draw(document.charts)
    return Section(document.markdown, html_body(document, figures), figures)


def page_files(path: str, title: str, student: str, sections: Sequence[Section]) -> dict[str, bytes]:
    """`PATH.md`, `PATH.html` and the figures beside them. Each printed sheet bears the student's ID."""
    folder = path.rpartition("/")[0]
    html = page_around("".join(each.html for each in sections), title, " · ".join(filter(None, (student, title))))
    figures = {f"{folder}/{name}": content for each in sections for name, content in each.figures.items()}
    return figures | {
        f"{path}.md": "\n".join(each.markdown for each in sections).encode(),
        f"{path}.html": html.encode(),
    }
