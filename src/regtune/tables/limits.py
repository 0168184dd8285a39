"""Sizes beyond which input is refused, before anything of that size is allocated."""

MAX_COLUMNS = 100_000
MAX_LEVELS = 10_000
MAX_CLASSES = 1_000
MAX_LIBSVM_INDEX = 100_000_000
MAX_CELL_CHARACTERS = 10_000_000
