"""``--test``: the final model on rows that played no part in making it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regtune.cli.evaluation import Score, score
from regtune.cli.models import Recipe
from regtune.cli.options import ColumnOptions, FileOptions
from regtune.cli.reading import read_options
from regtune.cli.task import with_fitted_target
from regtune.tables import Dataset
from regtune.tables.holdout import load_holdout
from regtune.tables.wording import counted, listed, quoted


class Holdout(NamedTuple):
    data: Dataset
    scores: list[Score]


def check_test_source(test: str | None, training: str) -> None:
    """Refuse, before the fit, a test file that cannot be there."""
    if test == training == "-":
        raise ValueError("standard input can hold the data or the --test file, not both")
    if test is not None and test != "-" and not (test.startswith("sample:") or Path(test).exists()):
        raise ValueError(f"--test {test}: there is no such file")


def evaluate_on(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: Any,
    training: Dataset,
    recipe: Recipe,
    notes: list[str],
) -> Holdout:
    """Score by the tuning's metric, and by one that is easier to read."""
    own_notes: list[str] = []
    try:
        data = load_holdout(source, read_options(file), model, training, columns.weight, own_notes)
        data = with_fitted_target(data, recipe, columns.log_target)
        if recipe.has_classes:
            data = replace(data, y=_as_known_classes(data.y, model.classes_, own_notes))
        if columns.weight and data.weights is None:
            own_notes.append(f"There is no column {quoted(columns.weight)}, so rows count equally.")
        scores = [Score(recipe.scoring, score(model, data.X, data.y, data.weights, recipe))]
        plain = "accuracy" if recipe.has_classes else "r2"
        if plain != recipe.scoring and len(data.y) > 1:
            scores.append(Score(plain, model.score(data.X, data.y, sample_weight=data.weights)))
    except ValueError as error:
        raise ValueError(f"--test {source}: {error}") from None
    notes += [f"Test file: {note}" for note in own_notes]
    return Holdout(data, scores)


def _as_known_classes(y: np.ndarray, classes: np.ndarray, notes: list[str]) -> np.ndarray:
    if classes.dtype.kind != "i":
        y = y.astype(str).astype(object)
    known = set(classes.tolist())
    unseen = [label for label in y.tolist() if label not in known]
    if len(unseen) == len(y):
        raise ValueError(
            f"its labels, {listed(sorted(set(unseen)))}, are not the training file's "
            f"{listed(classes)}"
        )
    if unseen:
        notes.append(
            f"Classes not seen in training count as wrong in {counted(len(unseen), 'row')}: "
            f"{listed(sorted(set(unseen)))}."
        )
    return y
