"""Writing a file whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_PREFIX = ".regtune-"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` only if the block finishes."""
    try:
        with _open_in_place(Path(path)) or _replacing(Path(path)) as file:
            yield file
    except OSError as error:
        # A failed write names no file, and the temporary file's name would mean nothing.
        if error.errno and (not error.filename or _PREFIX in str(error.filename)):
            error.filename = os.fspath(path)
        raise


def descriptor_of(path: Path) -> int | None:
    """Return the open file that a path such as /dev/stdout stands for, if it does."""
    named = re.fullmatch(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/(\d+)", str(path))
    return int(named[2] or 1 + (named[1] == "stderr")) if named else None


def _open_in_place(path: Path) -> BinaryIO | None:
    """A device, a pipe or a descriptor that the shell opened is written to, never replaced."""
    if (descriptor := descriptor_of(path)) is not None:
        return open(os.dup(descriptor), "wb")
    return path.open("wb") if path.exists() and not path.is_file() else None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    temporary = target.with_name(f"{_PREFIX}{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
