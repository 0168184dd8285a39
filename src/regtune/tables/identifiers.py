"""Columns that say which row it is, and nothing about it."""

import re

import numpy as np
import polars as pl

from regtune.common.arrays import Floats
from regtune.files.limits import MAX_LEVELS
from regtune.tables.kinds import FEW_LEVELS, FEW_VALUES, IDENTIFIER_NAME

# These may also name a quantity, so they identify only where hardly a value repeats.
_ROW_NUMBER_NAME = re.compile(
    r"(?i)index|#|(s[rl]?\W*)?n[or]\.?|unnamed: 0(\.\d)?|__index.*|\.\.\.1|seqn"
    r"|(row|obs|observation|record|case|serial|sample|respondent|subject|participant|patient|user"
    r"|customer|client|member|employee|student|account|order|invoice)"
    r"([ _.]?(id|names?|n[or]\.?|num|number|code|key))*"
)
# These are mere hints, which count only where the rows are sorted by the column.
_KEY_NAME = re.compile(r"(?i)^id|((?<![aicu])id|key|code|ref|serial|[\W_]n[or]\.?)$")
_WORDS_OF_FREE_TEXT = 2.5


def why_no_category(text: pl.Series) -> str | None:
    """Return "free text" or "identifiers" if the values of tidy text hardly repeat."""
    present = text.drop_nulls()
    counts = present.unique_counts()
    if len(counts) < len(present) and len(counts) <= max(FEW_LEVELS, len(present) / 2):
        return None
    if present.str.count_matches(" ", literal=True).sum() / len(present) + 1 >= _WORDS_OF_FREE_TEXT:
        return "free text"
    # Towns and brands have a long tail of levels that occur once. One common value may be a filler.
    common = counts.filter(counts >= FEW_VALUES)
    has_levels = len(common) > 1 and 10 * common.sum() >= len(present) and len(counts) < MAX_LEVELS
    return None if has_levels else "identifiers"


def are_keys(name: str, numbers: Floats, is_unnamed: bool) -> bool:
    """Tell whether a column's name and its whole numbers together make it an identifier."""
    if is_unnamed:  # the row names of R and pandas
        needed = len(numbers) / 2
    elif IDENTIFIER_NAME.search(name):
        needed = min(FEW_VALUES + 1, len(numbers))
    elif _ROW_NUMBER_NAME.fullmatch(name):
        needed = 0.9 * len(numbers)
    elif _KEY_NAME.search(name) and (np.diff(numbers) > 0).all():
        needed = FEW_VALUES + 1
    else:
        return False
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return len(distinct) >= needed and bool((distinct == distinct.round()).all())


def count_the_rows(numbers: Floats) -> bool:
    first = numbers[0]
    n_rows = len(numbers)
    if first not in (0, 1) or n_rows <= FEW_VALUES or numbers[-1] != first + n_rows - 1:
        return False
    return bool((np.diff(numbers) == 1).all())
