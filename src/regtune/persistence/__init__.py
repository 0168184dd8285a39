"""Fitted models as versioned JSON. ``docs/model-format.md`` describes the format."""

import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from regtune.common.stored import FORMAT_VERSION
from regtune.common.version import __version__
from regtune.persistence.estimators import describe_estimator, restore_estimator
from regtune.persistence.files import atomic_write
from regtune.persistence.intervals import describe_errors, restore_errors
from regtune.persistence.migration import upgrade_document, upgrade_model
from regtune.persistence.steps import describe_step, restore_step
from regtune.persistence.tables import (
    describe_column,
    describe_origin,
    restore_column,
    restore_origin,
)
from regtune.persistence.values import Record
from regtune.tables import LogTarget, TableEncoder, TableModel

__all__ = ["load", "save"]

FORMAT = "regtune-model"
_JSON_START = b"\xef\xbb\xbf \t\r\n"


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as JSON. The file appears whole or not at all.

    Parameters
    ----------
    estimator : fitted estimator
        Any of regtune's estimators, alone or in a `Pipeline` after `TableEncoder`,
        `StandardScaler` or `TfidfVectorizer`. A tuned estimator keeps its chosen strength, but
        not ``tuning_``.
    path : str or path

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from regtune import LinearRegression, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(LinearRegression().fit([[0], [1]], [1, 3]), pathlib.Path(folder, "line.json"))
    ...     model = load(pathlib.Path(folder, "line.json"))
    >>> model.predict([[2]]).round(6).tolist()
    [5.0]
    """
    header = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": f"regtune {__version__}"}
    document = header | _describe_model(upgrade_model(estimator))
    text = json.dumps(document, ensure_ascii=False, allow_nan=False)
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode(errors="backslashreplace"))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``regtune fit --out`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        It predicts exactly as the saved one did. One that `fit` or the command line fitted to a
        table is a `TableModel`, which finds its columns by name.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or is in a newer format.
    """
    document = _read_json(Path(path))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a regtune model; regtune fit --out writes one")
    version = document.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is in format version {version}, from a newer regtune; this release reads up "
            f"to version {FORMAT_VERSION}, so upgrade it"
        )
    try:
        record = Record(document)
        record.require(type(version) is int and version > 0, "version", "is not valid")
        return _restore_model(record if version == FORMAT_VERSION else upgrade_document(record))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is a damaged model: {error}") from None


def _read_json(path: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(1024)
        if not head:
            raise ValueError(f"{path} is empty, not a regtune model")
        # A data file given by mistake may be huge, so it is not read any further.
        if not head.lstrip(_JSON_START).startswith(b"{"):
            return None
        content = head + file.read()
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is truncated or damaged, and not valid JSON: {error}") from None


def _describe_model(model: Any) -> dict[str, Any]:
    named = model.steps if isinstance(model, Pipeline) else [(None, model)]
    names, parts = zip(
        *(pair for pair in named if pair[1] not in (None, "passthrough")), strict=True
    )
    steps = list(map(describe_step, parts[:-1]))
    last = parts[-1]
    is_log = isinstance(last, LogTarget)
    origin = getattr(model, "origin_", None)
    estimator = getattr(last, "regressor_", last.regressor) if is_log else last
    is_table_model = isinstance(model, TableModel)
    return {
        "log_target": is_log,
        "estimator": describe_estimator(estimator),
        "steps": steps,
        "names": list(names) if isinstance(model, Pipeline) else None,
        "other_columns": list(map(describe_column, model.other_columns))
        if is_table_model
        else None,
        "errors": describe_errors(model.errors_) if is_table_model and model.errors_ else None,
        "origin": None if origin is None else describe_origin(origin),
    }


def _restore_model(document: Record) -> Any:
    estimator = restore_estimator(document.part("estimator"))
    is_log = document.get("log_target", bool)
    width = estimator.n_features_in_
    is_classifier = hasattr(estimator, "classes_")
    document.require(not (is_log and is_classifier), "log_target", "is set for a classifier")
    parts = [estimator]
    for step in reversed(document.parts("steps")):
        parts.insert(0, restore_step(step, getattr(parts[0], "n_features_in_", None)))
    for step, following in pairwise(parts):
        if hasattr(following, "feature_names_in_"):
            step.set_output(transform="polars")
    model = parts[-1] = LogTarget.around(estimator) if is_log else estimator

    if len(parts) > 1 or document.get("names", list, type(None)) is not None:
        names = document.list_of("names", str)
        document.require(len(set(names)) == len(names) == len(parts), "names", "do not fit")
        model = Pipeline(list(zip(names, parts, strict=True)))
    if document.get("other_columns", list, type(None)) is not None:
        document.require(isinstance(parts[0], TableEncoder), "steps", "lack a TableEncoder")
        others = tuple(map(restore_column, document.parts("other_columns")))
        model = TableModel(model.steps, other_columns=others)
        if document.fields.get("errors") is not None:
            n_plain = len(parts[0].layout().without_terms().features())
            model.errors_ = restore_errors(document.part("errors"), n_plain)
    if (origin := document.optional_part("origin")) is not None:
        model.origin_ = restore_origin(origin, width)
    return model
