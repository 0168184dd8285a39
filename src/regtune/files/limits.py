"""Sizes beyond which input is refused, before anything of that size is allocated."""

MAX_COLUMNS = 100_000
MAX_LEVELS = 10_000
MAX_CLASSES = 1_000
MAX_LIBSVM_INDEX = 100_000_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 50_000_000


def too_long(line: int) -> ValueError:
    return ValueError(
        f"line {line} is too long: the limit is {MAX_CELL_CHARACTERS:,} characters in a cell, "
        f"and {MAX_LINE_CHARACTERS:,} in a line"
    )
