"""The HTML report: one page that needs no other file, no script and no network."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from regtune.common.version import __version__
from regtune.persistence.files import atomic_write
from regtune.workflow.display import Section, printable, working

QUALITY = "Is it any good?"
DRIVERS = "What drives it?"
NEXT = "What next?"
STRENGTH = "The strength of the penalty"
RESULT = "Result"

_FLAG = re.compile(r"(?<!\S)(--[a-z1-]{3,20})")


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
    #: What a reader must know before the answers.
    remarks: Sequence[str] = ()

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
            template = _templates().get_template("report.html")
            html = template.render(page=self, pictures=pictures, version=__version__)
            with atomic_write(report) as file:
                file.write(html.encode(errors="backslashreplace"))


def notebook_html(sections: Sequence[Section]) -> str:
    return str(_templates().get_template("notebook.html").render(sections=sections))


@cache
def _templates() -> Any:
    import jinja2  # Most fits write no page, and need not wait for it.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("regtune.workflow"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        # What is not yet markup may come from the data.
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["split_at_flags"] = _FLAG.split
    return templates
