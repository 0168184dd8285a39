"""A text file in any encoding and with any line ends, read in blocks of lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from regtune.tables.charsets import undecodable_line

BLOCK_CHARACTERS = 1 << 23


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        is_utf8 = self.encoding.lower().replace("_", "-") in ("utf-8", "utf8")
        try:
            with self.path.open(encoding="utf-8-sig" if is_utf8 else self.encoding) as file:
                yield file
        except UnicodeError as error:
            # UTF-16 without its mark fails as a whole, not at one line.
            is_local = isinstance(error, UnicodeDecodeError) and "BOM" not in error.reason
            line = undecodable_line(self.path, self.encoding) if is_local else 1
            raise ValueError(
                f"line {line} is not valid {self.encoding}; name the file's encoding with "
                "--encoding"
            ) from None

    def estimate_count(self, character: str) -> float:
        """Estimate how often an ASCII character occurs, from the start of the file."""
        with self.path.open("rb") as file:
            start = file.read(BLOCK_CHARACTERS)
        return start.count(character.encode()) * self.path.stat().st_size / max(len(start), 1)

    def head(self, n_lines: int) -> list[str]:
        """Return the first lines: fewer if they are very long, but enough to show a header."""
        with self.open() as file:
            lines = file.readlines(BLOCK_CHARACTERS // 8)
            return [*lines, *islice(file, max(12 - len(lines), 0))][:n_lines]
