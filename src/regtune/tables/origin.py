"""What a model remembers about the layout of its training file."""

from dataclasses import dataclass

import numpy as np

#: The options of a training file that a model tries on new files.
REMEMBERED = ("separator", "quote", "header_row", "sheet")


@dataclass(frozen=True, eq=False)
class Origin:
    """What is needed, beyond the schema, to open new files as the training file was opened.

    Attributes
    ----------
    fields : tuple of str
        The names given to the columns of a file without a header, in order.
    indices : ndarray or None
        The LIBSVM index of each of the model's columns.
    encoding : str or None
        The training file's code page, for new files that are not in Unicode.
    separator, quote, header_row, sheet
        As given for the training file. They apply to a new file if they reveal the model's columns.
    """

    fields: tuple[str, ...] = ()
    indices: np.ndarray | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    quote: str | None = None
