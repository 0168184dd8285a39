"""What the terminal shows: results on standard output, notes and errors on standard error."""

import json
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from regtune.workflow.display import Section, noting, printable


def print_result(result: Sequence[Section] | dict[str, Any]) -> None:
    if isinstance(result, dict):
        print(json.dumps(_plain(result), indent=2, allow_nan=False), flush=True)
        return
    console = Console(soft_wrap=True)
    for position, section in enumerate(result):
        if position:
            console.print()
        console.print(Text(printable(section.title), style="bold"))
        for line in section.lines():
            console.print(Text(line))


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_error(message: str) -> None:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)


@contextmanager
def printing_notes() -> Iterator[list[str]]:
    """Print the notes at the end, and before any error, which they may explain."""
    notes: list[str] = []

    def take_note(message: Warning | str, *where: Any, **named: Any) -> None:
        notes.append(" ".join(str(message).split()))

    try:
        # The process is the command's own, so other libraries' warnings become notes too.
        with noting() as notes, warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = take_note
            yield notes
    except Exception as error:
        notes = vars(error).pop("__notes__", [])
        raise
    finally:
        for note in dict.fromkeys(notes):
            print(f"note: {printable(note)}", file=sys.stderr)
