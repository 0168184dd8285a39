"""Checking output paths before any work is done."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from regtune.persistence.files import descriptor_of

#: Of a file's two ends, so much is read to tell its kind.
_END_BYTES = 2**16


class Kind(NamedTuple):
    """A kind of file that regtune writes, and a pattern that such a file's ends match."""

    name: str
    signature: bytes


MODEL = Kind("a regtune model", rb'\A\W*"format":\s*"regtune-model"')
REPORT = Kind("a regtune report", rb"<footer>regtune [^<]*</footer>\s*</html>\s*\Z")
TERMS_TABLE = Kind("a table of terms", rb"\Aterm,column,value,level,")
FIGURE = Kind("a regtune figure", rb"tEXtSoftware\x00regtune")
FIGURE_NAMES = (
    *("cv-curve", "coefficient-path", "ridge-spectrum", "residuals", "confusion-matrix"),
    *("roc-curve", "calibration", "scaling-study", "decision-regions", "differences", "terms"),
    *("actual-and-expected", "survival-curves"),
)


def predictions_kind(header: bytes) -> Kind:
    """A CSV with that very header, or one that ends in the usual columns of predictions."""
    usual = rb'([^\n]*,)?prediction(_\d+)?(,"?(probability|prediction|survival|effect)_[^\n]*)?'
    same = re.escape(header.rstrip(b"\r\n"))
    return Kind("a file of predictions", rb"\A(" + usual + b"|" + same + rb")\r?\n")


def refuse_foreign(option: str, path: Path | None, kind: Kind) -> None:
    """Refuse to replace a file that holds anything but an earlier output of the same kind."""
    if path is None or descriptor_of(path) is not None or not path.is_file():
        return
    with path.open("rb") as file:
        ends = file.read(_END_BYTES)
        file.seek(max(len(ends), path.stat().st_size - _END_BYTES))
        ends += file.read()
    if ends and not re.search(kind.signature, ends):
        raise ValueError(f"{option} {path} exists and is not {kind.name}; --force replaces it")


def check_outputs(outputs: Mapping[str, Path | None], inputs: Sequence[str | Path | None]) -> None:
    """Refuse paths, given by option, that cannot be written or would replace a file in use."""
    in_use = {Path(path): "an input file" for path in inputs if path not in (None, "-") and path}
    if "-" in inputs:
        in_use[Path("/dev/stdin")] = "the file on standard input"
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder; name a file")
        if path.exists() and not path.is_file():
            continue
        for other, role in in_use.items():
            if _same_file(path, other):
                raise ValueError(f"{option} {path} would replace {role}")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"{option} {path} is read-only")
        _check_writable(path.resolve().parent, f"{option} {path}")
        in_use[path] = f"the output of {option}"


def check_output_folder(option: str, folder: Path | None) -> None:
    """Refuse a folder that neither exists nor can be made."""
    if folder is not None:
        resolved = folder.resolve()
        nearest = next(path for path in (resolved, *resolved.parents) if path.exists())
        _check_writable(nearest, f"{option} {folder}")


def _check_writable(folder: Path, subject: str) -> None:
    if not folder.is_dir():
        raise ValueError(f"{subject}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ValueError(f"{subject}: the folder {folder} is not writable")


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
