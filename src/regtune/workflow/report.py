"""The HTML report: one page that needs no other file, no script and no network."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from regtune import __version__
from regtune.persistence.files import atomic_write
from regtune.workflow.display import Section, printable, working

QUALITY, DRIVERS, NEXT = "Is it any good?", "What drives it?", "What next?"
STRENGTH, RESULT = "The strength of the penalty", "Result"

_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""
# Kept whole, where a line could otherwise break between its dashes.
_FLAG = re.compile(r"(?<=[ >])--[a-z1-]{3,20}")
# A table of more rows than the second number shows the first number, and folds the rest away.
_SHOWN, _FOLDED_FROM = 15, 25


class Picture(NamedTuple):
    """`name` is that of its file under ``--figures``."""

    name: str
    chapter: str
    caption: str
    png: bytes
    is_wide: bool = False


class Page(NamedTuple):
    title: str
    subtitle: str
    #: Sentences for the top of the page, by question.
    answers: Mapping[str, Sequence[str]]
    chapters: Mapping[str, Sequence[Section]]
    notes: Sequence[str]
    #: A generator, which runs only if figures are wanted, since Matplotlib is slow to import.
    pictures: Iterable[Picture]

    def write(self, report: Any, figures: Path | None = None, progress: bool = False) -> None:
        """Write the page and its figures, once everything has been drawn."""
        if report is None and figures is None:
            return
        with working("Drawing", progress):
            pictures = list(self.pictures)
        if figures is not None:
            figures.mkdir(parents=True, exist_ok=True)
            for picture in pictures:
                with atomic_write(figures / f"{picture.name}.png") as file:
                    file.write(picture.png)
        if report is not None:
            with atomic_write(report) as file:
                file.write(self._html(pictures).encode(errors="backslashreplace"))

    def _html(self, pictures: Sequence[Picture]) -> str:
        style = files(__package__).joinpath("report.css").read_text("utf-8")
        parts = [_HEAD, f"<style>\n{style}</style>", _tag("title", self.title)]
        parts += ["<header>", _tag("h1", self.title), _tag("p", self.subtitle), "</header>"]
        answers = (
            f"<section>{_tag('h2', question)}{_each('p', sentences)}</section>"
            for question, sentences in self.answers.items()
        )
        parts += ['<main><div class="answers">', *answers, "</div>"]
        for heading, sections in self.chapters.items():
            items = [section_html(section) for section in sections if section.rows]
            if items := items + [_figure(each) for each in pictures if each.chapter == heading]:
                parts += [_tag("h2", heading), '<div class="grid">', *items, "</div>"]
        if self.notes:
            parts.append(f"<h2>Notes</h2><ul>{_each('li', self.notes)}</ul>")
        return "\n".join([*parts, "</main>", _tag("footer", f"regtune {__version__}"), "</html>\n"])


def _tag(name: str, text: str) -> str:
    """Wrap text, which may come from the data, in an element."""
    return f"<{name}>{escape(printable(text))}</{name}>"


def _each(name: str, texts: Iterable[str]) -> str:
    return _FLAG.sub(r"<code>\g<0></code>", "".join(_tag(name, text) for text in texts if text))


def section_html(section: Section) -> str:
    bars = [f'<td class="bar"><div style="width:{share:.1%}"></div></td>' for share in section.bars]
    rows = [
        _tag("th", label) + "".join(_tag("td", cell) for cell in cells) + "".join(bars[k : k + 1])
        for k, (label, *cells) in enumerate(section.rows)
    ]
    header = "".join(_tag("th", cell) for cell in section.header)

    def table(rows: Sequence[str]) -> str:
        body = "\n".join(f"<tr>{row}</tr>" for row in rows)
        start = f'<table class="numbers"><thead><tr>{header}</tr></thead>' if header else "<table>"
        return f"{start}\n{body}\n</table>"

    body = table(rows)
    if len(rows) > _FOLDED_FROM:
        more = _tag("summary", f"{len(rows) - _SHOWN:,} more")
        body = f"{table(rows[:_SHOWN])}<details>{more}{table(rows[_SHOWN:])}</details>"
    start = '<section class="wide">' if len(section.header) > 4 else "<section>"
    return f"{start}{_each('h3', [section.title])}{body}{_each('p', [section.caption])}</section>"


def _figure(picture: Picture) -> str:
    source = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
    style = ' class="wide"' if picture.is_wide else ""
    image = f'<img alt="{escape(picture.name.replace("-", " "))}" src="{source}">'
    return f"<figure{style}>{image}{_tag('figcaption', picture.caption)}</figure>"
