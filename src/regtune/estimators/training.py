"""What pickles of version 0.1 need. They name this module."""

from typing import Any


class Template:
    """The part of a `Path` that held these two."""

    estimator: Any
    feature_names: Any


def upgrade_path(state: dict[str, Any]) -> dict[str, Any]:
    if "_template" not in state:
        return state
    template = (state := dict(state)).pop("_template")
    return state | {"_estimator": template.estimator, "_names": template.feature_names}
