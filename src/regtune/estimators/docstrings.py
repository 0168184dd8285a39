"""A shared parameter is described once, on the base class that declares it."""

import inspect
import re
from typing import TypeVar

from regtune.estimators.switches import SWITCHES

Kind = TypeVar("Kind", bound=type)

_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n\S|\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^(\w+(?:, \w+)*).*(?:\n .*)*", re.MULTILINE)


def documented(kind: Kind) -> Kind:
    """Complete the docstring's "Parameters" from those of the bases. Put it above `dataclass`."""
    text = inspect.cleandoc(kind.__doc__ or "")
    if own := _SECTION.search(text):  # There is none under ``python -OO``.
        order = list(inspect.signature(kind).parameters)
        missing, found = set(order), {}
        for base in kind.__mro__:
            section = _SECTION.search(inspect.cleandoc(base.__doc__ or ""))
            for entry in _ENTRY.finditer(section[1] if section else ""):
                if names := missing & set(entry[1].split(", ")):
                    missing -= names
                    found[min(map(order.index, names))] = entry[0]
        entries = [found[position] for position in sorted(found)]
        if inert := sorted(missing & SWITCHES):
            entries.append(f"{', '.join(inert)}\n    Accepted as in scikit-learn, without effect.")
        kind.__doc__ = text[: own.start(1)] + "\n".join(entries) + text[own.end(1) :]
    return kind
