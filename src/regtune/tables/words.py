"""TF-IDF weights, from a vocabulary that can be saved as plain lists."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Chinese characters
_UNSPACED_WITH_MARKS = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"  # Thai, Lao, Burmese, Khmer
WORD_RULES = (1, 2)


@cache
def _word_pattern(rule: int) -> re.Pattern[str]:
    """Under rule 1, that of format version 1, a combining mark ends a word."""
    if rule == 1:
        return re.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]{{2,}})")
    # Indic vowel signs are marks, which \w does not match.
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    unspaced = _UNSPACED + _UNSPACED_WITH_MARKS
    letter = rf"[^\W{unspaced}]"
    return re.compile(rf"([{unspaced}]+)|({letter}(?:{letter}+|(?![\x00-\x7f])[{marks}])+)")


def split_words(text: str | None, rule: int = WORD_RULES[-1]) -> list[str]:
    """Split into lower-case words; scripts without spaces give overlapping pairs of characters.

    >>> split_words("A good film, 東京都, किताब")
    ['good', 'film', '東京', '京都', 'किताब']
    """
    words = []
    normalized = unicodedata.normalize("NFKC", text or "").lower()
    for unspaced, word in _word_pattern(rule).findall(normalized):
        if word:
            words.append(word)
        else:
            words += [unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1))]
    return words


def learn_words(
    texts: np.ndarray, rule: int, weights: np.ndarray | None
) -> tuple[list[str], np.ndarray]:
    """Return the sorted vocabulary and each word's inverse document frequency."""
    documents = texts.tolist()
    split = partial(split_words, rule=rule)
    if not any(map(split, documents)):
        return [], np.zeros(0)
    weights = np.ones(len(documents)) if weights is None else weights
    counter = CountVectorizer(analyzer=split, binary=True)
    frequency = weights @ counter.fit_transform(documents)
    # scikit-learn's smoothed formula, whose own vectorizer takes no weights.
    idf = np.log((1 + weights.sum()) / (1 + frequency)) + 1
    return counter.get_feature_names_out().tolist(), idf


def weigh_words(
    texts: np.ndarray, rule: int, words: Sequence[str], idf: np.ndarray
) -> sp.csr_array:
    """Return rows of unit length that hold count × idf for each known word."""
    if not words:
        return sp.csr_array((len(texts), 0))
    split = partial(split_words, rule=rule)
    counter = CountVectorizer(analyzer=split, vocabulary=words, dtype=np.float64)
    weights = counter.transform(texts.tolist())
    weights.data *= idf[weights.indices]
    return sp.csr_array(normalize(weights, copy=False))
