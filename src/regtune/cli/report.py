"""The HTML report: one page that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from regtune import __version__
from regtune.cli.terminal import Section, printable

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


def render_report(
    title: str, sections: Sequence[Section], notes: Sequence[str], pictures: Sequence[Picture]
) -> bytes:
    parts = [_HEAD, _tag("title", title), _tag("h1", title), "<main>", *map(_section, sections)]
    if notes:
        items = "".join(_tag("li", note) for note in notes)
        parts.append(f'<section class="wide"><h2>Notes</h2><ul>{items}</ul></section>')
    parts += [*map(_figure, pictures), "</main>", _tag("footer", f"regtune {__version__}")]
    return "\n".join([*parts, "</html>\n"]).encode(errors="backslashreplace")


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
