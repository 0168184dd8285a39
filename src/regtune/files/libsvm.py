"""LIBSVM files: on each line a label, then index:value pairs."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from regtune.common.wording import quoted
from regtune.files.limits import MAX_LIBSVM_INDEX
from regtune.files.memory import check_memory
from regtune.files.textfile import TextFile

_RECORD = re.compile(r"[-+.,\deE]*\s*(qid:\d+\s+)?-?\d+:[^\s:,;]+(\s+\S+:\S*)*\s*")
_UNLABELLED = re.compile(r"\s*\w+:")


class SparseRows(NamedTuple):
    """Rows whose column numbers are the file's own indices. A missing label is NaN."""

    X: sp.csr_array
    labels: np.ndarray


def is_libsvm(lines: Sequence[str]) -> bool:
    """Tell whether these first lines are LIBSVM records, of which some may hold only a label."""
    records = [record for line in lines if (record := line.partition("#")[0][:2000].strip())]
    records = [record.rpartition(" ")[0] if len(record) > 1900 else record for record in records]
    longer = [record for record in records if not re.fullmatch(r"[-+.\deE]+", record)]
    matches = [bool(_RECORD.fullmatch(record)) for record in longer]
    # A header above a column of clock times is the one table that looks similar.
    return bool(matches) and ":" in longer[0] and 2 * sum(matches) >= len(matches)


@dataclass(frozen=True)
class LibsvmFile:
    text: TextFile
    description: str = "LIBSVM"
    notes: list[str] = field(default_factory=list)

    def batches(self) -> Iterator[SparseRows]:
        for block in self.text.blocks():
            lines = list(io.StringIO(block.text))
            if not self.notes and any("qid:" in record.partition("#")[0] for record in lines):
                self.notes.append("The qid of each row is not used.")
            yield _parse_or_locate(lines, block.line)

    def first_index(self, n_features: int) -> int:
        """Tell whether the file counts its columns from 0 or from 1."""
        reaches_the_end = False
        for X, _ in self.batches():
            if (X.indices == 0).any():
                return 0
            reaches_the_end |= bool((X.indices == n_features).any())
        if not reaches_the_end:
            raise ValueError(
                f"the LIBSVM file has neither index 0 nor {n_features}, so the model's columns may "
                "count from either; pass --first-index 1 (LIBSVM's own) or 0 (scikit-learn's)"
            )
        return 1

    def read(self) -> SparseRows:
        check_memory(self.text.estimate_count(":"))
        matrices, labels = zip(*self.batches(), strict=True)
        return SparseRows(sp.vstack(matrices, format="csr"), np.concatenate(labels))


def select_indices(X: sp.csr_array, indices: np.ndarray) -> sp.csr_array:
    """Keep the columns at the sorted `indices`, without an array as long as X is wide."""
    position = np.searchsorted(indices, X.indices).clip(max=len(indices) - 1)
    kept = indices[position] == X.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    structure = position[kept].astype(X.indices.dtype), starts.astype(X.indptr.dtype)
    return sp.csr_array((X.data[kept], *structure), shape=(X.shape[0], len(indices)))


def _parse_or_locate(block: Sequence[str], first_line: int) -> SparseRows:
    """Parse the lines, or bisect to the first bad one: scikit-learn's errors name no line."""
    try:
        return _parse(block)
    except ValueError as error:
        if len(block) == 1:
            raise ValueError(
                f"line {first_line}, {quoted(block[0].strip())}, is not a valid LIBSVM record "
                f"such as '1 3:0.5 7:1': {error}"
            ) from None
        half = len(block) // 2
        _parse_or_locate(block[:half], first_line)
        _parse_or_locate(block[half:], first_line + half)
        raise


def _parse(block: Sequence[str]) -> SparseRows:
    text = "".join(f"nan {line}" if _UNLABELLED.match(line) else line for line in block)
    too_wide = ValueError(f"an index is above the limit of {MAX_LIBSVM_INDEX:,}")
    try:
        X, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except OverflowError:
        raise too_wide from None
    if X.shape[1] > MAX_LIBSVM_INDEX + 1:
        raise too_wide
    if not np.isfinite(X.data).all() or np.isinf(labels).any():
        raise ValueError("a value is not a finite number")
    structure = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    shape = (X.shape[0], MAX_LIBSVM_INDEX + 1)
    return SparseRows(sp.csr_array((X.data, *structure), shape=shape), labels)
