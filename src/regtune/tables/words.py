"""TF-IDF weights, from a vocabulary that can be saved as plain lists."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Chinese characters
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]{{2,}})")


def split_words(text: str) -> list[str]:
    """Split into lower-case words; scripts without spaces give overlapping pairs of characters.

    >>> split_words("A good film, 東京都")
    ['good', 'film', '東京', '京都']
    """
    words = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).lower()):
        if word:
            words.append(word)
        else:
            words += [unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1))]
    return words


def learn_words(texts: pl.Series, weights: np.ndarray | None) -> tuple[list[str], np.ndarray]:
    """Return the sorted vocabulary and each word's inverse document frequency."""
    documents = texts.fill_null("").to_list()
    if not any(map(split_words, documents)):
        return [], np.zeros(0)
    weights = np.ones(len(documents)) if weights is None else weights
    counter = CountVectorizer(analyzer=split_words, binary=True)
    frequency = weights @ counter.fit_transform(documents)
    # scikit-learn's smoothed formula, whose own vectorizer takes no weights.
    idf = np.log((1 + weights.sum()) / (1 + frequency)) + 1
    return counter.get_feature_names_out().tolist(), idf


def weigh_words(texts: pl.Series, words: Sequence[str], idf: np.ndarray) -> sp.csr_array:
    """Return rows of unit length that hold count × idf for each known word."""
    if not words:
        return sp.csr_array((len(texts), 0))
    counter = CountVectorizer(analyzer=split_words, vocabulary=words, dtype=np.float64)
    weights = counter.transform(texts.fill_null("").to_list())
    weights.data *= idf[weights.indices]
    return sp.csr_array(normalize(weights, copy=False))
