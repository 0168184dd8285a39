"""Pickles of release 0.1 name this class; `regtune.persistence.migration` takes it apart."""

from typing import Any


class Template:
    """The part of a `Path` that held these two."""

    estimator: Any
    feature_names: Any
