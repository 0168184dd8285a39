"""Fitted models as versioned JSON. ``docs/model-format.md`` describes the format."""

import json
import os
from pathlib import Path
from typing import Any

from regtune import __version__
from regtune.persistence.files import atomic_write
from regtune.persistence.models import describe_model, restore_model
from regtune.persistence.values import Record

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
    text = json.dumps(header | describe_model(estimator), ensure_ascii=False, allow_nan=False)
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
        return restore_model(Record(document))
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
