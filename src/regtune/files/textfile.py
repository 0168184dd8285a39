"""A text file in any encoding and with any line ends, read in blocks of lines."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import chardet

from regtune.files.limits import MAX_LINE_CHARACTERS, too_long
from regtune.files.table import ReadOptions

BLOCK_CHARACTERS = 1 << 22
_HEAD_CHARACTERS = 1 << 20
_FEWEST_HEAD_LINES = 12
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Those that spreadsheets write. A table has too few words to tell rarer ones from them.
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949"),
)
_NOT_ASCII = re.compile(rb"[\x80-\xff]|\0[^\0]\0")  # the second is UTF-16


class Place(NamedTuple):
    """The start of a line, as `tell` gives it."""

    offset: int
    line: int


START = Place(0, 1)


class Block(NamedTuple):
    """Whole lines, each with its end, and the number of the first."""

    line: int
    text: str


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    is_guess: bool = False

    @property
    def code_page(self) -> str | None:
        return None if codecs.lookup(self.encoding).name.startswith("utf") else self.encoding

    @property
    def advice(self) -> str:
        """What to add to the message about a name that is not found."""
        if not self.is_guess:
            return ""
        return f"The file's encoding was guessed to be {self.encoding}; --encoding names another"

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        try:
            with self.path.open(encoding="utf-8-sig" if is_utf8 else self.encoding) as file:
                yield file
        except UnicodeError:
            text = self.path.read_bytes().decode(self.encoding, errors="replace")
            line = text.partition("\ufffd")[0].count("\n") + 1 if "\ufffd" in text else 1
            raise ValueError(
                f"line {line} is not valid {self.encoding}; name the file's encoding with "
                "--encoding"
            ) from None

    def estimate_count(self, character: str) -> float:
        """Estimate how often an ASCII character occurs, from the start of the file."""
        with self.path.open("rb") as file:
            start = file.read(BLOCK_CHARACTERS)
        return start.count(character.encode()) * self.path.stat().st_size / max(len(start), 1)

    def blocks(self, start: Place = START, lines: range = range(sys.maxsize)) -> Iterator[Block]:
        """Yield those of the `lines` that come from `start` on."""
        with self.open() as file:
            file.seek(start.offset)
            line = start.line
            while line < lines.start and read_lines(file, 0, line):
                line += 1
            while line < lines.stop and (text := read_lines(file, BLOCK_CHARACTERS, line)):
                count = text.count("\n")
                if line + count > lines.stop:
                    text = text.rsplit("\n", line + count - lines.stop + 1)[0] + "\n"
                yield Block(line, text)
                line += count

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from io.StringIO(block.text)

    def head(self, n_lines: int) -> list[str]:
        """Return the first lines: fewer if they are very long, but enough to show a header."""
        lines = []
        size = 0
        for line in islice(self.lines(), n_lines):
            lines.append(line)
            size += len(line)
            if size > _HEAD_CHARACTERS and len(lines) >= _FEWEST_HEAD_LINES:
                break
        return lines


def read_lines(file: TextIO, size: int, first_line: int) -> str:
    """Return whole lines of about `size` characters, and at least one unless the file has ended."""
    text = file.read(size)
    last = file.readline(MAX_LINE_CHARACTERS)
    if len(last) == MAX_LINE_CHARACTERS:
        raise too_long(first_line + text.count("\n"))
    text += last
    return text if not text or text.endswith("\n") else text + "\n"


def open_text(path: Path, options: ReadOptions, notes: list[str]) -> TextFile:
    """Take the encoding that was named, or else guess it, with a note unless it is Unicode."""
    if (encoding := options.encoding) is not None:
        try:
            b"\n\0\0\0".decode(encoding, errors="ignore")
        except (LookupError, UnicodeError):
            raise ValueError(f"--encoding {encoding} is unknown; try utf-8 or cp1252") from None
        return TextFile(path, encoding)
    known = (*_UNICODE, *_CODE_PAGES)
    guess = chardet.detect(_foreign_cells(path), include_encodings=known, compat_names=False)
    if (encoding := guess["encoding"]) is None:
        raise ValueError(
            "the data is not in a known format: CSV or other text, Excel, Parquet, LIBSVM, ARFF, "
            "Stata or SPSS; if it is text, name its --encoding"
        )
    if encoding not in _UNICODE:
        encoding = options.code_page or encoding
        notes.append(f"The file is not UTF-8 and is read as {encoding}; --encoding changes that.")
    return TextFile(path, encoding.removesuffix("-sig"), is_guess=encoding not in _UNICODE)


def _foreign_cells(path: Path) -> bytes:
    """Sample the distinct cells that are not ASCII, which the digits would otherwise drown."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 18) + file.readline(1 << 18), b"")
        sample = b"".join(islice((b for b in blocks if not b.isascii() or b"\0" in b), 4))
    cells = dict.fromkeys(filter(_NOT_ASCII.search, re.split(rb"[,;\t\n]", sample)))
    return b" ".join(cells)
