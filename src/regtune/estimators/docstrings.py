"""A shared parameter or attribute is described once, and copied to the docstrings that lack it."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

from regtune.estimators import switches

Kind = TypeVar("Kind", bound=type)
Function = TypeVar("Function", bound=Callable[..., Any])

_WITHOUT_EFFECT = "Accepted as in scikit-learn, without effect."
_ORDER = ("Parameters", "Attributes", "Returns", "Raises", "Notes", "Examples")
_HEADING = re.compile(r"\n\n(\w+)\n-+\n")
_ENTRY = re.compile(r"^\**(\w+(?:, \w+)*).*(?:\n .*)*", re.MULTILINE)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def estimator_class(kind: Kind) -> Kind:
    """A dataclass, whose docstring is completed from its bases and, in a twin, from `_plain`."""
    dataclass(eq=False, repr=False)(kind)
    plain = getattr(kind, "_plain", object).__mro__
    sources = [*(base for base in kind.__mro__ if base not in plain), *plain]
    signature = inspect.signature(kind)
    parameters = _parameters(signature, sources)
    inert = (base for base in kind.__mro__ if base.__module__ == switches.__name__)
    names = {name for base in inert for name in base.__annotations__}
    if names := names.difference(*(described for described, _ in _entries(parameters))):
        parameters += f"\n{', '.join(sorted(names))}\n    {_WITHOUT_EFFECT}"
    attributes = _attributes(kind, signature, sources)
    return _rewritten(kind, Parameters=parameters, Attributes=attributes)


def documented(like: Callable[..., Any]) -> Callable[[Function], Function]:
    """Complete a function's "Parameters" and "Returns" from those of another."""

    def complete(function: Function) -> Function:
        parameters = _parameters(inspect.signature(function), [function, like])
        returns = _written(function).get("Returns") or _written(like).get("Returns", "")
        return _rewritten(function, Parameters=parameters, Returns=returns)

    return complete


def _parameters(signature: inspect.Signature, sources: Sequence[Any]) -> str:
    """The first entry for each parameter, in their order. "{default}" stands for its default."""
    order = list(signature.parameters)
    found = {}
    missing = set(order)
    for source in sources:
        for names, text in _entries(_written(source).get("Parameters", "")):
            if new := missing & names:
                missing -= new
                first = signature.parameters[min(new, key=order.index)]
                found[order.index(first.name)] = text.replace("{default}", repr(first.default))
    return "\n".join(found[position] for position in sorted(found))


def _attributes(kind: type, signature: inspect.Signature, sources: Sequence[type]) -> str:
    """The first entry for each. Where `x` is not a parameter, its result `x_` is left out too."""
    entries = []
    described = set[str]()
    for source in sources:
        written = _written(source)
        parameters = (
            name for names, _ in _entries(written.get("Parameters", "")) for name in names
        )
        absent = {f"{name}_" for name in parameters if name not in signature.parameters}
        absent |= {name for name in vars(source) if not hasattr(kind, name)}
        for names, text in _entries(written.get("Attributes", "")):
            if not names & (described | absent):
                entries.append(text)
                described |= names
    return "\n".join(sorted(entries, key=str.lower))


@functools.cache
def _written(owner: Any) -> dict[str, str]:
    """The sections of a docstring, as they were before it was completed. The opening is at ""."""
    opening, *rest = _HEADING.split(inspect.cleandoc(owner.__doc__ or ""))
    return {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}


def _entries(section: str) -> list[tuple[set[str], str]]:
    return [(set(entry[1].split(", ")), entry[0]) for entry in _ENTRY.finditer(section)]


def _rewritten(owner: Any, **completed: str) -> Any:
    sections = _written(owner) | completed
    opening = sections.pop("")
    titles = sorted(filter(sections.get, sections), key=_ORDER.index)
    parts = (f"{title}\n{'-' * len(title)}\n{sections[title]}" for title in titles)
    owner.__doc__ = "\n\n".join([opening, *parts])
    return owner
