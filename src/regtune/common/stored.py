"""The format version of what users store, and the ways in for a pickle of an earlier one."""

import sys
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

from regtune.common.exports import load_module

FORMAT_VERSION = 2
State: TypeAlias = dict[str, Any]

_TWINS = ("generalized", "lasso", "logistic", "ridge", "robust", "survival", "svm")
#: A pickle names its classes by module. These are the ones that have moved since version 1.
_MOVED = {
    "geometry": "evaluation.geometry",
    "path": "tuning.path",
    "study": "tuning.study",
    "tuned": "tuning.twins",
    **{f"tuned.{name}": f"tuning.twins.{name}" for name in _TWINS},
}


class Stored:
    """The base of classes whose pickles may need a migration."""

    def __getstate__(self) -> State:
        return vars(self) | {"_format": FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        if state.pop("_format", 1) < FORMAT_VERSION:
            state = self._from_version_1(state)
        vars(self).update(state)

    def _from_version_1(self, state: State) -> State:
        """The attributes that an object pickled by 0.1 or 0.2 would have today."""
        return state


def register_moved_modules() -> None:
    """Let `pickle` find a class where it was. Nothing is imported until it asks for one."""
    for old, new in _MOVED.items():
        module = ModuleType(f"regtune.{old}")
        vars(module)["__getattr__"] = partial(_moved_class, new)
        sys.modules[module.__name__] = module


def _moved_class(module: str, name: str) -> type:
    if not name[:1].isupper():  # Tools probe every loaded module for attributes of their own.
        raise AttributeError(name)
    return getattr(load_module(module), name)
