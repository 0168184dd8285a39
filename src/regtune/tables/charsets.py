"""Finding the encoding of a text file."""

import codecs
import re
from pathlib import Path

import charset_normalizer

_BLOCK_BYTES = 1 << 20
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_OTHER_CODE_PAGES = ["cp932", "euc_jp", "gb18030", "big5", "cp949", "cp1251", "cp1253", "cp1252"]


def detect_encoding(path: Path, notes: list[str]) -> str:
    """Return the file's encoding, with a note if it had to be guessed."""
    with path.open("rb") as file:
        block = file.read(_BLOCK_BYTES)
        if encoding := _marked_encoding(block):
            return encoding
        while block and block.isascii():
            block = file.read(_BLOCK_BYTES)
        block += file.readline(_BLOCK_BYTES)
    if _is_mostly_utf8(block):
        return "utf-8"
    sample = b"\n".join(line for line in block.splitlines() if not line.isascii())
    encoding = _code_page(sample)
    notes.append(f"The file is not UTF-8 and is read as {encoding}; --encoding changes that.")
    return encoding


def check_encoding(name: str) -> str:
    try:
        b"\n\0\0\0".decode(name, errors="ignore")
    except (LookupError, UnicodeError):
        raise ValueError(f"--encoding {name} is unknown; try utf-8, cp1252 or cp932") from None
    return name


def undecodable_line(path: Path, encoding: str) -> int:
    """Return the number of the first line that is not valid in the encoding."""
    with path.open(encoding=encoding, errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)


def _marked_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # Unmarked UTF-16 has a zero byte beside each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head[:4096])) > len(head[:4096]) / 20:
        raise ValueError(
            "the data is not in a known format: CSV or other text, Excel, Parquet or LIBSVM"
        )
    return None


def _is_mostly_utf8(block: bytes) -> bool:
    """A few damaged bytes in UTF-8 should be reported, not taken for another encoding."""
    text = block.decode("utf-8", errors="replace")
    damaged = text.count("\ufffd") - block.count("\ufffd".encode())
    return damaged == 0 or 3 * damaged < len(text) - len(text.encode("ascii", errors="ignore"))


def _code_page(sample: bytes) -> str:
    # Statistical detection is unreliable on the few words that a table offers, so the two
    # commonest cases are recognized by their structure first.
    if _is_japanese(sample):
        return "cp932"
    if _is_western(sample):
        return "cp1252"
    best = charset_normalizer.from_bytes(sample, cp_isolation=_OTHER_CODE_PAGES).best()
    if best is None:
        raise ValueError("cannot tell the file's encoding; name it with --encoding")
    return best.encoding


def _is_japanese(sample: bytes) -> bool:
    """Most characters are kana or everyday kanji, and do not sit inside Latin words."""
    try:
        text = sample[:20_000].decode("cp932", errors="ignore")
        sample.decode("cp932")
    except UnicodeDecodeError:
        return False
    inside_latin_words = len(re.findall(r"(?<=[A-Za-z])[^\x00-\x7f](?![^\x00-\x7f])", text))
    lead_bytes = [character.encode("cp932")[0] for character in text if not character.isascii()]
    everyday = sum(0x81 <= lead <= 0x98 for lead in lead_bytes)
    return 2 * (everyday - inside_latin_words) > len(lead_bytes)


def _is_western(sample: bytes) -> bool:
    """Accented letters and signs come singly or in pairs, where other scripts fill whole words."""
    try:
        sample.decode("cp1252")
    except UnicodeDecodeError:
        return False
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    return sum(runs) < 1.8 * len(runs)
