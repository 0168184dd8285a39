"""Fitted models as versioned JSON. ``docs/model-format.md`` describes the format."""

import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from regtune import __version__
from regtune.persistence.estimators import describe_estimator, restore_estimator
from regtune.persistence.files import atomic_write
from regtune.persistence.steps import (
    describe_origin,
    describe_step,
    restore_encoder,
    restore_origin,
    restore_step,
)
from regtune.persistence.values import Record
from regtune.tables import LogTarget

__all__ = ["load", "save"]

FORMAT = "regtune-model"
VERSION = 1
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
    header = {"format": FORMAT, "version": VERSION, "written_by": f"regtune {__version__}"}
    text = json.dumps(header | _describe_model(estimator), ensure_ascii=False, allow_nan=False)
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
        It predicts exactly as the saved one did. A model that the command line fitted to a table
        is a `Pipeline`, which takes a Polars or pandas frame and finds its columns by name.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or is in a newer format.
    """
    document = _read_json(Path(path))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a regtune model; regtune fit --out writes one")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} is in format version {version}, from a newer regtune; this release reads up "
            f"to version {VERSION}, so upgrade it"
        )
    try:
        Record(document).require(type(version) is int and version > 0, "version", "is not valid")
        return _restore_model(Record(document))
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
    steps, last = list(map(describe_step, parts[:-1])), parts[-1]
    is_log, origin = isinstance(last, LogTarget), getattr(model, "origin_", None)
    estimator = getattr(last, "regressor_", last.regressor) if is_log else last
    document = {
        "log_target": is_log,
        "estimator": describe_estimator(estimator),
        "origin": None if origin is None else describe_origin(origin),
        "names": list(names) if isinstance(model, Pipeline) else None,
    }
    # A reader that knows no steps then misses `table` and stops, where it would predict wrongly.
    if [step["class"] for step in steps] in ([], ["TableEncoder"]):
        return document | {"table": steps[0] if steps else None}
    return document | {"steps": steps}


def _restore_model(document: Record) -> Any:
    estimator = restore_estimator(document.part("estimator"))
    is_log, width = document.get("log_target", bool), estimator.n_features_in_
    is_classifier = hasattr(estimator, "classes_")
    document.require(not (is_log and is_classifier), "log_target", "is set for a classifier")
    parts = [estimator]
    if "steps" in document.fields:
        for step in reversed(document.parts("steps")):
            parts.insert(0, restore_step(step, getattr(parts[0], "n_features_in_", None)))
    elif (table := document.optional_part("table")) is not None:
        parts.insert(0, restore_encoder(table, width))
    for step, following in pairwise(parts):
        if hasattr(following, "feature_names_in_"):
            step.set_output(transform="polars")
    model = parts[-1] = LogTarget.around(estimator) if is_log else estimator

    is_named = document.fields.get("names") is not None
    if is_named or len(parts) > 1:
        names = document.list_of("names", str) if is_named else ["table", "model"]
        document.require(len(set(names)) == len(names) == len(parts), "names", "do not fit")
        model = Pipeline(list(zip(names, parts, strict=True)))
    if (origin := document.optional_part("origin")) is not None:
        model.origin_ = restore_origin(origin, width)
    return model
