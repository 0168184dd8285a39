"""The data of the benchmarks: synthetic designs, and public sets read from a folder."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

Data = tuple[Any, np.ndarray]

NEIGHBOUR_CORRELATION = 0.5
SIGNAL_TO_NOISE = 3
#: With these, the best models get a tenth to a quarter of the rows wrong.
_CLASS_SPREAD = 0.17
_TOPICAL_SHARE = 0.2


def correlated(n_rows: int, n_columns: int, n_informative: int, seed: int = 0) -> Data:
    """Standard normal AR(1) columns, and a response that depends on a few of them."""
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((n_columns, n_rows))
    for j in range(1, n_columns):
        columns[j] *= np.sqrt(1 - NEIGHBOUR_CORRELATION**2)
        columns[j] += NEIGHBOUR_CORRELATION * columns[j - 1]
    X = np.ascontiguousarray(columns.T)
    return X, _response(X, n_informative, rng)


def scattered(n_rows: int, n_columns: int, per_row: int, seed: int = 0) -> Data:
    """Sparse rows of about unit length, and a response that depends on every column."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), per_row)
    columns = rng.integers(n_columns, size=rows.size, dtype=np.int32)
    values = rng.standard_normal(rows.size) / np.sqrt(per_row)
    X = sparse.csr_matrix((values, (rows, columns)), shape=(n_rows, n_columns))
    return X, _response(X, n_columns, rng)


def embeddings(n_rows: int, n_classes: int, seed: int = 0) -> Data:
    """Overlapping Gaussian classes in float32: rows of length 1, eigenvalues falling as 1 / k."""
    rng = np.random.default_rng(seed)
    width = 384
    y = rng.integers(n_classes, size=n_rows)
    centres = rng.normal(0, _CLASS_SPREAD, (n_classes, width))
    X = (centres[y] + rng.standard_normal((n_rows, width))) / np.sqrt(np.arange(1, width + 1))
    rotation, _ = np.linalg.qr(rng.standard_normal((width, width)))
    return normalize(X @ rotation).astype(np.float32), y


def topics(n_rows: int, n_classes: int, seed: int = 0) -> Data:
    """TF-IDF of 40 words a row by Zipf's law. For some of them, each class has its own ranking."""
    rng = np.random.default_rng(seed)
    n_words = 30_000
    odds = 1 / np.arange(1, n_words + 1)
    y = rng.integers(n_classes, size=n_rows)
    ranks = rng.choice(n_words, (n_rows, 40), p=odds / odds.sum())
    rankings = np.array([rng.permutation(n_words) for _ in range(n_classes)])
    words = np.where(rng.random(ranks.shape) < _TOPICAL_SHARE, rankings[y[:, None], ranks], ranks)
    rows = np.repeat(np.arange(n_rows), words.shape[1])
    counts = sparse.csr_matrix((np.ones(words.size), (rows, words.ravel())), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts).sorted_indices(), y


def by_sign(data: Data) -> Data:
    """Turn a response into two classes, 0 and 1."""
    X, y = data
    return X, (y > 0).astype(float)


def libsvm(folder: Path, name: str) -> Data:
    """A two-class set in LIBSVM's format."""
    X, y = load_svmlight_file(folder / "libsvm" / name)
    # LIBLINEAR takes only 32-bit indices.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return by_sign((X, y))


def sentences(folder: Path) -> tuple[list[str], np.ndarray]:
    """Pang and Lee's film review sentences, and whether each is positive."""
    # Latin-1 reads any copy of the files. The text workloads' 124,710 columns are defined by it.
    negative, positive = (
        (folder / "text" / f"rt-polarity.{label}").read_text("latin-1").rstrip("\n").split("\n")
        for label in ("neg", "pos")
    )
    return negative + positive, np.repeat([0.0, 1.0], [len(negative), len(positive)])


def text(folder: Path) -> Data:
    """The sentences as TF-IDF weights of words and word pairs."""
    documents, y = sentences(folder)
    return TfidfVectorizer(ngram_range=(1, 2)).fit_transform(documents).sorted_indices(), y


def _response(X: Any, n_informative: int, rng: np.random.Generator) -> np.ndarray:
    n_rows, n_columns = X.shape
    coef = np.zeros(n_columns)
    informative = rng.permutation(n_columns)[:n_informative]
    coef[informative] = rng.standard_normal(informative.size)
    signal = X @ coef
    return signal + rng.standard_normal(n_rows) * signal.std() / np.sqrt(SIGNAL_TO_NOISE)
