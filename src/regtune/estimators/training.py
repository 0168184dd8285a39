"""What pickles of version 0.1 need. They name this module."""

from typing import Any


class Template:
    """The part of a `Path` that held these two."""

    estimator: Any
    feature_names: Any
