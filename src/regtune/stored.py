"""The format version of what users store, and the one way in for a pickle of an earlier one."""

from typing import Any

FORMAT_VERSION = 2


class Stored:
    """The base of classes whose pickles may need `regtune.persistence.migration`."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_format": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if state.pop("_format", 1) < FORMAT_VERSION:
            from regtune.persistence.migration import upgrade_state

            state = upgrade_state(self, state)
        vars(self).update(state)
