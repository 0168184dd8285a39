"""The HTML report: one page that needs no other file, no script and no network."""

import base64
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from regtune import __version__
from regtune.persistence.files import atomic_write
from regtune.workflow.display import Section, printable, working

_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
  body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff;
         max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
  h1 { font-size: 1.5rem; }
  h2 { font-size: 1.05rem; margin: 0 0 .4rem; border-bottom: 1px solid #cbd2d9; }
  main { display: grid; gap: 1.8rem 2.5rem;
         grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); }
  section { overflow-x: auto; }
  .wide { grid-column: 1 / -1; }
  table { border-collapse: collapse; }
  th, td { padding: .1rem 1rem .1rem 0; text-align: left; vertical-align: top; }
  th { font-weight: normal; color: #52606d; overflow-wrap: normal; }
  table:not(.numbers) th { white-space: nowrap; }
  .numbers :is(th, td):not(:first-child) { text-align: right; white-space: nowrap;
                                           font-variant-numeric: tabular-nums; }
  ul { margin: 0; padding-left: 1.2rem; }
  figure { margin: 0; }
  img { max-width: 100%; }
  figcaption, footer { color: #52606d; font-size: .9rem; }
  footer { margin-top: 2rem; }
</style>"""


class Picture(NamedTuple):
    """`name` is that of its file under ``--figures``."""

    name: str
    caption: str
    png: bytes
    is_wide: bool = False


class Page(NamedTuple):
    title: str
    sections: Sequence[Section]
    notes: Sequence[str]
    #: Called only if figures are wanted, since Matplotlib is slow to import.
    draw: Callable[[], Iterable[Picture]]

    def write(self, report: Any, figures: Path | None = None, progress: bool = False) -> None:
        """Write the page and its figures, once everything has been drawn."""
        if report is None and figures is None:
            return
        with working("Drawing", progress):
            pictures = list(self.draw())
        if figures is not None:
            figures.mkdir(parents=True, exist_ok=True)
            for picture in pictures:
                with atomic_write(figures / f"{picture.name}.png") as file:
                    file.write(picture.png)
        if report is not None:
            with atomic_write(report) as file:
                file.write(self._html(pictures).encode(errors="backslashreplace"))

    def _html(self, pictures: Sequence[Picture]) -> str:
        parts = [_HEAD, _tag("title", self.title), _tag("h1", self.title), "<main>"]
        parts += map(_section, self.sections)
        if self.notes:
            items = "".join(_tag("li", note) for note in self.notes)
            parts.append(f'<section class="wide"><h2>Notes</h2><ul>{items}</ul></section>')
        parts += [*map(_figure, pictures), "</main>", _tag("footer", f"regtune {__version__}")]
        return "\n".join([*parts, "</html>\n"])


def _tag(name: str, text: str) -> str:
    """Wrap text, which may come from the data, in an element."""
    return f"<{name}>{escape(printable(text))}</{name}>"


def _section(section: Section) -> str:
    rows = ["".join(_tag("th", cell) for cell in section.header)] if section.header else []
    rows += [
        _tag("th", label) + "".join(_tag("td", cell) for cell in cells)
        for label, *cells in section.rows
    ]
    style = ' class="numbers"' if section.header else ""
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f"<section>{_tag('h2', section.title)}<table{style}>\n{body}\n</table></section>"


def _figure(picture: Picture) -> str:
    source = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
    style = ' class="wide"' if picture.is_wide else ""
    image = f'<img alt="{escape(picture.name.replace("-", " "))}" src="{source}">'
    return f"<figure{style}>{image}{_tag('figcaption', picture.caption)}</figure>"
